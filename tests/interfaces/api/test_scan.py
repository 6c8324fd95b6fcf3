import json

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed

import gwsel
from gwsel.interfaces.cli.main import main
from gwsel.results.tsv import read_table
from tests.support.cohorts import plink2, plink2_table, random_copies


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return gwsel.simulate(
        tmp_path_factory.mktemp("scan") / "c", samples=501, variants=800, causal=3, missing=0
    )


@pytest.fixture
def mapped_files(tmp_path):
    def write(copies, y):
        """A .bed with 100 variants a chromosome, and the trait."""
        index, ids = np.arange(copies.shape[1]), [f"s{i}" for i in range(len(y))]
        sites = {"chromosome": 1 + index // 100, "bp_position": 10**6 * (1 + index % 100)}
        to_bed(tmp_path / "g.bed", copies, {"iid": ids, **sites})
        return {"bfile": tmp_path / "g", "pheno": pd.DataFrame({"IID": ids, "y": y})}

    return write


def flags(cohort, *more):
    return [
        *(word for name, value in cohort.inputs.items() for word in (f"--{name}", value)),
        *map(str, more),
    ]


def test_matches_plink2_without_missing_calls(cohort, tmp_path):
    given = flags(cohort, "--pheno-name", "quant", "--mac", 10, "--out", tmp_path / "o")
    plink2(*given, "--glm", "hide-covar", "omit-ref")
    assert main(["scan", "--test", "plain", *given]) == 0
    ours, theirs = read_table(tmp_path / "o.scan.tsv"), plink2_table(tmp_path / "o.quant.glm.linear")
    assert list(ours)[:8] == ["CHROM", "POS", "ID", "EFFECT_ALLELE", "BETA", "SE", "P", "NEG_LOG10_P"]
    assert ours.ID.tolist() == theirs.ID.tolist() and ours.EFFECT_ALLELE.tolist() == theirs.A1.tolist()
    np.testing.assert_allclose(ours.BETA, theirs.BETA, rtol=2e-5, atol=1e-7)
    np.testing.assert_allclose(ours.SE, theirs.SE, rtol=2e-5)
    np.testing.assert_allclose(ours.P, theirs.P, rtol=1e-4)


def test_several_traits_each_get_their_own_files_and_spare_a_fits(cohort, tmp_path):
    (tmp_path / "o.quant.log").write_text("fit")
    results = gwsel.scan(**cohort.inputs, pheno_name="all", out=tmp_path / "o")
    written = [
        f"o.{t}.scan.{suffix}"
        for t in ("case", "quant")
        for suffix in (
            "log",
            "report.html",
            "summary.json",
            "tsv",
            "regions.tsv",
            "credible.tsv",
            "dropped_samples.tsv",
            "dropped_variants.tsv",
        )
    ]
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(
        [*written, "o.quant.log", "o.scan.overview.json"]
    )
    for name, result in results.items():
        pd.testing.assert_frame_equal(result.table, gwsel.scan(**cohort.inputs, pheno_name=name).table)
        saved = read_table(tmp_path / f"o.{name}.scan.tsv")
        pd.testing.assert_frame_equal(saved, result.table, check_dtype=False, rtol=1e-5, atol=0)
        assert json.loads((tmp_path / f"o.{name}.scan.summary.json").read_text()) == result.summary
    assert "Trait quant" not in (tmp_path / "o.case.scan.log").read_text()


def test_a_faulty_trait_is_raised_after_the_others_are_saved(tmp_path):
    traits = pd.DataFrame({"flat": np.full(80, 3.5), "LDL/HDL": np.arange(80.0)})
    with pytest.raises(gwsel.InputError, match="flat is constant"):
        gwsel.scan(random_copies(80, 10), traits, pheno_name="all", out=tmp_path / "o")
    assert [path.name for path in tmp_path.glob("*.scan.tsv")] == ["o.LDL_HDL.scan.tsv"]


def test_odd_names_and_missing_tests_survive_the_file(tmp_path):
    x = pd.DataFrame(random_copies(100, 4, missing=0), columns=['"a', "b\tc", "NA", "%s"])
    result = gwsel.scan(x, pd.Series(np.sin(np.arange(100))), covar=x[["%s"]], mac=1, out=tmp_path / "o")
    numbers = dict.fromkeys(["P", "P_BONFERRONI"], "NA")
    saved = pd.read_csv(tmp_path / "o.scan.tsv", sep="\t", keep_default_na=False, na_values=numbers)
    assert saved.ID.tolist() == list(x) and saved.P.isna().tolist() == [False, False, False, True]
    assert result.summary["n_tested"] == 3
    np.testing.assert_allclose(saved.P_BONFERRONI, np.minimum(3 * saved.P, 1), rtol=1e-5)


def test_the_background_gives_power_and_leaves_null_chromosomes_alone(mapped_files):
    rng, n, p = np.random.default_rng(0), 1500, 1200
    x, causal = rng.binomial(2, 0.3, (n, p)).astype(float), np.arange(50, 900, 100)
    cohort = mapped_files(x, x[:, causal].sum(axis=1) + rng.normal(size=n))
    mixed, plain = (gwsel.scan(**cohort, test=test) for test in ("mixed", "plain"))
    gains = (mixed.table.BETA / mixed.table.SE / (plain.table.BETA / plain.table.SE))[causal] ** 2
    # The other eight loci hold 70% of the variance.
    assert gains.mean() > 2.5
    np.testing.assert_allclose(mixed.table.BETA[causal], 1, atol=0.15)
    assert ((mixed.table.BETA / mixed.table.SE)[900:] ** 2).mean() == pytest.approx(1, abs=0.25)
    assert (mixed.summary["test"], mixed.summary["correction"], plain.summary["n_pcs"]) == ("mixed", 1, 0)
    assert mixed.summary["plain_inflation"] == pytest.approx(plain.summary["genomic_inflation"], 0.01)


@pytest.mark.parametrize("pcs", ["auto", 0])
def test_two_populations_that_differ_in_the_trait(pcs, tmp_path):
    cohort = gwsel.simulate(tmp_path / "c", samples=600, variants=4000, fst=0.05, shift=1, causal=0)
    summary = gwsel.scan(**cohort.inputs, pheno_name="quant", pcs=pcs).summary
    assert (summary["n_pcs"], summary["kinship_model"]) == ((1, False) if pcs else (0, True))
    assert summary["genomic_inflation"] == pytest.approx(1, abs=0.15) and not summary["n_genome_wide"]
    assert pcs or summary["plain_inflation"] > 3


@pytest.mark.parametrize("kind", ["one case", "three cases", "survival", "hinge", "rare variants only"])
def test_awkward_traits_and_panels_are_scanned(kind, mapped_files):
    rng, n = np.random.default_rng(1), 400
    x, y = rng.binomial(2, 0.02 if kind == "rare variants only" else 0.3, (n, 300)), rng.normal(size=n)
    cases = {"one case": 1, "three cases": 3, "hinge": 100}.get(kind)
    given = mapped_files(x.astype(float), 1.0 * (np.arange(n) < cases) if cases else np.exp(y))
    if kind == "survival":
        given["pheno"]["event"], given["event_name"] = 1.0 * (rng.random(n) < 0.5), "event"
    table = gwsel.scan(**given, pheno_name="y", family="hinge" if kind == "hinge" else None).table
    assert table.P.notna().all() and table.P.min() > 1e-5


def test_the_plain_test_refuses_a_table_of_relatives():
    with pytest.raises(gwsel.InputError, match="no use for --kinship"):
        gwsel.scan("cohort", test="plain", kinship="pairs.kin0")
