"""One region's inclusion probabilities and credible sets, from its genotypes and the residual of its tests."""

from dataclasses import dataclass

import numpy as np

from gwsel.genotypes.encoded import EncodedMatrix
from gwsel.genotypes.matrix import Matrix
from gwsel.kernels.effects import likelihood_ratios
from gwsel.ld.carriers import SplitColumns
from gwsel.ld.r2 import cross_r2
from gwsel.loci.effects import Evidence, fit_effects
from gwsel.models.adjustment import Adjustment, quick_gram

# Below this |z| the ratio of two tests is only rounding.
_CENTRAL = 0.1
# A region may have this many more causal variants than it has signals.
_SPARE_EFFECTS = 9
LEAST_PURITY = 0.5
# The least probable variants are not considered, up to this share of the probability that a set may leave out.
_IGNORED = 0.02
_AT_ONCE = 64


@dataclass(frozen=True)
class CredibleSet:
    """Its `variants`, most probable first, hold the effect with the probability `coverage`.

    `purity` is the least |r| between two of them.
    """

    variants: np.ndarray
    coverage: float
    purity: float


@dataclass(frozen=True)
class RegionMap:
    """The posterior inclusion probability `pip` of each of a region's variants, and its pure `sets`."""

    pip: np.ndarray
    sets: list[CredibleSet]


class RegionMapper:
    """The m variants of a `matrix` that were tested against one `adjustment`, ready to be mapped region by region.

    `z` (m,) are their calibrated deviates, of any sign, or NaN. A region is mapped given those of the `signals`,
    which are positions among the m, that lie outside it.
    """

    def __init__(self, matrix: Matrix, adjustment: Adjustment, z: np.ndarray, signals: np.ndarray) -> None:
        self.matrix, self.adjustment, self.signals = matrix, adjustment, signals
        scores = adjustment.scores(matrix)
        self.loadings = scores.loadings
        self.scales = np.nan_to_num(scores.information**-0.5) * np.isfinite(z)
        self.unit = adjustment.unit
        self.linear = scores.score * self.scales / self.unit
        normal = np.sqrt(likelihood_ratios(self.linear**2, matrix.n_samples))
        self.trust = np.where(normal > _CENTRAL, np.abs(z) / np.maximum(normal, _CENTRAL), self.scales > 0)
        self.joint = quick_gram(matrix, signals, adjustment, self.loadings[:, signals])
        scales = self.scales[signals]
        correlations = self.joint.dense() * scales * scales[:, None]
        self.effects = scales * np.linalg.lstsq(correlations, self.linear[signals])[0]
        self.fitted = self.joint.columns.dot(self.effects)

    def evidence(self, variants: np.ndarray) -> Evidence:
        gram = quick_gram(self.matrix, variants, self.adjustment, self.loadings[:, variants])
        if gram.whole is None and isinstance(self.matrix, EncodedMatrix) and not self.matrix.holds_dosages:
            gram.columns = columns = SplitColumns(self.matrix.take(variants))
            gram.rough = columns.rough
        z, scales, n_samples, noise = self.linear[variants], self.scales[variants], self.matrix.n_samples, 1.0
        if not (is_inside := np.isin(self.signals, variants)).all():
            # Taking the few inside from the sum of all keeps the cost of a long chain of regions linear.
            fitted = self.fitted - self.joint.columns.dot(self.effects * is_inside)
            pulled = gram.pull(fitted[None])[0]
            z = z - scales * gram.columns.tdot(pulled)
            noise -= fitted @ (2 * self.adjustment.residual / self.unit - pulled) / n_samples

        def correlate(effects: np.ndarray) -> np.ndarray:
            return scales * gram.times(scales * effects)

        def adjust(change: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            rounded, product = gram.roughly_times(scales * change)
            return np.divide(rounded, scales, out=change.copy(), where=scales > 0), scales * product

        return Evidence(z, self.trust[variants], correlate, n_samples, noise, adjust)

    def map(self, variants: np.ndarray, odds: float, level: float, inflation: float = 1.0) -> RegionMap:
        """One region, each of whose `variants` has the prior `odds` of being a given effect's.

        Small effects all over the genome multiply a χ² by the `inflation`.
        """
        most = _SPARE_EFFECTS + max(1, int(np.isin(self.signals, variants).sum()))
        excluded, sets = np.ones(len(variants)), list[CredibleSet]()
        effects = fit_effects(self.evidence(variants), odds, most, inflation)
        for effect in sorted(effects, key=lambda each: -each.gain):
            excluded *= 1 - effect.probabilities
            # Two effects on one variant are one that the linear model does not quite fit.
            is_new = all(variants[effect.probabilities.argmax()] not in each.variants for each in sets)
            if is_new and (found := credible_set(self.matrix, variants, effect.probabilities, level)):
                sets.append(found)
        return RegionMap((1 - excluded).clip(0, 1), sets)


def credible_set(
    matrix: Matrix, variants: np.ndarray, probabilities: np.ndarray, level: float
) -> CredibleSet | None:
    """The most probable `variants` that reach the `level`, passing over any that would make the set impure."""
    order = np.argsort(-probabilities, kind="stable")
    sums = np.cumsum(probabilities[order])
    if sums[-1] < level:
        return None
    if sums[0] >= level:
        return CredibleSet(variants[order[:1]], float(sums[0]), 1.0)
    order = order[: 1 + np.searchsorted(sums, sums[-1] - _IGNORED * (1 - level))]
    variants, probabilities = variants[order], probabilities[order]

    def correlations(ones: np.ndarray, others: np.ndarray) -> np.ndarray:
        return np.sqrt(cross_r2(matrix, variants[ones], variants[others]))

    # For each candidate, its least |r| with a member.
    least = correlations(np.array([0]), np.arange(len(variants)))[0]
    members, coverage, purity = [0], float(probabilities[0]), 1.0
    waiting = 1 + np.flatnonzero(least[1:] >= LEAST_PURITY)
    while len(waiting) and (sums := coverage + np.cumsum(probabilities[waiting]))[-1] >= level:
        batch = waiting[: min(1 + int(np.searchsorted(sums, level)), _AT_ONCE)]
        for place, row in zip(batch, correlations(batch, waiting), strict=True):
            if least[place] >= LEAST_PURITY:
                members.append(place)
                coverage, purity = coverage + float(probabilities[place]), min(purity, float(least[place]))
                least[waiting] = np.minimum(least[waiting], row)
        if coverage >= level:
            return CredibleSet(variants[members], coverage, purity)
        waiting = waiting[(waiting > batch[-1]) & (least[waiting] >= LEAST_PURITY)]
    return None
