"""A fit saves no trait and no covariate, and a scan with a model reads them again."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gwsel
from gwsel.interfaces.cli.main import main
from gwsel.pipeline import backgrounds
from tests.support.cohorts import random_copies, write_bed

N = 120
QUICK = {"folds": 3, "n_lambda": 4, "lambda_min_ratio": 0.3, "threads": 1}
FILES = {"pheno": "traits", "covar": "covar", "sample_weights": "weights"}


def write(table, name):
    table.to_csv(name, sep="\t", index=False, na_rep="NA")


def read(name):
    return pd.read_table(name)


def scanned(model, **keywords):
    return gwsel.scan("imputed", model=model, no_fine_mapping=True, threads=1, **keywords).table


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A folder with the fit `m`, and the scan of that fit while it was in memory."""
    folder, rng, copies = tmp_path_factory.mktemp("observed"), np.random.default_rng(1), random_copies(N, 60)
    ids = pd.DataFrame({"FID": [f"f{i}" for i in range(N)], "IID": [f"i{i}" for i in range(N)]})
    y, sex = np.nan_to_num(copies[:, 3]) + rng.normal(size=N), 1 + np.arange(N) % 2
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name in ("array", "imputed"):
            write_bed(Path(name), copies, chromosome=np.repeat(["1", "2"], 30), pheno=[str(v) for v in y])
        women = np.where(sex == 2, y + rng.normal(size=N), np.nan)
        write(ids.assign(y=np.where(np.arange(N) % 10, y, np.nan), women=women), "traits")
        age = rng.normal(size=N)
        write(ids.assign(age=age, site=rng.choice(list("abc"), N), sex=sex, both=age * sex), "covar")
        write(ids.assign(WEIGHT=rng.uniform(1, 2, N)), "weights")
        fit = gwsel.fit("array", pheno_name="y", pcs=2, out="m", **FILES, **QUICK)
        return folder, fit, scanned(fit)


@pytest.fixture
def fit(original, tmp_path, monkeypatch):
    """The working folder is a copy of the project, whose first place is out of sight."""
    folder, hidden = original[0], original[0].with_suffix(".hidden")
    shutil.copytree(folder.rename(hidden), tmp_path / "project")
    monkeypatch.chdir(tmp_path / "project")
    yield original[1]
    hidden.rename(folder)


@pytest.fixture
def expected(original):
    return original[2]


def numbers_in(path):
    if path.suffix == ".npz":
        arrays = list(np.load(path).values())
        return np.concatenate([each.ravel() for each in arrays if each.dtype.kind == "f"])
    return np.array(re.findall(r"-?\d+\.\d+(?:e-?\d+)?", path.read_text()), float)


def test_no_output_holds_the_trait_the_covariates_or_the_weights(fit):
    assert [
        name for name in read("m.background.tsv") if not re.fullmatch(r"(PC|SCORE|KINSHIP)_\d+", name)
    ] == [
        "FID",
        "IID",
        "SEX",
    ]
    private = fit.observed[["TRAIT", "WEIGHT", "COVARIATE_0"]].to_numpy()
    for path in Path().glob("m.*"):
        if path.is_file():
            is_held = np.isclose(numbers_in(path)[:, None, None], private, rtol=1e-5, atol=0).any(axis=0)
            assert is_held.mean(axis=0).max() < 0.1, path
    assert gwsel.load("m").observed is None


def test_a_saved_fit_scans_without_its_genotypes_and_one_in_memory_without_its_tables(fit, expected):
    for path in [*Path().glob("array.*"), Path("m.path.npz"), Path("m.pcs.tsv")]:
        path.unlink()
    assert_frame_equal(scanned("m"), expected)
    assert_frame_equal(scanned(gwsel.load("m")), expected)
    for name in FILES.values():
        Path(name).unlink()
    assert_frame_equal(scanned(fit), expected)


def test_tables_that_have_moved_are_given_again_in_any_order(fit, expected, capsys):
    for name in FILES.values():
        write(read(name)[::-1], f"{name}.moved")
        Path(name).unlink()
    command = "scan --model m --bfile imputed --no-fine-mapping --out o --pheno traits.moved"
    assert main(command.split()) == 2
    assert "covar, which is gone; say where it is now with --covar" in capsys.readouterr().err
    assert main(f"{command} --covar covar.moved --sample-weights weights.moved".split()) == 0
    assert_frame_equal(pd.read_table("o.scan.tsv", dtype={"CHROM": str}), expected)


@pytest.mark.parametrize(
    ("name", "change", "what"),
    [
        ("traits", lambda t: t.assign(y=t.y + 1e-4 * (t.index == 7)), "values of the trait"),
        ("traits", lambda t: t.assign(y=t.y.take([0, 2, 1, *range(3, N)]).to_numpy()), "values of the trait"),
        ("traits", lambda t: t.assign(y=t.y.mask(t.index == 7)), r"samples \('f7 i7': missing trait\)"),
        ("covar", lambda t: t.drop(7), r"samples \('f7 i7': not in the covariate table\)"),
        ("covar", lambda t: t.assign(age=2 * t.age), "covariates"),
        ("covar", lambda t: t.replace({"site": {"b": "d"}}), "covariates"),
        ("covar", lambda t: t.assign(more=t.age**2), "covariates"),
        ("weights", lambda t: t.assign(WEIGHT=t.WEIGHT + 1), "sample weights"),
    ],
)
def test_changed_values_are_refused(fit, name, change, what):
    write(change(read(name)), name)
    with pytest.raises(gwsel.InputError, match=f"the {what} differ from those that m.background.tsv"):
        scanned("m")


def test_the_traits_of_a_run_share_one_reading(fit, monkeypatch):
    """The covariates are in the traits' table, and in women alone two of them are collinear."""
    write(read("traits").merge(read("covar")), "all")
    fits = gwsel.fit("array", "all", covar="all", pheno_name="y,women", inverse_normal=True, out="r", **QUICK)
    assert_frame_equal(scanned("r", pheno_name="women"), scanned(fits["women"]))
    calls, reading = [], backgrounds.read_phenotypes
    monkeypatch.setattr(backgrounds, "read_phenotypes", lambda *given: calls.append(1) or reading(*given))
    results = gwsel.scan("imputed", model="r", no_fine_mapping=True)
    assert len(calls) == 1
    assert_frame_equal(results["y"].table, scanned(fits["y"]))


def test_data_that_were_no_files_are_given_again(fit):
    data = {"pheno": read("traits").y.to_numpy(), "covar": read("covar")}
    expected = scanned(gwsel.fit("array", out="d", **data, **QUICK))
    with pytest.raises(gwsel.InputError, match="not given pheno and covar as files"):
        scanned("d")
    assert_frame_equal(scanned("d", **data), expected)


def test_a_trait_of_the_fam_is_read_there_or_from_a_table(fit):
    expected = scanned(gwsel.fit("array", out="f", **QUICK))
    assert_frame_equal(scanned("f"), expected)
    write(pd.read_table("array.fam", sep=r"\s+", names=["FID", "IID", *"abc", "y"])[["IID", "y"]], "own")
    Path("array.fam").unlink()
    with pytest.raises(gwsel.InputError, match="give a table of that trait with --pheno"):
        scanned("f")
    assert_frame_equal(scanned("f", pheno="own"), expected)


def test_a_second_look_notes_where_the_tables_are_now(fit, expected):
    Path("traits").rename("moved")
    gwsel.reselect("m", pheno="moved", out="again", threads=1)
    assert_frame_equal(scanned("again"), expected, rtol=1e-3)
