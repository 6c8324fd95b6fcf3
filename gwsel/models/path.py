"""One problem's progress along λ, from the start of each solve to its proof."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gwsel.ld.neighbours import Neighbours
from gwsel.models.descent import descend
from gwsel.models.gradients import Gradients, Known
from gwsel.models.problem import NULL_TOLERANCE, Estimate, Problem, Solution, merge
from gwsel.models.squares import CompiledPath

_LEAST_ADDITION = 200
# The strong rule works on extrapolated gradients, so its margin is only this share of the step in λ.
_MARGIN = 0.25
# Gradients that are known but for this share of λ need no second look.
_SHARP = 0.25
# How far an optimality condition may be off, in units of λ·s_j^k: at most a fifth of what the manual promises.
# A fold's error moves the CV loss of a small cohort more, and there it is cheap to be stricter.
_PATH_TOLERANCE, _FINAL_TOLERANCE, _TOLERANCE_PER_SAMPLE = 2e-3, 2e-4, 1.5e-7


class Path:
    """It starts from the model of covariates and unpenalised variants.

    `recent` has its last two solutions, and `proved` the last two that were checked against all variants. If it
    `may_compile`, a small problem of least squares is `compiled`, and then needs nothing `known`.
    """

    def __init__(self, problem: Problem, neighbours: Neighbours, may_compile: bool = False) -> None:
        self.problem, self.matrix, self.neighbours = problem, problem.training.matrix, neighbours
        self.known = Known.nothing(problem.training)
        self.free = np.flatnonzero(problem.thresholds == 0)
        training, beta = problem.training, np.zeros(len(self.free))
        self.null = Solution(np.inf, self.free, beta, training.null, 0.0, gradient=beta)
        if len(self.free):
            neighbours.add(self.free)
            # With no penalty in play, λ only sets the unit of the tolerance.
            unscaled = replace(problem, scale_power=1.0)
            start = Estimate(self.free, beta, training.null.gamma)
            self.null = replace(
                descend(unscaled, training.unit, start, neighbours, 100 * NULL_TOLERANCE), lam=np.inf
            )
        self.recent = self.proved = [self.null]
        self.compiled = CompiledPath(problem) if may_compile and CompiledPath.serves(problem) else None

    def tolerance(self, is_final: bool) -> float:
        usual = min(max(_TOLERANCE_PER_SAMPLE * self.matrix.n_samples, 2 * _FINAL_TOLERANCE), _PATH_TOLERANCE)
        return (_FINAL_TOLERANCE if is_final else usual) * self.problem.strictness

    def run(self, lambdas: Sequence[float]) -> list[Solution]:
        """Solve and prove as many of `lambdas` as compiled code can. Once it cannot, the `PathSolver` takes over."""
        solutions: list[Solution] = []
        while self.compiled and len(solutions) < len(lambdas):
            if solution := self.compiled.solve(
                self.recent[-1], lambdas[len(solutions)], self.tolerance(False)
            ):
                solutions.append(solution)
                self.accept([solution], self.known)
            else:
                self.compiled = None
        return solutions

    def resume(self, lambdas: Sequence[float], estimates: Sequence[Estimate]) -> None:
        """Go on from models that were solved earlier."""
        training, last = self.problem.training, zip(estimates[-2:], lambdas[-2:], strict=True)
        self.accept([training.solution(*each, 0.0, np.float32) for each in last], Known.nothing(training))

    def accept(self, solutions: Sequence[Solution], known: Known) -> None:
        """Go on from these proved solutions, with what is `known` at the last."""
        self.recent = self.proved = [*self.proved, *solutions][-2:]
        self.known = known

    def largest_lambda(self) -> float:
        """The smallest λ that selects no penalised variant; 0 if there is none to select."""
        problem, residual = self.problem, self.null.predictor.residual
        variants, matrix = np.flatnonzero(problem.thresholds > 0), self.matrix
        if self.known.is_nothing:
            return float(
                problem.entry_levels(variants, matrix.tdot(residual[None])[0, variants]).max(initial=0)
            )
        gradients = Gradients(problem, self.known, residual)
        level = problem.entry_levels(variants, gradients.estimates(variants)).max(initial=0)
        for _ in range(2):
            # The first answer may be too low, but then none that is higher escapes the second screen.
            variants = gradients.suspects(0.99 * level, self.free)
            level = problem.entry_levels(variants, matrix.gather(variants).tdot(residual)).max(initial=0)
        return float(level)

    def forecast(self, lam: float) -> "Forecast":
        """The path's last stretch continued, and the variants that the strong rule might admit there."""
        last, before = self.recent[-1], self.recent[0]
        # The path of a curved penalty jumps, so it is not continued.
        if np.inf > before.lam > last.lam > lam and self.problem.penalty.is_linear:
            # Effects may cross 0 here. So all is linear, and the solve starts without a product.
            last = last.towards(before, -min((last.lam - lam) / (before.lam - last.lam), 1.0))
        estimate, residual = last.estimate(), last.predictor.residual
        gradients, held = Gradients(self.problem, self.known, residual), self.held(estimate.variants)
        level = _below(lam, self.proved[-1].lam)
        candidates = (
            gradients.likely(level, held)
            if gradients.distance < _SHARP * lam
            else gradients.possible(level, held)
        )
        return Forecast(self, lam, last, gradients, held, candidates)

    def held(self, variants: np.ndarray) -> np.ndarray:
        """The least working set that has these variants."""
        return merge(self.problem.whole(variants), self.free)

    def strongest(self, variants: np.ndarray, gradient: np.ndarray, n_held: int) -> np.ndarray:
        """A working set grows by a bounded factor at a time, since most of a flood are proxies of a few."""
        most = max(_LEAST_ADDITION, 2 * n_held)
        if len(variants) <= most:
            return variants
        order = np.argsort(-self.problem.entry_levels(variants, gradient), kind="stable")
        return self.problem.whole(variants[order[:most]])


