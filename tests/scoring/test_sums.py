import numpy as np
import pytest

from gwsel.io.formats import ArraySource
from gwsel.runtime.resources import Resources, using
from gwsel.scoring.sums import Addends, Gaps, add_gaps, sum_rows
from tests.support.cohorts import copies_of, random_copies, read_all


@pytest.mark.parametrize("dosages", [False, True])
@pytest.mark.parametrize(("n", "k"), [(1, 1), (3, 7), (33, 4), (130, 1027), (9, 17000)])
def test_sums_equal_plain_numpy_whatever_the_threads(n, k, dosages):
    rng = np.random.default_rng(n)
    rows = read_all(ArraySource(random_copies(n, k) * (rng.random((n, k)) if dosages else 1)))
    beta, dominance, frequency, swapped = *rng.normal(size=(2, k)), rng.random(k), rng.random(k) < 0.5
    copies = np.where(swapped, 2 - copies_of(rows), copies_of(rows))
    additive = np.where(np.isnan(copies), 2 * frequency, copies)
    heterozygous = np.where(np.isnan(copies), 2 * frequency * (1 - frequency), np.minimum(copies, 2 - copies))
    terms = Addends(beta, dominance, 2 * frequency, 2 * frequency * (1 - frequency), swapped)
    with using(Resources(1, 1 << 30)):
        one = sum_rows(rows, terms)
    with using(Resources(3, 1 << 30)):
        three = sum_rows(rows, terms)
    np.testing.assert_allclose(one, additive @ beta + heterozygous @ dominance, rtol=0, atol=1e-11)
    assert one.tolist() == three.tolist()


@pytest.mark.parametrize("dosages", [False, True])
@pytest.mark.parametrize(("n", "k"), [(1, 1), (1101, 300)])
def test_sums_over_missing_calls_equal_plain_numpy(n, k, dosages):
    rng = np.random.default_rng(n)
    rows = read_all(ArraySource(random_copies(n, k) * (rng.random((n, k)) if dosages else 1)))
    gaps, total, missing = Gaps(*rng.normal(size=(3, k, 2))), np.zeros((n, 6)), np.isnan(copies_of(rows))
    add_gaps(rows, gaps, total)
    products = np.einsum("ij,ja,jb->iab", missing, gaps.left, gaps.right).reshape(n, 4)
    np.testing.assert_allclose(total, np.c_[missing @ gaps.plain, products], atol=1e-4)
