"""Variants with the covariates projected out: their scores, their Gram matrix, and forward selection among them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from gwsel.caching import cached_property
from gwsel.genotypes.matrix import Layouts, Matrix, RoughColumns
from gwsel.models.fixed import FixedEffects, Predictor, inverse_root

# A variant with less of its variance left than this is one of the covariates.
COLLINEAR = 1e-5
_ORTHONORMAL = 1e-12
_CHUNK_VALUES = 1 << 21
# The Gram matrix of so many variants costs as much as the usual number of products with it; in floats, of an eighth.
_MOST_HELD_WHOLE = 192


def chunks(count: int, n_samples: int) -> list[slice]:
    """Spans of `count` rows, each small enough to decode at once."""
    size = int(np.clip(_CHUNK_VALUES // n_samples, 8, 256))
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def whole_gram(
    matrix: Matrix, variants: np.ndarray, pull: Callable[[np.ndarray], np.ndarray], dtype: type
) -> np.ndarray:
    """XᵀWX (k, k), where `pull` multiplies vectors (c, n) by the symmetric W. A few variants need no pass."""
    whole = np.empty((len(variants),) * 2)
    for span in chunks(len(variants), matrix.n_samples):
        values = matrix.decode(variants[span])
        if span.start:
            whole[span, : span.stop] = matrix.take(variants[: span.stop]).tdot(pull(values), dtype=dtype)
            whole[: span.start, span] = whole[span, : span.start].T
        else:
            whole[span, span] = pull(values) @ values.T
    return whole


@dataclass(frozen=True)
class ScoreStatistics:
    """Each variant's `score` (p,) at a model, and its `information` (p,) with the covariates projected out.

    Both are means over the samples. `share` (p,) is the part of the information that the covariates leave,
    and `loadings` (rank, p) are the variant's coordinates on the `Adjustment`'s basis.
    """

    score: np.ndarray
    information: np.ndarray
    share: np.ndarray
    loadings: np.ndarray


@dataclass(frozen=True)
class Adjustment:
    """A model's `residual` and `curvature` (n,), and its covariates as a `basis` (rank, n).

    `bend` multiplies vectors (c, n) by the loss's Hessian, under which the basis is orthonormal. The basis may begin
    with that of a `first` adjustment, which many models share. The rest of it is its `own`.
    """

    residual: np.ndarray
    curvature: np.ndarray
    own: np.ndarray
    bend: Callable[[np.ndarray], np.ndarray]
    first: "Adjustment | None" = field(default=None, kw_only=True)

    @classmethod
    def at(
        cls,
        fixed: FixedEffects,
        model: Predictor,
        is_diagonal: bool = True,
        first: "Adjustment | None" = None,
    ) -> "Adjustment":
        """`scores` needs a diagonal Hessian, which is the whole one unless a loss ties samples together.

        If `fixed` was made `beside` other effects, `first` may be the adjustment of those.
        """
        family, curvature = fixed.family, fixed.family.curvature(model.eta)
        bend = partial(np.multiply, curvature) if is_diagonal else partial(family.bend, model.eta, curvature)
        if family.is_quadratic and family.has_intercept:
            # For least squares, the basis is orthonormal already, unless rounding has spoilt it.
            hessian = fixed.curvature(model.eta).hessian
            if np.abs(hessian - np.eye(len(hessian))).max() < _ORTHONORMAL:
                if first and (own := fixed.span.further) is not None:
                    return cls(model.residual, curvature, own, bend, first=first)
                return cls(model.residual, curvature, fixed.basis, bend)
        # A loss without an intercept ignores a shift, which its diagonal alone does not show.
        constant = np.ones((int(is_diagonal and not family.has_intercept), len(curvature)))
        return cls(model.residual, curvature, constant[:0], bend).beside(np.vstack([constant, fixed.basis]))

    def beside(self, covariates: np.ndarray, ridges: np.ndarray | float = 0.0) -> "Adjustment":
        """With further covariates (c, n) projected out. Under `ridges` (c,) they are random, and come last."""
        more = self.projected(covariates)
        root = inverse_root(self.bend(more) @ more.T + ridges * np.eye(len(more)))
        return replace(self, own=np.vstack([self.own, root.T @ more]))

    @property
    def basis(self) -> np.ndarray:
        return np.vstack([self.first.basis, self.own]) if self.first else self.own

    @cached_property
    def short_basis(self) -> np.ndarray:
        """The `basis` for those who need seven digits. It is float32 if it has to be put together, and else no copy."""
        return np.vstack([self.first.short_basis, self.own], dtype=np.float32) if self.first else self.own

    @property
    def rank(self) -> int:
        return len(self.own) + (self.first.rank if self.first else 0)

    @property
    def unit(self) -> float:
        """With equal weights, the standard deviation of a score whose information is 1."""
        return float(np.sqrt(self.residual @ self.residual / self.curvature.sum()))

    @cached_property
    def is_even(self) -> bool:
        """Whether the Hessian is a multiple of the identity."""
        return not np.ptp(self.curvature)

    def squares(self, matrix: Matrix, dtype: type) -> np.ndarray:
        """(p,): each variant's information without the covariates."""
        return matrix.tdot(self.curvature[None], power=2, dtype=dtype)[0]

    @cached_property
    def _vectors(self) -> np.ndarray:
        vectors = np.empty((1 + len(self.own), len(self.residual)))
        vectors[0] = self.residual
        for span in chunks(len(self.own), 32 * len(self.residual)):
            vectors[1:][span] = self.bend(self.own[span])
        return vectors

    @cached_property
    def _layouts(self) -> Layouts:
        return {}

    def _products(self, matrix: Matrix, dtype: type) -> np.ndarray:
        """(1 + rank, p): the variants' scores, and then their loadings."""
        own = matrix.tdot_again(self._vectors, self._layouts, dtype)
        return np.vstack([own[:1], self.first._products(matrix, dtype)[1:], own[1:]]) if self.first else own

    def projected(self, vectors: np.ndarray) -> np.ndarray:
        """What the covariates leave of `vectors` (..., n)."""
        vectors = self.first.projected(vectors) if self.first else vectors
        return vectors - np.dot(vectors, self._vectors[1:].T) @ self.own

    def cleared(self, residuals: np.ndarray) -> np.ndarray:
        """`residuals` (..., n) once the covariates have given way, so that they have no score."""
        residuals = self.first.cleared(residuals) if self.first else residuals
        return residuals - residuals @ self.own.T @ self._vectors[1:]

    def scores(self, matrix: Matrix, dtype: type = np.float32) -> ScoreStatistics:
        """Two passes. The information is NaN where the covariates explain the variant."""
        products = self._products(matrix, dtype)
        squares = self.squares(matrix, dtype)
        information = squares - np.einsum("cp,cp->p", products[1:], products[1:])
        information[information <= COLLINEAR * squares] = np.nan
        return ScoreStatistics(products[0], information, information / squares, products[1:])


