"""One fold's path by a peer: penalty_driver.py adelie|skglm COHORT TRAIT FOLDER FOLDS GROUP_SIZE

Reading, standardising and compiling are not timed, and the covariates are fitted once, before the variants.
Each peer keeps its own tolerance.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import open_bed

PEER, COHORT, TRAIT, FOLDER = *sys.argv[1:4], Path(sys.argv[4])
FOLDS, GROUP_SIZE = map(int, sys.argv[5:7])
LAMBDAS, BED = np.loadtxt(FOLDER / "lambdas.txt"), open_bed(f"{COHORT}.bed", num_threads=1)
ROWS = np.flatnonzero(np.arange(BED.iid_count) % FOLDS)


def trait() -> np.ndarray:
    traits, covariates = (
        pd.read_csv(f"{COHORT}.{kind}", sep=r"\s+", dtype={"IID": str}).set_index("IID").loc[BED.iid[ROWS]]
        for kind in ("pheno", "covar")
    )
    y, z = traits[TRAIT].to_numpy(float), covariates.drop(columns="FID").assign(one=1).to_numpy(float)
    return y - z @ np.linalg.lstsq(z, y, rcond=None)[0]


def standardised(dtype: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The matrix, and the means and standard deviations that it had."""
    x, (means, deviations) = BED.read(np.s_[ROWS, :], dtype=dtype, order="F"), np.empty((2, BED.sid_count))
    for variant, column in enumerate(x.T):
        means[variant] = np.nanmean(column)
        column[:] = np.nan_to_num(column - means[variant])
        deviations[variant] = column.std() or 1
        column /= deviations[variant]
    return x, means, deviations


def by_adelie() -> tuple[float, int]:
    """The faster of its sparse format, standardised as it is read, and a dense matrix."""
    import adelie

    file = adelie.io.snp_unphased(str(FOLDER / "adelie.snpdat"))
    file.write(BED.read(np.s_[ROWS, :], dtype="int8", order="F"))
    dense, means, deviations = standardised("float64")
    # Left to itself, adelie takes this format for standardised already.
    sparse, results = adelie.matrix.standardize(adelie.matrix.snp_unphased(file), means, deviations), []
    for matrix in (sparse, dense):
        family, start = adelie.glm.gaussian(trait()), time.process_time()
        groups = np.arange(0, BED.sid_count, GROUP_SIZE)
        state = adelie.grpnet(
            matrix, family, groups=groups, lmda_path=LAMBDAS, early_exit=False, progress_bar=False
        )
        if len(state.lmdas) != len(LAMBDAS):
            raise RuntimeError(f"adelie stopped after {len(state.lmdas)} of {len(LAMBDAS)} λ")
        results.append((time.process_time() - start, state.betas[-1].count_nonzero()))
    print(results)
    return min(results)


def by_skglm() -> tuple[float, int]:
    from skglm import MCPRegression

    x, y = standardised("float32")[0], trait().astype(np.float32)
    model = MCPRegression(gamma=3, fit_intercept=False)
    model.path(x[:, :50], y, LAMBDAS[::10])
    start = time.process_time()
    coefficients = model.path(x, y, LAMBDAS)[1]
    return time.process_time() - start, np.count_nonzero(coefficients[:, -1])


print("RESULT", *{"adelie": by_adelie, "skglm": by_skglm}[PEER]())
