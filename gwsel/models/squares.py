"""Small least-squares paths, whose solves run wholly in compiled code. Python would take far longer than the work."""

import numpy as np

from gwsel import kernels
from gwsel.genotypes.encoded import EncodedMatrix
from gwsel.models.descent import FLOAT32_LIMIT
from gwsel.models.families import Gaussian
from gwsel.models.problem import Estimate, Problem, Solution
from gwsel.runtime.budget import selection_bound

# Measured: beyond so many genotypes the fits gain more from sharing their passes. With fewer samples than this, the
# general solver takes many iterations, so the genotypes may be up to twice as many. They are held, in these bytes.
_MOST_GENOTYPES, _FEW_SAMPLES, _MOST_BYTES = 1 << 25, 1024, 16 << 20
# Beyond so many members, a model that is not whole is faster. A row of that length is no multiple of a page, on which
# the rows would collide in the cache, and NumPy asks for no huge pages for the square, most of which is never touched.
_MOST_MEMBERS = 1008


def _is_small(n_samples: int, n_variants: int) -> bool:
    return n_samples * n_variants <= _MOST_GENOTYPES * min(max(_FEW_SAMPLES / n_samples, 1), 2)


def _room(n_variants: int, most_selected: int) -> int:
    """The members of a pool. Beside the selected variants, it has those that may enter or have just left."""
    return min(_MOST_MEMBERS, n_variants, 64 + 4 * most_selected)


def compiled_bytes(n_samples: int, n_variants: int, n_paths: int, most_selected: int) -> int:
    """What such paths hold beyond the general ones: the rows' places, and each path's terms and pool."""
    room = _room(n_variants, most_selected)
    by_path = 8 * n_variants + 4 * room * (room + 3)
    return (48 * n_variants + n_paths * by_path) * _is_small(n_samples, n_variants)


class CompiledPath:
    """The working set of one problem, with all that is known of it.

    A ridge shares an effect equally among identical variants. So the first of them stands for all, under a ridge that
    is weaker by their count. Without a ridge, the first keeps the whole effect.
    """

    @staticmethod
    def serves(problem: Problem) -> bool:
        """A lasso has many optima where variants are alike within a fold, so this must not depend on the memory."""
        matrix, fixed = problem.training.matrix, problem.training.fixed
        return (
            type(fixed.family) is Gaussian
            and isinstance(matrix, EncodedMatrix)
            and _is_small(matrix.n_samples, matrix.n_variants)
            and matrix.rows.row_bytes * matrix.n_variants <= _MOST_BYTES
            and problem.penalty.is_linear
            and problem.groups is None
            and fixed.is_orthonormal
        )

    def __init__(self, problem: Problem) -> None:
        self.training = training = problem.training
        matrix = training.matrix
        assert isinstance(matrix, EncodedMatrix)
        self.rows = matrix.distinct if (problem.factors == problem.factors[0]).all() else matrix.pinned
        self.places, self.is_lasso = matrix.places, problem.l1_ratio == 1
        firsts, family, basis = self.rows.variants, training.family, training.fixed.basis
        with np.errstate(invalid="ignore", divide="ignore"):
            ridges = problem.penalties(firsts, 1.0)[1] / self.rows.counts
            terms = [training.norms[firsts], problem.thresholds[firsts], ridges, problem.scales(firsts)]
            finest = np.nanmin(terms[3] / training.deviations[firsts], initial=1)
        self.least_gradient = FLOAT32_LIMIT * np.sqrt(2 * training.null.loss) / finest
        self.fit = kernels.squares.Fit(
            matrix.rows.encoding.value,
            self.rows.block.addresses,
            self.rows.means,
            matrix.spread(family.weights[None], np.float32)[0],
            matrix.spread(training.inverse_weights[None], np.float64)[0],
            matrix.spread((family.y - training.null.eta)[None], np.float64)[0],
            matrix.spread(basis, np.float32)[: len(basis)],
            np.array(terms, np.float32),
        )
        room = _room(len(firsts), selection_bound(training.matrix.n_samples, problem.l1_ratio))
        self.pool = kernels.squares.Pool(
            filled=np.zeros(2, np.int64),
            members=np.empty(room, np.int64),
            loadings=np.zeros((len(basis), room), np.float32),
            roots=np.empty(room),
            square=np.zeros((room + 3, room), np.float32),
            order=np.empty(room, np.int64),
            betas=np.zeros((2, room)),
            lambdas=np.full(3, np.inf),
            vectors=np.zeros((2, len(self.fit.errors))),
            products=np.zeros((2, len(firsts)), np.float32),
        )
        self._last: Solution | None = None

    def solve(self, start: Estimate | Solution, lam: float, tolerance: float) -> Solution | None:
        """The optimum over all variants; or None if the path has outgrown this way, in its size or its precision."""
        training, fit, pool, squares = self.training, self.fit, self.pool, kernels.squares
        if tolerance * lam < self.least_gradient:
            return None
        # A ridge changes with λ, and the factor with it.
        pool.filled[1] *= self.is_lasso
        if start is not self._last:
            totals, pool.filled[:] = np.bincount(self.rows.places[start.variants], start.beta), 0
            if not squares.admit(fit, pool, used := np.flatnonzero(totals)):
                return None
            pool.betas[:], pool.lambdas[:2] = 0, np.inf
            pool.betas[:, : len(used)] = totals[used]
        shift, added = np.empty(len(fit.basis), np.float32), np.empty((1, len(fit.errors)), np.float32)
        if (violation := squares.solve(fit, pool, lam, tolerance, shift, added)) > tolerance:
            return None
        members, effects = pool.members[: pool.filled[0]], np.zeros(len(fit.means))
        effects[members] = pool.betas[1, : len(members)]
        if self.is_lasso:
            variants, beta = self.rows.variants[used := np.flatnonzero(effects != 0)], effects[used]
        else:
            used = self.rows.places[variants := np.flatnonzero((effects != 0).take(self.rows.places))]
            beta = effects[used] / self.rows.counts[used]
        predictor = training.fixed.at(training.null.eta + added[0][self.places], training.null.gamma - shift)
        self._last = Solution(lam, variants, beta, predictor, violation)
        return self._last
