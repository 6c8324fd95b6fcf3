from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Lasso

from gwsel.cohort.relatives import Relatives
from gwsel.errors import InputError
from gwsel.runtime.options.loci import StabilityOptions
from gwsel.runtime.options.model import FilterOptions
from gwsel.selection import stability as module
from gwsel.selection.stability import Selector, Stability, stability_selection
from tests.support.pedigrees import cohort_of, families

N, P, CAUSAL = 400, 300, [10, 150, 280]


@pytest.fixture(scope="module")
def cohort():
    copies = np.random.default_rng(0).binomial(2, 0.3, (N, P)).astype(float)
    return cohort_of(copies, 0.7 * copies[:, CAUSAL].sum(axis=1) + np.random.default_rng(1).normal(size=N))


@pytest.fixture
def masks(monkeypatch):
    """The half-samples, as they are fitted."""
    seen, make = [], module.make_trainings
    monkeypatch.setattr(
        module, "make_trainings", lambda cohort, each: seen.extend(each) or make(cohort, each)
    )
    return seen


def select(cohort, count, factors=None, relatives=None, screen_top=None, seed=1):
    penalty = Selector(1.0, 1.0, np.ones(P) if factors is None else factors, FilterOptions(screen_top))
    return stability_selection(
        replace(cohort, relatives=relatives), penalty, StabilityOptions(count), seed, 1 << 28
    )


def test_each_half_selects_what_scikit_learn_does(cohort, masks):
    stability, values, y = select(cohort, 4), cohort.matrix.decode(np.arange(P)).T, cohort.trait.values
    halves = [((values[mask] - values[mask].mean(0)) / values[mask].std(0), y[mask]) for mask in masks]
    largest = np.abs(halves[0][0].T @ halves[0][1]).max() / masks[0].sum()
    assert stability.quota == 12
    for half, selected in zip(halves, stability.selected, strict=True):
        fits = (Lasso(largest * share, tol=1e-10).fit(*half).coef_ for share in module._GRID)
        effects = np.abs(next(beta for beta in fits if np.count_nonzero(beta) >= 12))
        assert len(selected) == 12
        assert effects[selected].min() >= np.sort(effects)[-12] - 1e-3


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_causal_variants_are_stable(cohort, family):
    if family == "binomial":
        cases = cohort.trait.values > np.median(cohort.trait.values)
        cohort = replace(cohort, trait=replace(cohort.trait, family=family, values=cases * 1.0))
    stability = select(cohort, 20)
    table = stability.table(cohort.variants)
    assert sorted(table.ID[:3].astype(int)) == CAUSAL
    assert 3 <= table.STABLE.sum() == stability.summary()["n_stable"] <= 4
    assert table.FREQUENCY.sum() == pytest.approx(stability.quota)
    assert stability.summary()["false_bound"] <= 1


def test_null_traits_keep_to_the_bound(cohort):
    traits = np.random.default_rng(2).normal(size=(10, N))
    runs = [select(replace(cohort, trait=replace(cohort.trait, values=y)), 10).summary() for y in traits]
    assert np.mean([run["n_stable"] for run in runs]) <= runs[0]["false_bound"]


def test_halves_are_complementary_and_keep_relatives_together(masks):
    copies, pedigree = families(30, 50, P)
    cohort = cohort_of(copies, np.arange(200) % 5 == 0, mac=1)
    pairs = np.array(list(pedigree))
    relatives = Relatives(200, pairs, np.array(list(pedigree.values())), 0.0884)
    select(cohort, 5, np.ones(cohort.matrix.n_variants), relatives)
    assert len({mask.tobytes() for mask in masks}) == 6
    for one, other in zip(masks[::2], masks[1::2], strict=True):
        assert (one != other).all()
        assert (one[pairs[:, 0]] == one[pairs[:, 1]]).all()
        assert (one.sum(), cohort.trait.values[one].sum()) == (100, 20)


def test_batches_do_not_change_the_result(cohort, monkeypatch):
    together = select(cohort, 6)
    monkeypatch.setattr(module, "_MOST_PATHS", 1)
    np.testing.assert_array_equal(select(cohort, 6).selected, together.selected)


def test_unpenalised_variants_are_not_counted_and_screens_run_in_each_half(cohort):
    stability = select(cohort, 4, np.where(np.arange(P) == CAUSAL[0], 0.0, 1.0), screen_top=5)
    assert stability.n_candidates == P - 1
    assert {len(variants) for variants in stability.selected} == {5}
    assert CAUSAL[0] not in stability.frequencies()[0]
    assert len(stability.frequencies()[0]) > 5
    with pytest.raises(InputError, match="every penalty factor is 0"):
        select(cohort, 2, np.zeros(P))


def test_a_locus_counts_once_in_each_half():
    stability = Stability([np.array(each) for each in ([0, 1], [1, 4], [0, 3], [3, 4])], 2, 8, 0.75)
    assignment = np.array([0, 0, 2, 1, -1, -1, -1, -1])
    assert stability.locus_frequencies(assignment, 3).tolist() == [0.75, 0.5, 0]
    summary = stability.summary(assignment)
    assert (summary["n_stable"], summary["n_stable_loci"]) == (0, 1)
    assert (summary["false_bound"], summary["false_loci_bound"]) == (1, 1.5)
    np.testing.assert_array_equal(stability.bound(np.array([0.5, 1])), [np.nan, 0.5])


@pytest.mark.parametrize("options", [{"stability": -2}, {"stability_threshold": 0.5}, {"stability_false": 0}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options)).replace("_", "-")):
        StabilityOptions(**options)
