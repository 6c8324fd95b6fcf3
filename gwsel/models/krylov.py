"""Ridge by conjugate gradients on the streaming products, for many fits in the same passes.

Each fit keeps the directions that it has searched, and takes the exact optimum over their span. For least
squares that span is the Krylov space, which is the same at every λ. For other losses it is a close start.
"""

from collections.abc import Sequence

import numpy as np

from gwsel.errors import ConvergenceError
from gwsel.genotypes.matrix import DecodedColumns, Matrix
from gwsel.models.adjustment import chunks
from gwsel.models.regression import Regression
from gwsel.models.ridge import RidgeProblem
from gwsel.runtime.resources import parallel

_MAX_ROUNDS = 3000
# The optimality conditions may be off by this many times the scores' tolerance.
_KKT_SHARE = 5
# The angle below which two slacks count as parallel.
_PARALLEL = 2e-3


class Subspace(Regression):
    """Up to `capacity` orthonormal directions of the scaled effects, as their `duals` and `scores` (m, n)."""

    def __init__(self, problem: RidgeProblem, capacity: int) -> None:
        self.problem, self.is_whole = problem, True
        # Rows that are never written take no memory.
        self._duals, self._scores = np.empty((2, capacity, problem.training.matrix.n_samples))
        # The last slack that a pass has multiplied, and its products.
        self.known = np.zeros(0), np.zeros(0)
        super().__init__(problem.fixed, problem.null)

    @property
    def duals(self) -> np.ndarray:
        return self._duals[: len(self.beta)]

    @property
    def scores(self) -> np.ndarray:
        return self._scores[: len(self.beta)]

    @property
    def columns(self) -> DecodedColumns:  # type: ignore[override]
        return DecodedColumns(self.scores)

    def _rows(self, span: slice) -> np.ndarray:
        return self.scores[span]

    def gram(self, weights: np.ndarray) -> np.ndarray:
        parts = (self.products(self._rows(span) * weights) for span in chunks(len(self.beta), len(weights)))
        return np.hstack([self.products(self.fixed.basis * weights), *parts])

    def move_to(self, mu: float) -> None:
        if mu != self.ridge:
            self.ridge = mu
            self.refresh()
            self.solve()

    def dual(self) -> np.ndarray:
        return self.beta @ self.duals

    def slack(self) -> np.ndarray:
        """(n,): its products with the variants are the objective's gradient, downhill."""
        return self.predictor.residual - self.ridge * self.dual()

    def recall(self) -> bool:
        """Bring `known` up to date, if the slack is a multiple of it. For least squares it stays one at any λ."""
        if not self.known[0].any():
            return False
        slack, (vector, products) = self.slack(), self.known
        share = slack @ vector / (vector @ vector)
        self.known = share * vector, share * products
        return bool(np.linalg.norm(slack - self.known[0]) <= _PARALLEL * np.linalg.norm(slack))

    def is_within(self, tolerance: float) -> bool:
        """The objective curves by at least μ, which bounds the scores' error by the `known` gradient."""
        gradient = self.known[1]
        error = np.sqrt(gradient**2 @ self.problem.priors / (4 * self.ridge))
        size = np.sqrt(self.curvature @ (self.predictor.eta - self.problem.null.eta) ** 2)
        is_close = error <= tolerance * max(size, 1e-4 * self.family.scale)
        violation = self.problem.violation(self.ridge * self.family.scale, gradient)
        return is_close and violation <= _KKT_SHARE * tolerance

    def extend(self, score: np.ndarray) -> None:
        """Search along the `known` gradient too. `score` (n,) is that of this direction."""
        dual, square = self.known[0], self.known[1] ** 2 @ self.problem.priors
        if len(self.beta) == len(self._duals):
            self._restart()
        overlap = self.scores @ dual
        length = np.sqrt(max(square - overlap @ overlap, 1e-6 * square))
        self._duals[len(self.beta)] = (dual - overlap @ self.duals) / length
        self._scores[len(self.beta)] = (score - overlap @ self.scores) / length
        self._border(self._scores[len(self.beta)][None])
        self.solve()

    def _restart(self) -> None:
        """Keep the later half of the directions, and the model's part in the others as one."""
        half = len(self.beta) // 2
        length = np.linalg.norm(self.beta[:half])
        for rows in (self.duals, self.scores):
            rows[0] = self.beta[:half] / length @ rows[:half]
            rows[1 : 1 + len(rows) - half] = rows[half:]
        self.beta, self.is_whole = np.append(length, self.beta[half:]), False
        self.refresh()


def converge(
    matrix: Matrix, spaces: Sequence[Subspace], lam: float, tolerances: Sequence[float], dtype: type
) -> int:
    """Bring each fit's scores within its tolerance, as a share of their spread. Returns the rounds taken.

    `matrix` has the problems' variants. A round is two passes.
    """
    running = list(zip(spaces, tolerances, strict=True))
    for rounds in range(_MAX_ROUNDS):
        if stale := [space for space, _ in running if rounds or not space.recall()]:
            slacks = np.array([space.slack() for space in stale])
            for space, slack, gradient in zip(stale, slacks, matrix.tdot(slacks, dtype=dtype), strict=True):
                space.known = slack, gradient
        if all(space.is_within(bar) for space, bar in running):
            return rounds
        # A pass takes little longer for one more fit, and the next λ will need that fit's direction.
        running = [(space, bar) for space, bar in running if not space.is_within(bar / 4)]
        scores = matrix.dot(np.array([space.known[1] * space.problem.priors for space, _ in running]), dtype)
        parallel(lambda move: move[0][0].extend(move[1]), zip(running, scores, strict=True))
    raise ConvergenceError(
        f"the ridge fit at λ = {lam:.6g} did not converge in {_MAX_ROUNDS} iterations; "
        "use a grid that ends at a larger λ, or more memory"
    )
