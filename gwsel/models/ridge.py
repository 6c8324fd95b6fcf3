"""The ridge problem of one fit, and its two solvers: a decomposition, and conjugate gradients.

With X (p, n), each variant's prior variance D = 1 / (w·s^2k) and μ = λ / s_y, the optimum is β = D X v for
the dual vector v = residual / μ. So a model takes n numbers, however many variants it has.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gwsel.caching import cached_property
from gwsel.errors import ConvergenceError
from gwsel.genotypes.matrix import DecodedColumns, Matrix
from gwsel.models.adjustment import Adjustment, chunks
from gwsel.models.fixed import FixedEffects, Predictor, positive_part
from gwsel.models.problem import Solution, Training, fit_null
from gwsel.models.regression import Regression
from gwsel.runtime.resources import parallel

_MAX_ROUNDS = 3000
# The optimality conditions may be off by this many times the scores' tolerance.
_KKT_SHARE = 5
# The angle below which two slacks count as parallel.
_PARALLEL = 2e-3


@dataclass(frozen=True, eq=False)
class RidgeProblem:
    """`factors` (k,) are the penalty factors of the increasing `variants`; all others are barred."""

    training: Training
    variants: np.ndarray
    factors: np.ndarray
    scale_power: float

    @cached_property
    def free(self) -> np.ndarray:
        """The unpenalised ones, as positions in `variants`."""
        return np.flatnonzero((self.factors == 0) & (self.training.deviations[self.variants] > 0))

    @cached_property
    def priors(self) -> np.ndarray:
        """(k,): D, and 0 where a variant is barred, constant or unpenalised."""
        deviations = self.training.deviations[self.variants].astype(np.float64)
        used, priors = (deviations > 0) & (self.factors > 0), np.zeros(len(deviations))
        priors[used] = deviations[used] ** (-2 * self.scale_power) / self.factors[used]
        return priors

    @cached_property
    def size(self) -> int:
        return int(np.count_nonzero(self.priors)) + len(self.free)

    @cached_property
    def trace(self) -> float:
        """The sum of the eigenvalues that μ competes with, before any covariate takes its part."""
        curvature = self.training.family.curvature(self.null.eta).sum()
        return float(curvature * self.priors @ self.training.deviations[self.variants] ** 2)

    @property
    def mean_eigenvalue(self) -> float:
        return self.trace / max(1, min(self.training.n_fitted, self.size))

    @cached_property
    def fixed(self) -> FixedEffects:
        """The fit's fixed effects with the unpenalised variants."""
        own, matrix = self.training.fixed, self.training.matrix
        return own.beside(matrix.decode(self.variants[self.free]).T) if len(self.free) else own

    @cached_property
    def null(self) -> Predictor:
        return fit_null(self.fixed)

    def violation(self, lam: float, gradient: np.ndarray) -> float:
        """The most that an entry of the objective's `gradient` (k,) is off, in units of λ·s_j^k."""
        factors = np.where(self.priors > 0, self.factors, 0)
        return float(np.sqrt((gradient**2 * self.priors * factors).max(initial=0)) / lam)

    def solution(self, lam: float, beta: np.ndarray, score: np.ndarray, eta: np.ndarray) -> Solution:
        """From the penalised effects `beta` (k,), their `score` (n,), and the linear predictor."""
        own, beta = self.training.fixed, beta.copy()
        if len(free := self.free):
            beta[free] = self.fixed.coefficients(self.fixed.gamma_of(eta - score))[1][-len(free) :]
            score = score + self.training.matrix.gather(self.variants[free], np.float64).dot(beta[free])
        gamma = own.gamma_of(eta - score)
        return Solution(lam, self.variants, beta, own.at(score + own.span.combine(gamma), gamma), 0.0)


def direct_cost(n_samples: int, n_variants: int) -> tuple[int, int, int]:
    """The operations that one `Spectrum` takes, the bytes that it keeps, and those that making it takes."""
    side = min(n_samples, n_variants)
    kept = 8 * side * n_samples
    return 2 * side * n_samples * n_variants + 12 * side**3, kept, 2 * kept + 32 * side**2


class Spectrum:
    """Least-squares ridge at every λ from one decomposition: of the Gram matrix or the kernel, the smaller.

    `components` (m, n) are the principal components of the scaled variants beyond the fixed effects, for all
    samples, and `values` (m,) their mean squares over the fit's own.
    """

    def __init__(self, problem: RidgeProblem) -> None:
        self.problem, weights = problem, problem.fixed.family.weights
        used, roots = np.flatnonzero(problem.priors), np.sqrt(weights)
        if len(used) <= problem.training.n_fitted:
            rows = self._scaled(used)
            weighted = rows * roots
            self.values, vectors = positive_part(weighted @ weighted.T)
            del weighted
            self.components = vectors.T @ rows
        else:
            kernel, own = np.zeros((len(weights), len(weights))), np.flatnonzero(weights)
            for part in np.array_split(used, -(-2 * len(used) // len(weights))):
                rows = self._scaled(part)
                kernel += rows.T @ rows
            kernel = kernel[own] * roots[own, None]
            self.values, vectors = positive_part(kernel[:, own] * roots[own])
            self.components = (vectors / np.sqrt(self.values)).T @ kernel
        self.loadings = self.components @ problem.null.residual

    def _scaled(self, used: np.ndarray) -> np.ndarray:
        problem, adjustment = self.problem, Adjustment.at(self.problem.fixed, self.problem.null)
        rows = np.empty((len(used), problem.training.matrix.n_samples))
        for span in chunks(*rows.shape):
            values = problem.training.matrix.decode(problem.variants[used[span]])
            rows[span] = adjustment.projected(values) * np.sqrt(problem.priors[used[span], None])
        return rows

    def eta(self, mu: float) -> np.ndarray:
        return self.problem.null.eta + self.loadings / (self.values + mu) @ self.components

    def dual(self, mu: float) -> np.ndarray:
        """Only the residual's part along the components: the rest would add rounding over μ, and no effect."""
        shares = self.loadings / (self.values + mu) / self.values
        return shares @ self.components * self.problem.fixed.family.weights

    def freedom(self, mu: float) -> float:
        """The effective degrees of freedom of the penalised variants."""
        return float((self.values / (self.values + mu)).sum())

    def leave_one_out(self, mu: float) -> float:
        """The mean squared error of each sample without it, the penalty on the sum of squares held fixed."""
        family, components = self.problem.fixed.family, self.components
        leverage = np.einsum("mi,mi,m->i", components, components, 1 / (self.values + mu))
        left = 1 - family.weights * (leverage + (self.problem.fixed.basis**2).sum(axis=0))
        # A sample that alone fixes a covariate's effect cannot be predicted without itself.
        known = left > 1e-10
        errors = (family.y - self.eta(mu))[known] / left[known]
        return float(np.average(errors**2, weights=family.weights[known])) if known.any() else np.nan


class Subspace(Regression):
    """Up to `capacity` orthonormal directions of the scaled effects, as their `duals` and `scores` (m, n).

    A fit keeps the directions that it has searched, and takes the exact optimum over their span. For least squares
    that span is the Krylov space, which is the same at every λ. For other losses it is a close start.
    """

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

    def _with_terms(self, vectors: np.ndarray) -> np.ndarray:
        return self.scores @ vectors.T

    def gram(self, weights: np.ndarray) -> np.ndarray:
        parts = (self.products(self.scores[span] * weights) for span in chunks(len(self.beta), len(weights)))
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

    `matrix` has the problems' variants. A round is two passes, which all the fits share.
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
