"""Many values of λ that are proved by one reading of a file.

The paths first go on unproved, with only the variants in memory that have a chance to enter. Each keeps its models in
short, and the few residuals between which its others lie. One pass then multiplies all of those.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from gwsel.errors import ConvergenceError
from gwsel.kernels import screening
from gwsel.models.path import Path, Point
from gwsel.models.path_solver import PathSolver
from gwsel.models.problem import Estimate, Solution
from gwsel.runtime.resources import parallel

# A residual is multiplied if it is this share of λ away from those that are.
_FAR = 0.5
# Going on unproved costs each path a product with its candidates, which must stay below this share of a pass.
_CANDIDATES_WORTH = 0.5


@dataclass(frozen=True)
class _Draft:
    """A model over its working set at `lam`. `n_knots` of its path's knots come before its residual."""

    lam: float
    estimate: Estimate
    violation: float
    n_knots: int


class _Trail:
    """A path's `drafts`, and its knots: residuals, each as `shares` of the two vectors before it and a remainder.

    Once they are multiplied, `sketches` has the products of the `remainders`.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.known, self.vectors = path, path.known, path.known.vectors
        self.drafts, self.shares, self.remainders = deque[_Draft](), list[np.ndarray](), list[np.ndarray]()
        self.sketches, self._n_known = list[tuple[np.ndarray, np.ndarray]](), 0

    def note(self, solution: Solution) -> None:
        estimate = Estimate(solution.variants, solution.beta, solution.predictor.gamma)
        self.drafts.append(_Draft(solution.lam, estimate, solution.violation, len(self.shares)))
        self._tie(_FAR * solution.lam)

    def close(self) -> None:
        """End on a knot, and take the path back to where it was last proved."""
        if self.drafts[-1].n_knots == len(self.shares):
            self._tie(-1)
        self.path.recent, self.vectors = self.path.proved, self.known.vectors

    def _tie(self, least: float) -> None:
        """Make a knot of the last residual, if it is further than `least` from the last two."""
        training, residual = self.path.problem.training, self.path.recent[-1].predictor.residual
        shares, remainder, distance, _ = screening.project(self.vectors, residual, training.inverse_weights)
        if distance > least:
            (rounded,) = training.matrix.rounded(remainder[None])
            self.shares.append(shares)
            self.remainders.append(rounded.astype(np.float32))
            self.vectors = screening.advance_pair(self.vectors, shares, rounded, True)

    def next_point(self) -> Point:
        """The first draft, with what the knots on either side of it tell."""
        draft = self.drafts.popleft()
        for knot in range(self._n_known, draft.n_knots + 1):
            self.known = self.known.advanced(self.shares[knot], *self.sketches[knot], moved=True)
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
        remainders = np.array([each for trail in trails for each in trail.remainders])
        for trail in trails:
            trail.remainders.clear()
        sketches = iter(self.solver.sketch(self.matrix, remainders))
        for trail in trails:
            trail.sketches = list(islice(sketches, len(trail.shares)))
