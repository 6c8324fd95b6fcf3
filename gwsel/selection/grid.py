"""The values of λ."""

import numpy as np

from gwsel.runtime.options.model import GridOptions

_STEPS_A_DECADE = 35
_USUAL_RATIO = 1e-2
# A ridge model changes slowly, and at ten times the eigenvalues' sum it has a tenth of a degree of freedom.
_RIDGE_STEPS_A_DECADE, _RIDGE_START = 8, 10
# An open-ended path stops here at the latest, where the fit is as good as unpenalised.
_LEAST_RATIO = 1e-4


def lambda_grid(largest: float, options: GridOptions) -> np.ndarray:
    """Log-spaced down from `largest`, which selects nothing."""
    return _grid(largest, 1.0, _STEPS_A_DECADE, options)


def ridge_grid(total: float, mean: float, options: GridOptions) -> np.ndarray:
    """From above the `total` of the eigenvalues to far below their `mean`, both in the units of λ."""
    return _grid(_RIDGE_START * total, mean / (_RIDGE_START * total), _RIDGE_STEPS_A_DECADE, options)


def _grid(largest: float, middle: float, steps_a_decade: int, options: GridOptions) -> np.ndarray:
    """A log-spaced grid down from `largest`. By default it ends at a fixed share of `middle` · `largest`."""
    open_ended = options.is_default and not options.no_early_stop
    ratio = options.lambda_min_ratio or middle * (_LEAST_RATIO if open_ended else _USUAL_RATIO)
    count = options.n_lambda or 1 + int(np.ceil(-steps_a_decade * np.log10(ratio)))
    return largest * np.geomspace(1, ratio, count)
