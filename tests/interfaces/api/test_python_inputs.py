"""What NumPy and pandas users pass gives the right model or a message, never a wrong model."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import gwsel
from gwsel.interfaces.cli.main import main
from tests.support.cohorts import write_bed
from tests.support.oracle import assert_same_model, imputed, linked_copies, trait_of

N = 150
COPIES = linked_copies(N, 60)
Y = trait_of(COPIES)
QUICK = {"fold_file": np.arange(N) % 3, "n_lambda": 8, "lambda_min_ratio": 0.1}


@pytest.fixture(scope="module")
def model():
    return gwsel.fit(COPIES, Y, **QUICK)


@pytest.mark.parametrize("code", [-127, -9, -1])
def test_a_readers_missing_code_is_not_a_number(model, code):
    coded = np.nan_to_num(COPIES, nan=code).astype(np.int8)
    dosages = np.where(coded < 0, code, 0.9 * coded)
    for genotypes in (coded, dosages, pd.DataFrame(coded), da.from_array(coded)):
        with pytest.raises(gwsel.InputError, match=f"allele counts and {code};"):
            gwsel.fit(genotypes, Y, **QUICK)
    assert_same_model(gwsel.fit(np.ma.masked_equal(coded, code), Y, **QUICK), model)
    if code != -1:
        with pytest.raises(gwsel.InputError, match=f"allele counts and {code};"):
            model.predict(coded)


def test_centred_counts_are_predictors():
    counts = imputed(COPIES).round()
    assert_same_model(gwsel.fit(counts - 1, Y, **QUICK), gwsel.fit(counts, Y, mac=1, **QUICK))


def test_ids_are_not_taken_for_the_rows_of_an_array(model):
    from_one = pd.Series(Y, pd.RangeIndex(1, N + 1, name="IID"))
    for genotypes, trait in ((COPIES, from_one), (COPIES[20:], pd.Series(Y)[20:])):
        with pytest.raises(gwsel.InputError, match="rows have no IDs"):
            gwsel.fit(genotypes, trait)
    named = gwsel.fit(pd.DataFrame(COPIES, from_one.index), from_one[::-1], **QUICK)
    assert named.weights.equals(model.weights)


def test_a_default_index_beside_shuffled_genotypes_is_ambiguous(model):
    shuffled, trait = pd.DataFrame(COPIES).sample(frac=1, random_state=0), pd.Series(Y)
    with pytest.raises(gwsel.InputError, match="in another order"):
        gwsel.fit(shuffled, trait)
    options = QUICK | {"fold_file": QUICK["fold_file"][shuffled.index]}
    assert_same_model(gwsel.fit(shuffled, trait.rename_axis("IID"), **options), model)
    assert_same_model(gwsel.fit(shuffled, Y[shuffled.index], **options), model)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_variant_that_does_not_vary_is_no_proxy(tmp_path):
    copies = COPIES.copy()
    copies[:, ::3] = 1
    members = gwsel.fit(write_bed(tmp_path / "a", copies), Y, **QUICK).members
    assert members.R2_LEAD.notna().all()
    assert (members.ID.str[2:].astype(int) % 3).all()


def test_options_from_numpy_are_saved(tmp_path):
    gwsel.fit(COPIES, Y, seed=np.int64(3), fdr=np.float32(0.25), out=tmp_path / "o", **QUICK)
    summary = gwsel.load(tmp_path / "o").summary
    assert (summary["provenance"]["seed"], summary["loci"]["fdr"]) == (3, 0.25)


def test_every_path_may_start_at_home(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(tmp_path)
    gwsel.simulate("~/s", samples=100, variants=100)
    gwsel.fit("~/s", "~/s.pheno", pheno_name="quant", folds=3, out="~/o")
    gwsel.scan("~/s", "~/s.pheno", pheno_name="quant", out="~/o")
    gwsel.score("~/o", "~/s", out="~/o")
    gwsel.load("~/o").plot_cv().save("~/o.svg")
    assert main(["report", "--model", "~/o", "--out", "~/r"]) == 0
    written = {path.name for path in home.iterdir()}
    assert {"o.weights.tsv", "o.scan.tsv", "o.scores.tsv", "o.svg", "r.report.html"} <= written
    assert list(tmp_path.iterdir()) == [home]


@pytest.mark.parametrize(
    "words",
    [
        "fit --bfile a --pheno ~no-such-user/t",
        "fit --bfile a --genes ~no-such-user/t",
        "score --bfile a --model ~no-such-user/t",
        "fit --bfile a --out .",
        "fit --bfile a --out ~",
    ],
)
def test_a_path_that_names_no_file_is_bad_input(words, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    write_bed(tmp_path / "a", COPIES)
    assert main(words.split()) == 2
    assert words.split()[-1] in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("folds", [None, 3, 10])
def test_a_count_of_folds_that_the_fold_file_overrules_gets_a_warning(model, folds):
    result = gwsel.fit(COPIES, Y, folds=folds, **QUICK)
    assert_same_model(result, model)
    assert any("is ignored, as --fold-file has 3 folds" in line for line in result.log) == (folds == 10)
