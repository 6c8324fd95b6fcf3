"""The path loop: screen, solve and check many fits together, so that they share each pass over the genome."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gwsel.runtime.resources import granted, parallel
from gwsel.runtime.timing import Stopwatch
from gwsel.solvers.descent import descend
from gwsel.solvers.gradients import Gradients, Known
from gwsel.solvers.neighbours import Neighbours
from gwsel.solvers.problem import NULL_TOLERANCE, Estimate, Problem, Solution

# How far an optimality condition may be off, in units of λ·s_j^k: at most a fifth of what the manual promises.
# A fold's error moves the CV loss of a small cohort more, and there it is cheap to be stricter.
PATH_TOLERANCE = 2e-3
FINAL_TOLERANCE = 2e-4
_TOLERANCE_PER_SAMPLE = 1.5e-7
_LEAST_ADDITION = 200
# A pass also tightens later bounds, so it is worth this share of its cost in single products saved.
_PASS_WORTH = 0.4
_MAX_PASSES = 3
# The strong rule works on extrapolated gradients, so its margin is only this share of the step in λ.
_MARGIN = 0.25


class Path:
    """One problem's progress along λ. It starts from the model of covariates and unpenalised variants."""

    def __init__(self, problem: Problem, neighbours: Neighbours) -> None:
        self.problem, self.neighbours = problem, neighbours
        self.known = Known.nothing(problem.training)
        self.free = np.flatnonzero(problem.thresholds == 0)
        neighbours.add(self.free)
        training = problem.training
        start = Estimate(self.free, np.zeros(len(self.free)), training.null.gamma)
        # With no penalty in play, λ only sets the unit of the tolerance.
        unscaled, unit = replace(problem, scale_power=1.0), training.family.scale
        self.null = replace(descend(unscaled, unit, start, neighbours, 100 * NULL_TOLERANCE), lam=np.inf)
        self.recent = [self.null]

    def resume(self, lambdas: Sequence[float], estimates: Sequence[Estimate]) -> None:
        """Go on from models that were solved earlier."""
        training = self.problem.training
        self.known = Known.nothing(training)
        for lam, estimate in zip(lambdas[-2:], estimates[-2:], strict=True):
            score = training.matrix.gather(estimate.variants).dot(estimate.beta)
            predictor = training.fixed.at(score + estimate.gamma @ training.fixed.basis, estimate.gamma)
            self.recent = [self.recent[-1], Solution(lam, estimate.variants, estimate.beta, predictor, 0.0)]

    def largest_lambda(self) -> float:
        """The smallest λ that selects no penalised variant; 0 if there is none to select."""
        problem, residual = self.problem, self.null.predictor.residual
        variants, matrix = np.flatnonzero(problem.thresholds > 0), problem.training.matrix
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

    def guess(self, lam: float, checked_at: float) -> Estimate:
        """A warm start and its working set: the path's last stretch continued, and the strong rule on it."""
        last, before = self.recent[-1], self.recent[0]
        estimate, residual = last.estimate(), last.predictor.residual
        # The path of a curved penalty jumps, so it is not continued.
        if np.inf > before.lam > last.lam > lam and self.problem.penalty.is_linear:
            reach = min((last.lam - lam) / (before.lam - last.lam), 1.0)
            beta = (1 + reach) * estimate.beta - reach * before.beta_of(estimate.variants)
            beta[beta * estimate.beta < 0] = 0
            estimate = Estimate(
                estimate.variants, beta, (1 + reach) * estimate.gamma - reach * before.predictor.gamma
            )
            residual = (1 + reach) * residual - reach * before.predictor.residual
        gradients, held = Gradients(self.problem, self.known, residual), self.held(estimate.variants)
        margin = _MARGIN * (checked_at - lam) if np.isfinite(checked_at) else 0.0
        strong = gradients.likely(max(lam - max(margin, 0.0), lam / 2), held)
        return estimate.over(_merge(held, self.strongest(strong, gradients.estimates(strong), len(held))))

    def held(self, variants: np.ndarray) -> np.ndarray:
        """The least working set that has these variants."""
        return _merge(self.problem.whole(variants), self.free)

    def strongest(self, variants: np.ndarray, gradient: np.ndarray, n_held: int) -> np.ndarray:
        """A working set grows by a bounded factor at a time, since most of a flood are proxies of a few."""
        most = max(_LEAST_ADDITION, 2 * n_held)
        if len(variants) <= most:
            return variants
        order = np.argsort(-self.problem.entry_levels(variants, gradient), kind="stable")
        return self.problem.whole(variants[order[:most]])


