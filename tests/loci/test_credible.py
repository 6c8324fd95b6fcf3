import numpy as np
import pytest

from gwsel.association.marginal import NullModel
from gwsel.loci.credible import RegionMapper, credible_set
from tests.support.cohorts import load
from tests.support.finemapping import haplotype_copies

COPIES = haplotype_copies(500, 200)
MATRIX = load(COPIES, pheno=COPIES[:, 0] + 0.5, mac=1).matrix
CORRELATIONS = np.abs(np.corrcoef(COPIES.T))


def set_of(probabilities, level=0.95):
    dense = np.zeros(200)
    dense[list(probabilities)] = list(probabilities.values())
    return credible_set(MATRIX, np.arange(200), dense, level)


@pytest.mark.parametrize("seed", range(5))
def test_a_set_is_the_fewest_variants_that_reach_the_level_and_its_purity_is_exact(seed):
    probabilities = np.random.default_rng(seed).dirichlet(np.ones(30))
    found, order = set_of(dict(enumerate(probabilities, 60))), np.argsort(-probabilities)
    size = np.count_nonzero(np.cumsum(probabilities[order]) < 0.95) + 1
    assert found.variants.tolist() == (60 + order[:size]).tolist()
    assert found.coverage == pytest.approx(probabilities[order[:size]].sum())
    assert found.purity == pytest.approx(CORRELATIONS[np.ix_(found.variants, found.variants)].min(), abs=1e-3)


def test_an_unlinked_variant_is_passed_over_if_the_rest_reach_the_level():
    assert set_of({10: 0.92, 190: 0.04, 11: 0.02, 12: 0.02}).variants.tolist() == [10, 11, 12]
    assert set_of({10: 0.92, 190: 0.06, 11: 0.02}) is None


def test_two_variants_that_are_each_linked_to_the_first_must_be_linked_to_each_other():
    assert CORRELATIONS[100, [70, 130]].min() > 0.5 > CORRELATIONS[70, 130]
    assert set_of({100: 0.9, 70: 0.04, 130: 0.035, 99: 0.025}).variants.tolist() == [100, 70, 99]
    assert set_of({100: 0.8, 70: 0.1, 130: 0.1}) is None


def test_an_effect_that_may_well_be_absent_has_no_set():
    assert set_of({10: 0.9}) is None
    assert set_of({10: 0.9}, level=0.8).variants.tolist() == [10]


def test_a_region_is_judged_on_what_the_covariates_and_the_signals_outside_it_leave():
    rng, signals, region = np.random.default_rng(0), np.array([20, 110, 150]), np.arange(100, 130)
    z = COPIES[:, [20, 105]] + rng.normal(size=(500, 2))
    y = COPIES[:, signals].sum(axis=1) + z[:, 0] + rng.normal(size=500)
    cohort = load(COPIES, pheno=y, covar=z, mac=1)
    mapper = RegionMapper(cohort.matrix, NullModel.of(cohort, None).adjustment, np.ones(200), signals)
    design = np.c_[np.ones(500), z]
    x, y = (each - design @ np.linalg.lstsq(design, each)[0] for each in (COPIES, y))
    left = y - x[:, signals] @ (np.linalg.lstsq(x[:, signals], y)[0] * [1, 0, 1])
    evidence = mapper.evidence(region)
    expected = left @ x[:, region] / np.linalg.norm(x[:, region], axis=0) / y.std()
    np.testing.assert_allclose(evidence.z, expected, atol=1e-4)
    assert evidence.noise == pytest.approx(left.var() / y.var(), 1e-5)
