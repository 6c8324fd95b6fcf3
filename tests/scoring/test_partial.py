"""A sample's partial score against the same partial scores of its own population."""

import numpy as np
import pandas as pd
import pytest

from gwsel.genotypes.matrix import DenseMatrix
from gwsel.io.formats import ArraySource
from gwsel.io.weights import read_weights
from gwsel.runtime.options.score import MatchOptions
from gwsel.scoring.apply import Scorer
from gwsel.scoring.model import Distribution, ScoringModel
from gwsel.scoring.partial import PartialScore, moments_table
from gwsel.scoring.target import Target

N, P = 20_000, 24
RNG, GROUP = np.random.default_rng(0), np.arange(N) % 2
PCS = pd.DataFrame({"PC1": 2.0 * GROUP - 1})
# The first variant is heavy, and rare in one population. The next four are copies of each other.
FREQUENCIES = np.c_[[0.03, 0.6], RNG.uniform(0.2, 0.5, (2, P - 1))]
COPIES = RNG.binomial(2, FREQUENCIES[GROUP])[:, [0, 1, 1, 1, 1, *range(5, P)]].astype(float)
BETA = np.r_[3, np.full(4, 0.8), RNG.normal(size=P - 5)]
WEIGHTS = pd.DataFrame({"ID": np.arange(P).astype(str), "EFFECT_ALLELE": ".", "BETA": BETA}).assign(
    CHROM=(1 + np.arange(P) // 8).astype(str), POS=1 + np.arange(P), FREQ=COPIES.mean(axis=0) / 2
)


@pytest.mark.parametrize("lacking", [[0], [1], [1, 2, 3], [0, 1, 2, 3, 4, 9], range(8, P), None])
def test_z_is_standard_in_each_population_whatever_is_missing(lacking):
    weights, scores, pcs = read_weights(WEIGHTS), COPIES @ BETA, PCS.to_numpy()
    model = ScoringModel(
        weights,
        loadings=WEIGHTS[:0].assign(PC1=0),
        distribution=Distribution.of(scores, scores, pcs),
        moments=moments_table(WEIGHTS, DenseMatrix.of(COPIES), np.arange(P), BETA, PCS),
    )
    is_missing = (
        np.random.default_rng(1).random((N, P)) < 0.5 if lacking is None else np.isin(range(P), lacking)
    )
    target = Target(ArraySource(np.where(is_missing, np.nan, COPIES)), np.arange(N), {})
    partial = PartialScore(scorer := Scorer(model, target, MatchOptions()))
    target.add_up([*scorer.sums(), *partial.sums])
    groups = pd.Series(partial.z_scores(pcs)).groupby(GROUP)
    assert [*groups.mean(), *groups.std()] == pytest.approx([0, 0, 1, 1], abs=0.05)