class Gram:
    """G = X̃ᵀWX̃ (k, k): W is the loss's Hessian, and X̃ what the covariates leave of the `variants`.

    It may be held `whole`.
    """

    whole: np.ndarray | None

    def __init__(
        self, matrix: Matrix, variants: np.ndarray, adjustment: Adjustment, dtype: type = np.float64
    ) -> None:
        self.matrix, self.variants, self.adjustment, self.dtype = matrix, variants, adjustment, dtype
        self.columns, self.whole = matrix.gather(variants, dtype), None

    def pull(self, values: np.ndarray) -> np.ndarray:
        """How much of the residual (c, n) goes when `values` (c, n) join the model and the covariates give way."""
        return self.adjustment.bend(self.adjustment.projected(values))

    def score(self) -> np.ndarray:
        """(k,): X̃ᵀ times the residual."""
        return self.columns.tdot(self.adjustment.cleared(self.adjustment.residual))

    def times(self, effects: np.ndarray) -> np.ndarray:
        """(k,) → (k,)."""
        if self.whole is not None:
            return self.whole @ effects
        return self.columns.tdot(self.pull(self.columns.dot(effects)[None])[0])

    @cached_property
    def rough(self) -> RoughColumns | None:
        return self.matrix.rough(self.variants) if self.whole is None else None

    def roughly_times(self, effects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(k,) rounded, and `times` those to about a hundredth, which may be several times faster."""
        if not (rough := self.rough):
            return effects, self.times(effects)
        rounded, values = rough.dot(effects)
        return rounded, rough.tdot(self.pull(values[None])[0])[1]

    def row(self, place: int) -> np.ndarray:
        return self._row(place) if self.whole is None else self.whole[place]

    def _row(self, place: int) -> np.ndarray:
        return self.columns.tdot(self.pull(self.matrix.decode(self.variants[place : place + 1]))[0])

    def dense(self) -> np.ndarray:
        return (
            whole_gram(self.matrix, self.variants, self.pull, self.dtype)
            if self.whole is None
            else self.whole
        )


class _EvenGram(Gram):
    """For samples of equal curvature, from `cross` and the variants' `loadings` (rank, k) on the adjustment's basis."""

    def __init__(
        self, matrix: Matrix, variants: np.ndarray, adjustment: Adjustment, loadings: np.ndarray
    ) -> None:
        super().__init__(matrix, variants, adjustment, np.float32)
        self.loadings, self.weight = loadings, adjustment.curvature[0]
        if len(variants) <= _MOST_HELD_WHOLE:
            self.whole = self.weight * matrix.gram(variants) - loadings.T @ loadings

    def _row(self, place: int) -> np.ndarray:
        (products,) = self.matrix.cross(self.variants[place : place + 1], self.variants)
        return self.weight * products - self.loadings[:, place] @ self.loadings


def quick_gram(matrix: Matrix, variants: np.ndarray, adjustment: Adjustment, loadings: np.ndarray) -> Gram:
    """A `Gram` whose correlations are right to three or four digits. `loadings` are as in `ScoreStatistics`."""
    if matrix.has_quick_cross and adjustment.is_even:
        return _EvenGram(matrix, variants, adjustment, loadings)
    gram = Gram(matrix, variants, adjustment, np.float32)
    gram.whole = gram.dense() if len(variants) <= _MOST_HELD_WHOLE // 8 else None
    return gram


class Forward:
    """Each of k variants' `score` at a model, and the `information` that the model leaves of its `squares`.

    A variant would lower the loss by score² / information / 2. One that is left with no more than the share
    `collinear` of its squares cannot be told from the model.
    """

    def __init__(self, score: np.ndarray, squares: np.ndarray, collinear: float) -> None:
        self.squares, self.collinear, self._is_barred = squares, collinear, np.zeros(len(score), bool)
        self._start(score, [])

    def _start(self, score: np.ndarray, first: list[int]) -> None:
        """With none in the model. `select` takes the `first` before any other."""
        self.score, self.information, self._first = score, self.squares.copy(), first
        self.entered: list[int] = []
        self.steps: list[float] = []
        # For each that entered, its products with all: in the Gram matrix, and beyond the earlier ones (Cholesky).
        self.rows: list[np.ndarray] = []
        self.factor = np.empty((0, len(score)))

    def condition(self, products: np.ndarray, step: float, sign: int = 1) -> None:
        """A direction of length 1 joins the model, or for `sign` −1 leaves it.

        It has these `products` (k,) with the variants, and `step` with the residual.
        """
        self.information -= sign * products**2
        self.score = self.score - sign * step * products

    def free(self) -> np.ndarray:
        """The information, or infinity for a variant that cannot enter."""
        return np.where(self.information > self.collinear * self.squares, self.information, np.inf)

    def jointly(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each variant's deviate, as `select` judges it, and its effect and variance beside all that entered."""
        entered, free = self.entered, self.free()
        inverse, deviates = np.linalg.inv(self.factor[:, entered]), self.score / np.sqrt(free)
        effects, variances = np.where(np.isfinite(free), (self.score / free, 1 / free), np.nan)
        effects[entered], variances[entered] = inverse @ self.steps, (inverse**2).sum(axis=1)
        deviates[entered] = self.steps
        return deviates, effects, variances

    def select(
        self, row: Callable[[int], np.ndarray], strength: Callable[[np.ndarray], np.ndarray], least: float
    ) -> np.ndarray:
        """Take in the strongest variant while it reaches `least`, where `row` gives the rows of their Gram matrix.

        `strength` judges all by their score over the root of their information. The result is each one's
        strength: given the earlier ones if it entered, and else given all that did.
        """
        at_entry: list[float] = []
        while True:
            deviates = self.score / np.sqrt(self.free())
            strengths = strength(deviates)
            waiting = [each for each in self._first if each not in self.entered and deviates[each]]
            allowed = np.where(self._is_barred, -np.inf, strengths)
            if not (waiting or allowed.max(initial=-np.inf) >= least):
                strengths[self.entered] = at_entry
                return strengths
            best = max(waiting, key=strengths.__getitem__) if waiting else int(allowed.argmax())
            own = self._direction(best, row(best))
            self.factor = np.vstack([self.factor, own])
            self.entered.append(best)
            self.steps.append(deviates[best])
            at_entry.append(strengths[best])
            self.condition(own, deviates[best])

    def _direction(self, entering: int, row: np.ndarray) -> np.ndarray:
        """Note the `row` of a variant, and give its row of the `factor`."""
        self.rows.append(row)
        return (row - self.factor[:, entering] @ self.factor) / np.sqrt(self.information[entering])

    def stepwise(
        self, row: Callable[[int], np.ndarray], strength: Callable[[np.ndarray], np.ndarray], least: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """`select`, but one that later ones make needless leaves again. Also each one's strength given all others.

        A variant in LD with two causal ones can be the strongest, and have no effect beside them.
        """
        score, row = self.score, cache(row)
        while True:
            strengths = self.select(row, strength, least)
            (_, effects, variances), joint, earlier = self.jointly(), strengths.copy(), self.entered[:-1]
            joint[earlier] = strength(np.nan_to_num(effects / np.sqrt(variances)))[earlier]
            is_needless = (joint < least) & (joint**2 < strengths**2 / 2)
            if not is_needless.any():
                return strengths, joint
            self._is_barred[weakest := np.where(is_needless, joint, np.inf).argmin()] = True
            self._start(score, [each for each in self.entered if each != weakest])
