"""Standard errors and tests of an unpenalised model."""

import logging
import math

import numpy as np
import pandas as pd

from gwsel.cohort.model import Cohort
from gwsel.models.problem import Training
from gwsel.models.regression import LARGEST_REFIT, REFIT_FAMILIES, Refit, refit, refit_bytes
from gwsel.runtime.budget import Shape
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.resources import granted
from gwsel.selection.choice import Choice
from gwsel.selection.method import Recipe
from gwsel.selection.tune import methods_of
from gwsel.stats import normal_log_p, student_log_p

log = logging.getLogger(__name__)

# Log odds beyond this are 0 or 1 to all purposes: the estimate is on its way to infinity.
_SEPARATED = 14
_PAIR_BYTES, _USUAL_SIZE = 96, 700


def memory(shape: Shape, options: FitOptions) -> int:
    """The bytes to refit a model of usual size. A larger model gets its table only if the budget has more to spare."""
    most = [options.method.max_size or _USUAL_SIZE, *options.filters.counts[-1:]]
    size = min(shape.n_variants, shape.n_samples, _USUAL_SIZE, *most) + shape.n_unpenalised
    return _is_wanted(options) * max(refit_bytes(size, shape.n_samples), _PAIR_BYTES * size**2)


def _is_wanted(options: FitOptions) -> bool:
    return options.method.refit or methods_of(options)[0].has_coefficients


def refit_table(cohort: Cohort, choice: Choice, recipe: Recipe) -> pd.DataFrame | None:
    """OUT.coefficients.tsv, where the method or --refit asks for it and the spare memory allows."""
    options, variants = recipe.options, choice.solution.estimate().variants
    if not _is_wanted(options) or cohort.trait.family not in REFIT_FAMILIES:
        return None
    is_selected = options.method.method != "ols" or options.filters.filter is not None
    if not is_selected:
        variants = np.arange(cohort.matrix.n_variants)
    most = min(LARGEST_REFIT, choice.full.freedom - 1, math.isqrt(granted().budget.spare // _PAIR_BYTES))
    if len(variants) > most:
        log.warning(
            "No table of coefficients: a refit takes at most %d variants here, not %d", most, len(variants)
        )
        return None
    return coefficients(cohort, choice.full, variants, is_selected)


def coefficients(cohort: Cohort, training: Training, variants: np.ndarray, is_selected: bool) -> pd.DataFrame:
    """OUT.coefficients.tsv: the fixed effects, then `variants`. A variant that others explain gets NaN.

    `is_selected` says that the trait had a part in choosing them, which makes the p-values too small.
    """
    training.matrix.hold(variants)
    fit = refit(training, variants)
    fit.refresh()
    fit.solve()
    freedom = training.freedom - len(fit.variants)
    to_table = _to_table(cohort, fit)
    beta = to_table @ np.append(fit.predictor.gamma, fit.beta)
    error = np.sqrt(_variances(fit, to_table @ fit.root.T, freedom))
    with np.errstate(divide="ignore", invalid="ignore"):
        t = beta / error
        log_p = student_log_p(t, freedom) if fit.family.is_quadratic else normal_log_p(t)
    if not fit.family.is_quadratic and np.abs(fit.predictor.eta[fit.family.weights > 0]).max() > _SEPARATED:
        log.warning(
            "The refit all but separates cases from controls, so some effects have no finite estimate"
        )
    n_fixed = 1 + cohort.covariates.shape[1]
    places = np.append(np.arange(n_fixed), n_fixed + np.searchsorted(variants, fit.variants))
    tests = {"BETA": beta, "SE": error, "T": t, "P": np.exp(log_p), "NEG_LOG10_P": np.abs(log_p) / np.log(10)}
    named = cohort.variants.take(variants)
    terms = {
        "TERM": ["INTERCEPT", *cohort.covariates.columns, *named.ID],
        "EFFECT_ALLELE": ["."] * n_fixed + list(named.EFFECT_ALLELE),
    }
    return pd.DataFrame(terms).join(pd.DataFrame(tests, places)).assign(AFTER_SELECTION=int(is_selected))


def _to_table(cohort: Cohort, fit: Refit) -> np.ndarray:
    """The matrix that turns the fit's coefficients into the table's: in the covariates' units, and per allele."""
    fixed = np.column_stack([np.append(*fit.fixed.coefficients(unit)) for unit in np.eye(fit.n_fixed)])
    mapping = np.zeros((len(fixed) + len(fit.variants), len(fit.root)))
    mapping[: len(fixed), : fit.n_fixed] = fixed
    mapping[0, fit.n_fixed :] = -cohort.matrix.means[fit.variants]
    np.fill_diagonal(mapping[len(fixed) :, fit.n_fixed :], cohort.per_copy(fit.variants))
    return mapping


def _variances(fit: Refit, loadings: np.ndarray, freedom: int) -> np.ndarray:
    """The variances of the combinations `loadings` @ `fit.root`; with sample weights, the sandwich estimate (HC1)."""
    weights = fit.family.weights[fit.family.weights > 0]
    if np.ptp(weights):
        influence = loadings @ fit.root
        return np.vecdot(influence @ fit.gram(fit.predictor.residual**2), influence) * len(weights) / freedom
    noise = 2 * fit.predictor.loss / freedom if fit.family.is_quadratic else 1 / len(weights)
    return noise * np.vecdot(loadings, loadings)
