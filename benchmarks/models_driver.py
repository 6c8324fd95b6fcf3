"""Peers in Python on one fold of a job's folder: models_driver.py STEP FOLDER FAMILY THREADS [NUMBER]

`convert` writes the fold's standardised matrix, and each other STEP is a function here that returns the call to time.
Reading, standardising and compiling are not timed, and the covariates are fitted once, before the variants.
Each peer keeps its own tolerance.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import open_bed

STEP, FOLDER, NUMBER = sys.argv[1], Path(sys.argv[2]), int(sys.argv[5]) if sys.argv[5:] else 0
SAMPLES = pd.read_csv(FOLDER / "samples.tsv", sep="\t").query("FOLD != 1")
Y, Z = SAMPLES.Y.to_numpy(float), SAMPLES.filter(regex="^Z").assign(one=1.0).to_numpy(float)
RESIDUAL = (Y - Z @ np.linalg.lstsq(Z, Y, rcond=None)[0]).astype(np.float32)
Call = Callable[[], object]


def calls(dtype: str, count: int | None = None) -> np.ndarray:
    index = SAMPLES.IID.to_numpy() - 1, np.loadtxt(FOLDER / "variants.txt", int, ndmin=1)[:count]
    return open_bed(FOLDER / "cohort.bed", num_threads=1).read(index, dtype=dtype, order="F")


def convert() -> None:
    x = calls("float32")
    moments = np.empty((2, x.shape[1]))
    for variant, column in enumerate(x.T):
        mean = np.nanmean(column)
        column[:] = np.nan_to_num(column - mean)
        moments[:, variant] = mean, column.std() or 1
        column /= moments[1, variant]
    np.save(FOLDER / "moments.npy", moments)
    np.save(FOLDER / "standardised.npy", x)


def standardised(dtype: str = "float32") -> np.ndarray:
    return np.array(np.load(FOLDER / "standardised.npy", mmap_mode="r"), dtype)


def lambdas() -> np.ndarray:
    return np.loadtxt(FOLDER / "lambdas.txt", ndmin=1)


def _groups(matrix: object, dtype: str) -> Call:
    """NUMBER neighbours make a group."""
    import adelie

    family, grid = adelie.glm.gaussian(RESIDUAL.astype(dtype)), lambdas()
    groups = np.arange(0, matrix.shape[1], NUMBER)

    def fit() -> None:
        state = adelie.grpnet(
            matrix, family, groups=groups, lmda_path=grid, early_exit=False, progress_bar=False
        )
        if len(state.lmdas) != len(grid):
            raise RuntimeError(f"adelie stopped after {len(state.lmdas)} of {len(grid)} λ")

    return fit


def dense_groups() -> Call:
    return _groups(standardised("float64"), "float64")


def sparse_groups() -> Call:
    import adelie

    file = adelie.io.snp_unphased(str(FOLDER / "fold.snpdat"))
    file.write(calls("int8"))
    # Left to itself, adelie takes this format for standardised already.
    matrix = adelie.matrix.standardize(adelie.matrix.snp_unphased(file), *np.load(FOLDER / "moments.npy"))
    return _groups(matrix, "float64")


def mcp() -> Call:
    from skglm import MCPRegression

    x, grid, model = standardised(), lambdas(), MCPRegression(gamma=3, fit_intercept=False)
    model.path(x[:, :50], RESIDUAL, grid[::10])
    return lambda: model.path(x, RESIDUAL, grid)


def hinge() -> Call:
    from sklearn.svm import LinearSVC

    x, model = standardised(), LinearSVC(penalty="l1", C=1 / (len(Y) * lambdas()[-1]))
    return lambda: model.fit(x, Y)


def ridge() -> Call:
    from sklearn.linear_model import RidgeCV

    x, model = standardised(), RidgeCV(len(Y) * lambdas())
    return lambda: model.fit(x, RESIDUAL)


def logistic_ridge() -> Call:
    from sklearn.linear_model import LogisticRegression

    x, model = standardised(), LogisticRegression(warm_start=True)
    return lambda: [model.set_params(C=1 / (len(Y) * lam)).fit(x, Y) for lam in lambdas()]


def pursuit() -> Call:
    from sklearn.linear_model import orthogonal_mp

    x = standardised()
    return lambda: orthogonal_mp(x, RESIDUAL, n_nonzero_coefs=NUMBER, copy_X=False)


def swaps() -> Call:
    import l0learn

    x, y = standardised("float64"), RESIDUAL.astype(float)
    return lambda: l0learn.fit(x, y, algorithm="CDPSI", max_support_size=NUMBER)


def splicing() -> Call:
    from abess import LinearRegression

    x, model = standardised("float64"), LinearRegression(support_size=range(NUMBER + 1))
    return lambda: model.fit(x, RESIDUAL)


def f_score() -> Call:
    from sklearn.feature_selection import f_regression

    x = standardised()
    return lambda: f_regression(x, RESIDUAL, center=False)


def mutual_information() -> Call:
    """Of NUMBER variants. scikit-learn takes no missing call, so that is a fourth genotype."""
    from sklearn.feature_selection import mutual_info_classif

    x = calls("int8", NUMBER)
    return lambda: mutual_info_classif(x, Y, discrete_features=True)


if call := globals()[STEP]():
    print("FITTING", flush=True)
    call()
    print("RESULT", flush=True)
