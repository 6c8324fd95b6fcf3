from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

import gwsel
from gwsel.association.table import Ranking
from tests.support.cohorts import random_copies


@pytest.mark.parametrize("kind", ["quantitative", "binary", "survival"])
def test_a_scan_counts_the_samples_of_each_variant(kind):
    rng, copies = np.random.default_rng(0), random_copies(300, 20, missing=0.1)
    copies[:, :5] = np.nan_to_num(copies[:, :5])
    traits = pd.DataFrame({"time": rng.exponential(size=300), "case": 1.0 * (rng.random(300) < 0.3)})
    traits[::7] = np.nan
    keywords, groups = {
        "quantitative": ({"pheno_name": "time"}, {}),
        "binary": ({"pheno_name": "case"}, {"N_CASES": traits.case == 1, "N_CONTROLS": traits.case == 0}),
        "survival": ({"pheno_name": "time", "event_name": "case"}, {"N_EVENTS": traits.case == 1}),
    }[kind]
    result = gwsel.scan(copies, traits, test="plain", mac=1, **keywords)
    groups = {"N": traits.time.notna()} | groups
    assert list(result.table.filter(regex="^N(_[CE].*)?$")) == list(groups)
    for name, mask in groups.items():
        assert result.table[name].tolist() == np.isfinite(copies[mask]).sum(axis=0).tolist()
        assert result.summary["n_samples" if name == "N" else name.lower()] == mask.sum()


@pytest.mark.parametrize("seed", range(8))
def test_bands_of_any_size_give_the_ranks_and_corrections_of_all_tests(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr("gwsel.association.table._USUAL_BAND", 3**seed)
    # These have ties, ones, and bands that are empty.
    p = np.maximum(rng.random(700).round(2 + seed % 3), 1e-30) ** rng.choice([1, 8])
    p[rng.random(700) < 0.1] = np.nan
    tested, cuts = ~np.isnan(p), np.sort(rng.integers(0, 700, 5))
    with closing(Ranking(len(p))) as ranking:
        for piece in np.split(p, cuts):
            ranking.add(-np.log10(piece))
        np.testing.assert_allclose(10 ** -ranking.at(1 + np.arange(tested.sum())), np.sort(p[tested]))
        counts = ranking.correct(0.05)
        table = pd.concat(pd.DataFrame(ranking.corrected(own, -np.log10(own))) for own in np.split(p, cuts))
    for name, method in (("bonferroni", "bonferroni"), ("bh", "fdr_bh")):
        passes, expected, *_ = multipletests(p[tested], method=method)
        np.testing.assert_allclose(table[f"P_{name.upper()}"][tested], expected)
        assert counts[f"n_{name}"] == passes.sum()
    assert table[~tested].isna().all(axis=None)
