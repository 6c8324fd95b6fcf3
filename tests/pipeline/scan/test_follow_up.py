"""Conditions, regions, and the tables of what QC dropped."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gwsel
from gwsel.errors import InputError
from gwsel.interfaces.cli.main import main
from tests.support.cohorts import load, plink2, plink2_table, write_bed
from tests.support.oracle import linked_copies
from tests.support.pedigrees import families

N, P = 400, 60


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """rs11 is the causal rs10 with a tenth of its calls changed, and rs12 is its copy. rs10 lacks 8 calls."""
    rng, copies = np.random.default_rng(0), linked_copies(N, P, missing=0)
    copies[:, 10] = copies[:, 12] = rng.binomial(2, 0.4, N)
    copies[:, 11] = np.where(rng.random(N) < 0.1, rng.binomial(2, 0.4, N), copies[:, 10])
    y = (copies[:, 10] + copies[:, 40] + rng.normal(size=N)).astype(str)
    copies[:8, 10], copies[:, 20], copies[20, 21:], y[30] = np.nan, 0, np.nan, "NA"
    sites = {"chromosome": np.repeat(["1", "2", "3"], P // 3), "pheno": y}
    return write_bed(tmp_path_factory.mktemp("follow") / "a", copies, **sites)


@pytest.fixture(scope="module")
def fit(files):
    return gwsel.fit(files, mind=0.1, folds=3, out=files.with_name("fit"))


def test_a_conditional_scan_is_that_of_plink2(files, tmp_path):
    (tmp_path / "leads").write_text("rs10\nrs40\n")
    glm = "--glm", "allow-no-covars", "omit-ref", "hide-covar"
    plink2("--bfile", files, "--condition-list", tmp_path / "leads", *glm, "--out", tmp_path / "k")
    result = gwsel.scan(files, test="plain", condition="rs10,rs12", condition_list=["rs40"])
    table = result.table.set_index("ID")
    right = plink2_table(tmp_path / "k.PHENO1.glm.linear").set_index("ID").loc[table.index]
    assert_allclose(table[["BETA", "P", "N"]], right[["BETA", "P", "OBS_CT"]], rtol=1e-3)
    assert result.summary["covariates"] == ["rs10", "rs40"]


def test_a_condition_removes_its_proxy_from_a_fit_and_from_its_scans(files, fit, tmp_path):
    given = gwsel.fit(files, condition="rs10", folds=3, out=tmp_path / "given")
    assert given.fixed.set_index("TERM").BETA["rs10"] == pytest.approx(1, abs=0.2)
    assert given.loci.query("CONFIDENT == 1").LEAD_ID.tolist() == ["rs40"]
    for model, conditions in ((fit, "rs10"), (tmp_path / "given", None), (tmp_path / "given", "rs10,rs12")):
        scan = gwsel.scan(files, model=model, condition=conditions)
        assert scan.regions.LEAD_ID.tolist() == ["rs40"] and scan.summary["covariates"] == ["rs10"]
        assert scan.table.set_index("ID").P["rs11"] > 0.01
    with pytest.raises(InputError, match="no variant rs99 to condition on"):
        gwsel.scan(files, model=fit, condition=["rs10", "rs99"])


@pytest.mark.parametrize(
    "flags",
    [
        "--chr 2 --from-bp 25000 --to-bp 30000",
        "--chr chr1 --to-bp 3000",
        "--extract range ranges",
        "--exclude range ranges",
    ],
)
def test_positions_choose_what_they_do_in_plink2(files, fit, flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ranges").write_text("1 2000 5000 a\nchr1 4000 7000 b\n3 45000 45000 c\n2 1 10 d\n")
    plink2("--bfile", files, *flags.split(), "--mac", 10, "--write-snplist", "--out", "k")
    for test in (["--test", "plain"], ["--model", str(files.with_name("fit"))]):
        assert main(["scan", "--bfile", str(files), *test, *flags.split(), "--out", "o"]) == 0
        assert plink2_table("o.scan.tsv").ID.tolist() == (tmp_path / "k.snplist").read_text().split()


def test_a_region_is_tested_as_in_the_whole_genome(tmp_path):
    copies = families(0, 300, 1000, n_populations=2, fst=0.1)[0]
    y = np.arange(300) % 2 + np.random.default_rng(0).normal(size=300)
    prefix, region = (
        write_bed(tmp_path / "a", copies, chromosome=1 + np.arange(1000) // 100),
        ("2", 110_000, 130_000),
    )
    whole, part = (gwsel.scan(prefix, y, extract_range=ranges) for ranges in (None, [region]))
    assert part.summary["n_pcs"] == 1 and 15 < len(part.table) <= 21
    assert_allclose(part.table.P, whole.table.set_index("ID").P[part.table.ID], rtol=1e-3)
    for chosen in ({"chr": "2"}, {"extract": list(part.table.ID)}):
        few = gwsel.scan(prefix, y, **chosen).table
        assert_allclose(few.P, whole.table.set_index("ID").P[few.ID], rtol=1e-3)
    fit = gwsel.fit(prefix, y, extract_range=region, folds=3)
    assert fit.summary["n_pcs"] == 1 and fit.summary["n_variants"] == len(part.table)
    assert_allclose(gwsel.scan(prefix, model=fit, extract_range=region).table.P, part.table.P, rtol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"from_bp": 5}, "need --chr with one chromosome"),
        ({"chr": "1-2", "to_bp": 5}, "need --chr with one chromosome"),
        ({"chr": 1, "from_bp": 9, "to_bp": 5}, "--to-bp must be at least --from-bp"),
        ({"extract_range": [("1", 9, 5)]}, "row 0: END is '5', which is before the start"),
        ({"extract_range": [("1", 0.5, 5)]}, "a whole number of base pairs"),
    ],
)
def test_impossible_regions_are_refused(files, options, message):
    with pytest.raises(InputError, match=message):
        load(files, **options)


def test_what_qc_dropped_is_listed_and_what_the_user_did_is_not(files, fit, tmp_path):
    samples = [["f20", "i20", "missing call rate above 0.1 (--mind)"], ["f30", "i30", "missing trait"]]
    options = {"mind": 0.1, "remove": ["i50"], "exclude": ["rs3"], "geno": 0.01}
    held = gwsel.scan(files, test="plain", **options, out=tmp_path / "held")
    streamed = gwsel.scan(files, model=fit, **options, out=tmp_path / "streamed")
    saved = gwsel.load(files.with_name("fit"))
    assert saved.dropped_samples.to_numpy().tolist() == held.dropped_samples.to_numpy().tolist() == samples
    assert "rs20" in set(saved.dropped_variants.ID) and streamed.dropped_samples.empty
    for name, result in (("held", held), ("streamed", streamed)):
        table = pd.read_table(tmp_path / f"{name}.scan.dropped_variants.tsv").set_index("ID")
        assert table.REASON["rs10"] == "missing call rate above 0.01 (--geno)"
        assert table.index.tolist() == result.dropped_variants.ID.tolist()
        assert sorted([*table.index, *result.table.ID, "rs3"]) == sorted(f"rs{j}" for j in range(P))


def test_mind_counts_only_the_chosen_variants(files):
    """One sample lacks every call after the first chromosome."""
    counts = [gwsel.scan(files, mind=0.1, chr=name).summary["n_samples"] for name in ("1", "2")]
    assert counts == [N - 1, N - 2]


def test_positions_on_x_leave_out_its_pseudoautosomal_part(tmp_path):
    sites = {"chromosome": np.repeat(["X", "XY"], 10), "sex": [2] * N}
    prefix = write_bed(tmp_path / "x", linked_copies(N, 20, missing=0), **sites)
    y = np.random.default_rng(0).normal(size=N)
    for name in ("X", "XY"):
        assert set(gwsel.scan(prefix, y, test="plain", chr=name, from_bp=1).table.CHROM) == {name}


def test_a_few_variants_of_one_chromosome_get_the_rest_for_their_ancestry(tmp_path):
    copies = families(0, 300, 1000, n_populations=2, fst=0.1)[0]
    y = np.arange(300) % 2 + np.random.default_rng(0).normal(size=300)
    sites = {"chromosome": ["1"] * 1000, "bp_position": 100_000 * np.arange(1, 1001)}
    whole, ids = write_bed(tmp_path / "a", copies, **sites), [f"rs{j}" for j in range(40)]
    fit = gwsel.fit(whole, y, extract=ids, folds=3)
    assert fit.summary["n_pcs"] == 1
    part = write_bed(tmp_path / "b", copies[:, :40], **{name: each[:40] for name, each in sites.items()})
    with pytest.raises(InputError, match="variants outside those chosen differ"):
        gwsel.reselect(fit, part, pheno=y, extract=ids)
