"""The values of λ."""

import numpy as np

from gwsel.options.model import GridOptions

_STEPS_A_DECADE = 35
_USUAL_RATIO = 1e-2
# An open-ended path stops here at the latest, where the fit is as good as unpenalised.
_LEAST_RATIO = 1e-4


def lambda_grid(largest: float, options: GridOptions) -> np.ndarray:
    """Log-spaced down from `largest`."""
    open_ended = options.is_default and not options.no_early_stop
    ratio = options.lambda_min_ratio or (_LEAST_RATIO if open_ended else _USUAL_RATIO)
    count = options.n_lambda or 1 + int(np.ceil(-_STEPS_A_DECADE * np.log10(ratio)))
    return largest * np.geomspace(1, ratio, count)
