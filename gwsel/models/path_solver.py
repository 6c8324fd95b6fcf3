"""The path loop: screen, solve and check many fits together, so that they share each pass over the genome.

Where a pass reads a file, a `Round` proves many values of λ with one. The paths first go on unproved, with only the
variants in memory that have a chance to enter. Each keeps its models in short, and the few residuals between which its
others lie. One pass then multiplies all of those.
"""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from gwsel.errors import ConvergenceError
from gwsel.genotypes.matrix import Matrix
from gwsel.kernels import screening
from gwsel.kernels.isa import ISA
from gwsel.models.gradients import Gradients, Known
from gwsel.models.path import Forecast, Path, Point
from gwsel.models.problem import Estimate, Solution
from gwsel.runtime.log import Stopwatch
from gwsel.runtime.resources import granted, parallel

# A pass at a path's last λ also tightens later bounds, so it is worth this share of its cost in single products saved.
_PASS_WORTH = 0.6
_MAX_PASSES = 3
# A residual within this share of λ of those that are multiplied is close enough.
_NEAR = 0.5
# Measured: between two that are multiplied, the others lie within this share of the second's distance from the first.
_BETWEEN = 0.4
# So small a share of the variants is checked one by one in less time than it takes to multiply another residual.
_FEW = 0.005
# Going on unproved costs each path a product with its candidates, which must stay below this share of a pass.
_CANDIDATES_WORTH = 0.5


def _working_sets(points: Sequence[Point]) -> np.ndarray:
    return np.concatenate([point.start.variants for point in points if point.start])


