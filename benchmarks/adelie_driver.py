"""adelie on a job's folder, in adelie's own environment: adelie_driver.py STEP FOLDER FAMILY THREADS [ALPHA]

STEP is `convert`, `fit` for all 11 paths, or `fold` for one of them.
It gets its fastest settings: its own sparse format, the covariates as an offset, and one process a path.
The variants' standard deviations in each fold are found in the conversion, which is not part of its time.
"""

import multiprocessing
import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import open_bed
from scipy.optimize import minimize
from scipy.special import expit

CORES = os.sched_getaffinity(0)

import adelie  # noqa: E402 (it pins the process to one core, so the cores are noted first)

STEP, FOLDER, FAMILY, THREADS = sys.argv[1], Path(sys.argv[2]), sys.argv[3], int(sys.argv[4])
ALPHA = float(sys.argv[5]) if sys.argv[5:] else 1.0
SAMPLES = pd.read_csv(FOLDER / "samples.tsv", sep="\t")
Y, Z = SAMPLES.Y.to_numpy(float), SAMPLES.filter(regex="^Z").assign(one=1.0).to_numpy(float)
EVENT = SAMPLES.EVENT.to_numpy(float) if FAMILY == "cox" else None
# The full fit is the longest, so it goes first. It holds out the fold 0, which is empty.
TRAINING = np.array([fold != SAMPLES.FOLD for fold in [0, *np.unique(SAMPLES.FOLD)]])
WEIGHTS = TRAINING / TRAINING.sum(axis=1, keepdims=True)
FILE = adelie.io.snp_unphased(str(FOLDER / "adelie.snpdat"))


def convert() -> None:
    index = SAMPLES.IID.to_numpy() - 1, np.loadtxt(FOLDER / "variants.txt", int, ndmin=1)
    calls = open_bed(FOLDER / "cohort.bed").read(index, dtype="int8", order="F")
    deviations, size = [], max(1, (1 << 22) // len(calls))
    for start in range(0, calls.shape[1], size):
        block = calls[:, start : start + size]
        present = block >= 0
        centred = np.where(present, block - (block * present).sum(axis=0) / present.sum(axis=0), 0)
        variances = WEIGHTS @ centred**2 - (WEIGHTS @ centred) ** 2
        deviations.append(np.sqrt(np.where(variances > 1e-12, variances, 1)))
    np.save(FOLDER / "deviations.npy", np.hstack(deviations))
    FILE.write(calls, n_threads=THREADS)


def family(weights: np.ndarray) -> object:
    if FAMILY == "cox":
        return adelie.glm.cox(np.full(len(Y), -1.0), Y, EVENT, weights=weights, tie_method="breslow")
    return getattr(adelie.glm, FAMILY)(Y, weights=weights)


def partial_likelihoods(etas: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Breslow's log partial likelihood of the `counted` samples, for each row of `etas`."""
    order = np.flatnonzero(counted)[np.argsort(-Y[counted])]
    at_risk = np.exp(etas[:, order]).cumsum(axis=1)[
        :, np.searchsorted(-Y[order], -Y[order], side="right") - 1
    ]
    return (etas[:, order] - np.log(at_risk)) @ EVENT[order]


def covariates_alone(weights: np.ndarray) -> np.ndarray:
    """The linear predictor, by Newton's method, or for Cox by BFGS."""
    eta = np.zeros(len(Y))
    if FAMILY == "cox":
        if not (terms := ((Z[:, :-1] - Z[:, :-1].mean(axis=0)) / Z[:, :-1].std(axis=0))).size:
            return eta

        def loss(gamma: np.ndarray) -> float:
            return -partial_likelihoods((terms @ gamma)[None], weights > 0)[0] / len(Y)

        return terms @ minimize(loss, np.zeros(terms.shape[1])).x
    for _ in range(1 if FAMILY == "gaussian" else 10):
        mean = eta if FAMILY == "gaussian" else expit(eta)
        curvature = weights if FAMILY == "gaussian" else weights * mean * (1 - mean)
        eta = eta + Z @ np.linalg.lstsq(Z.T * curvature @ Z, Z.T @ (weights * (Y - mean)), rcond=None)[0]
    return eta


def held_out_losses(path: int) -> np.ndarray:
    """Fit one path. For each λ, the loss summed over the samples that it holds out."""
    os.sched_setaffinity(0, CORES)
    matrix, offsets = adelie.matrix.snp_unphased(FILE), covariates_alone(WEIGHTS[path])
    lambdas = np.loadtxt(FOLDER / "lambdas.txt")
    state = adelie.grpnet(
        matrix,
        family(WEIGHTS[path]),
        penalty=np.load(FOLDER / "deviations.npy")[path],
        alpha=ALPHA,
        offsets=offsets,
        intercept=FAMILY != "cox",
        lmda_path=lambdas,
        early_exit=False,
        progress_bar=False,
    )
    if len(state.lmdas) != len(lambdas):
        raise RuntimeError(f"adelie stopped after {len(state.lmdas)} of {len(lambdas)} λ")
    if path == 0:
        return np.zeros(len(lambdas))
    etas = adelie.diagnostic.predict(matrix, state.betas, state.intercepts, offsets=offsets)
    if FAMILY == "cox":
        return 2 * (partial_likelihoods(etas, TRAINING[path]) - partial_likelihoods(etas, TRAINING[0]))
    eta, y = etas[:, ~TRAINING[path]], Y[~TRAINING[path]]
    return ((y - eta) ** 2 if FAMILY == "gaussian" else 2 * (np.logaddexp(0, eta) - y * eta)).sum(axis=1)


def fit() -> None:
    FILE.read()
    print("FITTING", flush=True)
    start = time.perf_counter()
    with multiprocessing.get_context("fork").Pool(THREADS) as pool:
        losses = sum(pool.imap(held_out_losses, range(len(TRAINING)))) / len(Y)
    print("RESULT", time.perf_counter() - start, np.min(losses), flush=True)


def fold() -> None:
    FILE.read()
    print("FITTING", flush=True)
    held_out_losses(1)
    print("RESULT", flush=True)


os.sched_setaffinity(0, CORES)
{"convert": convert, "fit": fit, "fold": fold}[STEP]()
