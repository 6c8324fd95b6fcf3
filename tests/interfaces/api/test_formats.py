"""One cohort, exported by plink2 in each format, gives one model, which plink2 can score."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gwsel
from tests.support.cohorts import plink2, plink2_table, write_bed
from tests.support.oracle import assert_same_model, linked_copies, trait_of

for module in ("pgenlib", "cyvcf2", "bgen"):
    pytest.importorskip(module)

N, P = 203, 220
COPIES = linked_copies(N, P)
EXPORTS = {
    "p.pgen": ["--make-pgen"],
    "v.vcf.gz": ["--export", "vcf", "bgz"],
    "c.bcf": ["--export", "bcf"],
    "b.bgen": ["--export", "bgen-1.2"],
    "ref.bgen": ["--export", "bgen-1.3", "ref-first"],
}


def fit(folder, name, trait):
    return gwsel.fit(folder / name, folder / "table.tsv", pheno_name=trait, covar_name="age", folds=3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("formats"), np.random.default_rng(0)
    bed = write_bed(folder / "a", COPIES, chromosome=np.repeat(np.arange(1, 23), 10).astype(str))
    for name, arguments in EXPORTS.items():
        plink2("--bfile", bed, *arguments, "--out", folder / name.split(".")[0])
    for number in range(1, 23):
        plink2("--bfile", bed, "--chr", number, "--make-bed", "--out", folder / f"chr{number}")
    table = pd.DataFrame({"FID": [f"f{i}" for i in range(N)], "IID": [f"i{i}" for i in range(N)]})
    table = table.assign(quant=trait_of(COPIES), case=trait_of(COPIES, "binomial"), age=rng.normal(size=N))
    table.sample(N - 5, random_state=0).to_csv(folder / "table.tsv", sep="\t", index=False)
    return folder


@pytest.fixture(scope="module", params=["quant", "case"])
def model(folder, request):
    return fit(folder, "a.bed", request.param)


@pytest.mark.parametrize("name", [*EXPORTS, "chr{1:22}"])
def test_each_format_gives_the_model_of_the_bed(folder, model, name):
    other = fit(folder, name, model.summary["trait"])
    assert_same_model(model, other)
    sign, allele = (-1, "G") if name == "ref.bgen" else (1, "A")
    assert set(other.weights.EFFECT_ALLELE) == {allele}
    assert other.weights.ID.tolist() == model.weights.ID.tolist()
    assert_allclose(sign * other.weights.BETA, model.weights.BETA, atol=1e-4)
    columns = ["LEAD_ID", "CONFIDENT"]
    assert other.loci[columns].equals(model.loci[columns])
    assert_allclose(model.predict(folder / name), model.predict(folder / "a.bed"), atol=1e-12)


def test_plink2_scores_the_weights_as_they_are(folder, model):
    model.save(out := folder / "model")
    weights = f"{out}.weights.tsv"
    plink2("--bfile", folder / "a", "--score", weights, "header", "cols=+scoresums", "--out", out)
    # plink2 fills missing calls from the target's frequencies, and gwsel from the model's.
    is_called = ~np.isnan(COPIES[:, model.weights.ID.str[2:].astype(int)]).any(axis=1)
    theirs, ours = plink2_table(f"{out}.sscore").SCORE1_SUM, gwsel.score(out, folder / "a.bed").scores.SCORE
    assert is_called.sum() > 20
    assert_allclose(ours[is_called], theirs[is_called], rtol=1e-5, atol=1e-6)
