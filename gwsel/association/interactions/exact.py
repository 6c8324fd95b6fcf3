"""The test of one pair, and the model that it is tested against."""

from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from gwsel.association.marginal import NullModel, association
from gwsel.cohort.model import Cohort
from gwsel.genotypes.matrix import DenseMatrix
from gwsel.ld import r2 as ld
from gwsel.models.adjustment import Gram
from gwsel.models.forward import Forward
from gwsel.runtime.resources import granted, parallel
from gwsel.stats import normal_deviate

MOST_SIGNALS = 30
LEVEL = 0.05
_MOST_CANDIDATES = 2000
_COLLINEAR = 1e-4


def with_covariates(cohort: Cohort, values: np.ndarray) -> Cohort:
    """The cohort with `values` (k, n) as further covariates."""
    return replace(
        cohort, covariates=pd.DataFrame(np.column_stack([cohort.covariates.to_numpy(float), values.T]))
    )


def additive_signals(cohort: Cohort) -> np.ndarray:
    """The strongest variants that pass Bonferroni's bound, each given the earlier ones.

    Two imperfect tags of one additive effect seem to interact, unless that effect is in the model.
    """
    least, tests = float(normal_deviate(np.log(LEVEL / cohort.matrix.n_variants))), association(cohort)
    strength = (tests.BETA / tests.SE).abs().fillna(0).to_numpy()
    candidates = np.argsort(-strength, kind="stable")[: min(_MOST_CANDIDATES, (strength > least).sum())]
    if not len(candidates):
        return candidates
    null, most = NullModel.of(cohort, None), min(MOST_SIGNALS, cohort.matrix.n_samples // 20)
    scores = null.scores(cohort.matrix.take(candidates))
    forward = Forward(scores.score, scores.information, _COLLINEAR)

    def sharpened(deviates: np.ndarray) -> np.ndarray:
        """The |z| given the variants entered: in least squares, what they explain no longer counts as noise."""
        explained = (np.square(forward.steps).sum() + deviates**2) / (2 * null.predictor.loss)
        return np.abs(deviates) / np.sqrt(np.maximum(1 - null.family.is_quadratic * explained, 1e-12))

    # The variants' own tests, which have the right variances and tails, set the scale of each one's strength.
    scales = strength[candidates] / sharpened(scores.score / np.sqrt(scores.information))
    gram = Gram(cohort.matrix, candidates, null.adjustment)
    forward.select(
        gram.row, lambda deviates: scales * sharpened(deviates) * (len(forward.entered) < most), least
    )
    return candidates[forward.entered]


def _tags(cohort: Cohort, product: np.ndarray) -> np.ndarray:
    """The values (k, n) of the variants that predict `product` (n,).

    Under long LD a product marks a haplotype, and so any additive effect on it. These variants mark it too.
    """
    trait = replace(cohort.trait, values=product, family="gaussian", event=None)
    return cohort.matrix.decode(additive_signals(replace(cohort, trait=trait)))


def examine_pairs(cohort: Cohort, pairs: np.ndarray, max_r2: float, line: float) -> pd.DataFrame:
    """BETA, SE, P, NEG_LOG10_P and R2 of each of `pairs` (k, 2). A pair above `max_r2` gets only its R2.

    If a pair lies on one chromosome and its P is at most `line`, it is tested again, given its `_tags` there.
    """
    matrix, chromosomes = cohort.matrix, cohort.variants.CHROM.factorize()[0]

    def examine(pair: np.ndarray) -> list[float]:
        one, other = values = matrix.decode(pair)
        r2 = ld.r2(values, values)[0, 1]
        if r2 > max_r2:
            return [*[np.nan] * 4, r2]
        product = DenseMatrix.of((one * other)[:, None])
        given = replace(with_covariates(cohort, values), matrix=product)
        test = association(given, robust=True)
        if test.P[0] <= line and chromosomes[pair[0]] == chromosomes[pair[1]]:
            linked = matrix.take(np.flatnonzero(chromosomes == chromosomes[pair[0]]))
            tags = _tags(replace(given, matrix=linked), one * other)
            test = association(with_covariates(given, tags), robust=True)
        return [*test.to_numpy()[0], r2]

    tasks = np.array_split(pairs, granted().threads)
    tests = chain.from_iterable(parallel(lambda task: list(map(examine, task)), tasks))
    return pd.DataFrame(tests, columns=["BETA", "SE", "P", "NEG_LOG10_P", "R2"], dtype=float)
