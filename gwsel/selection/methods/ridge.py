"""Ridge regression along λ, with each fit on the solver that is fastest for it."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gwsel.errors import InputError
from gwsel.models.problem import Solution
from gwsel.models.ridge import RidgeProblem, Spectrum, Subspace, converge, direct_cost
from gwsel.runtime.budget import Shape
from gwsel.runtime.effort import Effort
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.resources import granted, parallel
from gwsel.selection.choice import Curve, Step
from gwsel.selection.method import Method, Task
from gwsel.selection.methods.lasso import ALONG_LAMBDA, lambda_grid

log = logging.getLogger(__name__)

# The scores' error as a share of their spread: along the path, as delivered, and of a random trait.
_PATH_TOLERANCE, _FINAL_TOLERANCE, _PROBE_TOLERANCE = 1e-3, 1e-5, 2e-2
# Operations: what the exact figures of the full fit are worth, what is too little to matter,
# and what conjugate gradients usually spend on a genotype.
_AFFORDABLE, _NEGLIGIBLE, _ITERATIVE = 3e11, 1e10, 600
_FEWEST_DIRECTIONS, _MOST_DIRECTIONS = 8, 400
# Random traits, with about this many values in all, estimate the degrees of freedom.
_PROBED, _MOST_PROBES = 20_000, 8
# Below this share of the mean eigenvalue, μ would magnify the rounding of float32.
_FLOAT32_LIMIT = 0.03
# So few variants are soon spanned, and further directions would be the rounding of float32 alone.
_FEW_VARIANTS = 64
# A ridge model changes slowly, and at ten times the eigenvalues' sum it has a tenth of a degree of freedom.
_STEPS_A_DECADE, _START = 8, 10


def _n_probes(n_samples: int) -> int:
    return int(np.clip(_PROBED // n_samples, 1, _MOST_PROBES))


def _direction_bytes(n_samples: int, n_fits: int) -> int:
    """Of the fewest directions."""
    return 16 * _FEWEST_DIRECTIONS * n_samples * n_fits


def _unpenalised_bytes(n_samples: int, n_unpenalised: int, n_fits: int) -> int:
    return 8 * n_samples * n_unpenalised * (n_fits + 3)


class Ridge(Method, name="ridge"):
    """The first fits are `spaces`, and the others, if any, `spectra`."""

    takes = ALONG_LAMBDA

    @classmethod
    def check_family(cls, options: FitOptions, family: str) -> None:
        if options.method.ridge_solver == "direct" and family != "gaussian":
            raise InputError(f"--ridge-solver direct needs a gaussian trait, not a {family} one")

    @classmethod
    def memory(cls, shape: Shape, options: FitOptions) -> int:
        """A few directions for each fit, and the full fit's decomposition if that is asked for."""
        n_samples, n_allowed = shape.n_samples, min([shape.n_variants, *options.filters.counts[-1:]])
        least, kept, making = _direction_bytes(n_samples, shape.n_fits + _n_probes(n_samples)), 0, 0
        if options.method.ridge_solver == "direct":
            _, kept, making = direct_cost(n_samples, n_allowed + shape.n_unpenalised)
        return _unpenalised_bytes(n_samples, shape.n_unpenalised, shape.n_fits) + kept + max(least, making)

    @classmethod
    def effort(cls, shape: Shape, options: FitOptions, n_allowed: int) -> Effort:
        """Its passes are in floats."""
        return Effort.of_passes(46 * n_allowed / shape.n_variants, shape, slowness=2.5)

    def __init__(self, task: Task) -> None:
        self.task, self.variants, self.matrix = task, *task.allowed()
        power = task.options.penalty.scale_power
        self.problems = [
            RidgeProblem(training, self.variants, factors[self.variants], power)
            for training, factors in zip(task.trainings, task.factors, strict=True)
        ]
        self.full, self.family = self.problems[-1], task.full.family
        self.grid = self._grid()
        self.curves = [task.curve(0.0, len(self.grid))]
        self.n_iterative, spare = self._divide()
        with task.solver.stopwatch("decompositions"):
            self.spectra = parallel(Spectrum, self.problems[self.n_iterative :])
        self.iterative = self.problems[: self.n_iterative] + self._probes()
        least = _direction_bytes(self.matrix.n_samples, max(1, len(self.iterative)))
        self.capacity = min(_FEWEST_DIRECTIONS * max(spare, least) // least, _MOST_DIRECTIONS)
        is_few = min(problem.size for problem in self.problems) <= _FEW_VARIANTS
        self._start(np.float64 if is_few else np.float32)

    def _grid(self) -> np.ndarray:
        full, scale = self.full, self.family.scale
        if self.task.recipe.lambdas is not None:
            return self.task.recipe.lambdas
        if not full.trace:
            return np.array([scale])
        largest, mean = _START * (scale * full.trace), scale * full.mean_eigenvalue
        return lambda_grid(largest, self.task.options.grid, mean / largest, _STEPS_A_DECADE)

    def _divide(self) -> tuple[int, int]:
        """How many fits iterate, and the bytes left for them. Each fold has its own s_j, so its own kernel."""
        solver, count, spare = self.task.options.method.ridge_solver, len(self.problems), self.task.spare
        n_samples = self.matrix.n_samples
        spare -= _unpenalised_bytes(n_samples, len(self.full.free), count)
        if solver == "cg" or not self.family.is_quadratic:
            return count, spare
        work, kept, making = direct_cost(n_samples, max(problem.size for problem in self.problems))
        is_fastest = count * work <= max(_NEGLIGIBLE, count * _ITERATIVE * n_samples * len(self.variants))
        if is_fastest and count * kept + min(count, granted().threads) * making <= spare:
            return 0, spare
        fits = kept + max(making, _direction_bytes(n_samples, count)) <= spare
        if solver == "direct" or (fits and (is_fastest or work <= _AFFORDABLE)):
            return count - 1, spare - kept
        return count, spare

    def _probes(self) -> list[RidgeProblem]:
        """The full fit with random signs z for a trait: zᵀHz has the trace of the hat matrix as its mean."""
        if self.spectra or not self.family.is_quadratic:
            return []
        full, n_samples = self.task.full, self.matrix.n_samples
        rng = np.random.default_rng([self.task.options.tuning.seed, 2])
        traits = rng.choice([-1.0, 1.0], (_n_probes(n_samples), n_samples)) * np.sqrt(full.inverse_weights)
        return [replace(self.full, training=full.for_trait(values)) for values in traits]

    def _start(self, dtype: type) -> None:
        self.spaces = [Subspace(problem, self.capacity) for problem in self.iterative]
        self.dtype = dtype

    def _solve(self, lam: float, tolerance: float, is_proved: bool = False) -> None:
        """Move the fits that iterate to `lam`."""
        if not self.spaces:
            return
        mu, solver = lam / self.family.scale, self.task.solver
        if self.dtype is np.float32 and mu < _FLOAT32_LIMIT * self.full.mean_eigenvalue:
            self._start(np.float64)
        mus = [lam / training.family.scale for training in self.task.trainings[: self.n_iterative]]
        mus += [mu] * (len(self.spaces) - len(mus))
        parallel(lambda move: move[0].move_to(move[1]), zip(self.spaces, mus, strict=True))
        if not is_proved:
            bars = [tolerance if fit < self.n_iterative else _PROBE_TOLERANCE for fit in range(len(mus))]
            with solver.stopwatch("passes"):
                solver.work["iterations"] += converge(self.matrix, self.spaces, lam, bars, self.dtype)

    def steps(self) -> Iterator[tuple[Curve, Step]]:
        (curve,) = self.curves
        # A Krylov space that serves one λ serves every larger one, so the easy ones need no pass.
        easy = self.grid[self.grid >= 3 * self.family.scale * self.full.mean_eigenvalue]
        # A fold's error moves the CV loss of a small cohort more, and there it is cheap to be stricter.
        tolerance = float(np.clip(2e-5 * np.sqrt(self.task.full.n_fitted), _FINAL_TOLERANCE, _PATH_TOLERANCE))
        proved = np.inf
        if self.family.is_quadratic and len(easy) > len(curve.steps) and not curve.is_done:
            self._solve(easy[-1], tolerance)
            proved = easy[-1] if all(space.is_whole for space in self.spaces) else np.inf
        while not curve.is_done:
            lam = self.grid[len(curve.steps)]
            self._solve(lam, tolerance, is_proved=lam >= proved)
            etas = self._etas(lam)
            loss = self.family.evaluate(etas[-1])[0]
            yield curve, Step(lam, [], self.task.validation.losses(etas), loss, self._figures(lam, loss))

    def _etas(self, lam: float) -> list[np.ndarray]:
        iterated = [space.predictor.eta for space in self.spaces[: self.n_iterative]]
        return iterated + [each.eta(lam / each.problem.fixed.family.scale) for each in self.spectra]

    def _figures(self, lam: float, loss: float) -> dict[str, float]:
        figures, mu = {"N_SELECTED": float(self.full.size)}, lam / self.family.scale
        if not self.family.is_quadratic:
            return figures | dict.fromkeys(("DF", "GCV", "LOO"), np.nan)
        if self.spectra:
            freedom, left_out = self.spectra[-1].freedom(mu), self.spectra[-1].leave_one_out(mu)
        else:
            probes, left_out = self.spaces[self.n_iterative :], np.nan
            fitted = [
                (each.predictor.eta - each.problem.null.eta) @ each.problem.null.residual for each in probes
            ]
            freedom = float(np.mean(fitted))
        left = 1 - (freedom + len(self.full.fixed.span)) / self.task.full.n_fitted
        gcv = 2 * loss / left**2 if left > 0 else np.nan
        return figures | {"DF": freedom + len(self.full.free), "GCV": gcv, "LOO": left_out}

    def finish(self, curve: Curve, index: int) -> tuple[Step, Solution]:
        step, matrix = curve.steps[index], self.matrix
        del self.spaces[self.n_iterative :], self.iterative[self.n_iterative :]
        self._solve(step.lam, _FINAL_TOLERANCE)
        duals = [space.dual() for space in self.spaces]
        duals += [each.dual(step.lam / each.problem.fixed.family.scale) for each in self.spectra]
        dtype = np.float64 if self.spectra else self.dtype
        betas = matrix.tdot(np.array(duals), dtype=dtype) * [each.priors for each in self.problems]
        fits = zip(self.problems, betas, matrix.dot(betas, dtype), self._etas(step.lam), strict=True)
        solutions = [problem.solution(step.lam, *fit) for problem, *fit in fits]
        slack = solutions[-1].predictor.residual - step.lam / self.family.scale * duals[-1]
        violation = self.full.violation(step.lam, matrix.tdot(slack[None], dtype=np.float64)[0])
        estimates = [solution.estimate() for solution in solutions]
        return replace(step, estimates=estimates), replace(solutions[-1], violation=violation)
