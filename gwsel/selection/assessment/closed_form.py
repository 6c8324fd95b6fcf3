"""Leave-one-out for least squares, from one fit and its hat matrix."""

import numpy as np

from gwsel.cohort.model import Cohort
from gwsel.models.problem import make_trainings
from gwsel.models.regression import LARGEST_REFIT, refit, refit_bytes
from gwsel.runtime.budget import Shape
from gwsel.selection.methods.by_size import LeastSquares

_LEAST_LEFT = 1e-6


class LeftOut:
    """The model of all `size` independent variants, and that of the covariates, without any few samples."""

    @staticmethod
    def memory(shape: Shape) -> int:
        size = min(shape.n_variants, shape.n_samples, LARGEST_REFIT)
        return 8 * size * shape.n_samples + refit_bytes(size, shape.n_samples)

    def __init__(self, cohort: Cohort) -> None:
        n_samples, n_variants = cohort.matrix.n_samples, cohort.matrix.n_variants
        (training,) = make_trainings(cohort, [np.ones(n_samples, bool)])
        LeastSquares.check_size(n_variants, n_samples - len(training.fixed.basis))
        fit = refit(training, np.arange(n_variants))
        basis = np.fromiter(map(fit.combine, fit.root), (float, n_samples), len(fit.root))
        self.family, self.size = training.family, len(fit.variants)
        self.fits = [(basis, fit.predictor.eta), (training.fixed.basis, training.null.eta)]

    def etas(self, samples: np.ndarray) -> list[np.ndarray] | None:
        """Both models' predictions. None if these samples alone fix some effect, which then drops out."""
        y, roots, etas = self.family.y[samples], np.sqrt(self.family.weights[samples]), []
        for basis, eta in self.fits:
            rows = basis[:, samples] * roots
            left, vectors = np.linalg.eigh(np.eye(len(samples)) - rows.T @ rows)
            if left[0] < _LEAST_LEFT:
                return None
            etas.append(y - vectors / left @ (vectors.T @ (roots * (y - eta[samples]))) / roots)
        return etas
