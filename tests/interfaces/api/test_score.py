import json

import dask.array
import numpy as np
import pandas as pd
import pytest

import gwsel
from gwsel.errors import InputError
from gwsel.interfaces.cli.main import main
from gwsel.scoring.target import Target
from tests.support.cohorts import SHARED_DATA, plink2, plink2_table, write_vcf
from tests.support.scoring import Panel

PANEL = Panel.random()
WEIGHTS = PANEL.weights()
EXPECTED = PANEL.expected(WEIGHTS)
RANDOM = np.random.default_rng(0)
HALF, ALL, ORDER = RANDOM.random(60) < 0.5, np.ones(60, bool), RANDOM.permutation(60)


def assert_scores(result, expected):
    np.testing.assert_allclose(result.scores.SCORE, expected, rtol=0, atol=1e-12)


def assert_as_printed(scores, sscore):
    """plink2 prints six significant digits."""
    printed = plink2_table(sscore).SCORE1_SUM.to_numpy()
    assert (np.abs(scores - printed) <= 0.5001 * 10 ** (np.floor(np.log10(np.abs(printed))) - 5)).all()


@pytest.fixture
def bed(tmp_path):
    return PANEL.write(tmp_path / "cohort")


def test_scores_equal_plink2_with_the_training_frequencies(tmp_path, bed):
    new = Panel.random(seed=1).swapped(HALF).write(tmp_path / "new")
    plink2("--bfile", bed, "--freq", "counts", "--out", bed)
    WEIGHTS.to_csv(weights := tmp_path / "m.weights.tsv", sep="\t", index=False)
    plink2(
        "--bfile",
        new,
        "--read-freq",
        f"{bed}.acount",
        "--score",
        weights,
        "header",
        "cols=+scoresums",
        "--out",
        new,
    )
    assert main(["score", "--model", str(tmp_path / "m"), "--bfile", str(new), "--out", str(new)]) == 0
    scores = pd.read_csv(f"{new}.scores.tsv", sep="\t")
    assert list(scores) == ["FID", "IID", "SCORE", "MATCHED"]
    assert_as_printed(scores.SCORE, f"{new}.sscore")


@pytest.mark.skipif(not SHARED_DATA.exists(), reason="needs the real cohorts")
def test_a_score_without_frequencies_equals_plink2_on_a_real_cohort(tmp_path):
    prefix = SHARED_DATA / "eur" / "EUR_subset"
    bim = pd.read_csv(f"{prefix}.bim", sep=r"\s+", header=None).iloc[::9]
    beta = np.random.default_rng(0).normal(size=len(bim))
    weights = pd.DataFrame(
        {"rsID": bim[1], "effect_allele": bim[4].where(beta > 0, bim[5]), "effect_weight": beta}
    )
    weights.to_csv(path := tmp_path / "pgs.txt", sep="\t", index=False)
    plink2("--bfile", prefix, "--score", path, "header", "cols=+scoresums", "--out", path)
    assert_as_printed(gwsel.score(path, bfile=prefix).scores.SCORE, f"{path}.sscore")


@pytest.mark.parametrize(
    "panel",
    [
        PANEL.swapped(HALF),
        PANEL.flipped(ALL),
        PANEL.take(ORDER),
        PANEL.swapped(HALF).flipped(ALL).take(ORDER).assign(ID="."),
        PANEL.assign(POS=PANEL.variants.POS + 7, CHROM="chr" + PANEL.variants.CHROM),
    ],
)
def test_scores_do_not_depend_on_how_the_cohort_is_listed(tmp_path, bed, panel):
    result = gwsel.score(WEIGHTS, panel.write(tmp_path / "other"))
    assert_scores(result, EXPECTED)
    assert result.scores.equals(gwsel.score(WEIGHTS, bed).scores)


@pytest.mark.parametrize(
    ("export", "suffix"),
    [
        (["--make-pgen"], "pgen"),
        (["--export", "vcf", "bgz"], "vcf.gz"),
        (["--export", "bgen-1.2", "ref-first"], "bgen"),
    ],
)
def test_every_format_gives_the_same_scores(tmp_path, bed, export, suffix):
    for chromosome in (1, 2, 3):
        plink2("--bfile", bed, "--chr", chromosome, *export, "--out", tmp_path / f"c{chromosome}")
    assert_scores(gwsel.score(WEIGHTS, tmp_path / f"c{{1:3}}.{suffix}"), EXPECTED)


