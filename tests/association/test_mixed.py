"""The background of the mixed test, on cohorts whose structure is planted."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from gwsel.association import background as background_module
from gwsel.association.background import Background
from gwsel.association.mixed import fit_background
from gwsel.cohort.model import Trait
from gwsel.ld.genome import Genome
from gwsel.runtime.budget import Shape
from gwsel.runtime.resources import Resources, using
from tests.support.cohorts import encoded, random_copies
from tests.support.loci import choice_of, fixed_model, mapped, remapped, values_of
from tests.support.oracle import linked_copies


def model_of(cohort, effects=None):
    choice = choice_of(cohort, fixed_model(effects or {}))
    models = [(each.variants, each.beta) for each in choice.step.estimates[:-1]]
    return fit_background(cohort, Genome.of(cohort.variants), choice.validation, models, 0)


def chi_squares(model, cohort):
    return stats.chi2.isf(np.exp(model.background.test(cohort.matrix, model.blocks)[2]), 1)


def stock(rng, n_families=60, size=10, p=1500, segment=10):
    """Sibships whose parents are mosaics of six founders, and each sample's sibship."""
    founders, families = rng.random((6, p)) < 0.5, np.repeat(np.arange(n_families), size)
    parents = rng.integers(6, size=(n_families, 2, 2, p // segment))[families]
    dealt = np.take_along_axis(parents, rng.integers(2, size=(len(families), 2, 1, p // segment)), 2)[:, :, 0]
    copies = founders[np.repeat(dealt, segment, axis=2), np.arange(p)].sum(axis=1).astype(float)
    return copies[:, copies.std(axis=0) > 0.3], families


def test_polygenic_signal_is_not_taken_for_confounding():
    rng = np.random.default_rng(0)
    copies = rng.binomial(2, 0.3, (2000, 1200)).astype(float)
    causal = np.arange(1200) // 200 % 2 == 0
    y = stats.zscore(copies[:, causal] @ rng.normal(size=600)) + rng.normal(size=2000)
    model = model_of(cohort := mapped(copies, y))
    found = chi_squares(model, cohort)
    assert model.background.covariance is None
    assert found[~causal].mean() == pytest.approx(1, abs=0.15)
    assert found[causal].mean() > 2.6


@pytest.mark.parametrize("per_chromosome", [80, 240])
def test_a_strong_signal_in_the_middle_of_a_small_genome_is_not_taken_for_ancestry(per_chromosome):
    rng, copies = np.random.default_rng(6), linked_copies(4000, 240)
    copies[:, 117:123] = copies[:, [120]]
    y = np.nan_to_num(copies[:, 120]) + rng.normal(size=4000)
    cohort = mapped(copies, y, per_chromosome)
    plain = stats.linregress(values_of(cohort)[:, 120], y)
    beta, error, _ = (model := model_of(cohort)).background.test(cohort.matrix, model.blocks)[:, 120]
    assert beta / error > 0.97 * plain.slope / plain.stderr


def test_what_siblings_share_is_allowed_for():
    rng, n, p = np.random.default_rng(1), 1200, 4000
    alleles = rng.random((2, n, p)) < 0.4
    # Rows three apart are siblings, so that they share a fold.
    siblings = np.flatnonzero(np.arange(n) % 6 >= 3)
    alleles[:, siblings] = np.where(
        rng.random((2, n // 2, p)) < 0.5, alleles[:, siblings - 3], alleles[:, siblings]
    )
    y = rng.normal(size=n)
    y[siblings] = 0.8 * y[siblings - 3] + 0.6 * y[siblings]
    model = model_of(cohort := mapped(alleles.sum(axis=0).astype(float), y))
    assert model.kinship.markers is None
    assert model.background.covariance.excess == pytest.approx(1 + 0.5 * 0.8, abs=0.05)
    assert chi_squares(model, cohort).mean() == pytest.approx(1, abs=0.06)


def test_a_stock_is_tested_as_by_an_exact_mixed_model_without_the_chromosome():
    rng = np.random.default_rng(2)
    copies, _ = stock(rng)
    x, n = stats.zscore(copies), len(copies)
    y = stats.zscore(x @ rng.normal(size=x.shape[1])) + 0.4 * x[:, 50] + rng.normal(size=n)
    model = model_of(cohort := mapped(copies, y, per_chromosome=100))
    beta, error, _ = model.background.test(cohort.matrix, model.blocks)[:, :100]
    covariance = x[:, 100:] @ x[:, 100:].T / x[:, 100:].shape[1] + np.eye(n)
    white = np.linalg.solve(np.linalg.cholesky(covariance), np.c_[y, np.ones(n), copies[:, :100]])
    fits = [sm.OLS(white[:, 0], white[:, [1, 2 + j]]).fit() for j in range(100)]
    exact = np.array([fit.tvalues[1] for fit in fits])
    assert np.corrcoef(beta / error, exact)[0, 1] > 0.97
    assert beta[50] / error[50] == pytest.approx(exact[50], rel=0.15)
    assert beta[50] == pytest.approx(fits[50].params[1], rel=0.15)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "cox"])
def test_a_shared_cage_in_a_stock_is_no_association(family):
    rng, means = np.random.default_rng(3), []
    copies, families = stock(rng)
    for _ in range(3):
        y = 0.7 * rng.normal(size=len(copies))[families] + rng.normal(size=len(copies))
        cohort = mapped(copies, 1.0 * (y > 0.5) if family == "binomial" else y, per_chromosome=100)
        if family == "cox":
            cohort = replace(cohort, trait=Trait("y", "cox", np.exp(y), 1.0 * (rng.random(len(y)) < 0.8)))
        model = model_of(cohort)
        assert model.kinship.markers is not None
        means.append(chi_squares(model, cohort).mean())
    assert np.mean(means) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("is_plain", [False, True])
@pytest.mark.parametrize("name", ["X", "PAR1"])
def test_sex_is_a_covariate_on_the_sex_chromosomes_alone(is_plain, name):
    rng, sex = np.random.default_rng(4), 1 + np.arange(500) % 2
    copies, y = rng.binomial(2, 0.15 * sex[:, None], (500, 4)).astype(float), sex + rng.normal(size=500)
    cohort = replace(remapped(mapped(copies, y), CHROM=["1", "1", "X", "X"]), sex=sex)
    background = Background.of_covariates(cohort, is_plain)
    beta = background.test(cohort.matrix, background.blocks_of(np.array(["1", "1", name, name])))[0]
    has_sex = [False, False, *[name == "X" or not is_plain] * 2]
    designs = [np.c_[x, np.ones(500), sex][:, : 2 + has_sex[j]] for j, x in enumerate(values_of(cohort).T)]
    np.testing.assert_allclose(beta, [sm.OLS(y, design).fit().params[0] for design in designs], rtol=1e-4)


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
@pytest.mark.parametrize("block", [1, 2])
def test_blocks_that_share_many_covariates_have_the_least_squares_of_the_called_samples(block):
    rng, n = np.random.default_rng(6), 2100
    copies, z, scores = random_copies(n, 6, missing=0.05), rng.normal(size=(n, 60)), rng.normal(size=(3, n))
    # The first variant has no call in one batch.
    z[:, 0], sex = np.arange(n) < 100, 1 + np.arange(n) % 2
    copies[:100, 0], y = np.nan, z[:, 1] + scores[block] + sex + rng.normal(size=n)
    background = Background(Trait("y", "gaussian", y), np.full(n, 1 / n), z, sex, {}, scores, is_plain=True)
    whole = background.null(block).adjustment
    assert whole.first is background.adjustment
    design = np.c_[np.ones(n), z, scores[block], sex][:, : 62 + (block == 1)]
    fits = [sm.OLS(y, np.c_[x, design], missing="drop").fit() for x in copies.T]
    # The same samples lie at other places in a second file.
    for before in (0, 37):
        matrix = encoded(np.r_[np.ones((before, 6)), copies], before + np.arange(n))
        found = background.test(matrix, np.full(6, block))[:2].T
        np.testing.assert_allclose(found, [(fit.params[0], fit.bse[0]) for fit in fits], 1e-4, 1e-6)
    left = y - design @ np.linalg.lstsq(design, y)[0]
    np.testing.assert_allclose([whole.projected(y), whole.cleared(y)], [left, left], atol=1e-9)


def test_a_background_survives_its_table_and_tests_any_piece():
    rng = np.random.default_rng(5)
    copies, families = stock(rng, n_families=30, p=600)
    y, age = (
        copies[:, 5] + rng.normal(size=(2, 300))[0][families] + rng.normal(size=300),
        rng.normal(size=(300, 1)),
    )
    model = model_of(cohort := mapped(copies, y, per_chromosome=100, covar=age), {5: 1.0})
    background = model.background
    loaded = Background.from_table(background.table(), json.loads(json.dumps(background.summary())))
    piece, whole = np.arange(90, 120), background.test(cohort.matrix, model.blocks)
    blocks = loaded.blocks_of(cohort.variants.CHROM.to_numpy()[piece])
    loaded = loaded.among(model.kinship)
    np.testing.assert_allclose(loaded.test(cohort.matrix.take(piece), blocks), whole[:, piece], rtol=1e-4)


def test_sampling_weights_in_sibships_keep_the_test_calibrated_and_the_effect_whole():
    rng, means, effects = np.random.default_rng(5), [], []
    copies, families = stock(rng)
    for _ in range(4):
        y = rng.normal(size=len(copies))[families] + rng.normal(size=len(copies)) + copies[:, 0]
        cohort = mapped(copies, y, per_chromosome=100, sample_weights=rng.lognormal(0, 0.8, len(y)))
        model = model_of(cohort)
        means.append(chi_squares(model, cohort)[100:].mean())
        effects.append(model.background.test(cohort.matrix, model.blocks)[0, 0])
    assert np.mean(means) == pytest.approx(1, abs=0.15)
    assert np.mean(effects) == pytest.approx(1, abs=0.2)


def test_a_binary_null_model_keeps_no_spare_copy_of_many_covariates():
    rng, n, k = np.random.default_rng(7), 4000, 127
    matrix, z = encoded(random_copies(n, 6, missing=0.02)), rng.normal(size=(n, k))
    trait = Trait("y", "binomial", 1.0 * (rng.random(n) < 0.3))
    warm, null = (Background(trait, np.full(n, 1 / n), z, np.ones(n), {}, z.T[:2]).plain for _ in range(2))
    warm.steps(matrix)
    tracemalloc.start()
    try:
        null.steps(matrix)
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    # The bent basis in float64; and in float32 its layout for the kernels, and the table for missing calls.
    assert held < (8 + 4 + 4 + 3) * n * k


@pytest.mark.parametrize("family", ["gaussian", "binomial", "cox"])
def test_a_test_with_many_covariates_holds_no_more_than_it_states(family):
    rng, n, k = np.random.default_rng(7), 6000, 100
    copies, events = random_copies(n, 12, missing=0.02), 1.0 * (rng.random(n) < 0.3)
    z = np.column_stack([rng.normal(size=(n, k - 1)), np.arange(n) < 500])
    # Variants that a whole batch lacks take the most, and so do large effects.
    y = 0.3 * np.nansum(copies[:, :8], axis=1) + rng.standard_t(3, n)
    copies[:500, ::3] = np.nan
    values = {"gaussian": y, "binomial": 1.0 * (y > np.quantile(y, 0.9)), "cox": np.exp(-y / 3)}[family]
    trait, matrix = Trait("y", family, values, events if family == "cox" else None), encoded(copies)
    scores, blocks = rng.normal(size=(4, n)), np.arange(12) // 6 + 2
    # The first round loads the kernels.
    for _ in range(2):
        background = Background(trait, np.full(n, 1 / n), z, np.ones(n), {}, scores)
        tracemalloc.start()
        try:
            with using(Resources(1, 1 << 30)):
                background.test_with_plain(matrix, blocks)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < background_module.testing_bytes(Shape(n, 12, 0, k, is_quantitative=family == "gaussian"))
