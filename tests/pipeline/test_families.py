"""What a fit does among inbred lines, in a breed and among people."""

import numpy as np
import pandas as pd
import pytest

import gwsel
from gwsel.association.pedigree import Pedigree
from gwsel.selection.metrics import gain
from tests.support.cohorts import load

N, P = 600, 1200
QUICK = {"threads": 1, "no_fine_mapping": True, "folds": 5}


def populations(rng):
    """Each sample's population, of two, and its allele frequencies."""
    group = np.arange(N) % 2
    return group, (rng.uniform(0.3, 0.7, P) + rng.uniform(-0.2, 0.2, (2, P)))[group]


def offspring(rng, frequencies, n_sires):
    """Half siblings by their sires, and in other sets by their dams. Returns each one's sire, and the copies."""
    sires, dams = np.arange(N) * n_sires // N, rng.integers(N // 6, size=N)
    chances = [rng.binomial(2, frequencies, (each.max() + 1, P))[each] / 2 for each in (sires, dams)]
    return sires, rng.binomial(1, chances).sum(axis=0).astype(float)


def test_the_structure_of_inbred_lines_stays_in_the_score_and_makes_no_locus():
    rng = np.random.default_rng(0)
    group, frequencies = populations(rng)
    copies, y = 2.0 * rng.binomial(1, frequencies), 2 * group + rng.normal(size=N)
    fit = gwsel.fit(copies, y, **QUICK)
    assert fit.summary["n_pcs"] == 0
    assert np.corrcoef(fit.oof.SCORE, group)[0, 1] > 0.8
    assert not fit.loci.CONFIDENT.any()
    assert gwsel.fit(copies, y, pcs=1, **QUICK).summary["n_pcs"] == 1


def test_the_ancestry_of_people_stays_out_of_the_score_and_is_given_beside_it():
    rng = np.random.default_rng(1)
    group, frequencies = populations(rng)
    copies, age = rng.binomial(2, frequencies).astype(float), rng.normal(size=N)
    y = 2 * group + age + 0.6 * copies[:, 0] + rng.normal(size=N)
    fit = gwsel.fit(copies, y, covar=age, **QUICK)
    figures = fit.summary["out_of_fold"]
    design = np.c_[np.ones(N), age]
    table = np.c_[y, fit.oof[["SCORE", "WITH_PCS"]]]
    correlations = np.corrcoef((table - design @ np.linalg.lstsq(design, table)[0]).T)[0, 1:]
    assert [figures["score"], figures["with_pcs"]] == pytest.approx(correlations)
    assert figures["score"] < 0.45 < 0.65 < figures["with_pcs"]
    assert any("with the components" in line for line in fit.log)


def test_a_herd_predicts_relatives_and_not_new_families(monkeypatch):
    rng = np.random.default_rng(2)
    sires, copies = offspring(rng, rng.uniform(0.2, 0.8, P), 10)
    y = rng.normal(size=10)[sires] + rng.normal(size=N)
    fit = gwsel.fit(copies, y, **QUICK)
    figures = fit.summary["out_of_fold"]
    assert pd.crosstab(sires, fit.oof.FOLD).max(axis=1).sum() > 0.97 * N
    assert figures["for"] == "new_families"
    assert figures["gain"] == figures["new_families"]["gain"] < 0.02
    assert figures["relatives"].keys() == figures["new_families"].keys()
    monkeypatch.setattr("gwsel.pipeline.families._other_folds", None)
    assert gwsel.reselect(fit, copies, pheno=y).summary["out_of_fold"]["relatives"] == figures["relatives"]


@pytest.mark.parametrize(("n_sires", "is_bred"), [(4, True), (100, False)])
def test_only_large_families_are_a_pedigree(n_sires, is_bred):
    rng = np.random.default_rng(3)
    copies = offspring(rng, rng.uniform(0.2, 0.8, P), n_sires)[1]
    pedigree = Pedigree(load(copies, pheno=rng.normal(size=N)), np.zeros((N, 0)))
    assert pedigree.is_bred == is_bred
    assert (pedigree.families(1) is not None) == is_bred


@pytest.mark.parametrize(
    ("kind", "model", "covariates", "expected"),
    [
        ("quantitative", 0.3, 0.1, 0.2),
        ("quantitative", -0.2, -0.5, 0.2),
        ("quantitative", -0.5, -0.5, 0),
        ("binary", 0.47, 0.45, 0),
        ("binary", 0.6, 0.45, 0.1),
    ],
)
def test_covariates_that_do_worse_than_chance_neither_hide_a_gain_nor_make_one(
    kind, model, covariates, expected
):
    assert gain(kind, model, covariates) == pytest.approx(expected)


def test_the_second_validation_of_a_blend_is_of_the_delivered_one(monkeypatch):
    """The lasso's empty model wins among new families, though a larger one would learn each family's mean."""
    monkeypatch.setattr("gwsel.selection.methods.bayes._SHARES", np.ones(1))
    rng = np.random.default_rng(2)
    sires, copies = offspring(rng, rng.uniform(0.2, 0.8, P), 10)
    fit = gwsel.fit(copies, rng.normal(size=10)[sires] + rng.normal(size=N), method="bayes", max_sweeps=36)
    assert fit.summary["lasso_share"] == 1 and len(fit.weights) < 3
    assert fit.summary["out_of_fold"]["relatives"]["gain"] < 0.05
