"""The logistic loss in one visit to each sample. The C library's exp and log would not run in vector registers."""

import math

import numba
import numpy as np

from gwsel.kernels.jit import kernel

_EXP = np.array([1 / math.factorial(power) for power in range(13, -1, -1)])
_ATANH = 2 / np.arange(33, 0, -2)
_LOG_2 = math.log(2)
_FURTHEST = 300.0


@numba.njit(inline="always")
def _small_odds(eta: float) -> float:
    """exp(−|eta|): the odds of the less likely class."""
    distance = min(abs(eta), _FURTHEST)
    halvings, total = np.rint(distance / _LOG_2), 0.0
    for term in range(14):
        total = total * (halvings * _LOG_2 - distance) + _EXP[term]
    return total * np.int64((1023 - np.int64(np.int32(halvings))) << 52).view(np.float64)


@kernel
def evaluate(eta: np.ndarray, signed_weights: np.ndarray) -> tuple[float, np.ndarray]:
    """As `Family.evaluate`. The weights of the controls are negative."""
    loss, residual = 0.0, np.empty(len(eta))
    for i in range(len(eta)):
        odds, against = _small_odds(eta[i]), -eta[i] * signed_weights[i]
        # log(1 + odds) is twice the inverse hyperbolic tangent of this.
        ratio, total = odds / (2 + odds), 0.0
        for term in range(17):
            total = total * (ratio * ratio) + _ATANH[term]
        loss += abs(signed_weights[i]) * total * ratio + (0.0 if against <= 0 else against)
        residual[i] = signed_weights[i] * (odds if against <= 0 else 1.0) / (1 + odds)
    return loss, residual


@kernel
def curvature(eta: np.ndarray, weights: np.ndarray) -> np.ndarray:
    out = np.empty(len(eta))
    for i in range(len(eta)):
        odds = _small_odds(eta[i])
        out[i] = weights[i] * odds / (1 + odds) ** 2
    return out
