import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.hazard_regression import PHReg

import gwsel
from gwsel.cohort.model import Trait
from gwsel.scoring.evaluation import performance
from gwsel.selection.metrics import ordered_pairs
from tests.support.survival import c_index, cox_keywords, onsets


@pytest.mark.parametrize("seed", range(6))
def test_the_index_matches_all_pairs(seed):
    rng = np.random.default_rng(seed)
    risk, weights = rng.normal(size=150).round(seed % 3), rng.uniform(0.2, 3, 150)
    table = onsets(risk, seed, ties=seed % 2)
    right, pairs = ordered_pairs(*table.to_numpy().T, risk, weights).sum(axis=1)
    assert right / pairs == pytest.approx(c_index(table, risk, weights))


def test_a_score_is_evaluated_by_its_c_index_with_a_jackknife_interval():
    both = np.random.default_rng(0).normal(size=(200, 2))
    table = onsets(both @ [0.5, 0.8])
    found = performance(Trait("t", "cox", *table.to_numpy().T), both[:, :1], both[:, 1], np.ones(200))
    effects = PHReg(table.time, both, status=table.event).fit().params
    assert found["metric"] == "C-index"
    assert found["model"] == pytest.approx(c_index(table, both @ effects))
    assert found["covariates"] == pytest.approx(c_index(table, both[:, 0]))
    assert found["effect_per_sd"] == pytest.approx(effects[1] * both[:, 1].std())
    without_each = [c_index(table, both @ effects, weights) for weights in 1 - np.eye(200)]
    assert np.ptp(found["model_interval"]) / 2 == pytest.approx(
        1.96 * np.sqrt(199 * np.var(without_each)), rel=0.03
    )


def test_score_takes_a_time_and_an_event():
    copies = np.random.default_rng(1).binomial(2, 0.4, (300, 2))
    table, weights = (
        onsets(copies @ [0.6, -0.4]),
        pd.DataFrame({"ID": ["0", "1"], "EFFECT_ALLELE": ".", "BETA": [0.6, -0.4]}),
    )
    evaluation = gwsel.score(weights, copies, **cox_keywords(table)).summary["evaluation"]
    assert evaluation["model"] == pytest.approx(c_index(table, copies @ [0.6, -0.4]))
    assert evaluation["covariates"] == 0.5
