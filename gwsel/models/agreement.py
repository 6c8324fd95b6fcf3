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
from gwsel.models.adjustment import Forward
from gwsel.models.gwas import Gwas
from gwsel.runtime.resources import parallel

# The weights of D's parts are learnt from about so many variants, in pieces of at most so many, in so many steps.
_LEARNT_FROM, _PIECE, _STEPS = 4096, 256, 6
# A proxy has this r². A weight rises above its usual value only on the evidence of more than so many variants.
_PROXY, _DOUBT = 0.5, 5
# No sound variant's residual has a χ² far above this.
_PLAUSIBLE = 12
# The least and the most of D. With the most, a variant is only what its neighbours predict.
_LEAST_NOISE, _MOST_NOISE = 1e-6, 1e3
# A variant is dropped at this χ². Beforehand, it has these chances of a reversed sign and of a large effect of its own.
_AT_ODDS, _REVERSAL, _CAUSAL = 25, 1e-3, 1e-3
# A signal outside a block is looked for from this |z| on, among so many variants within it and on either side.
_STRONG, _MOST_STRONG = 4.0, 64
# A panel cannot tell a variant from signals that explain all but this share of its variance.
COLLINEAR = 0.1
# No study has fewer samples than this, and no confounding inflates χ² by more.
_LEAST_SIZE, _MOST_INFLATION = 50, 1.2
# A locus may have one suspect, and beyond that this share of its strong variants.
_MOST_SUSPECT = 0.1
# The variants that one task works on.
_STRETCH = 8192

NO_SIZE = (
    "the GWAS has no N, and its effects are not in standard deviations, so give --n; "
    "or --family binomial if they are log odds ratios"
)
SOUND, REVERSED, AT_ODDS, OTHER_FREQUENCY = range(4)
_REASONS = {
    REVERSED: "sign reversed, to agree with its neighbours",
    AT_ODDS: "dropped: at odds with its neighbours",
    OTHER_FREQUENCY: "dropped: its frequency is not the panel's",
}


@dataclass(frozen=True)
class Quadratic:
    """The log likelihood zᵀc − cᵀ·correlations·c / 2 of k variants, where c = roots · b.

    `inflation` is s, and `lift` times its transpose is the part of the correlations that is not R's.
    """

    correlations: np.ndarray
    z: np.ndarray
    roots: np.ndarray
    lift: np.ndarray
    inflation: float


