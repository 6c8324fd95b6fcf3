"""The fine-mapping of regions, from their genotypes and the residual that they were tested against."""

from dataclasses import dataclass

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.kernels.effects import likelihood_ratios
from gwsel.loci.finemapping.effects import Evidence, fit_effects
from gwsel.loci.finemapping.sets import CredibleSet, credible_set
from gwsel.models.adjustment import Adjustment, Gram, quick_gram

# Below this |z| the ratio of two tests is only rounding.
_CENTRAL = 0.1
# A region may have this many more causal variants than it has signals.
_SPARE_EFFECTS = 9


@dataclass(frozen=True)
class Mapping:
    """The posterior inclusion probability `pip` of each of a region's variants, and its pure `sets`."""

    pip: np.ndarray
    sets: list[CredibleSet]


class Regions:
    """The m variants of a `matrix` that were tested against one `adjustment`, ready to be mapped region by region.

    `z` (m,) are their calibrated deviates, of any sign, or NaN. A region is mapped given those of the `signals`,
    which are positions among the m, that lie outside it.
    """

    def __init__(self, matrix: Matrix, adjustment: Adjustment, z: np.ndarray, signals: np.ndarray) -> None:
        self.matrix, self.adjustment, self.signals = matrix, adjustment, signals
        scores = adjustment.scores(matrix)
        self.loadings = scores.loadings
        self.scales = np.nan_to_num(scores.information**-0.5) * np.isfinite(z)
        # With equal weights, this is the standard deviation of a score whose information is 1.
        self.unit = np.sqrt(adjustment.residual @ adjustment.residual / adjustment.curvature.sum())
        self.linear = scores.score * self.scales / self.unit
        normal = np.sqrt(likelihood_ratios(self.linear**2, matrix.n_samples))
        self.trust = np.where(normal > _CENTRAL, np.abs(z) / np.maximum(normal, _CENTRAL), self.scales > 0)
        self.joint, scales = Gram(matrix, signals, adjustment, np.float32), self.scales[signals]
        correlations = self.joint.dense() * scales * scales[:, None]
        self.effects = scales * np.linalg.lstsq(correlations, self.linear[signals])[0]
        self.fitted = self.joint.columns.dot(self.effects)

    def evidence(self, variants: np.ndarray) -> Evidence:
        gram = quick_gram(self.matrix, variants, self.adjustment, self.loadings[:, variants])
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

    def map(self, variants: np.ndarray, odds: float, level: float, inflation: float = 1.0) -> Mapping:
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
        return Mapping((1 - excluded).clip(0, 1), sets)