def test_absent_variants_and_doubtful_strands_take_the_training_mean(tmp_path):
    result = gwsel.score(
        WEIGHTS, PANEL.flipped(HALF).take(np.arange(1, 60)).write(tmp_path / "c"), min_matched=0.3
    )
    lost = [0, *np.flatnonzero(PANEL.ambiguous)]
    assert_scores(result, PANEL.expected(WEIGHTS, lost))
    variances = WEIGHTS.BETA**2 * WEIGHTS.FREQ * (1 - WEIGHTS.FREQ)
    assert result.summary["share_of_variance"] == pytest.approx(1 - variances[lost].sum() / variances.sum())
    assert result.summary["unmatched"] == {"absent": 1, "unknown strand": 20}
    assert np.flatnonzero(result.matches.COHORT_ID.isna()).tolist() == lost


def test_too_little_of_the_variance_is_refused(tmp_path):
    other_build = PANEL.assign(POS=PANEL.variants.POS + 7, ID=".").write(tmp_path / "a")
    with pytest.raises(InputError, match=r"0 of the model's 60 .* another genome build"):
        gwsel.score(WEIGHTS, other_build, min_matched=0, out=tmp_path / "out")
    one_large = WEIGHTS.assign(BETA=np.r_[100, WEIGHTS.BETA[1:]])
    with pytest.raises(InputError, match=r"59 of the model's 60 .* lacks rs0 1:1000 A/C"):
        gwsel.score(one_large, PANEL.take(np.arange(1, 60)).write(tmp_path / "b"), out=tmp_path / "out")
    assert not list(tmp_path.glob("out*"))


@pytest.mark.parametrize(
    ("panel", "cause"),
    [
        (PANEL.take(np.arange(0, 60, 4)).assign(ID="."), "positions agree .* another chip"),
        (PANEL.take(np.arange(0, 60, 4)).assign(POS=np.arange(1, 16)), "IDs agree .* another chip"),
        (PANEL.assign(POS=PANEL.variants.POS + 7, ID=PANEL.variants.ID + "99"), "rs numbers.* another chip"),
        (PANEL.assign(POS=np.r_[1000, np.arange(1, 60)], ID="."), "another genome build"),
        (PANEL.take(np.arange(20)), "no variant on chromosome 2, 3;"),
        (PANEL.assign(EFFECT_ALLELE="1", OTHER_ALLELE="2"), "with other alleles"),
    ],
)
def test_a_refusal_names_the_likely_cause(tmp_path, panel, cause):
    with pytest.raises(InputError, match=cause):
        gwsel.score(WEIGHTS, panel.write(tmp_path / "c"))


def test_the_least_budget_is_named_and_gives_the_same_scores(tmp_path, bed):
    with pytest.raises(InputError, match=r"100 MiB of memory is too little for 101 samples") as refusal:
        gwsel.score(WEIGHTS, bed, memory=100)
    # This process may have grown by one step since.
    least = int(str(refusal.value).partition("the least that works is --memory ")[2]) + 112
    assert gwsel.score(WEIGHTS, bed, memory=least).scores.equals(gwsel.score(WEIGHTS, bed).scores)


def test_samples_of_one_individual_keep_their_sid(tmp_path, bed):
    plink2("--bfile", bed, "--make-pgen", "--out", tmp_path / "p")
    (tmp_path / "p.psam").write_text("#IID\tSID\n" + "".join(f"i{i // 2}\t{i % 2 + 1}\n" for i in range(101)))
    result = gwsel.score(WEIGHTS, pfile=tmp_path / "p")
    assert list(result.scores) == ["FID", "IID", "SCORE", "SID", "MATCHED"]
    assert result.scores.SID[:3].tolist() == ["1", "2", "1"]
    assert_scores(result, EXPECTED)


def test_keep_and_remove_act_as_a_file_of_those_samples(tmp_path, bed):
    no_frequencies = WEIGHTS.drop(columns="FREQ")
    result = gwsel.score(no_frequencies, bed, keep=[f"i{i}" for i in range(41)], remove=["i40"])
    subset = Panel(PANEL.copies[:40], PANEL.variants)
    assert_scores(result, subset.expected(subset.weights()))
    assert result.summary["exclusions"]["samples"] == {"not listed in --keep": 60, "listed in --remove": 1}


