"""The likelihood of effects, given a GWAS and a panel whose LD is not quite that of its samples.

Effects b are per standard deviation, in standard errors of the whole study. The marginal effects of a block are

    z ~ Normal(R·b, s·R + D).

R is the panel's correlations. Their errors, times the effects, add to the noise: s = 1 + error · bᵀRb, where the error
comes from the panel's size and its drift from the study. D is diagonal: the noise that a variant does not share with
its neighbours, above all from the samples that it lacks. Whatever z is, this likelihood is bounded, so no fit can
diverge. A variant that is far from what the others predict of it is a suspect.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import lapack

from gwsel.errors import InputError
from gwsel.ld.panel import WIDEST, Panel
from gwsel.models.gwas import Gwas
from gwsel.runtime.resources import parallel

# The weights of D's parts are learnt from about so many variants, in pieces of at most so many, in so many steps.
_LEARNT_FROM, _PIECE, _STEPS = 4096, 256, 6
# No sound variant's residual has a χ² far above this.
_PLAUSIBLE = 12
# The least and the most of D. With the most, a variant is only what its neighbours predict.
_LEAST_NOISE, _MOST_NOISE = 1e-6, 1e4
# A variant is dropped at this χ². Beforehand, it has these chances of a reversed sign and of a large effect of its own.
_AT_ODDS, _REVERSAL, _CAUSAL = 25, 1e-3, 1e-3
# The variants that one task works on.
_STRETCH = 8192

SOUND, REVERSED, AT_ODDS, OTHER_FREQUENCY = range(4)
_REASONS = {
    REVERSED: "sign reversed, to agree with its neighbours",
    AT_ODDS: "dropped: at odds with its neighbours",
    OTHER_FREQUENCY: "dropped: its frequency is not the panel's",
}


@dataclass(frozen=True)
class Quadratic:
    """The log likelihood zᵀc − cᵀ·correlations·c / 2 of k variants, where c = roots · b. `inflation` is s."""

    correlations: np.ndarray
    z: np.ndarray
    roots: np.ndarray
    inflation: float


def _inverse(shared: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Of `shared` with `noise` added to its diagonal."""
    covariance = shared.copy()
    np.einsum("ii->i", covariance)[:] += noise
    factor, failure = lapack.dpotrf(covariance.T, overwrite_a=True)
    if failure:
        # Rounding in the panel's products can outweigh next to no noise.
        noise += 10 * noise.min()
        return _inverse(shared, noise)
    half = lapack.dpotri(factor, overwrite_c=True)[0]
    np.einsum("ii->i", half)[:] /= 2
    return half + half.T


