"""The test of each variant for a time to an event, and the loci that rest on it."""

import numpy as np
import pytest
from scipy.stats import chi2
from statsmodels.duration.hazard_regression import PHReg

import gwsel
from gwsel.association.marginal import association
from tests.support.cohorts import load, write_bed
from tests.support.oracle import imputed, linked_copies
from tests.support.survival import cox_keywords, onsets


def test_effects_and_p_values_match_statsmodels():
    copies, z = linked_copies(1500, 8, 1), np.random.default_rng(1).normal(size=(1500, 2))
    x = imputed(copies)
    z[:, 0] += x[:, 3] / 2
    table = onsets(0.35 * x[:, 2] + z @ [0.6, 0.3] - 1, ties=True)
    tests = association(load(copies, **cox_keywords(table), covar=z))
    for variant, test in tests.iterrows():
        own = ~np.isnan(copies[:, variant])
        null, fit = (
            PHReg(table.time[own], design[own], status=table.event[own], ties="efron").fit()
            for design in (z, np.c_[x[:, variant], z])
        )
        assert pytest.approx(fit.params[0], rel=0.05, abs=2e-3) == test.BETA
        assert pytest.approx(fit.bse[0], rel=0.05) == test.SE
        assert chi2.isf(test.P, 1) == pytest.approx(2 * (fit.llf - null.llf), rel=0.06, abs=0.02)
    assert tests.P.min() < 1e-5


@pytest.mark.parametrize(
    ("frequency", "followed", "sampled"),
    [(0.3, 1, False), (0.006, 0.03, False), (0.006, 100, False), (0.3, 0.1, True)],
)
def test_null_variants_are_calibrated(frequency, followed, sampled):
    rng = np.random.default_rng(2)
    z = rng.normal(size=(4000 if sampled else 1000, 1))
    table, weights = onsets(z[:, 0], followed=followed), None
    if sampled:
        kept = (table.event == 1) | (np.arange(len(z)) % 6 == 0)
        z, table, weights = z[kept], table[kept], (6 - 5 * table.event[kept]).to_numpy()
    copies = (rng.random((2, len(z), 10_000), np.float32) < frequency).sum(axis=0, dtype=np.int8)
    p = association(load(copies, **cox_keywords(table), covar=z, sample_weights=weights, mac=5)).P
    # Where carriers expect under one event, none is not significant, so only one tail can be reached.
    assert (0.02 if followed < 0.1 else 0.035) < (p < 0.05).mean() < 0.065
    assert (p < 1e-3).sum() <= 22 and (p < 1e-5).sum() <= 1


def test_confident_loci_are_the_causal_ones(tmp_path):
    copies, causal = linked_copies(1200, 1000, 3), [100, 450, 800]
    z, x = np.random.default_rng(3).normal(size=(1200, 1)), imputed(copies)[:, causal]
    table = onsets((x - x.mean(axis=0)) / x.std(axis=0) @ [0.4, -0.35, 0.35] + z[:, 0])
    sites = {
        "chromosome": (1 + np.arange(1000) // 200).astype(str),
        "bp_position": 100_000 * np.arange(1, 1001),
    }
    prefix = write_bed(tmp_path / "c", copies, iid=list(map(str, range(1200))), **sites)
    loci = gwsel.fit(bfile=prefix, **cox_keywords(table), covar=z, folds=3).loci.query("CONFIDENT == 1")
    assert sorted(loci.LEAD_ID) == [f"rs{variant}" for variant in causal]