def _inverse(shared: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Of `shared` with `noise` added to its diagonal. The noise grows if rounding outweighs it."""
    covariance = shared.copy()
    np.einsum("ii->i", covariance)[:] += noise
    factor, failure = lapack.spotrf(covariance.T, lower=True, overwrite_a=True)
    if failure:
        noise += 10 * noise.min()
        return _inverse(shared, noise)
    half = lapack.spotri(factor, lower=True, overwrite_c=True)[0]
    np.einsum("ii->i", half)[:] /= 2
    return half + half.T


class _Nearby(Forward):
    """Selection among some `variants` of a panel, in which each is conditioned on the signals near it alone.

    Correlations that are cut off at a distance are no Gram matrix, and conditioning on them runs away. So each step
    here is a projection in the panel's samples: of the variants in a signal's window, off what is left of that signal.
    """

    def __init__(self, panel: Panel, variants: np.ndarray, z: np.ndarray) -> None:
        self.panel, self.variants = panel, variants
        super().__init__(z, np.ones(len(z)), COLLINEAR)

    def _start(self, score: np.ndarray, first: list[int]) -> None:
        super()._start(score, first)
        # The products of each step's direction with all variants as they first were, and with the other directions.
        self._products, self._overlaps = self.factor, np.empty((0, 0))

    def _direction(self, entering: int, row: np.ndarray) -> np.ndarray:
        is_near = self.panel.is_near(self.variants[[entering]], self.variants)[0]
        taken, norm = self.factor[:, entering], np.sqrt(self.information[entering])
        overlaps = (self._products[:, entering] - self._overlaps @ taken) / norm
        self._products = np.vstack([self._products, (row - taken @ self._products) / norm])
        self._overlaps = np.block([[self._overlaps, overlaps[:, None]], [overlaps, 1]])
        self.rows.append(row * is_near)
        return (self._products[-1] - overlaps @ self.factor) * is_near


class Likelihood:
    """All arrays are (p,). `blocks` has the variants that the GWAS and the panel both have.

    `z` are the marginal effects in a study of `size`, and `units` turn an effect into the table's. Once a block is
    screened, `verdicts` has its suspects, `z` is mended, and `deviates` are what the tests would be without D.
    """

    def __init__(self, panel: Panel, gwas: Gwas) -> None:
        self.panel, self.gwas, n_panel = panel, gwas, panel.size
        if not (is_shared := np.isfinite(gwas.beta / gwas.se) & (panel.variances > 0)).any():
            raise InputError("no variant of the GWAS varies in the panel")
        sizes, self.size = gwas.sizes(panel.matrix.means / 2, panel.variances, n_panel)
        self.units = np.sqrt((sizes * gwas.se**2 + gwas.beta**2) / self.size)
        self.z, self.lacking = gwas.beta / self.units, np.maximum(self.size / sizes - 1, 0)
        self.fst = gwas.drift(panel.matrix.means / 2, panel.variances, n_panel)
        # A panel as large as the study is as good as its own samples, between blocks as well as within them.
        is_large = n_panel >= self.size and not gwas.lacks_size
        self.error = (0 if is_large else 1 / n_panel) + 2 * self.fst
        is_other = is_shared & gwas.has_other_frequency(panel.matrix.means / 2, 1 / n_panel + 2 * self.fst)
        self.verdicts, self.deviates = OTHER_FREQUENCY * is_other.astype(np.int8), self.z.copy()
        is_whole = is_large and len(self.z) <= WIDEST
        blocks = (block[is_shared[block]] for block in ([panel.genome.order] if is_whole else panel.blocks))
        self.blocks = [block for block in blocks if len(block)]
        # A block sees its neighbours as they were published, so that the order of the work does not matter.
        self._strong = panel.genome.sorted(
            np.flatnonzero(is_shared & ~is_other & (np.abs(self.z) >= _STRONG))
        )
        self._strong_z, self._strong_ranks = self.z[self._strong], panel.genome.ranks[self._strong]
        self.weights = self._learn()

    def _terms(
        self, variants: np.ndarray, correlations: np.ndarray, z: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """s, and the parts (4, k) of D.

        One is equal for all, one is for the samples that a variant lacks, one for the few alleles that tell variants
        apart in the study but not in the panel, and one for errors in proportion to z.
        """
        scores = np.vecdot(correlations, correlations) - len(variants) / self.panel.size
        signals = (z**2 - 1 - self.lacking[variants]) * (z != 0)
        # bᵀRb by the LD scores, and at least what the strongest variant has beyond chance.
        explained = max((signals / np.maximum(scores, 1)).sum(), signals.max() - 2 * np.log(len(z)), 0)
        inflation = float(1 + self.error * explained)
        rarity = inflation * self.error / self.panel.variances[variants]
        return inflation, np.array([np.ones(len(variants)), self.lacking[variants], rarity, z**2])

    def _learn(self) -> np.ndarray:
        """The likeliest weights: each is scaled until the residuals that it bears on are as large as expected.

        Only a variant with a close proxy counts, since any other's residual may as well be its own effect.
        """
        pieces = [block[:_PIECE] for block in self.blocks]
        pieces = pieces[:: max(1, sum(map(len, pieces)) // _LEARNT_FROM)]
        pieces = [own for piece in pieces if len(own := piece[self.verdicts[piece] == SOUND])]
        correlations, error = parallel(self.panel.correlations, pieces), self.error + _LEAST_NOISE
        weights = (usual := np.array([error, 1, 0.1, 0.1 * error])).copy()
        self._check_size(np.concatenate(pieces), sum(np.vdot(each, each) for each in correlations))

        has_proxy = [np.count_nonzero(each**2 > _PROXY, axis=1) > 1 for each in correlations]

        def moments(piece: int) -> np.ndarray:
            inflation, parts = self._terms(pieces[piece], correlations[piece], z := self.z[pieces[piece]])
            inverse = _inverse(inflation * correlations[piece], weights @ parts + _LEAST_NOISE)
            found = np.minimum((inverse @ z) ** 2, _PLAUSIBLE * inverse.diagonal())
            return np.array([found, inverse.diagonal()]) @ (parts * has_proxy[piece]).T

        for _ in range(_STEPS):
            found, expected = weights * sum(parallel(moments, range(len(pieces))), np.zeros((2, 4)))
            weights *= (found + _DOUBT * np.minimum(usual / weights, 1)) / (expected + _DOUBT)
        return weights

    def _check_size(self, variants: np.ndarray, ld_scores: float) -> None:
        """Refuse an inferred size at which the effects explain more than the whole trait, to judge by some variants."""
        squares = (self.gwas.beta / self.gwas.se) ** 2
        excess = np.minimum(squares[variants], _AT_ODDS).sum() - _MOST_INFLATION * len(variants)
        explained = max(excess / ld_scores * sum(map(len, self.blocks)), np.nanquantile(squares, 0.9999))
        if self.gwas.lacks_size and self.size < max(explained, _LEAST_SIZE):
            raise InputError(NO_SIZE)

    def of_block(self, block: np.ndarray) -> Quadratic:
        """The likelihood of a block, given the signals outside it that would echo there."""
        anchors = self._anchors(block)
        found, self.deviates[block] = self.of(block, self._strong[anchors], self._strong_z[anchors])
        return found

    def _anchors(self, block: np.ndarray) -> np.ndarray:
        """Those signals, as places among the strong variants. Of two linked ones, the stronger is the signal."""
        genome, ends = self.panel.genome, block[[0, -1]]
        first, last = self._strong_ranks.searchsorted(genome.ranks[ends] + [0, 1])
        start, stop = self._strong_ranks.searchsorted(self.panel.windows(ends).diagonal())
        if start == first and stop == last:
            return np.zeros(0, np.int64)

        def strongest(start: int, stop: int) -> np.ndarray:
            return start + np.argsort(-np.abs(self._strong_z[start:stop]), kind="stable")[:_MOST_STRONG]

        places = np.concatenate([strongest(first, last), strongest(start, first), strongest(last, stop)])
        forward = self.select(self._strong[places], self._strong_z[places], _STRONG)[0]
        entered = places[forward.entered]
        outside = entered[(entered < first) | (entered >= last)]
        return outside[self.echoes(self._strong[outside], self._strong_z[outside], block)]

    def echoes(self, signals: np.ndarray, z: np.ndarray, variants: np.ndarray) -> np.ndarray:
        """Which of the `signals` shift one of the variants by a standard error, through LD that is beyond chance."""
        r2 = np.square(self.panel.linked(signals, variants)).max(axis=1)
        return (r2 > min(_PLAUSIBLE * self.error, 0.5)) & (r2 * z**2 > 1)

    def select(
        self, variants: np.ndarray, z: np.ndarray, least: float
    ) -> tuple[Forward, np.ndarray, np.ndarray]:
        """Stepwise selection, with its strengths. A signal adds to the noise of the variants near it."""
        forward = _Nearby(self.panel, variants, z)

        def row(place: int) -> np.ndarray:
            return self.panel.between(variants[[place]], variants)[0]

        def judge(deviates: np.ndarray) -> np.ndarray:
            is_near = np.reshape(forward.rows, (len(forward.rows), len(z))) != 0
            return np.abs(deviates) / np.sqrt(1 + self.error * np.square(forward.steps) @ is_near)

        return forward, *forward.stepwise(row, judge, least)

    def of(self, own: np.ndarray, given: np.ndarray, given_z: np.ndarray) -> tuple[Quadratic, np.ndarray]:
        """Screen some variants, and give their likelihood and deviates. The `given` ones may have any effects."""
        variants, count = np.concatenate([own, given]), len(own)
        correlations = self.panel.correlations(variants)
        z = np.append(self.z[own], given_z).astype(np.float32)
        verdicts = np.append(self.verdicts[own], np.full(len(given), SOUND))
        for screens in (True, False):
            is_kept = verdicts < AT_ODDS
            inflation, parts = self._terms(variants, correlations, z * is_kept)
            noise = (self.weights @ parts + np.where(is_kept, _LEAST_NOISE, _MOST_NOISE)).astype(np.float32)
            inverse = _inverse(shared := inflation * correlations, noise)
            if not (screens and _screen(z, verdicts, correlations, inverse, noise, parts[2])):
                break
        self.z[own], self.verdicts[own] = z[:count], verdicts[:count]
        z -= noise * (inverse @ z)
        # With M = sR + D, the curvature R·M⁻¹·R is (sR − D + D·M⁻¹·D) / s².
        inverse *= noise
        inverse *= noise[:, None]
        shared += inverse
        np.fill_diagonal(shared, np.maximum(shared.diagonal() - noise, _LEAST_NOISE))
        deviates = (z * np.sqrt(inflation / shared.diagonal()))[:count]
        if len(given):
            prior = np.diag(inflation**2 / (given_z**2 + _AT_ODDS)).astype(np.float32)
            slopes = np.linalg.solve(shared[count:, count:] + prior, shared[count:, :count])
            z = z[:count] - z[count:] @ slopes
            shared = shared[:count, :count] - shared[:count, count:] @ slopes
        return self._quadratic(shared, z, inflation), deviates

    def _quadratic(self, curvature: np.ndarray, z: np.ndarray, inflation: float) -> Quadratic:
        """From the `curvature` times s², and the pulls `z` times s.

        A variant's correlation with itself has no error. So along the strongest, only the other effects add noise.
        """
        squares = np.maximum(curvature.diagonal(), _LEAST_NOISE)
        lead = np.argmax(z**2 / squares)
        others = max(inflation * (1 - self.error * float(z[lead] ** 2 / squares[lead])), 1)
        weight = np.sqrt((inflation / others - 1) / squares[lead], dtype=np.float32)
        lift = weight * curvature[lead]
        curvature += np.outer(lift, lift)
        roots = np.sqrt(squares + lift**2)
        curvature /= roots
        curvature /= roots[:, None]
        np.fill_diagonal(curvature, 1)
        return Quadratic(
            curvature, (z + lift * weight * z[lead]) / roots, roots / inflation, lift / roots, inflation
        )

    def is_trusted(self, variants: np.ndarray) -> bool:
        """Whether few of the strong ones among some screened variants are suspects. Else the rest may be wrong too."""
        verdicts = self.verdicts[variants][
            np.abs(self.gwas.beta[variants]) >= _STRONG * self.gwas.se[variants]
        ]
        return bool(np.count_nonzero(verdicts) <= 1 + _MOST_SUSPECT * len(verdicts))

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


def _screen(
    z: np.ndarray,
    verdicts: np.ndarray,
    correlations: np.ndarray,
    inverse: np.ndarray,
    noise: np.ndarray,
    slack: np.ndarray,
) -> bool:
    """Mend or drop the worst variant until none is suspect, and say whether a drop has spoilt the `inverse`.

    A causal variant also differs from what its neighbours predict, by its effect times the variance that they leave it.
    So each is allowed an effect as large as any that it is linked to. `slack` is the variance of a few alleles.
    """
    strong, is_spoilt = (z**2 > _PLAUSIBLE) & (verdicts < AT_ODDS), False
    widest = np.square(correlations[strong] * z[strong, None]).max(axis=0, initial=0) + _AT_ODDS
    while True:
        free = 1 / np.where(verdicts < AT_ODDS, inverse.diagonal(), 1 / _MOST_NOISE)
        residuals, usual = inverse @ z * free, free + slack
        wide = usual + (free - noise) ** 2 * widest
        squares = np.array([residuals, residuals - 2 * z]) ** 2 * (verdicts < AT_ODDS)
        as_given, as_reversed = np.logaddexp(
            -squares / usual / 2, np.log(_CAUSAL * np.sqrt(usual / wide)) - squares / wide / 2
        )
        is_reversed = (as_reversed + np.log(_REVERSAL) > as_given) & (verdicts == SOUND)
        if not len(suspects := np.flatnonzero(is_reversed | (squares[0] > _AT_ODDS * wide))):
            return is_spoilt
        worst = suspects[(squares[0] / free)[suspects].argmax()]
        if is_reversed[worst] and squares[1, worst] < _PLAUSIBLE * usual[worst]:
            z[worst], verdicts[worst] = -z[worst], REVERSED
        else:
            z[worst], verdicts[worst], is_spoilt = z[worst] - residuals[worst], AT_ODDS, True
            inverse -= np.outer(inverse[worst], inverse[worst] * free[worst])
