"""The test of one pair, and the model that it is tested against."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from gwsel.association.marginal import association
from gwsel.cohort.model import Cohort
from gwsel.genotypes.dense import DenseMatrix
from gwsel.interactions.serial import Serial

MOST_SIGNALS = 30
LEVEL = 0.05
_MOST_CANDIDATES = 2000


def with_covariates(cohort: Cohort, values: np.ndarray) -> Cohort:
    """`values` (k, n) join the covariates."""
    return replace(
        cohort, covariates=pd.DataFrame(np.column_stack([cohort.covariates.to_numpy(float), values.T]))
    )


def additive_signals(cohort: Cohort) -> np.ndarray:
    """The strongest variants that pass Bonferroni's bound, each given the earlier ones.

    Two imperfect tags of one additive effect seem to interact, unless that effect is in the model.
    """
    least = -np.log10(LEVEL / cohort.matrix.n_variants)
    strength = association(cohort).NEG_LOG10_P.fillna(0).to_numpy()
    candidates = np.argsort(-strength, kind="stable")[: min(_MOST_CANDIDATES, (strength > least).sum())]
    signals, strength = candidates[:0], strength[candidates]
    while strength.max(initial=0) > least and len(signals) < min(MOST_SIGNALS, cohort.matrix.n_samples // 20):
        signals = np.append(signals, candidates[strength.argmax()])
        given = with_covariates(cohort, cohort.matrix.decode(signals))
        strength = association(given, variants=candidates).NEG_LOG10_P.fillna(0).to_numpy()
    return signals


def _tags(cohort: Cohort, product: np.ndarray) -> np.ndarray:
    """The values (k, n) of the variants that predict `product` (n,).

    Under long LD a product marks a haplotype, and so any additive effect on it. These variants mark it too.
    """
    trait = replace(cohort.trait, values=product, family="gaussian", event=None)
    return cohort.matrix.decode(additive_signals(replace(cohort, trait=trait)))


def examine_pairs(cohort: Cohort, pairs: np.ndarray, max_r2: float, line: float) -> pd.DataFrame:
    """BETA, SE, P, NEG_LOG10_P and R2 of each of `pairs` (k, 2). A pair above `max_r2` has only its R2.

    A pair on one chromosome whose P is within `line` is tested again, given its tags there.
    """
    matrix: Any = cohort.matrix
    serial, chromosomes = Serial.within(matrix.resources), cohort.variants.CHROM.factorize()[0]

    def examine(pair: np.ndarray) -> list[float]:
        one, other = values = matrix.decode(pair)
        r2 = min((one @ other) ** 2 / (one @ one) / (other @ other), 1.0)
        if r2 > max_r2:
            return [*[np.nan] * 4, r2]
        product = DenseMatrix.of((one * other)[:, None], serial)
        given = replace(with_covariates(cohort, values), matrix=product)
        test = association(given, robust=True)
        if test.P[0] <= line and chromosomes[pair[0]] == chromosomes[pair[1]]:
            linked = matrix.take(np.flatnonzero(chromosomes == chromosomes[pair[0]]))
            tags = _tags(replace(given, matrix=replace(linked, resources=serial)), one * other)
            test = association(with_covariates(given, tags), robust=True)
        return [*test.to_numpy()[0], r2]

    tasks = np.array_split(pairs, matrix.resources.threads)
    tests = chain.from_iterable(matrix.resources.map(lambda task: list(map(examine, task)), tasks))
    return pd.DataFrame(tests, columns=["BETA", "SE", "P", "NEG_LOG10_P", "R2"], dtype=float)