@dataclass
class PathSolver:
    """Moves paths along that have one matrix and one `Neighbours`.

    `work` counts what that took, and `stopwatch` times it."""

    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    work: Counter[str] = field(default_factory=Counter)

    def advance(self, paths: Sequence[Path], lambdas: Sequence[Sequence[float]]) -> list[list[Solution]]:
        """Solve each path at its next `lambdas`."""
        with self.stopwatch("working sets"):
            solved = parallel(lambda move: move[0].run(move[1]), zip(paths, lambdas, strict=True))
        self.work["solves"] += sum(map(len, solved))
        if left := [index for index, own in enumerate(solved) if len(own) < len(lambdas[index])]:
            rest = [lambdas[index][len(solved[index]) :] for index in left]
            for index, more in zip(left, self._advance([paths[index] for index in left], rest), strict=True):
                solved[index] += more
        return solved

    def _advance(self, paths: Sequence[Path], lambdas: Sequence[Sequence[float]]) -> list[list[Solution]]:
        """All these are checked in the same passes."""
        self.seed(paths)
        points: list[list[Point]] = [[] for _ in paths]
        while due := [index for index in range(len(paths)) if len(points[index]) < len(lambdas[index])]:
            forecasts = self.forecast([(paths[index], lambdas[index][len(points[index])]) for index in due])
            self.hold(forecasts)
            for index, point in zip(due, self.draft(forecasts), strict=True):
                points[index].append(point)
        lasts = [series[-1] for series in points]
        self._screen([(point, point.known) for point in lasts])
        self._refine(lasts, _PASS_WORTH)
        # A residual between two that are known is bounded better than one beyond them, so it may need no pass.
        self.prove([(point, series[-1].known) for series in points for point in series])
        for path, series in zip(paths, points, strict=True):
            path.accept([point.solution for point in series], series[-1].known)
        return [[point.solution for point in series] for series in points]

    def forecast(self, moves: Sequence[tuple[Path, float]]) -> list[Forecast]:
        with self.stopwatch("screening"):
            return parallel(lambda move: move[0].forecast(move[1]), moves)

    def hold(self, forecasts: Sequence[Forecast]) -> bool:
        """Keep in memory the variants that drafts of these may need, and say if all fit."""
        needed = [part for each in forecasts for part in (each.held, each.candidates)]
        with self.stopwatch("screening"):
            return forecasts[0].path.matrix.hold(np.concatenate(needed))

    def draft(self, forecasts: Sequence[Forecast]) -> list[Point]:
        """Move each path on to the optimum over a working set, which is yet to be proved over all variants."""
        with self.stopwatch("screening"):
            points = parallel(
                lambda each: Point(each.path, each.lam, each.start(), guess=each.guess), forecasts
            )
        self._solve(points)
        for point in points:
            point.path.recent = [point.path.recent[-1], point.solution]
        return points

    def polish(self, path: Path, lam: float, start: Estimate) -> Solution:
        """Bring an earlier solution within the tolerance of a delivered model."""
        point = Point(path, lam, start.over(path.held(start.variants)), is_final=True)
        if path.compiled and (solution := path.compiled.solve(start, lam, point.tolerance)):
            point.solution = solution
            return point.delivered()
        point.solution = replace(point.solution, gradient=None)
        self._solve([point])
        self.prove([(point, point.known)])
        return point.delivered()

    def seed(self, paths: Sequence[Path]) -> None:
        """A path's first pass. From the null model, that is the marginal screen."""
        if not (paths := [path for path in paths if path.known.is_nothing and not path.compiled]):
            return
        firsts = [Gradients(path.problem, path.known, path.recent[-1].predictor.residual) for path in paths]
        sketches = self.sketch(paths[0].matrix, np.array([each.remainder for each in firsts]))
        for path, gradients, sketch in zip(paths, firsts, sketches, strict=True):
            path.known = gradients.refined(*sketch, moved=False).known

    def prove(self, screens: Sequence[tuple[Point, Known]]) -> bool:
        """Check solved points against all variants, from what is known, and solve again where one must enter.

        It says whether that took a pass.
        """
        has_passed, matrix = False, screens[0][0].path.matrix
        while screens:
            self._screen(screens)
            points = [point for point, _ in screens]
            for _ in range(_MAX_PASSES):
                if not self._refine(points, 1.0):
                    break
                has_passed = True
            with self.stopwatch("checks"):
                self.work["suspects"] += sum(len(point.suspects) for point in points)
                matrix.hold(np.concatenate([point.suspects for point in points]))
                parallel(Point.check, points)
            if screens := [(point, point.known) for point in points if point.start]:
                self._solve([point for point, _ in screens])
        return has_passed

    def sketch(self, matrix: Matrix, vectors: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """One pass: for each of `vectors` (C, n), its rounded values and their products."""
        self.work["sketches"] += 1
        with self.stopwatch("passes"):
            sketch = matrix.sketch(vectors)
        return list(zip(sketch.vectors, sketch.products, strict=True))

    def _screen(self, screens: Sequence[tuple[Point, Known]]) -> None:
        with self.stopwatch("screening"):
            parallel(lambda each: each[0].screen(each[1]), screens)

    def _solve(self, points: Sequence[Point]) -> None:
        matrix, neighbours = points[0].path.matrix, points[0].path.neighbours
        with self.stopwatch("local LD"):
            fit_together = matrix.hold(working_sets := _working_sets(points))
            neighbours.add(working_sets)
        with self.stopwatch("working sets"):
            at_once = len(points) if fit_together else granted().threads
            for start in range(0, len(points), at_once):
                matrix.hold(_working_sets(group := points[start : start + at_once]))
                parallel(Point.solve, group)
        self.work.update(solves=len(points), iterations=sum(point.solution.iterations for point in points))

    def _refine(self, points: Sequence[Point], worth: float) -> bool:
        """Make a pass, if checking the suspects one by one would cost more than the share `worth` of it."""
        matrix = points[0].path.matrix
        cost = matrix.gather_cost([point.suspects for point in points])
        # A point with far fewer suspects than a pass is worth does not need one.
        sizes = np.array([len(point.suspects) for point in points])
        few = worth * matrix.sketch_cost(len(points)) / max(cost, 1) * sizes.mean() / 4
        vague = [point for point, size in zip(points, sizes, strict=True) if size > few]
        if not vague or cost <= worth * matrix.sketch_cost(len(vague)):
            return False
        sketches = self.sketch(matrix, np.array([point.gradients.remainder for point in vague]))
        with self.stopwatch("screening"):
            parallel(lambda task: task[0].refine(*task[1]), zip(vague, sketches, strict=True))
        return True


@dataclass(frozen=True)
class _Draft:
    """A model over its working set at `lam`. `n_knots` of its path's knots come before its residual."""

    lam: float
    estimate: Estimate
    violation: float
    n_knots: int


class _Trail:
    """A path's `drafts`, and its knots: residuals, each as `shares` of the two vectors before it and a remainder.

    A remainder waits for the pass as bytes, its `digits`, and their unit. Then `sketches` has the digits' products.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.known, self.vectors = path, path.known, path.known.vectors
        self.drafts, self.shares = deque[_Draft](), list[np.ndarray]()
        self.digits, self.units = list[np.ndarray](), list[float]()
        self.sketches, self._n_known = list[tuple[np.ndarray, np.ndarray]](), 0

    def note(self, solution: Solution) -> None:
        estimate = Estimate(solution.variants, solution.beta, solution.predictor.gamma)
        self.drafts.append(_Draft(solution.lam, estimate, solution.violation, len(self.shares)))
        self._tie(is_last=False)

    def close(self) -> None:
        """End on a knot. The path forgets its solutions while it waits, since the drafts will take their place."""
        if self.drafts[-1].n_knots == len(self.shares):
            self._tie(is_last=True)
        self.path.recent = self.path.proved = [self.path.null]
        self.vectors = self.known.vectors

    def _is_far(self, solution: Solution, distance: float) -> bool:
        """At this `distance` from the last two knots. A loose bound does while λ is far above most gradients."""
        if distance <= _NEAR * solution.lam:
            return False
        gradients = Gradients(self.path.problem, self.known, solution.predictor.residual)
        suspects = gradients.likely(solution.lam, solution.variants, _BETWEEN * distance)
        return len(suspects) > _FEW * self.path.matrix.n_variants

    def _tie(self, is_last: bool) -> None:
        """Make a knot of the last residual, if it needs one."""
        metric, solution = self.path.problem.training.inverse_weights, self.path.recent[-1]
        shares, remainder, distance, _ = screening.project(self.vectors, solution.predictor.residual, metric)
        if is_last or self._is_far(solution, distance):
            # A sketch leaves such digits as they are.
            unit = float(np.abs(remainder).max()) / ISA.digit or 1.0
            digits = np.rint(remainder / unit)
            self.shares.append(shares)
            self.digits.append(digits.astype(np.int8))
            self.units.append(unit)
            self.vectors = screening.advance_pair(self.vectors, shares, unit * digits, True)

    def next_point(self) -> Point:
        """The first draft, with what the knots on either side of it tell."""
        draft = self.drafts.popleft()
        for knot in range(self._n_known, draft.n_knots + 1):
            rounded, products = (self.units[knot] * each for each in self.sketches[knot])
            self.known = self.known.advanced(self.shares[knot], rounded, products, moved=True)
            self._n_known = knot + 1
        point = Point(self.path, draft.lam, None)
        training, point.known = self.path.problem.training, self.known
        point.solution = training.solution(draft.estimate, draft.lam, draft.violation, np.float32)
        return point


class Round:
    """Paths go on by `draft`, and are then `proved` together. Each may have `most_knots`."""

    def __init__(self, solver: PathSolver, paths: Sequence[Path], most_knots: int) -> None:
        solver.seed(paths)
        self.solver, self.matrix, self.most_knots = solver, paths[0].matrix, most_knots
        self._trails = {path: _Trail(path) for path in paths}

    def draft(self, moves: Sequence[tuple[Path, float]]) -> dict[Path, Solution] | None:
        """Each path's solution at a further λ, unproved; or None if the pass should come first."""
        trails = [self._trails[path] for path, _ in moves]
        if any(len(trail.shares) >= self.most_knots for trail in trails):
            return None
        forecasts, may_end = self.solver.forecast(moves), bool(trails[0].drafts)
        n_candidates = sum(len(each.candidates) for each in forecasts)
        if may_end and n_candidates > _CANDIDATES_WORTH * len(moves) * self.matrix.n_variants:
            return None
        if not self.solver.hold(forecasts) and may_end:
            return None
        try:
            points = self.solver.draft(forecasts)
        except ConvergenceError:
            # The drafts before it are proved first. The next round then begins with this λ.
            if may_end:
                return None
            raise
        with self.solver.stopwatch("screening"):
            parallel(lambda point: self._trails[point.path].note(point.solution), points)
        return {point.path: point.solution for point in points}

    def proved(self) -> Iterator[dict[Path, Solution]]:
        """The solutions at each λ in turn. If mending one takes a further pass, the later drafts are given up."""
        trails = list(self._trails.values())
        parallel(_Trail.close, trails)
        self._multiply(trails)
        while trails := [trail for trail in trails if trail.drafts]:
            with self.solver.stopwatch("checks"):
                self.matrix.hold(np.concatenate([trail.drafts[0].estimate.variants for trail in trails]))
                points = parallel(_Trail.next_point, trails)
            has_passed = self.solver.prove([(point, point.known) for point in points])
            for point in points:
                point.path.accept([point.solution], point.known)
            yield {point.path: point.solution for point in points}
            if has_passed:
                return

    def _multiply(self, trails: Sequence[_Trail]) -> None:
        digits = np.array([each for trail in trails for each in trail.digits])
        for trail in trails:
            trail.digits.clear()
        sketches = iter(self.solver.sketch(self.matrix, digits))
        for trail in trails:
            trail.sketches = list(islice(sketches, len(trail.shares)))