class Likelihood:
    """All arrays are (p,). `blocks` has the variants that the GWAS and the panel both have.

    `z` are the marginal effects in a study of `size`, and `units` turn an effect into the table's. Once a block is
    screened, `verdicts` has its suspects, and `deviates` what each variant's test would be without D.
    """

    def __init__(self, panel: Panel, gwas: Gwas) -> None:
        self.panel, self.gwas, n_panel = panel, gwas, panel.matrix.n_samples
        if not (is_shared := np.isfinite(gwas.beta / gwas.se) & (panel.variances > 0)).any():
            raise InputError("no variant of the GWAS varies in the panel")
        sizes, self.size = gwas.sizes(panel.variances, n_panel)
        self.units = np.sqrt((sizes * gwas.se**2 + gwas.beta**2) / self.size)
        self.z, self.lacking = gwas.beta / self.units, np.maximum(self.size / sizes - 1, 0)
        self.fst = gwas.drift(panel.matrix.means / 2, panel.variances, n_panel)
        # A panel as large as the study is as good as its own samples, between blocks as well as within them.
        is_large = n_panel >= self.size and not gwas.lacks_size
        self.error = (0 if is_large else 1 / n_panel) + 2 * self.fst
        is_other = gwas.has_other_frequency(panel.matrix.means / 2, 1 / n_panel + 2 * self.fst)
        self.verdicts, self.deviates = OTHER_FREQUENCY * (is_shared & is_other).astype(np.int8), self.z.copy()
        is_whole = is_large and len(self.z) <= WIDEST
        blocks = (block[is_shared[block]] for block in ([panel.genome.order] if is_whole else panel.blocks))
        self.blocks = [block for block in blocks if len(block)]
        self.weights = self._learn()

    def _terms(self, variants: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
        """R, s, and the parts (4, k) of D.

        One is equal for all, one is for the samples that a variant lacks, one for the few alleles that tell variants
        apart in the study but not in the panel, and one for errors in proportion to z.
        """
        correlations, lacking = self.panel.correlations(variants), self.lacking[variants]
        squares = self.z[variants] ** 2 * (self.verdicts[variants] < AT_ODDS)
        scores = np.maximum(np.vecdot(correlations, correlations) - len(variants) * self.error, 1)
        signals = (squares - 1 - lacking) * (squares > 0)
        inflation = 1 + self.error * max((signals / scores).sum(), signals.max(), 0)
        rarity = inflation * self.error / self.panel.variances[variants]
        return correlations, inflation, np.array([np.ones(len(variants)), lacking, rarity, squares])

    def _noise(self, variants: np.ndarray, modelled: np.ndarray) -> np.ndarray:
        return np.where(self.verdicts[variants] < AT_ODDS, modelled + _LEAST_NOISE, _MOST_NOISE)

    def _learn(self) -> np.ndarray:
        """The likeliest weights: each is scaled until the residuals that it bears on are as large as expected."""
        pieces = [block[:_PIECE] for block in self.blocks]
        pieces = pieces[:: max(1, sum(map(len, pieces)) // _LEARNT_FROM)]
        terms, error = parallel(self._terms, pieces), self.error + _LEAST_NOISE
        weights = np.array([error, 1, 0.1, 0.1 * error])

        def moments(piece: int) -> np.ndarray:
            correlations, inflation, parts = terms[piece]
            inverse = _inverse(inflation * correlations, self._noise(pieces[piece], weights @ parts))
            expected = inverse.diagonal()
            found = np.minimum((inverse @ self.z[pieces[piece]]) ** 2, _PLAUSIBLE * expected)
            return np.array([found, expected]) @ parts.T

        for _ in range(_STEPS):
            found, expected = np.sum(parallel(moments, range(len(pieces))), axis=0) + _LEAST_NOISE
            weights *= found / expected
        return weights

    def of(self, variants: np.ndarray, screens: bool = True) -> Quadratic:
        """The likelihood of some variants, as if no other had an effect."""
        shared, inflation, parts = self._terms(variants)
        shared *= inflation
        inverse = _inverse(shared, noise := self._noise(variants, self.weights @ parts))
        if screens and self._screen(variants, shared / inflation, inverse, noise):
            return self.of(variants, screens=False)
        z = self.z[variants] - noise * (inverse @ self.z[variants])
        # With M = sR + D, the curvature R·M⁻¹·R is (sR − D + D·M⁻¹·D) / s².
        inverse *= noise
        inverse *= noise[:, None]
        shared += inverse
        roots = np.sqrt(np.maximum(shared.diagonal() - noise, _LEAST_NOISE))
        shared /= roots
        shared /= roots[:, None]
        np.fill_diagonal(shared, 1)
        return Quadratic(shared, z / roots, roots / inflation, inflation)

    def of_block(self, variants: np.ndarray) -> Quadratic:
        found = self.of(variants)
        self.deviates[variants] = found.z * found.inflation**0.5
        return found

    def _screen(
        self, variants: np.ndarray, correlations: np.ndarray, inverse: np.ndarray, noise: np.ndarray
    ) -> bool:
        """Mend or drop the worst variant until none is suspect, and say whether any was. That spoils the `inverse`.

        A causal variant also differs from what its neighbours predict, by its effect times the variance that they leave
        it. So each is allowed an effect as large as any that it is linked to.
        """
        z, verdicts, is_changed = self.z[variants], self.verdicts[variants], False
        strong = (z**2 > _PLAUSIBLE) & (verdicts < AT_ODDS)
        widest = np.square(correlations[strong] * z[strong, None]).max(axis=0, initial=0) + _AT_ODDS
        while True:
            free = 1 / np.where(verdicts < AT_ODDS, inverse.diagonal(), 1 / _MOST_NOISE)
            residuals, variances = inverse @ z * free, free + (free - noise) ** 2 * widest
            squares = np.array([residuals, residuals - 2 * z]) ** 2 * (verdicts < AT_ODDS)
            as_given, as_reversed = np.logaddexp(
                -squares / free / 2, np.log(_CAUSAL * np.sqrt(free / variances)) - squares / variances / 2
            )
            is_reversed = (as_reversed + np.log(_REVERSAL) > as_given) & (verdicts == SOUND)
            if not len(suspects := np.flatnonzero(is_reversed | (squares[0] > _AT_ODDS * variances))):
                self.z[variants], self.verdicts[variants] = z, verdicts
                return is_changed
            worst, is_changed = suspects[(squares[0] / free)[suspects].argmax()], True
            if is_reversed[worst] and squares[1, worst] < _PLAUSIBLE * free[worst]:
                z[worst], verdicts[worst] = -z[worst], REVERSED
            else:
                z[worst], verdicts[worst] = z[worst] - residuals[worst], AT_ODDS
                inverse -= np.outer(inverse[worst], inverse[worst] * free[worst])

    def suspects(self) -> pd.Series:
        """The reason of each so far, by its position among the p."""
        return pd.Series(self.verdicts).loc[self.verdicts != SOUND].map(_REASONS).astype(object)

    def batches(self, sizes: np.ndarray, room: int) -> list[list[list[np.ndarray]]]:
        """The blocks, whose `sizes` are in bytes, in batches that each fit the `room` and span the genome evenly.

        A batch is a list of stretches, and a stretch the blocks of one task.
        """
        count, batches = int(np.clip(np.ceil(sizes.sum() / room), 1, len(self.blocks))), []
        for first in range(count):
            stretches, length = list[list[np.ndarray]](), _STRETCH
            for block in self.blocks[first::count]:
                if length >= _STRETCH:
                    stretches.append([])
                    length = 0
                stretches[-1].append(block)
                length += len(block)
            batches.append(stretches)
        return batches