def _merge(variants: np.ndarray, more: np.ndarray) -> np.ndarray:
    """The union of increasing `variants` and `more`."""
    merged = np.sort(np.concatenate([variants, more]), kind="stable")
    return merged[np.append(True, merged[1:] != merged[:-1])[: len(merged)]]


class _Point:
    """A path at one λ, on its way to being proved optimal over all variants."""

    gradients: Gradients
    suspects: np.ndarray

    def __init__(self, path: Path, lam: float, start: Estimate, tolerance: float) -> None:
        self.path, self.lam, self.tolerance = path, lam, tolerance * path.problem.strictness
        self.start: Estimate | None = start
        self.known, self.solution = path.known, path.recent[-1]

    def solve(self) -> None:
        assert self.start is not None
        self.solution = descend(
            self.path.problem, self.lam, self.start, self.path.neighbours, self.tolerance, self.solution
        )
        self.screen(self.known)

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
        gradient = problem.training.matrix.gather(self.suspects).tdot(solution.predictor.residual)
        levels = np.maximum(problem.entry_levels(self.suspects, gradient), 1e-30)
        off = np.abs(gradient) / problem.scales(self.suspects) * (1 / self.lam - 1 / levels)
        worst = off.max(initial=0)
        if worst <= self.tolerance:
            self.start, self.solution = None, replace(solution, violation=max(worst, solution.violation))
        else:
            near = levels > (1 - 3 * PATH_TOLERANCE) * self.lam
            entering = self.path.strongest(
                self.suspects[near], gradient[near], int(np.count_nonzero(solution.beta))
            )
            self.start = solution.estimate().over(_merge(solution.variants, entering))

    def delivered(self) -> Solution:
        """With the intercept fitted in float64, since a nearly fixed allele's raw gradient magnifies its error."""
        training, solution = self.path.problem.training, self.solution
        fixed, gamma = training.fixed, solution.predictor.gamma
        score = training.matrix.gather(solution.variants, np.float64).dot(solution.beta)
        predictor = fixed.settle(
            fixed.at(score + gamma @ fixed.basis, gamma), self.tolerance * self.lam / 1000
        )
        return replace(solution, predictor=predictor)


def _working_sets(points: Sequence[_Point]) -> np.ndarray:
    return np.concatenate([point.start.variants for point in points if point.start])