def test_dominant_recessive_and_dosage_weights_at_a_multiallelic_site(tmp_path):
    records = [
        "1 1 a G A GT 0/0 0/1 1/1 ./.",
        "1 2 b A G GT 1/1 0/1 0/0 ./.",
        "1 3 c T G,A GT 0/1 1/2 2/2 ./.",
    ]
    vcf = write_vcf(tmp_path / "c.vcf", list("wxyz"), records)
    rows = {
        "a,A,G,1,TRUE,FALSE,,,,0.5": [0, 1, 1, 0.75],
        "b,A,G,1,FALSE,TRUE,,,,0.5": [0, 0, 1, 0.25],
        "c,A,T,,,,3,5,11,0.5": [3, 5, 11, 6],
        "c,G,T,2,,,,,,0.25": [2, 2, 0, 1],
    }
    header = "rsID,effect_allele,other_allele,effect_weight,is_dominant,is_recessive,"
    header += "dosage_0_weight,dosage_1_weight,dosage_2_weight,allelefrequency_effect"
    for chosen in [*([row] for row in rows), list(rows)]:
        (path := tmp_path / "pgs.csv").write_text("\n".join([header, *chosen]))
        assert_scores(gwsel.score(path, vcf), np.sum([rows[row] for row in chosen], axis=0))


def test_a_table_of_genes_is_scored_in_one_read(tmp_path, monkeypatch):
    rows = {"007": np.arange(5, 20), "NA": np.arange(10, 60, 2), "lost": np.arange(3)}
    table = pd.concat(
        [PANEL.weights(k).loc[own].assign(GENE=name) for k, (name, own) in enumerate(rows.items())]
    )
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "m.weights.tsv", sep="\t", index=False)
    bed, reads, read = PANEL.swapped(HALF).take(np.arange(2, 60)).write(tmp_path / "c"), [], Target._read
    monkeypatch.setattr(Target, "_read", lambda *given: reads.extend(given[1]) or read(*given))
    monkeypatch.setattr("gwsel.scoring.target._SLAB", 7 * 101)
    assert not main(
        ["score", "--model", str(tmp_path / "m"), "--bfile", str(bed), "--out", str(tmp_path / "o")]
    )
    assert len(reads) == len(set(reads))
    scores = pd.read_table(tmp_path / "o.scores.tsv")
    assert set(scores) == {"FID", "IID", *rows, "MATCHED"} and scores.lost.isna().all()
    traits = pd.DataFrame({name: PANEL.expected(table.query("GENE == @name")) for name in ("007", "NA")})
    np.testing.assert_allclose(scores[traits.columns], traits, atol=1e-10)
    traits = traits.assign(IID=scores.IID).rename(columns={"NA": "other"})
    models = gwsel.score(table, bed, traits, pheno_name="all").models
    assert models.N_MATCHED.tolist() == [15, 25, 1]
    assert models.GAIN.tolist() == pytest.approx([1, np.nan, np.nan], nan_ok=True)


def test_several_files_are_named_by_their_stems_and_one_that_does_not_match_is_na(tmp_path, bed):
    tables = {"a.txt.gz": WEIGHTS.drop(columns="FREQ"), "b.tsv": WEIGHTS.assign(POS=WEIGHTS.POS + 7, ID=".")}
    for name, table in tables.items():
        table.to_csv(tmp_path / name, sep="\t", index=False)
    scores = gwsel.score([*(tmp_path / name for name in tables), WEIGHTS], bed).scores
    assert list(scores)[2::2] == ["a", "b", "MODEL3"] and scores.b.isna().all()
    np.testing.assert_allclose(scores[["a", "MODEL3"]].T, [EXPECTED] * 2, atol=1e-12)
    with pytest.raises(InputError, match=r"a.txt.gz twice"):
        gwsel.score([tmp_path / "a.txt.gz"] * 2, bed)
    with pytest.raises(InputError, match="would be named IID"):
        gwsel.score({"IID": WEIGHTS, "b": WEIGHTS}, bed)


def test_a_column_of_models_needs_no_frequencies(bed):
    table = WEIGHTS.drop(columns="FREQ", errors="ignore")
    scores = gwsel.score(pd.concat([table.assign(MODEL=name) for name in "ab"]), bed).scores
    np.testing.assert_allclose(scores[["a", "b"]].T, [gwsel.score(table, bed).scores.SCORE] * 2, atol=1e-12)


