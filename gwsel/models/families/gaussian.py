"""Half the squared error."""

import numpy as np

from gwsel.models.families.base import Family


class Gaussian(Family, name="gaussian"):
    is_quadratic, slowness = True, 1.0

    @property
    def scale(self) -> float:
        return float(np.sqrt(self.weights @ (self.y - self.weights @ self.y) ** 2)) or 1.0

    def evaluate(self, eta: np.ndarray) -> tuple[float, np.ndarray]:
        error = self.y - eta
        residual = self.weights * error
        return np.dot(residual, error) / 2, residual

    def curvature(self, eta: np.ndarray) -> np.ndarray:
        return self.weights

    def held_out_loss(self, eta: np.ndarray, samples: np.ndarray, weights: np.ndarray) -> float:
        return float(np.average((self.y[samples] - eta[samples]) ** 2, weights=weights[samples]))
