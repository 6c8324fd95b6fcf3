"""Products with rare variants as lists, against NumPy."""

import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gwsel.ld import carriers
from tests.support.cohorts import encoded
from tests.support.oracle import imputed

N, P = 9001, 700


@pytest.mark.parametrize("most_listed", [0, 2000, 1 << 20])
def test_products_are_those_of_the_centred_copies(monkeypatch, most_listed):
    """Either allele is the rare one, some carriers have two copies, and some samples are left out."""
    monkeypatch.setattr(carriers, "_MOST_LISTED", most_listed)
    rng = np.random.default_rng(0)
    copies = rng.binomial(2, np.where(np.arange(P) % 2, 0.002, 0.3), (N, P)).astype(float)
    copies[rng.random((N, P)) < 0.001] = 2
    copies[:, ::3] = 2 - copies[:, ::3]
    copies[rng.random((N, P)) < 0.003] = np.nan
    samples = np.flatnonzero(rng.random(N) < 0.9)
    x = imputed(copies[samples])
    x -= x.mean(axis=0)
    columns = carriers.SplitColumns(encoded(copies, samples))
    assert len(columns.rare) == P // 2 if most_listed > 2000 else len(columns.rare) <= most_listed // 30
    vector, effects = rng.normal(1, 1, len(x)), rng.normal(size=P) * (rng.random(P) < 0.7)
    assert_allclose(columns.tdot(vector), vector @ x, atol=2e-3)
    assert_allclose(columns.dot(effects), x @ effects, atol=1e-4)
    if columns.rough:
        (rounded, products), (coefficients, total) = columns.rough.tdot(vector), columns.rough.dot(effects)
        assert_allclose(products, rounded @ x, atol=1)
        assert_allclose(total, x @ coefficients, atol=0.2)
        assert_allclose(rounded, vector, atol=0.05)
        assert_allclose(coefficients, effects, atol=0.05)


def test_a_region_may_have_only_rare_variants():
    copies = np.random.default_rng(1).binomial(2, 0.002, (N, 5)).astype(float)
    columns, x = carriers.SplitColumns(encoded(copies)), copies - copies.mean(axis=0)
    assert not len(columns.common)
    assert_allclose(columns.tdot(columns.dot(np.ones(5))), x.T @ x.sum(axis=1), atol=1e-3)


def test_the_lists_are_freed_without_a_collection_of_garbage():
    columns = carriers.SplitColumns(encoded(np.random.default_rng(2).binomial(2, 0.3, (N, 300))))
    rough, held = columns.rough, weakref.ref(columns)
    del columns, rough
    assert held() is None