def test_a_model_without_variants_scores_zero(tmp_path, bed):
    WEIGHTS[:0].to_csv(path := tmp_path / "m.weights.tsv", sep="\t", index=False)
    for model in (path, WEIGHTS[:0]):
        for genotypes in (bed, PANEL.copies):
            assert_scores(gwsel.score(model, genotypes), np.zeros(101))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A fit on the first 200 of 300 samples, whose variants repeat IDs and places, or have neither."""
    folder, panel = tmp_path_factory.mktemp("trained"), Panel.random(n=300, p=36)
    panel = panel.assign(ID=["rs1", ".", "rs2"] * 12, POS=[5, -9, 0, 5] * 9, CHROM="1")
    bed, rng = panel.write(folder / "cohort"), np.random.default_rng(0)
    pheno = pd.DataFrame({"IID": [f"i{i}" for i in range(300)], "AGE": rng.normal(size=300)})
    pheno["Y"] = panel.expected(panel.weights()) + pheno.AGE + rng.normal(size=300)
    fit = gwsel.fit(bed, pheno[:200], pheno_name="Y", covar_name="AGE", folds=3, out=folder / "m")
    means = np.nanmean(panel.copies[:200], axis=0)
    x = np.where(np.isnan(panel.copies), means, panel.copies)
    columns = np.abs(2 * fit.weights.FREQ.to_numpy()[:, None] - means).argmin(axis=1)
    assert len(set(columns)) == len(columns) > 25
    return folder, pheno, fit, x[:, columns] @ fit.weights.BETA.to_numpy()


def test_a_fit_in_any_form_scores_its_own_cohort_and_keeps_its_files(trained):
    folder, _, fit, expected = trained
    before = {path: path.read_bytes() for path in folder.glob("m.*")}
    for model in (fit, folder / "m", str(folder / "m.weights.tsv")):
        result = gwsel.score(model, folder / "cohort", out=folder / "m")
        assert_scores(result, expected)
        assert result.summary["n_in_training"] == 200
    assert all(path.read_bytes() == content for path, content in before.items())
    assert json.loads((folder / "m.score.json").read_text()) == result.summary


def test_evaluation_leaves_out_the_training_set_or_says_that_it_cannot(trained):
    folder, pheno, fit, expected = trained
    result = gwsel.score(fit, folder / "cohort", pheno[["IID", "Y"]])
    figures = result.summary["evaluation"]
    assert (figures["excluded"], figures["in_sample"]) == ({"in the training set": 200}, False)
    assert figures["gain"] == pytest.approx(np.corrcoef(expected[200:], pheno.Y[200:])[0, 1] ** 2)
    result = gwsel.score(fit, folder / "cohort", pheno[:200], pheno_name="Y", covar_name="AGE")
    assert result.summary["evaluation"]["in_sample"]
    assert any("trained on these samples" in line for line in result.log)
    with pytest.raises(InputError, match="--covar serves to evaluate"):
        gwsel.score(fit, folder / "cohort", covar=pheno)


def test_a_model_of_general_predictors_scores_arrays_and_frames():
    rng = np.random.default_rng(0)
    x, new = rng.normal(50, 20, size=(2, 80, 5))
    y, new[0, 1] = x @ [1, 2, 0, 0, -1] + rng.normal(size=80), np.nan
    fit = gwsel.fit(x, y, folds=3)
    expected = np.where(np.isnan(new), x.mean(axis=0), new)[:, fit.weights.ID.astype(int)] @ fit.weights.BETA
    for values in (new, dask.array.from_array(new, chunks=(30, 2)), pd.DataFrame(new).iloc[:, ::-1]):
        result = gwsel.score(fit, values)
        assert_scores(result, expected)
        assert result.summary["n_in_training"] is None
    for values, message in [
        (np.c_[y, new], "6 columns, but the model was fitted on 5"),
        (pd.DataFrame(new).iloc[:, 1:], "lacks column 0"),
        (new * np.inf, "infinite"),
    ]:
        with pytest.raises(InputError, match=message):
            gwsel.score(fit, values)


def test_a_model_of_genotypes_needs_named_columns_of_allele_counts():
    frame = pd.DataFrame(PANEL.copies, columns=PANEL.variants.ID)
    assert_scores(gwsel.score(WEIGHTS, frame.iloc[:, ORDER]), EXPECTED)
    with pytest.raises(InputError, match="matched by name"):
        gwsel.score(WEIGHTS, PANEL.copies)
    with pytest.raises(InputError, match="outside 0 to 2"):
        gwsel.score(WEIGHTS, frame.fillna(-127))
