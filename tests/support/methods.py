"""A small cohort, and unpenalised fits in plain NumPy, to check the methods against."""

import numpy as np
import pandas as pd

import gwsel
from tests.support.oracle import imputed, linked_copies, trait_of

N, P = 150, 220
COPIES = linked_copies(N, P, seed=4)
X, FOLD = imputed(COPIES), np.arange(N) % 3
AGE = np.random.default_rng(5).normal(50, 8, N)
Z = np.column_stack([np.ones(N), AGE])
Y = trait_of(COPIES[:, :40]) + 0.05 * AGE
CASE = trait_of(COPIES[:, :40], "binomial")
MASKS = [FOLD != 0, FOLD != 1, FOLD != 2, FOLD >= 0]


def fit(p=P, y=Y, **options):
    return gwsel.fit(COPIES[:, :p], y, covar=pd.DataFrame({"age": AGE}), fold_file=FOLD, mac=1, **options)


def least_squares(variants, mask, y=Y):
    """The residual sum of squares over `mask`, and the prediction for all samples."""
    design = np.column_stack([Z, X[:, list(variants)]])
    eta = design @ np.linalg.lstsq(design[mask], y[mask])[0]
    return ((y - eta)[mask] ** 2).sum(), eta


def cv_loss(etas, y=Y):
    """From each fold's prediction for all samples."""
    return np.mean((y - np.choose(FOLD, etas[:3])) ** 2)


def selected(result):
    return sorted(result.weights.ID.astype(int))
