"""The bias and the variance of the lasso's predictions, over traits that differ only in their noise."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gwsel.cohort.model import Cohort
from gwsel.ld.neighbours import Neighbours
from gwsel.models.path import Path
from gwsel.models.path_solver import PathSolver
from gwsel.models.problem import Problem
from gwsel.runtime.options.diagnose import DiagnosticOptions

log = logging.getLogger(__name__)

# As many paths share each pass as in a default fit, so they need no more memory.
_PATHS_AT_ONCE = 10
_GRID = np.geomspace(1, 1e-4, 81)
_STEPS_PAST, _RISE = 8, 1.25
_LEAST_STEPS_PAST = 3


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
