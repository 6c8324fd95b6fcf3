"""Aggregation hides individuals, and thinning hides no peak."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score, roc_curve

from gwsel.cohort.model import Trait
from gwsel.results.report.genome_plots import manhattan_data, qq_data
from gwsel.results.report.sample_plots import density_figures
from gwsel.results.report.text import p_value
from gwsel.results.score_data import score_data


def grouped(family, y, scores, event=None):
    return score_data(Trait("y", family, y, event), np.arange(len(y)), scores)


def test_deciles_and_roc_match_pandas_and_scikit_learn():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=5000)
    y = scores + 2 * rng.normal(size=5000)
    groups, deciles = (
        pd.Series(y).groupby(pd.qcut(scores, 10, labels=False)),
        grouped("gaussian", y, scores)["deciles"],
    )
    np.testing.assert_allclose(deciles["mean"], groups.mean())
    np.testing.assert_allclose(
        deciles["high"], groups.mean() + stats.norm.isf(0.025) * groups.sem(), rtol=1e-6
    )

    roc = grouped("binomial", (y > 0) * 1.0, scores)["roc"]
    assert roc["auc"] == pytest.approx(roc_auc_score(y > 0, scores)) and len(roc["cases"]) > 80
    false, true, _ = roc_curve(y > 0, scores, drop_intermediate=False)
    seen = np.cumsum(np.add(roc["cases"], roc["controls"]))
    np.testing.assert_allclose(np.cumsum(roc["cases"]) / sum(roc["cases"]), true[seen])
    np.testing.assert_allclose(np.cumsum(roc["controls"]) / sum(roc["controls"]), false[seen])

    time, event = np.exp(-y), (rng.random(5000) < 0.5) * 1.0
    sums = pd.DataFrame({"time": time, "event": event}).groupby(groups.ngroup()).sum()
    np.testing.assert_allclose(grouped("cox", time, scores, event)["deciles"]["mean"], sums.event / sums.time)


@pytest.mark.parametrize("seed", range(40))
def test_no_group_and_no_difference_of_groups_is_a_few_samples(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([3, 19, 25, 60, 300, 3000]))
    scores = rng.normal(size=n).round(rng.choice([0, 6]))
    y = scores * rng.choice([0, 1, 20]) + rng.normal(size=n)
    assert min(grouped("gaussian", y, scores).get("deciles", {"n": [10]})["n"]) >= 10
    data = grouped("binomial", (y > rng.uniform(0, 2)) * 1.0, scores)
    assert n >= 20 or not data
    if data:
        cases, controls = np.array(data["roc"]["cases"]), np.array(data["roc"]["controls"])
        assert min(cases.min(), controls.min()) >= 5
        assert set(np.cumsum(data["deciles"]["n"])) <= set(np.cumsum((cases + controls)[::-1]))


def test_thinning_keeps_a_point_close_to_every_variant():
    rng, p = np.random.default_rng(0), 200_000
    variants = pd.DataFrame({"CHROM": "chr7", "POS": np.sort(rng.integers(1, 10**8, p))})
    strength = -np.log10(rng.random(p))
    strength[[5, 77_000]] = np.nan, 30
    data = manhattan_data(variants, strength, {"confident": np.array([5, 77_000])})
    x, y = np.array(data["odd"]["x"]), np.array(data["odd"]["y"])
    assert len(x) < p / 20 and y.max() == 30 and data["label"] == "Position on chromosome 7 (Mb)"
    assert data["confident"] == {"x": [variants.POS[77_000] / 1e6], "y": [30], "rank": [1]}
    for variant in np.r_[np.argsort(-strength)[:100], rng.integers(6, p, 100)]:
        near = np.abs(x - variants.POS[variant] / 1e6) < 0.3
        assert np.abs(y[near] - strength[variant]).min() < 0.3


def test_variants_without_positions_get_places_of_their_own():
    variants = pd.DataFrame({"CHROM": list("0001122"), "POS": [0, 0, 0, -9, -9, 10**6, 2 * 10**6]})
    data = manhattan_data(variants, np.arange(1.0, 8), {})
    x, y = (np.r_[data["odd"][key], data["even"][key]] for key in "xy")
    assert y[np.argsort(x)].tolist() == [4, 5, 6, 7, 1, 2, 3] and len(set(x)) == 7


def test_qq_points_are_order_statistics_with_their_band():
    p = np.sort(np.random.default_rng(0).random(5000))
    data = qq_data(np.r_[np.nan, -np.log10(p)])
    np.testing.assert_allclose(data["observed"][:300], -np.log10(p[:300]), atol=5e-4)
    np.testing.assert_allclose(
        data["high"][:3], -np.log10(stats.beta.ppf(0.025, [1, 2, 3], [5000, 4999, 4998])), atol=5e-4
    )
    assert len(data["expected"]) < 500 and data["expected"][0] == 4


def test_p_values_do_not_underflow():
    assert [p_value(x) for x in (0, 1.301, 7.301, 5.001, 1000.5)] == [
        "1",
        "0.05",
        "5.0×10⁻⁸",
        "1.0×10⁻⁵",
        "3.2×10⁻¹⁰⁰¹",
    ]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_plots_of_components_do_not_show_where_one_sample_lies(count):
    rng = np.random.default_rng(count)
    values = rng.normal(size=(4000, count)) + 5 * (rng.random((4000, 1)) < 0.3)

    def figures(outlier):
        values[0] = outlier
        return density_figures(pd.DataFrame(np.c_[values[:, [0, 0]], values]).add_prefix("PC"), 3)

    assert len(figures(14)) == (count + 1) // 2
    for one, other in zip(figures(14), figures(-11), strict=True):
        assert one.svg() == other.svg()
        hidden = int(re.search(r"leaves out (\d+)", one.caption)[1])
        assert 0 < hidden < 600
    if count == 1:
        assert one.marks[0].top.min() >= 10 and one.marks[0].top.sum() == 4000 - hidden
    assert not density_figures(pd.DataFrame(np.c_[values[:9, [0, 0]], values[:9]]).add_prefix("PC"), 3)
