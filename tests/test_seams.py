"""A matrix, a family, a penalty and a method from outside the package, each one class, each through a whole fit."""

import dask
import numpy as np
import pytest
from dask.diagnostics import Profiler

import gwsel
from gwsel.genotypes import rows
from gwsel.models.regression import refit
from gwsel.runtime.options.registry import FAMILIES, METHODS, PENALTIES
from gwsel.runtime.resources import Resources, using
from gwsel.selection.choice import Outputs
from tests.support.cohorts import load
from tests.support.oracle import imputed, linked_copies, trait_of

N = 240
COPIES = linked_copies(N, 80, seed=6)
X, Y = imputed(COPIES), trait_of(COPIES)
OPTIONS = {"fold_file": np.arange(N) % 3, "mac": 1, "pcs": 0}


class Listed(gwsel.Matrix):
    """Allele counts in a list, one array a variant."""

    holds_genotypes = True

    def __init__(self, copies):
        self.columns, self.means = list(copies.T), copies.mean(axis=0)

    @property
    def n_samples(self):
        return len(self.columns[0])

    def decode(self, variants, dtype=np.float64):
        centred = [self.columns[j] - self.means[j] for j in variants]
        return np.array(centred, dtype).reshape(len(variants), self.n_samples)


class Poisson(gwsel.Family, name="toy-poisson"):
    def evaluate(self, eta):
        return self.weights @ self._deviance(eta) / 2, self.weights * (self.y - np.exp(eta))

    def curvature(self, eta):
        return self.weights * np.exp(eta)

    def held_out_loss(self, eta, samples, weights):
        return np.average(self._deviance(eta)[samples], weights=weights[samples])

    def _deviance(self, eta):
        return 2 * (self.y * (np.log(np.maximum(self.y, 1)) - eta) - self.y + np.exp(eta))


class Logarithmic(gwsel.Penalty, name="toy-log"):
    def cost(self, sizes):
        return 5 * np.log1p(sizes / 5)

    def slope(self, sizes):
        return 1 / (1 + sizes / 5)


class Strongest(gwsel.Method, name="toy-strongest"):
    """Each fit's one best variant, with no λ, and a probability for every variant."""

    families = ("gaussian",)

    def _gains(self, training):
        return (training.matrix.tdot(training.null.residual[None])[0] / training.deviations) ** 2

    def steps(self):
        (curve,) = self.curves
        if not curve.is_done:
            fits = [
                refit(each, self._gains(each).argmax(keepdims=True)).solution()
                for each in self.task.trainings
            ]
            yield curve, self.task.validation.step(fits)

    def outputs(self, step):
        gains = self._gains(self.task.full)
        return Outputs({"PROBABILITY": gains / gains.sum()}, {"n_tried": len(gains)})


def gradients_over_lambda(result, mean):
    """Each variant's gradient and effect at the delivered model, both per standard deviation and λ."""
    beta = np.zeros(X.shape[1])
    beta[result.weights.ID.astype(int)] = result.weights.BETA
    residual = mean(result.fixed.BETA[0] + X @ beta)
    return residual @ X / N / X.std(axis=0) / result.summary["lambda"], beta * X.std(axis=0) / result.summary[
        "lambda"
    ]


@pytest.mark.parametrize("n_missing", [0, 20])
def test_a_matrix_gives_the_model_of_its_values(n_missing, tmp_path):
    y = np.where(np.arange(N) < n_missing, np.nan, Y)
    ours, usual = gwsel.fit(Listed(X), y, out=tmp_path / "o", **OPTIONS), gwsel.fit(X, y, **OPTIONS)
    assert ours.summary["lambda"] == pytest.approx(usual.summary["lambda"])
    assert ours.summary["cv_loss"] == pytest.approx(usual.summary["cv_loss"], rel=1e-4)
    assert len(gwsel.load(tmp_path / "o").loci) > 0