@dataclass
class PathSolver:
    """Moves paths along that have one matrix and one `Neighbours`.

    `work` counts what that took, and `stopwatch` times it."""

    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    work: Counter[str] = field(default_factory=Counter)

    def advance(self, paths: Sequence[Path], lambdas: Sequence[Sequence[float]]) -> list[list[Solution]]:
        """Solve each path at its next `lambdas`, which are all checked in the same passes."""
        self.seed(paths)
        matrix = paths[0].problem.training.matrix
        tolerance = float(
            np.clip(_TOLERANCE_PER_SAMPLE * matrix.n_samples, 2 * FINAL_TOLERANCE, PATH_TOLERANCE)
        )
        checked_at = [path.recent[-1].lam for path in paths]
        points: list[list[_Point]] = [[] for _ in paths]

        def begin(index: int) -> _Point:
            path, lam = paths[index], lambdas[index][len(points[index])]
            points[index].append(_Point(path, lam, path.guess(lam, checked_at[index]), tolerance))
            return points[index][-1]

        while due := [index for index in range(len(paths)) if len(points[index]) < len(lambdas[index])]:
            with self.stopwatch("screening"):
                batch = parallel(begin, due)
            self._solve(batch)
            for point in batch:
                point.path.recent = [point.path.recent[-1], point.solution]
        if matrix.is_resident and any(len(series) > 1 for series in points):
            self._interpolate(points)
        self._prove([point for series in points for point in series])
        for path, series in zip(paths, points, strict=True):
            path.known = series[-1].known
            path.recent = [path.recent[0], *(point.solution for point in series)][-2:]
        return [[point.solution for point in series] for series in points]

    def polish(
        self, paths: Sequence[Path], lambdas: Sequence[float], starts: Sequence[Estimate]
    ) -> list[Solution]:
        """Bring earlier solutions within the tolerance of a delivered model."""
        points = [
            _Point(path, lam, start.over(path.held(start.variants)), FINAL_TOLERANCE)
            for path, lam, start in zip(paths, lambdas, starts, strict=True)
        ]
        for point in points:
            point.solution = replace(point.solution, gradient=None)
        self._solve(points)
        self._prove(points)
        return [point.delivered() for point in points]

    def seed(self, paths: Sequence[Path]) -> None:
        """A path's first pass. From the null model, that is the marginal screen."""
        paths = [path for path in paths if path.known.is_nothing]
        residuals = [
            Gradients(path.problem, path.known, path.recent[-1].predictor.residual) for path in paths
        ]
        for path, gradients, sketch in zip(paths, residuals, self._sketch(residuals), strict=True):
            path.known = gradients.refined(*sketch, moved=False).known

    def _solve(self, points: Sequence[_Point]) -> None:
        matrix, neighbours = points[0].path.problem.training.matrix, points[0].path.neighbours
        with self.stopwatch("local LD"):
            fit_together = matrix.hold(working_sets := _working_sets(points))
            neighbours.add(working_sets)
        with self.stopwatch("working sets"):
            at_once = len(points) if fit_together else granted().threads
            for start in range(0, len(points), at_once):
                matrix.hold(_working_sets(group := points[start : start + at_once]))
                parallel(_Point.solve, group)
        self.work.update(solves=len(points), iterations=sum(point.solution.iterations for point in points))

    def _interpolate(self, points: Sequence[Sequence[_Point]]) -> None:
        """A residual between two that are known is bounded better than one beyond them, so it may need no pass."""
        if self._refine([series[-1] for series in points]):
            with self.stopwatch("screening"):
                earlier = [(point, series[-1].known) for series in points for point in series[:-1]]
                parallel(lambda task: task[0].screen(task[1]), earlier)

    def _refine(self, points: Sequence[_Point]) -> bool:
        """Make a pass, if that is cheaper than checking the suspects one by one."""
        matrix = points[0].path.problem.training.matrix
        worth = _PASS_WORTH * matrix.sketch_cost(len(points))
        if (cost := matrix.gather_cost([point.suspects for point in points])) <= worth:
            return False
        # A point with far fewer suspects than a pass is worth does not need one.
        few = worth / cost * np.mean([len(point.suspects) for point in points]) / 4
        vague = [point for point in points if len(point.suspects) > few]
        sketches = self._sketch([point.gradients for point in vague])
        with self.stopwatch("screening"):
            parallel(lambda task: task[0].refine(*task[1]), zip(vague, sketches, strict=True))
        return True

    def _prove(self, points: Sequence[_Point]) -> None:
        matrix = points[0].path.problem.training.matrix
        while True:
            for _ in range(_MAX_PASSES):
                if not self._refine(points):
                    break
            with self.stopwatch("checks"):
                self.work["suspects"] += sum(len(point.suspects) for point in points)
                matrix.hold(np.concatenate([point.suspects for point in points]))
                parallel(_Point.check, points)
            points = [point for point in points if point.start]
            if not points:
                return
            self._solve(points)

    def _sketch(self, gradients: Sequence[Gradients]) -> list[tuple[np.ndarray, np.ndarray]]:
        """One pass on the remainders: for each, its rounded vector and products."""
        if not gradients:
            return []
        self.work["sketches"] += 1
        with self.stopwatch("passes"):
            sketch = gradients[0].problem.training.matrix.sketch(
                np.array([each.remainder for each in gradients])
            )
        return list(zip(sketch.vectors, sketch.products, strict=True))
