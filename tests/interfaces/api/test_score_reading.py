import json
import re

import numpy as np
import pandas as pd
import pytest

import gwsel
from gwsel.interfaces.cli.main import main
from tests.support.cohorts import plink2, plink2_table, write_bed
from tests.support.pedigrees import families

# 60 families of five, of which the second children are held out; then 700 singles to train on, and 500 new ones.
P, N = 3000, 1500
COPIES = families(60, 1200, P, n_populations=2, fst=0.1)[0]
SIBLINGS, NEW = np.arange(3, 300, 5), np.arange(1000, N)
TRAINED = np.setdiff1d(np.arange(1000), SIBLINGS)
POPULATION = np.r_[np.arange(300) // 5 % 2, np.arange(1200) % 2]
_RNG = np.random.default_rng(0)
Y = np.nan_to_num(COPIES[:, ::150], nan=1) @ _RNG.normal(0, 0.5, 20) + POPULATION + _RNG.normal(size=N)
TRAIT = pd.Series(Y, pd.Index([f"i{i}" for i in range(N)], name="IID"), name="<b>y</b>")


def write(prefix, samples, variants=None, ids=None, swapped=False, copies=COPIES):
    variants, ids = np.arange(P) if variants is None else variants, samples if ids is None else ids
    copies = copies[np.ix_(samples, variants)]
    properties = {"fid": [f"f{i}" for i in ids], "iid": [f"i{i}" for i in ids]}
    properties |= {"sid": [f"rs{j}" for j in variants], "bp_position": 1000 * (variants + 1)}
    properties |= {"allele_1": ["G"] * len(variants), "allele_2": ["A"] * len(variants)} if swapped else {}
    return write_bed(prefix, 2 - copies if swapped else copies, **properties)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("reading")


@pytest.fixture(scope="module")
def fit(folder):
    return gwsel.fit(
        write(folder / "train", TRAINED), TRAIT, folds=5, n_lambda=12, lambda_min_ratio=0.08, out=folder / "m"
    )


@pytest.fixture(scope="module")
def new(folder):
    return write(folder / "new", NEW)


def test_z_scores_are_standard_in_each_population(fit, folder, new):
    scores = gwsel.score(folder / "m", new).scores
    assert list(scores.columns) == ["FID", "IID", "SCORE", "Z", "PERCENTILE", "PC1", "WITH_PCS", "MATCHED"]
    groups = scores.groupby(POPULATION[NEW])
    assert np.ptp(groups.SCORE.mean()) > 0.4 * scores.SCORE.std()
    assert groups.Z.mean().tolist() == pytest.approx([0, 0], abs=0.2)
    assert groups.Z.std().tolist() == pytest.approx([1, 1], abs=0.12)
    assert (scores.PERCENTILE > 90).mean() == pytest.approx(0.1, abs=0.035)
    pd.testing.assert_frame_equal(gwsel.score(fit, new).scores, scores)


def test_plink2_gives_the_same_components_from_the_loadings(fit, folder):
    new = write(folder / "called", NEW, copies=np.nan_to_num(COPIES))
    frequencies = fit.loadings.rename(
        columns={"ID": "#ID", "OTHER_ALLELE": "REF", "EFFECT_ALLELE": "ALT", "FREQ": "ALT_FREQS"}
    )
    frequencies[["#ID", "REF", "ALT", "ALT_FREQS"]].to_csv(folder / "freq", sep="\t", index=False)
    scoring = (folder / "m.loadings.tsv", 1, 2, 7, "header", "cols=+scoresums")
    plink2("--bfile", new, "--read-freq", folder / "freq", "--score", *scoring, "--out", folder / "p")
    theirs = plink2_table(folder / "p.sscore").SCORE1_SUM - 2 * fit.loadings.FREQ @ fit.loadings.PC1
    np.testing.assert_allclose(gwsel.score(fit, new).scores.PC1, theirs, atol=1e-4)


def test_components_do_not_shrink_where_markers_are_absent_or_swapped(fit, new, tmp_path):
    whole, own = gwsel.score(fit, new).scores, fit.weights.ID.str[2:].astype(int)
    part = gwsel.score(
        fit, write(tmp_path / "a", NEW, np.union1d(own, np.arange(0, P, 4)), swapped=True)
    ).scores
    assert np.polyfit(whole.PC1, part.PC1, 1) == pytest.approx([1, 0], abs=0.02)
    np.testing.assert_allclose(part.Z, whole.Z, atol=0.25)


def test_a_sample_is_ranked_on_the_calls_that_it_has(fit, new, tmp_path):
    whole, copies, rng = gwsel.score(fit, new).scores, COPIES.copy(), np.random.default_rng(1)
    copies[rng.random(copies.shape) < 0.5] = copies[NEW[0]] = copies[NEW[1], 100:] = np.nan
    result = gwsel.score(fit, write(tmp_path / "a", NEW, copies=copies), TRAIT, ignore_relatives=True)
    scores, is_ranked = result.scores, result.scores.Z.notna()
    called = ~np.isnan(copies[np.ix_(NEW, fit.weights.ID.str[2:].astype(int))])
    np.testing.assert_allclose(scores.MATCHED, called @ result.matches.SHARE, atol=2e-6)
    assert is_ranked.equals(scores.MATCHED >= 0.25) and scores[["PERCENTILE", "PC1"]][:2].isna().all(
        axis=None
    )
    assert result.summary["evaluation"]["excluded"] == {"too few calls": np.sum(~is_ranked)}
    assert np.polyfit(whole.PC1[2:], scores.PC1[2:], 1) == pytest.approx([1, 0], abs=0.02)
    groups = scores.Z.groupby(POPULATION[NEW])
    assert [*groups.mean(), *groups.std()] == pytest.approx([0, 0, 1, 1], abs=0.15)
    assert "<svg" in result.plot_percentiles().svg()


def test_an_absent_variant_is_a_missing_call_of_every_sample(fit, tmp_path):
    kept, copies = np.flatnonzero(np.arange(P) % 900 > 0), COPIES.copy()
    copies[:, ::900] = np.nan
    absent, missing = (write(tmp_path / "a", NEW, kept), write(tmp_path / "b", NEW, copies=copies))
    one, other = (gwsel.score(fit, each, min_matched=0.5).scores for each in (absent, missing))
    pd.testing.assert_frame_equal(one, other, atol=1e-4)


def test_an_id_does_not_lend_a_sample_the_components_of_its_namesake(fit, new, tmp_path):
    own = gwsel.score(fit, new).scores.PC1
    for count in (1, 200):
        # Each namesake is of the same population.
        namesakes = write(tmp_path / "a", NEW[:count], ids=300 + np.arange(count))
        np.testing.assert_allclose(gwsel.score(fit, namesakes).scores.PC1, own[:count], atol=1e-6)


def test_a_score_without_components_is_evaluated_beyond_those_of_the_cohort(fit, new):
    of_ancestry = fit.loadings[:100].assign(BETA=fit.loadings.PC1)
    trait = TRAIT * 0 + POPULATION + np.random.default_rng(1).normal(size=N)
    default, plain = (
        gwsel.score(of_ancestry, new, trait, pcs=pcs).summary["evaluation"] for pcs in ("auto", 0)
    )
    assert (default["n_own_pcs"], plain["n_own_pcs"]) == (1, 0)
    assert default["gain"] < 0.01 < 0.1 < plain["gain"]


def test_several_models_have_the_columns_and_figures_that_each_has_alone(fit, folder, new):
    models = {"fit": fit, "saved": folder / "m", "table": fit.weights[::2]}
    together = gwsel.score(models, new, TRAIT, ignore_relatives=True)
    for name in ("saved", "table"):
        alone = gwsel.score(models[name], new, TRAIT, ignore_relatives=True)
        own = together.scores.filter(regex=f"^{name}").to_numpy()
        np.testing.assert_allclose(own, alone.scores.iloc[:, 2:].to_numpy(), atol=1e-9)
        assert together.models.set_index("MODEL").GAIN[name] == pytest.approx(
            alone.summary["evaluation"]["gain"]
        )


def test_without_its_markers_a_model_gives_scores_but_no_percentiles(fit, tmp_path):
    lean = write(tmp_path / "a", NEW, fit.weights.ID.str[2:].astype(int).to_numpy()[:60])
    result = gwsel.score(fit, lean, min_matched=0)
    assert list(result.scores.columns) == ["FID", "IID", "SCORE", "MATCHED"]
    with pytest.raises(gwsel.InputError, match="tells ancestry, and that is too few"):
        fit.predict(lean, fixed=True, min_matched=0)


def test_predict_takes_the_components_from_the_genotypes(fit, folder, new):
    assert np.mean(Y[TRAINED] - fit.predict(folder / "train", fixed=True)) == pytest.approx(0, abs=1e-6)
    predicted = fit.predict(new, fixed=True).to_numpy()
    assert pd.Series(Y[NEW] - predicted).groupby(POPULATION[NEW]).mean().tolist() == pytest.approx(
        [0, 0], abs=0.2
    )
    intercept = fit.fixed.BETA[0]
    np.testing.assert_allclose(gwsel.score(fit, new).scores.WITH_PCS + intercept, predicted)


@pytest.mark.parametrize("source", ["named by the model", "given", "the same file"])
def test_relatives_of_the_training_samples_are_found_and_left_out(fit, folder, new, tmp_path, source):
    samples = np.arange(N) if source == "the same file" else np.r_[SIBLINGS, NEW]
    options = {"training_genotypes": folder / "train"} if source == "given" else {}
    result = gwsel.score(fit, write(tmp_path / "a", samples, swapped=True), TRAIT, **options)
    related = result.scores.IID[result.scores.TRAINING_KINSHIP > 0]
    assert set(TRAIT.index[SIBLINGS]) == set(related)
    evaluation, alone = result.summary["evaluation"], gwsel.score(fit, new, TRAIT).summary["evaluation"]
    assert (evaluation["n_related"], alone["n_related"], alone["without_relatives"]) == (60, 0, None)
    assert evaluation["without_relatives"]["gain"] == pytest.approx(alone["gain"])
    assert any("close relatives of training samples" in line for line in result.log)


def test_without_the_training_genotypes_relatives_are_not_known(fit, new):
    result = gwsel.score(fit, new, TRAIT, ignore_relatives=True)
    assert result.summary["evaluation"]["n_related"] is None
    assert "is not known" in result.log[-1]


def test_the_command_evaluates_cases_and_draws_a_page(fit, folder, new, tmp_path):
    (TRAIT.quantile(0.7) < TRAIT).astype(int).to_csv(tmp_path / "cases.csv")
    command = ["score", "--model", str(folder / "m"), "--bfile", str(new), "--out", str(tmp_path / "o")]
    assert not main([*command, "--pheno", str(tmp_path / "cases.csv"), "--prevalence", "0.3"])
    figures = json.loads((tmp_path / "o.score.json").read_text())["evaluation"]
    result = gwsel.score(fit, new, TRAIT)
    quantitative, terms = result.summary["evaluation"], result.scores[["SCORE", "PC1"]].assign(ONE=1)
    low, high = figures["liability_r2_interval"]
    assert low < quantitative["gain"] < high
    assert quantitative["calibration_slope"] == pytest.approx(np.linalg.lstsq(terms, Y[NEW])[0][0])
    page = (tmp_path / "o.score.html").read_text()
    assert "Odds ratio per standard deviation" in page
    assert "&lt;b&gt;y" in page
    assert "<b>y" not in page
    assert not main(command)
    assert not (tmp_path / "o.score.html").exists()
    with pytest.raises(gwsel.InputError, match="needs a trait of cases and controls"):
        gwsel.score(fit, new, TRAIT, prevalence=0.1)


def test_a_model_is_passed_on_without_its_tables_of_samples(fit, new, folder, tmp_path):
    private = ["m.background.tsv", "m.oof.tsv", "m.pcs.tsv"]
    files = {path.name: path.read_bytes() for path in folder.glob("m.*")}
    assert sorted(name for name, data in files.items() if re.search(rb"\bi999\b", data)) == private
    for name in files.keys() - private:
        (tmp_path / name).write_bytes(files[name])

    passed = gwsel.load(model := tmp_path / "m")
    np.testing.assert_allclose(passed.predict(new, fixed=True), fit.predict(new, fixed=True))
    scored = gwsel.score(passed, new)
    pd.testing.assert_frame_equal(scored.scores, gwsel.score(fit, new).scores)
    assert scored.summary["n_in_training"] is None
    gwsel.export(model, tmp_path / "m.txt", genome_build="GRCh38")
    assert not main(["report", "--model", str(model)])
    gwsel.transfer(model, [f"rs{j}" for j in range(0, P, 2)], new, out=tmp_path / "moved")
    assert not any((tmp_path / f"moved{name[1:]}").exists() for name in private)
    with pytest.raises(gwsel.InputError, match="oof and pcs"):
        gwsel.reselect(model, pheno=TRAIT)
