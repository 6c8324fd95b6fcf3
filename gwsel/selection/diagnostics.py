"""Why a penalised model behaves as it does.

The Hessian over some variants gives the degrees of freedom, the shrinkage and the irrepresentable condition. Traits
that differ only in their noise give the bias and the variance of the lasso's predictions.
"""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gwsel.caching import cached_property
from gwsel.cohort.model import Cohort
from gwsel.errors import InputError
from gwsel.io.sample_ids import first_rows
from gwsel.io.tables import frame_table, is_path, listing, read_table
from gwsel.io.variant_tables import ID_NAMES, read_variant_list
from gwsel.ld.neighbours import Neighbours
from gwsel.models.adjustment import Adjustment, Gram
from gwsel.models.fixed import Predictor
from gwsel.models.path import Path
from gwsel.models.path_solver import PathSolver
from gwsel.models.problem import Problem, Training
from gwsel.runtime.options.diagnose import DiagnosticOptions
from gwsel.selection.choice import Curve, Step

log = logging.getLogger(__name__)

# Up to this many variants and values the matrix is formed; beyond, only its products with vectors are.
MOST_DENSE, _MOST_VALUES = 1000, 1 << 25
_RANK_TOLERANCE = 1e-10
_TOLERANCE, _MOST_ITERATIONS, _PROBES = 1e-6, 2000, 8
# A copy of a variant of the support has an irrepresentability of 1, but for rounding.
LEAST_VIOLATION = 1 - 1e-5
# As many paths share each pass as in a default fit, so they need no more memory.
_PATHS_AT_ONCE = 10
_GRID = np.geomspace(1, 1e-4, 81)
_STEPS_PAST, _RISE = 8, 1.25
_LEAST_STEPS_PAST = 3


class Hessian(Gram):
    """The Gram matrix at a `model`. It is solved in units of each variant's standard deviation, which conditions it."""

    def __init__(self, training: Training, variants: np.ndarray, model: Predictor) -> None:
        super().__init__(training.matrix, variants, Adjustment.at(training.fixed, model, is_diagonal=False))
        self.size, self.deviations = len(variants), training.deviations[variants].astype(np.float64)
        self._is_dense = self.size <= MOST_DENSE and self.size * len(model.eta) <= _MOST_VALUES

    def _times(self, vector: np.ndarray) -> np.ndarray:
        return self.times(vector / self.deviations) / self.deviations

    @cached_property
    def _dense(self) -> np.ndarray:
        return self.dense() / np.outer(self.deviations, self.deviations)

    def _inverse(self, ridge: np.ndarray | float) -> np.ndarray:
        return np.linalg.pinv(self._dense + ridge * np.eye(self.size), _RANK_TOLERANCE, hermitian=True)

    def _solve(self, target: np.ndarray, ridge: np.ndarray | float = 0.0) -> np.ndarray:
        """Conjugate gradients from 0 also reach the shortest solution of a singular system."""
        from scipy.sparse.linalg import LinearOperator, cg

        if self._is_dense:
            solution = self._inverse(ridge) @ target
        else:
            system = LinearOperator((self.size,) * 2, lambda v: self._times(v) + ridge * v, dtype=float)
            solution, _ = cg(system, target, rtol=_TOLERANCE, maxiter=_MOST_ITERATIONS)
        miss = np.linalg.norm(self._times(solution) + ridge * solution - target)
        return solution if miss <= 100 * _TOLERANCE * np.linalg.norm(target) else np.full(self.size, np.nan)

    def solve(self, target: np.ndarray) -> np.ndarray:
        """The shortest b (k,) with Gb = `target`; NaN if there is none."""
        return self._solve(target / self.deviations) / self.deviations

    def freedom(self, ridge: np.ndarray, seed: int) -> float:
        """tr((G + diag(`ridge`))⁺ G). A large G gets a randomised trace, or without a ridge its size."""
        ridge = ridge / self.deviations**2
        if self._is_dense:
            return float((self._inverse(ridge) * self._dense).sum())
        if not ridge.any():
            return float(self.size)
        probes = np.random.default_rng(seed).choice([-1.0, 1.0], (_PROBES, self.size)) * np.sqrt(ridge)
        return self.size - float(np.mean([probe @ self._solve(probe, ridge) for probe in probes]))


