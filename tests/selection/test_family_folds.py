import numpy as np
import pytest

from gwsel.cohort.model import Trait
from gwsel.cohort.relatives import Relatives
from gwsel.selection.folds import drawn_folds, random_folds, relatives_summary


def chained(groups, kinship=0.25):
    """Each sample is related to the next of its group."""
    first = np.flatnonzero(groups[1:] == groups[:-1])
    return Relatives(len(groups), np.column_stack([first, first + 1]), kinship * np.ones(len(first)), 0.0884)


def binary(cases):
    return Trait("y", "binomial", cases * 1.0)


def counts(folds, trait):
    return np.array([[len(held), trait.values[held].sum()] for held in folds.held_out]).T


@pytest.mark.parametrize("seed", range(20))
def test_families_stay_whole_in_balanced_stratified_folds(seed):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(400), rng.geometric(0.5, 400))
    trait, relatives = binary(rng.random(len(groups)) < rng.beta(0.5, 2, 400)[groups]), chained(groups)
    folds = random_folds(trait, int(rng.integers(2, 11)), seed, relatives)
    assert relatives_summary(relatives, folds)["n_pairs_split"] == 0
    assert np.ptp(counts(folds, trait), axis=1).max() <= 2
    assert sorted(np.concatenate(folds.held_out)) == list(range(len(groups)))


@pytest.mark.parametrize("n", [37, 100, 1003])
def test_without_relatives_folds_differ_by_at_most_one(n):
    trait = binary(np.arange(n) % 3 == 0)
    folds = random_folds(trait, 10, 1)
    assert np.ptp(counts(folds, trait), axis=1).max() <= 1
    same, other = random_folds(trait, 10, 1, chained(np.arange(n))), random_folds(trait, 10, 2)
    assert np.array_equal(np.concatenate(folds.held_out), np.concatenate(same.held_out))
    assert not np.array_equal(np.concatenate(folds.held_out), np.concatenate(other.held_out))


def test_a_giant_family_is_cut_at_its_weak_links():
    weak = np.arange(999) % 20 == 19
    relatives, trait = (
        chained(np.zeros(1000), np.where(weak, 0.1, 0.25)),
        Trait("y", "gaussian", np.zeros(1000)),
    )
    folds = random_folds(trait, 10, 1, relatives)
    assert np.abs(counts(folds, trait)[0] - 100).max() <= 25
    assert relatives_summary(relatives, folds)["n_pairs_split"] >= 9
    strong = Relatives(1000, relatives.pairs[~weak], relatives.kinship[~weak], 0.2)
    assert relatives_summary(strong, folds)["n_pairs_split"] == 0


def test_every_fold_has_cases_even_if_all_are_one_family():
    trait = binary(np.arange(500) < 20)
    folds = random_folds(trait, 10, 1, chained(np.maximum(np.arange(500), 19)))
    assert counts(folds, trait)[1].min() >= 1


def test_the_folds_and_the_seed_do_not_tell_who_is_a_case():
    """Were the order of dealing known, traits that differ in one sample would share the folds up to its turn."""
    values = (np.random.default_rng(0).random(1000) < 0.1).astype(float)
    last = np.random.default_rng(1).permutation(1000)[-1]
    other = np.where(np.arange(1000) == last, 1 - values, values)
    one, two = (drawn_folds(Trait("y", "binomial", each), 10, 1).held_out for each in (values, other))
    assert max(len(np.intersect1d(a, b)) for a in one for b in two) < 30
