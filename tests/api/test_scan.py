import json

import numpy as np
import pandas as pd
import pytest

import gwsel
from gwsel.cli.main import main
from gwsel.results.files import read_saved_table
from tests.support.cohorts import plink2, plink2_table, random_copies


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return gwsel.simulate(
        tmp_path_factory.mktemp("scan") / "c", samples=501, variants=800, causal=3, missing=0
    )


def flags(cohort, *more):
    return [
        *(word for name, value in cohort.inputs.items() for word in (f"--{name}", value)),
        *map(str, more),
    ]


def test_matches_plink2_without_missing_calls(cohort, tmp_path):
    given = flags(cohort, "--pheno-name", "quant", "--mac", 10, "--out", tmp_path / "o")
    plink2(*given, "--glm", "hide-covar", "omit-ref")
    assert main(["scan", *given]) == 0
    ours, theirs = read_saved_table(tmp_path / "o.scan.tsv"), plink2_table(tmp_path / "o.quant.glm.linear")
    assert list(ours)[:8] == ["CHROM", "POS", "ID", "EFFECT_ALLELE", "BETA", "SE", "P", "NEG_LOG10_P"]
    assert ours.ID.tolist() == theirs.ID.tolist() and ours.EFFECT_ALLELE.tolist() == theirs.A1.tolist()
    np.testing.assert_allclose(ours.BETA, theirs.BETA, rtol=2e-5, atol=1e-7)
    np.testing.assert_allclose(ours.SE, theirs.SE, rtol=2e-5)
    np.testing.assert_allclose(ours.P, theirs.P, rtol=1e-4)


def test_several_traits_each_get_their_own_files_and_spare_a_fits(cohort, tmp_path):
    (tmp_path / "o.quant.log").write_text("fit")
    results = gwsel.scan(**cohort.inputs, pheno_name="all", out=tmp_path / "o")
    written = [f"o.{t}.scan.{suffix}" for t in ("case", "quant") for suffix in ("log", "summary.json", "tsv")]
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted([*written, "o.quant.log"])
    for name, result in results.items():
        pd.testing.assert_frame_equal(result.table, gwsel.scan(**cohort.inputs, pheno_name=name).table)
        saved = read_saved_table(tmp_path / f"o.{name}.scan.tsv")
        pd.testing.assert_frame_equal(saved, result.table, check_dtype=False, rtol=1e-5, atol=0)
        assert json.loads((tmp_path / f"o.{name}.scan.summary.json").read_text()) == result.summary
    assert "Trait quant" not in (tmp_path / "o.case.scan.log").read_text()


def test_a_faulty_trait_is_raised_after_the_others_are_saved(tmp_path):
    traits = pd.DataFrame({"flat": np.full(80, 3.5), "LDL/HDL": np.arange(80.0)})
    with pytest.raises(gwsel.InputError, match="flat is constant"):
        gwsel.scan(random_copies(80, 10), traits, pheno_name="all", out=tmp_path / "o")
    assert [path.name for path in tmp_path.glob("*.tsv")] == ["o.LDL_HDL.scan.tsv"]


def test_odd_names_and_missing_tests_survive_the_file(tmp_path):
    x = pd.DataFrame(random_copies(100, 4, missing=0), columns=['"a', "b\tc", "NA", "%s"])
    result = gwsel.scan(x, pd.Series(np.sin(np.arange(100))), covar=x[["%s"]], mac=1, out=tmp_path / "o")
    numbers = dict.fromkeys(["P", "P_BONFERRONI"], "NA")
    saved = pd.read_csv(tmp_path / "o.scan.tsv", sep="\t", keep_default_na=False, na_values=numbers)
    assert saved.ID.tolist() == list(x) and saved.P.isna().tolist() == [False, False, False, True]
    assert result.summary["n_tested"] == 3
    np.testing.assert_allclose(saved.P_BONFERRONI, np.minimum(3 * saved.P, 1), rtol=1e-5)