def path_table(curve: Curve, problem: Problem, seed: int) -> pd.DataFrame:
    """One row for each step, with its training loss beside its held-out loss. `problem` is that of the full fit."""
    freedom, shrinkage = np.transpose([_complexity(step, problem, seed) for step in curve.steps])
    loss, error = curve.losses()
    return pd.DataFrame(
        {
            "LAMBDA": [step.lam for step in curve.steps],
            "N_SELECTED": [step.size for step in curve.steps],
            "DF": freedom.round(8),
            "SHRINKAGE": shrinkage,
            "TRAINING_LOSS": _training_losses(curve),
            "CV_LOSS": loss,
            "CV_SE": error,
        }
    )


def _training_losses(curve: Curve) -> np.ndarray:
    """In the units of the CV loss, which may be a multiple of the objective's: a deviance is twice it."""
    validation, losses = curve.validation, np.array([step.training_loss for step in curve.steps])
    full = validation.full
    if full.family.kind != "survival":
        whole = full.family.held_out_loss(
            full.null.eta, np.flatnonzero(full.family.weights), validation.weights
        )
        return losses * whole / full.null.loss
    # The two partial likelihoods differ by a constant, so both start from that of the covariates alone.
    start, _ = validation.average(validation.losses([each.null.eta for each in validation.trainings]))
    return start + 2 * (losses - full.null.loss)


def _complexity(step: Step, problem: Problem, seed: int) -> tuple[float, float]:
    """The degrees of freedom, and the share of Σ|β|·s that the penalty takes from a refit of the same variants."""
    if problem.l1_ratio == 0:
        return step.figures["DF"], np.nan
    training, estimate = problem.training, step.full
    if not len(estimate.variants):
        return 0.0, np.nan
    training.matrix.hold(estimate.variants)
    gram = Hessian(training, estimate.variants, training.solution(estimate).predictor)
    refit = estimate.beta + gram.solve(gram.score())
    kept = np.abs(estimate.beta) @ gram.deviations / (np.abs(refit) @ gram.deviations)
    return gram.freedom(problem.penalties(estimate.variants, step.lam)[1], seed), 1 - float(kept)


def irrepresentability(problem: Problem, support: np.ndarray, signs: np.ndarray | None) -> np.ndarray:
    """(p,): |x̃ⱼᵀ W X̃ G⁻¹ (t∘signs)| / tⱼ, where t is each variant's share of the lasso penalty. One pass.

    The lasso can select exactly the `support` if all are below 1. It is NaN in the support and for unpenalised
    variants, which count as covariates. Without `signs`, they are those of an unpenalised fit of the support.
    """
    training, thresholds = problem.training, problem.thresholds
    variants = np.union1d(support, np.flatnonzero(thresholds == 0))
    training.matrix.hold(variants)
    gram = Hessian(training, variants, training.null)
    if signs is None:
        directions = np.sign(gram.solve(gram.score()))
    else:
        directions = np.zeros(len(variants))
        directions[np.searchsorted(variants, support)] = signs
    effects = gram.solve(problem.penalties(variants, 1.0)[0] * directions)
    if np.isnan(effects).any():
        raise InputError(
            "the support's variants are linearly dependent, given the covariates, so no trait could tell "
            "their effects apart; keep one of each set of copies"
        )
    products = np.abs(training.matrix.tdot(gram.pull(gram.columns.dot(effects)[None]), dtype=np.float64)[0])
    products[variants] = np.nan
    return products / np.where(thresholds > 0, thresholds, np.nan)


def read_support(source: Any, variants: pd.DataFrame) -> tuple[np.ndarray, np.ndarray | None]:
    """Positions in `variants`, and their signs if `source` has a column BETA.

    `source` is a list of variants as `--extract` takes it, or a Series or dict of effects by ID.
    """
    if isinstance(source, dict) or (isinstance(source, pd.Series) and source.dtype.kind in "fi"):
        source = pd.Series(source).rename_axis("ID").reset_index(name="BETA")
    elif not is_path(source) and not isinstance(source, pd.DataFrame):
        source = pd.Series(list(source))
        source = (
            variants.loc[read_variant_list(source, variants), ["ID"]]
            if source.dtype == bool
            else source.to_frame("ID")
        )
    if is_path(source):
        table = read_table(source, ID_NAMES, headerless="words")
    else:
        table = frame_table(source, "the support", ID_NAMES)
    if not len(table):
        raise InputError(f"{table.source} names no variant")
    support = np.flatnonzero(read_variant_list(source, variants))
    column = table.find(*ID_NAMES) or "1"
    found = variants["ID"].take(support).to_numpy(object)
    unknown = set(table.text(column)) - set(found)
    if not table.has_header:
        unknown = {part.strip('"') for word in unknown for part in word.replace(";", ",").split(",")}
    if absent := sorted(unknown - {"", *found}):
        raise InputError(
            f"{table.source} names variants that are not in the genotypes or fail the QC: {listing(absent, 5)}"
        )
    if "BETA" not in table:
        return support, None
    effects = table.numbers("BETA", required=True)
    rows = first_rows(table.text(column), found)
    signs = np.sign(effects[rows])
    if "EFFECT_ALLELE" in table:
        theirs = table.text("EFFECT_ALLELE")[rows]
        same, swapped = (
            theirs == variants[name].take(support).to_numpy(object)
            for name in ("EFFECT_ALLELE", "OTHER_ALLELE")
        )
        table.take(rows).refuse(~same & ~swapped, "EFFECT_ALLELE", "which is no allele of this variant")
        signs = np.where(same, signs, -signs)
    if not signs.any():
        raise InputError(f"{table.source} has no BETA other than 0")
    return support[signs != 0], signs[signs != 0]


