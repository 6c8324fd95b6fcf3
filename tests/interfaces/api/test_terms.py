"""Fits with dominance and interactions, and their saved models."""

import subprocess
from itertools import combinations
from shutil import which

import numpy as np
import pandas as pd
import pytest

import gwsel
from gwsel.runtime.options.base import parse_options
from gwsel.runtime.options.fit import FitOptions
from gwsel.selection.folds import Folds
from gwsel.selection.method import Recipe
from gwsel.selection.tune import tune
from tests.support.cohorts import load, write_bed, write_vcf
from tests.support.oracle import imputed, linked_copies, violation

N, P = 600, 120
COPIES = linked_copies(N, P, 1, missing=0.03)
COMMON = np.flatnonzero(np.abs(np.nanmean(COPIES, axis=0) - 1) < 0.3)
A, B, D = COMMON[[0, len(COMMON) // 2, -1]]
CENTRED = imputed(COPIES) - np.nanmean(COPIES, axis=0)
Y = CENTRED[:, A] - CENTRED[:, B] + 1.5 * CENTRED[:, A] * CENTRED[:, B] + 1.2 * (COPIES[:, D] == 1)
Y = Y + np.random.default_rng(0).normal(size=N)


def by_hand(weights, copies):
    """The score as docs/methods.md defines it."""
    total = np.zeros(len(copies))
    for name, rows in weights.groupby("TERM"):
        x, means = copies[:, rows.ID.str.removeprefix("rs").astype(int)], 2 * rows.FREQ.to_numpy()
        if name == "ADD":
            total += np.where(np.isnan(x), means, x) @ rows.BETA
        elif name == "DOM":
            total += np.where(np.isnan(x), rows.HET_FREQ, 1 - np.abs(x - 1)) @ rows.BETA
        else:
            total += rows.BETA.iloc[0] * np.nan_to_num(x - means).prod(axis=1)
    return total


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    prefix = write_bed(tmp_path_factory.mktemp("terms") / "c", COPIES)
    gwsel.fit(pheno=Y, bfile=prefix, dominance=True, interactions=6, folds=4, out=prefix)
    return prefix


def test_the_true_terms_are_found_and_predict_better(saved):
    result = gwsel.load(saved)
    terms = result.weights.assign(SIZE=result.weights.BETA.abs()).sort_values(
        "SIZE", ascending=False, kind="stable"
    )
    assert terms[terms.TERM == "DOM"].ID.iloc[0] == f"rs{D}"
    assert terms[terms.TERM.str.startswith("PAIR")].ID[:2].tolist() == [f"rs{A}", f"rs{B}"]
    additive = gwsel.fit(pheno=Y, bfile=saved, folds=4)
    assert result.summary["out_of_fold"]["model"] > additive.summary["out_of_fold"]["model"] + 0.2
    assert {f"rs{A}", f"rs{B}"} <= set(result.members.query("ROLE in ['lead', 'signal']").ID)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_fit_is_optimal_over_all_terms(family):
    copies, y = COPIES[:, COMMON[:: len(COMMON) // 7]], Y if family == "gaussian" else (Y > 1).astype(float)
    p, centred = copies.shape[1], imputed(copies) - np.nanmean(copies, axis=0)
    result = gwsel.fit(copies, y, dominance=True, interactions=p, folds=3, l1_ratio=0.7)
    pairs, beta = list(combinations(range(p), 2)), np.zeros(2 * p + p * (p - 1) // 2)
    x = np.column_stack([imputed(copies), imputed(1 - np.abs(copies - 1)), centred[:, pairs].prod(axis=2)])
    for name, rows in result.weights.groupby("TERM"):
        ids = rows.ID.astype(int).to_numpy()
        beta[
            ids if name == "ADD" else p + ids if name == "DOM" else [2 * p + pairs.index(tuple(ids))] * 2
        ] = rows.BETA
    assert beta[p : 2 * p].any() and beta[2 * p :].any()
    fitted = (beta, result.fixed.BETA.to_numpy(), result.summary["lambda"], family, 0.7)
    assert violation(x, y, np.ones((N, 1)), *fitted) < 1e-3


def test_a_fold_chooses_its_pairs_without_its_held_out_samples():
    folds, other = Folds.of(np.arange(N) % 3), Y.copy()
    other[::3] = 10 * CENTRED[::3, 5] * (1 + CENTRED[::3, 90]) + 10 * CENTRED[::3, 90]
    recipe = Recipe(parse_options(FitOptions, {"interactions": 4}), lambdas=np.array([0.05]))
    one, two = (tune(load(COPIES, pheno=y), folds, recipe).held_out_scores for y in (Y, other))
    np.testing.assert_allclose(one[0], two[0], atol=5e-3)
    assert np.abs(one[1] - two[1]).max() > 1


def test_a_saved_model_scores_swapped_alleles_missing_calls_and_absent_variants(saved, tmp_path):
    weights, copies = gwsel.load(saved).weights, linked_copies(80, P, 2, missing=0.1)
    swapped, order = np.arange(P) % 2 == A % 2, np.arange(P)[::-1]
    sites = {"sid": [f"rs{j}" for j in order], "bp_position": 1000 * (order + 1)}
    alleles = {"allele_1": np.where(swapped, "G", "A")[order], "allele_2": np.where(swapped, "A", "G")[order]}
    target = write_bed(tmp_path / "t", np.where(swapped, 2 - copies, copies)[:, order], **sites, **alleles)
    for model in (saved, f"{saved}.weights.tsv", weights.sample(frac=1, random_state=0)):
        np.testing.assert_allclose(
            gwsel.score(model, bfile=target).scores.SCORE, by_hand(weights, copies), atol=1e-9
        )
    frame = pd.DataFrame(copies).add_prefix("rs").drop(columns=[f"rs{B}", f"rs{D}"])
    copies[:, [B, D]] = np.nan
    np.testing.assert_allclose(
        gwsel.score(saved, frame, min_matched=0).scores.SCORE, by_hand(weights, copies), atol=1e-9
    )
    with pytest.raises(gwsel.InputError, match="of the score's variance"):
        gwsel.score(saved, frame)


def test_dosages_predict_the_training_mean(tmp_path):
    pytest.importorskip("cyvcf2")
    dosages = (imputed(COPIES) + np.random.default_rng(0).uniform(-0.1, 0.1, COPIES.shape)).clip(0, 2)[
        :, [A, B, D]
    ]
    records = [
        f"1 {j + 1} rs{j} G A DS " + " ".join(f"{x:.3f}" for x in row) for j, row in enumerate(dosages.T)
    ]
    path = write_vcf(tmp_path / "c.vcf", [f"i{i}" for i in range(N)], records)
    result = gwsel.fit(path, Y, dominance=True, interactions=3, folds=3)
    assert {"DOM", "PAIR1"} <= set(result.weights.TERM)
    assert result.predict(path, fixed=True).mean() == pytest.approx(Y.mean(), abs=1e-6)
    np.testing.assert_allclose(result.predict(path), by_hand(result.weights, dosages), atol=0.03)


def test_the_model_passes_for_no_additive_one(saved, tmp_path):
    with pytest.raises(gwsel.InputError, match="dominance or interaction terms"):
        gwsel.export(saved, tmp_path / "score.txt", genome_build="GRCh38")
    if not which("plink2"):
        pytest.skip("needs plink2")
    command = [
        "plink2",
        "--bfile",
        saved,
        "--score",
        f"{saved}.weights.tsv",
        "header",
        "--out",
        tmp_path / "p",
    ]
    assert "No valid variants" in subprocess.run(command, capture_output=True, text=True, check=False).stderr


def test_a_model_without_such_terms_is_written_as_usual():
    result = gwsel.fit(
        COPIES, 5 * CENTRED[:, A] + Y / 100, dominance=True, interactions=3, folds=3, lambdas=[1.0]
    )
    assert result.weights.columns[0] == "ID" and result.weights.ID.tolist() == [str(A)]


def test_faults_are_refused(saved):
    weights = gwsel.load(saved).weights
    for faulty, cause in (
        (weights[:-1], "a pair has two rows"),
        (weights.replace("DOM", "REC"), "a term is ADD"),
    ):
        with pytest.raises(gwsel.InputError, match=cause):
            gwsel.score(faulty, bfile=saved)
    for keywords, cause in (
        ({"dominance": True}, "needs genotypes"),
        ({"interactions": 201}, "between 2 and 200"),
        ({"interactions": 3, "l1_ratio": 0}, "need the lasso"),
        ({"interactions": 3, "refit": True}, "--refit tests additive effects"),
    ):
        with pytest.raises(gwsel.InputError, match=cause):
            gwsel.fit(CENTRED, Y, **keywords)