def test_a_matrix_of_genotypes_keeps_the_search_for_relatives_and_the_components():
    rng = np.random.default_rng(1)
    frequencies = rng.uniform(0.2, 0.8, 3000) + np.outer(np.arange(200) < 100, rng.normal(0, 0.06, 3000))
    copies = rng.binomial(2, frequencies.clip(0.02, 0.98)).astype(float)
    copies[1], y = copies[0], rng.normal(size=200)
    ours, usual = (gwsel.fit(each, y, folds=3, pcs=1, n_lambda=2) for each in (Listed(copies), copies))
    assert (
        ours.summary["relatives"] == usual.summary["relatives"] and ours.summary["relatives"]["n_pairs"] == 1
    )
    np.testing.assert_allclose(ours.pcs.PC1, usual.pcs.PC1, atol=0.05)


def test_a_family_is_fitted_exactly_and_tested_by_its_own_residuals(tmp_path):
    counts = np.random.default_rng(2).poisson(np.exp(0.6 * X[:, 7]))
    result = gwsel.fit(COPIES, counts, family="toy-poisson", out=tmp_path / "o", **OPTIONS)
    gradients, effects = gradients_over_lambda(result, lambda eta: counts - np.exp(eta))
    np.testing.assert_allclose(gradients[effects != 0], np.sign(effects[effects != 0]), atol=1e-3)
    assert np.abs(gradients).max() < 1.001
    assert result.loci.CONFIDENT[0] == 1 and result.loci.LEAD_ID[0] == "7"
    assert gwsel.load(tmp_path / "o").summary["family"] == "toy-poisson"


def test_a_penalty_is_fitted_to_its_own_optimality_conditions(tmp_path):
    result = gwsel.fit(COPIES, Y, penalty="toy-log", out=tmp_path / "o", **OPTIONS)
    gradients, effects = gradients_over_lambda(result, lambda eta: Y - eta)
    expected = np.sign(effects) / (1 + np.abs(effects) / 5)
    assert effects.any() and np.abs(gradients).max() < 1.001
    np.testing.assert_allclose(gradients[effects != 0], expected[effects != 0], atol=1e-3)


def test_a_method_has_no_lambda_and_says_something_of_each_variant(tmp_path):
    gwsel.fit(COPIES, Y, method="toy-strongest", out=tmp_path / "o", **OPTIONS)
    result, r2 = gwsel.load(tmp_path / "o"), np.corrcoef(Y, X.T)[0, 1:] ** 2
    assert result.summary["lambda"] is None and result.summary["n_tried"] == 80
    assert list(result.weights.ID) == [str(r2.argmax())]
    np.testing.assert_allclose(result.tables["variants"].PROBABILITY, r2 / r2.sum(), atol=1e-6)
    with pytest.raises(gwsel.InputError, match="needs a gaussian trait"):
        gwsel.fit(COPIES, Y > 0, method="toy-strongest")
    with pytest.raises(gwsel.InputError, match="has no use for --max-size"):
        gwsel.fit(COPIES, Y, method="toy-strongest", max_size=3)


def test_dask_sees_a_task_for_each_chunk_of_a_pass_in_the_order_of_the_file(monkeypatch):
    matrix = load(COPIES, pheno=Y, mac=1).matrix
    monkeypatch.setattr(rows, "CHUNK_BYTES", 10 * matrix.rows.row_bytes)
    with using(Resources(1, 1 << 30)), Profiler() as profiler:
        products = matrix.tdot(Y[None], dtype=np.float64)
    tasks = sorted(profiler.results, key=lambda task: task.start_time)
    assert [dask.utils.key_split(task.key) for task in tasks] == ["gwsel-pass"] * 8
    assert [task.key for task in tasks] == sorted((task.key for task in tasks), reverse=True)
    np.testing.assert_allclose(products[0], Y @ (X - X.mean(axis=0)), atol=1e-9)


@pytest.mark.parametrize("registry", [METHODS, FAMILIES, PENALTIES])
def test_every_name_that_an_option_offers_has_its_class(registry):
    assert [registry[name].name for name in registry] == list(registry)