@dataclass(frozen=True)
class Simulation:
    """Traits of variance 1: the genetic `signal` (n,), and normal noise of variance `noise`."""

    signal: np.ndarray
    noise: float
    seed: int

    @classmethod
    def of(
        cls, cohort: Cohort, deviations: np.ndarray, options: DiagnosticOptions, seed: int
    ) -> "Simulation":
        """Random causal variants, with normal effects per standard deviation."""
        rng, varying = np.random.default_rng([seed, 2]), np.flatnonzero(deviations > 0)
        count = options.causal or min(options.USUAL_CAUSAL, -(-len(varying) // 4))
        causal = np.sort(rng.choice(varying, min(count, len(varying)), replace=False))
        effects = np.zeros((1, len(deviations)))
        effects[0, causal] = rng.normal(size=len(causal)) / deviations[causal]
        (signal,) = cohort.matrix.dot(effects, np.float64)
        return cls(signal * np.sqrt(options.heritability / signal.var()), 1 - options.heritability, seed)

    def trait(self, replicate: int) -> np.ndarray:
        noise = np.random.default_rng([self.seed, 3, replicate]).normal(size=len(self.signal))
        return self.signal + np.sqrt(self.noise) * noise


def bias_variance(
    cohort: Cohort, problem: Problem, held_out: np.ndarray, simulation: Simulation, replicates: int
) -> pd.DataFrame:
    """One row for each λ. `problem` is that of a fit without the samples `held_out`, which are predicted."""
    truth, weights = simulation.signal[held_out], cohort.weights[held_out] / cohort.weights[held_out].sum()
    grid = np.zeros(0)
    # Over the replicates, for each λ: each sample's summed error, the summed mean squared error, and the sizes.
    errors, squares, sizes = np.zeros((len(_GRID), len(truth))), np.zeros(len(_GRID)), np.zeros(len(_GRID))
    for start in range(0, replicates, _PATHS_AT_ONCE):
        stop, solver = min(start + _PATHS_AT_ONCE, replicates), PathSolver()
        neighbours, traits = Neighbours(cohort.matrix), map(simulation.trait, range(start, stop))
        paths = [Path(replace(problem, training=problem.training.for_trait(y)), neighbours) for y in traits]
        if not start:
            grid = _GRID * (max(path.largest_lambda() for path in paths) or 1.0)
        for step, lam in enumerate(grid):
            for (solution,) in solver.advance(paths, [[lam]] * len(paths)):
                error = solution.predictor.eta[held_out] - truth
                errors[step] += error
                squares[step] += weights @ error**2
                sizes[step] += np.count_nonzero(solution.beta)
            if not start and _has_passed_minimum(squares[: step + 1]):
                grid = grid[: step + 1]
                break
        log.info(
            "Bias and variance: %d of %d traits", stop, replicates, extra={"progress": (stop, replicates)}
        )
    errors, squares, sizes = (sums[: len(grid)] / replicates for sums in (errors, squares, sizes))
    # The mean of few replicates has variance of its own, which is no bias.
    variance = (squares - errors**2 @ weights) * replicates / (replicates - 1)
    columns = {"LAMBDA": grid, "N_SELECTED": sizes, "BIAS_SQUARED": squares - variance, "VARIANCE": variance}
    return pd.DataFrame(columns | {"NOISE": simulation.noise, "TOTAL": squares + simulation.noise})


def _has_passed_minimum(error: np.ndarray) -> bool:
    past = len(error) - 1 - int(error.argmin())
    return past >= _STEPS_PAST or (past >= _LEAST_STEPS_PAST and error[-1] > _RISE * error.min())
