"""How much of the background to take out of a binary trait whose cases may have been oversampled.

In a population, a variant is independent of the other chromosomes' score, which so only explains noise. Among equal
numbers of controls and of cases of a rare disease, the cases have more of both. Adjusting for the score then takes
away part of the variant's own effect, and the plain test is the best (Pirinen, Donnelly and Spencer 2012).

In between, a causal variant follows the residual less some share θ of what the score predicts. The prevalence would
tell θ, and so does the correlation between the scores of different chromosomes, as each is a sum of such variants.
"""

import numpy as np

from gwsel.models.adjustment import Adjustment


def share_to_take(parts: np.ndarray, covariates: Adjustment) -> float:
    """θ, from each block's part (kinds, blocks, n) of some out-of-fold scores.

    Ancestry correlates the chromosomes too, so the samples must share none beyond the `covariates`.
    """
    totals = covariates.projected(parts.sum(axis=1))
    slopes = np.linalg.lstsq(covariates.bend(totals) @ totals.T, totals @ covariates.residual)[0]
    own = covariates.projected(np.tensordot(slopes, parts, 1))
    gram, gains = covariates.bend(own) @ own.T, own @ covariates.residual
    # Each gain is a share of the trait's variance. Were θ 0, only the trait would link two blocks, by their product.
    if not (through_trait := gains.sum() ** 2 - gains @ gains) > 0:
        return 1.0
    linked = (gram.sum() - gram.trace()) / through_trait
    return float(np.clip((1 - linked) / max(1 - linked * gains.sum(), 1e-9), 0, 1))
