import numpy as np
import pytest
from scipy import integrate, stats
from statsmodels.stats.multitest import multipletests

from gwsel.stats import benjamini_hochberg, genomic_inflation, student_log_p


@pytest.mark.parametrize("freedom", [1, 5, 300, 20_000, 500_000])
@pytest.mark.parametrize("t", [0.5, 6, 36, 38, 60, 200, 1e4, 1e9])
def test_student_tail_is_the_integral_of_its_density(t, freedom):
    peak, width = stats.t.logpdf(t, freedom), (freedom + t * t) / ((freedom + 1) * t)
    area, _ = integrate.quad(lambda u: np.exp(stats.t.logpdf(t + width * u, freedom) - peak), 0, np.inf)
    assert student_log_p(np.array([-t]), freedom)[0] == pytest.approx(peak + np.log(2 * area * width), 1e-7)


def test_false_discovery_rates_match_statsmodels_and_skip_missing_tests():
    p = np.random.default_rng(0).random(500).round(2) ** 4
    p[::7] = np.nan
    tested = ~np.isnan(p)
    rates = benjamini_hochberg(p, tested.sum())
    np.testing.assert_allclose(rates[tested], multipletests(p[tested], method="fdr_bh")[1])
    assert np.isnan(rates[~tested]).all()


def test_inflation_is_the_scale_of_the_chi_squares():
    chi_squares = 1.3 * stats.chi2.ppf(np.arange(1, 1000) / 1000, 1)
    assert genomic_inflation(-np.log10(stats.chi2.sf(chi_squares, 1))) == pytest.approx(1.3)
