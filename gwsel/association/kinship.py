"""A linear mixed model for cohorts in which everyone is related, such as a breed or a laboratory stock.

Few founders mean few independent segments, so the model is a ridge regression on a thousand markers or two, solved
directly. Its time is linear in the samples, and one inverse serves every left-out block.
"""

from dataclasses import replace

import numpy as np

from gwsel.association.background import NO_BLOCK, Background
from gwsel.association.marginal import NullModel
from gwsel.cohort.model import Trait
from gwsel.cohort.relatives import Relatives
from gwsel.genotypes.matrix import Matrix
from gwsel.models.adjustment import Adjustment, Gram, chunks
from gwsel.models.families import family_of

# Random vectors with about this many values in all estimate the traces.
_PROBED, _FEWEST_PROBES, _MOST_PROBES = 100_000, 4, 32
# The variance of a score is measured on about this many variants.
_SAMPLED = 256
# The range of the noise's variance over the markers'.
_LEAST_RATIO, _MOST_RATIO = 0.1, 100.0
_MARKERS, _RELATIVES, _NOISE = range(3)


def marker_count(n_samples: int) -> int:
    return int(np.clip(n_samples // 2, 1024, 2048))


def kinship_bytes(n_samples: int, n_variants: int) -> int:
    """The markers' Gram matrix, its inverse, and a block's part of that."""
    return 24 * min(marker_count(n_samples), n_variants) ** 2


def among_relatives(relatives: Relatives, vectors: np.ndarray) -> np.ndarray:
    """(c, n): for each sample the sum over its relatives, weighted by the correlation of their genotypes."""
    ones, others = np.vstack([relatives.pairs, relatives.pairs[:, ::-1]]).T
    correlations = 2 * np.tile(relatives.kinship, 2)
    return np.array([np.bincount(ones, correlations * row[others], len(row)) for row in vectors], np.float64)


class Kinship:
    """What a `null` model leaves has three parts: the effects of the `markers`, what `relatives` share, and noise.

    The regression has the first part, and the block's row of `scores` (blocks, n) as a fixed effect. A score's
    variance has all three. `homes` are the markers' blocks. The model is linear in the errors, which are the
    residuals over the weights, whatever the family: a Cox model's curvature depends on the outcome itself.
    """

    def __init__(
        self, markers: Matrix, homes: np.ndarray, relatives: Relatives, null: NullModel, scores: np.ndarray
    ) -> None:
        self.markers, self.homes, self.relatives, self.scores = markers, homes, relatives, scores
        weights = null.family.weights
        errors = Trait("errors", "gaussian", null.predictor.residual / weights)
        linear = NullModel.fit(family_of(errors, weights), null.covariates)
        self.adjustment = linear.adjustment
        gram = Gram(markers, np.arange(len(homes)), self.adjustment, np.float32).dense()
        squares = gram.diagonal()
        self.scales = (len(homes) * np.where(squares > 1e-4 * squares.mean(), squares, np.inf)) ** -0.5
        gram *= self.scales
        gram *= self.scales[:, None]
        self.spreads = np.sqrt(linear.outcomes.variances) / weights
        self.spreads /= np.sqrt(weights @ self.spreads**2)

        self._invert(gram.copy(), 1.0)
        first = self._variances([_MARKERS, _NOISE])
        ratio = first[_NOISE] / first[_MARKERS] if first[_MARKERS] else np.inf
        self._invert(gram, np.clip(ratio, _LEAST_RATIO, _MOST_RATIO))
        self.variances = self._variances([_MARKERS, _RELATIVES, _NOISE])

    def _invert(self, gram: np.ndarray, ratio: float) -> None:
        """In place, for this `ratio` of the noise's variance to the markers'."""
        from scipy.linalg import inv

        gram[np.diag_indices_from(gram)] += ratio / self.markers.n_samples
        self.inverse = inv(gram.T, overwrite_a=True)

    def leave(self, values: np.ndarray, block: int = NO_BLOCK) -> np.ndarray:
        """What the regression leaves of `values` (c, n), without the markers of `block`."""
        own, out = self.adjustment, self.homes == block
        both = own.projected(np.vstack([self.scores[block], values]))
        effects = self.markers.tdot(own.bend(both)) * self.scales @ self.inverse
        effects -= np.linalg.solve(self.inverse[np.ix_(out, out)], effects[:, out].T).T @ self.inverse[out]
        left = both - own.projected(self.markers.dot(effects * self.scales * ~out))
        products = both @ own.bend(left[0])
        return left[1:] - np.outer(products[1:] / (products[0] or 1), left[0])

    def pull(self, values: np.ndarray, block: int = NO_BLOCK) -> np.ndarray:
        """The same as residuals."""
        return self.adjustment.bend(self.leave(values, block))

    def _covariances(self, residuals: np.ndarray, block: int = NO_BLOCK) -> np.ndarray:
        """(3, c, n): `residuals` (c, n) times each part's covariance matrix."""
        kept, spread = self.homes != block, residuals * self.spreads
        by_markers = self.markers.dot(self.markers.tdot(residuals) * self.scales**2 * kept / kept.mean())
        return np.array([by_markers, *self.spreads * [among_relatives(self.relatives, spread), spread]])

    def _variances(self, parts: list[int]) -> np.ndarray:
        """(3,): the variances of these parts, by matching moments of the residual (MINQUE). None is negative."""
        n_samples, own = self.markers.n_samples, self.adjustment
        count = int(np.clip(_PROBED // n_samples, _FEWEST_PROBES, _MOST_PROBES))
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (count, n_samples))
        probes = own.projected(signs / np.sqrt(own.curvature))
        left = np.array([self.pull(each) for each in self._covariances(own.bend(probes))])
        traces = np.einsum("acn,bcn->ab", left, self._covariances(self.pull(probes)))
        traces, residual = (traces + traces.T) / (2 * count), self.pull(own.residual[None] / own.curvature)
        moments = self._covariances(residual)[:, 0] @ residual[0]
        while True:
            variances = np.zeros(3)
            variances[parts] = np.linalg.lstsq(traces[np.ix_(parts, parts)], moments[parts])[0]
            if not (variances < 0).any():
                return variances
            parts = [part for part in parts if part != variances.argmin()]

    def added_to(
        self, background: Background, matrix: Matrix, blocks: np.ndarray
    ) -> tuple[Background, float]:
        """The background with this model, and the factor that close relatives add to a score's variance.

        That variance is measured on some variants of the `matrix`, which lie in `blocks` (p,).
        """
        sampled, measured = np.arange(0, len(blocks), -(-len(blocks) // _SAMPLED)), []
        predicted, shares = np.empty_like(background.scores), np.empty(len(background.scores))
        for block in range(len(shares)):
            null, members = background.null(block), sampled[blocks[sampled] == block]
            residual, values = null.predictor.residual, null.predictor.residual / null.family.weights
            left = self.leave(values[None], block)[0]
            # The variance is in proportion to what the regression leaves of this block's loss.
            predicted[block], shares[block] = values - left, residual @ left / (residual @ values)
            for span in chunks(len(members), matrix.n_samples):
                measured.append(self._measure(null, matrix.take(members[span]), block))
                measured[-1][:-1] /= shares[block]
        *parts, attenuation = np.nanmean(np.hstack(measured), axis=1).tolist()
        total = sum(parts)
        with_model = replace(background, kinship=predicted, excess=total * shares, attenuation=attenuation)
        return with_model, total / (total - parts[_RELATIVES])

    def _measure(self, null: NullModel, matrix: Matrix, block: int) -> np.ndarray:
        """(4, k): each part of the variants' variances, and their information, over those without this model."""
        values, scores = matrix.decode(np.arange(matrix.n_variants)), null.scores(matrix)
        pulled = self.pull(values, block)
        parts = self.variances[:, None] * np.vecdot(self._covariances(pulled, block), pulled)
        information = np.vecdot(pulled, values) * null.adjustment.curvature.sum()
        return np.vstack([parts / null.variances(matrix, scores)[1], information / scores.information])


class KinshipGram(Gram):
    """The Gram matrix of one block's variants, beyond what the markers of the other blocks predict of them."""

    def __init__(
        self, matrix: Matrix, variants: np.ndarray, adjustment: Adjustment, kinship: Kinship, block: int
    ) -> None:
        super().__init__(matrix, variants, adjustment, np.float32)
        self.kinship, self.block = kinship, block

    def pull(self, values: np.ndarray) -> np.ndarray:
        own = self.adjustment
        return own.cleared(self.kinship.pull(own.projected(values), self.block)) * own.curvature.sum()

    def diagonal(self) -> np.ndarray:
        spans = chunks(len(self.variants), self.matrix.n_samples)
        decoded = (self.matrix.decode(self.variants[span]) for span in spans)
        return np.concatenate([np.vecdot(values, self.pull(values)) for values in decoded])
