"""A path at one λ, on its way to being proved optimal over all variants."""

from dataclasses import replace

import numpy as np

from gwsel.models.descent import descend
from gwsel.models.gradients import Gradients, Known
from gwsel.models.path import Path, merge
from gwsel.models.problem import Estimate, Solution

# How far an optimality condition may be off, in units of λ·s_j^k: at most a fifth of what the manual promises.
# A fold's error moves the CV loss of a small cohort more, and there it is cheap to be stricter.
PATH_TOLERANCE = 2e-3
FINAL_TOLERANCE = 2e-4
_TOLERANCE_PER_SAMPLE = 1.5e-7


def path_tolerance(n_samples: int) -> float:
    return float(np.clip(_TOLERANCE_PER_SAMPLE * n_samples, 2 * FINAL_TOLERANCE, PATH_TOLERANCE))


class Point:
    """`start` is where to solve next, or None. `suspects` are the variants that `gradients` cannot rule out."""

    gradients: Gradients
    suspects: np.ndarray

    def __init__(self, path: Path, lam: float, start: Estimate | None, tolerance: float) -> None:
        self.path, self.lam, self.tolerance = path, lam, tolerance * path.problem.strictness
        self.start = start
        self.known, self.solution = path.known, path.recent[-1]

    def solve(self) -> None:
        assert self.start is not None
        self.solution = descend(
            self.path.problem, self.lam, self.start, self.path.neighbours, self.tolerance, self.solution
        )
        self.start = None

    def screen(self, known: Known) -> None:
        self._screen(Gradients(self.path.problem, known, self.solution.predictor.residual))

    def refine(self, rounded: np.ndarray, products: np.ndarray) -> None:
        self._screen(self.gradients.refined(rounded, products, moved=self.known is self.path.known))

    def _screen(self, gradients: Gradients) -> None:
        self.gradients, self.known = gradients, gradients.known
        self.suspects = gradients.suspects(self.lam, self.solution.variants)

    def check(self) -> None:
        """Compute the suspects' gradients. If one must enter, `start` is where to solve again; else None."""
        problem, solution = self.path.problem, self.solution
        self.suspects = self.gradients.narrowed(self.suspects, self.lam)
        gradient = problem.training.matrix.gather(self.suspects).tdot(solution.predictor.residual)
        levels = np.maximum(problem.entry_levels(self.suspects, gradient), 1e-30)
        off = np.abs(gradient) / problem.scales(self.suspects) * (1 / self.lam - 1 / levels)
        worst = off.max(initial=0)
        if worst <= self.tolerance:
            self.solution = replace(solution, violation=max(worst, solution.violation))
        else:
            near = levels > (1 - 3 * PATH_TOLERANCE) * self.lam
            entering = self.path.strongest(
                self.suspects[near], gradient[near], int(np.count_nonzero(solution.beta))
            )
            self.start = solution.estimate().over(merge(solution.variants, entering))

    def delivered(self) -> Solution:
        """With the intercept fitted in float64, since a nearly fixed allele's raw gradient magnifies its error."""
        training, solution = self.path.problem.training, self.solution
        predictor = training.solution(solution.estimate()).predictor
        return replace(solution, predictor=training.fixed.settle(predictor, self.tolerance * self.lam / 1000))