@dataclass(frozen=True)
class Forecast:
    """A `path` at `lam` before it is solved: a `guess`, which needs `held`, and the `candidates` to join those."""

    path: Path
    lam: float
    guess: Solution
    gradients: Gradients
    held: np.ndarray
    candidates: np.ndarray

    def start(self) -> Estimate:
        """The warm start over its working set. Far from the last pass, that takes a product with the candidates."""
        path, strong, gradient = self.path, self.candidates, self.gradients.estimates(self.candidates)
        if self.gradients.distance >= _SHARP * self.lam:
            gradient = gradient + self.gradients.corrections(strong)
            admitted = path.problem.entry_levels(strong, gradient) > _below(self.lam, path.recent[-1].lam)
            strong, gradient = strong[admitted], gradient[admitted]
        return self.guess.estimate().over(merge(self.held, path.strongest(strong, gradient, len(self.held))))


class Point:
    """A path at one λ, on its way to being proved optimal over all variants.

    `start` is where to solve next, or None. `suspects` are the variants that `gradients` cannot rule out.
    """

    gradients: Gradients
    suspects: np.ndarray

    def __init__(
        self,
        path: Path,
        lam: float,
        start: Estimate | None,
        is_final: bool = False,
        guess: Solution | None = None,
    ) -> None:
        self.path, self.lam, self.start, self.tolerance = path, lam, start, path.tolerance(is_final)
        self.known, self.solution, self._is_screened = path.known, guess or path.recent[-1], False

    def solve(self) -> None:
        assert self.start is not None
        self.solution = descend(
            self.path.problem, self.lam, self.start, self.path.neighbours, self.tolerance, self.solution
        )
        self.start, self._is_screened = None, False

    def screen(self, known: Known) -> None:
        if known is not self.known or not self._is_screened:
            self._screen(Gradients(self.path.problem, known, self.solution.predictor.residual))

    def refine(self, rounded: np.ndarray, products: np.ndarray) -> None:
        self._screen(self.gradients.refined(rounded, products, moved=self.known is self.path.known))

    def _screen(self, gradients: Gradients) -> None:
        self.gradients, self.known, self._is_screened = gradients, gradients.known, True
        self.suspects = gradients.suspects(self.lam, self.solution.variants)

    def check(self) -> None:
        """Compute the suspects' gradients. If one must enter, `start` is where to solve again; else None."""
        problem, solution = self.path.problem, self.solution
        self.suspects = self.gradients.narrowed(self.suspects, self.lam)
        gradient = self.path.matrix.gather(self.suspects).tdot(solution.predictor.residual)
        levels = np.maximum(problem.entry_levels(self.suspects, gradient), 1e-30)
        off = np.abs(gradient) / problem.scales(self.suspects) * (1 / self.lam - 1 / levels)
        worst = off.max(initial=0)
        if worst <= self.tolerance:
            self.solution = replace(solution, violation=max(worst, solution.violation))
        else:
            near = levels > (1 - 3 * _PATH_TOLERANCE) * self.lam
            entering = self.path.strongest(
                self.suspects[near], gradient[near], int(np.count_nonzero(solution.beta))
            )
            self.start = solution.estimate().over(merge(solution.variants, entering))

    def delivered(self) -> Solution:
        """With the intercept fitted in float64, since a nearly fixed allele's raw gradient magnifies its error."""
        training, solution = self.path.problem.training, self.solution
        predictor = training.solution(solution.estimate()).predictor
        return replace(solution, predictor=training.fixed.settle(predictor, self.tolerance * self.lam / 1000))


def _below(lam: float, earlier: float) -> float:
    """The level at which the strong rule admits variants at `lam`, if their gradients are from an `earlier` λ."""
    return max(lam - _MARGIN * max(earlier - lam, 0.0), lam / 2) if np.isfinite(earlier) else lam
