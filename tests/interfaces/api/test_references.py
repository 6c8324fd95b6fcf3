"""Real data against glmnet's answers, by the independent checker that comes with them."""

import subprocess
import sys

import pytest

import gwsel
from gwsel.interfaces.cli.main import main
from tests.support.cohorts import SHARED_DATA

pytestmark = pytest.mark.skipif(not SHARED_DATA.exists(), reason="needs the reference data")
FILES = {"mouse": ("mouse_hs1940", "traits.tsv"), "eur": ("EUR_subset", "EUR_subset.pheno.covars")}


@pytest.mark.parametrize(
    ("name", "trait", "alpha"),
    [
        ("mouse_cd8_lasso", "CD8", 1),
        ("mouse_mch_enet", "MCH", 0.5),
        ("mouse_binary_lasso", "BINARY", 1),
        ("eur_lasso", "PHENO", 1),
    ],
)
def test_glmnet(name, trait, alpha, tmp_path):
    folder, reference, out = SHARED_DATA / name.split("_")[0], SHARED_DATA / "glmnet" / name, tmp_path / "o"
    bfile, pheno = (folder / file for file in FILES[folder.name])
    inputs = ["--bfile", bfile, "--pheno", pheno, "--pheno-name", trait, "--covar", folder / "covariates.tsv"]
    model = [
        "--mac",
        1,
        "--l1-ratio",
        alpha,
        "--fold-file",
        folder / "folds.tsv",
        "--lambdas",
        f"{reference}.lambdas",
    ]
    # glmnet had no components, and the Europeans would get one.
    model += ["--pcs", 0] * (folder.name == "eur")
    assert main(["fit", *map(str, [*inputs, *model, "--no-early-stop", "--out", out])]) == 0
    checker = [sys.executable, SHARED_DATA.parent / "tools" / "check_fit.py", out, *inputs]
    done = subprocess.run(
        [*checker, "--reference", f"{reference}.tsv"], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_first_locus_of_mouse_cd8_is_the_mhc():
    first = gwsel.fit(
        SHARED_DATA / "mouse" / "mouse_hs1940", SHARED_DATA / "mouse" / "traits.tsv", pheno_name="CD8"
    ).loci.iloc[0]
    assert (first.CHROM, first.CONFIDENT) == ("17", 1)
