import numpy as np
import pandas as pd
import pytest

import gwsel
from gwsel.errors import InputError
from gwsel.scoring.model import ScoringModel
from gwsel.scoring.predict import predict


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    x = rng.normal(5, 3, size=(90, 6))
    covar = pd.DataFrame({"AGE": rng.normal(size=90), "SITE": ["a", "b=1", "c"] * 30, "BATCH": [2, 10] * 45})
    y = x[:, 0] - x[:, 3] + covar.AGE + (covar.SITE == "c") + covar.BATCH + rng.normal(size=90)
    fit = gwsel.fit(x, y.to_numpy(), covar=covar, categorical="BATCH", folds=3)
    return x, y.to_numpy(), covar, fit


def linear_predictor(fit, x, covar):
    return predict(
        ScoringModel.of_fit(fit.summary, {"weights": fit.weights, "oof": fit.oof}.get), x, fit.fixed, covar
    ).to_numpy()


def test_residuals_of_the_training_set_are_orthogonal_to_every_fixed_term(study):
    x, y, covar, fit = study
    design = pd.get_dummies(covar, columns=["SITE", "BATCH"]).to_numpy(float)
    residuals = y - linear_predictor(fit, x, covar)
    assert np.abs(residuals @ design).max() < 1e-6 and residuals.std() < 1.2


def test_a_subset_without_the_reference_level_and_a_missing_covariate(study):
    x, _, covar, fit = study
    rows = np.flatnonzero((covar.SITE != "a") & (covar.BATCH == 10))
    subset, expected = covar.take(rows).reset_index(drop=True), linear_predictor(fit, x, covar)[rows]
    subset.loc[0, "AGE"] = subset.loc[1, "SITE"] = expected[:2] = np.nan
    np.testing.assert_allclose(linear_predictor(fit, x[rows], subset), expected, rtol=1e-12)


def test_covariates_are_read_with_the_codes_of_the_fit_and_from_several_tables(study):
    x, y, covar, _ = study
    coded = covar.copy()
    coded.loc[0, "AGE"] = coded.loc[1, "BATCH"] = -999
    tables = [coded[["AGE"]], coded[["SITE", "BATCH"]]]
    fit = gwsel.fit(x, y, covar=tables, categorical="BATCH", input_missing_phenotype=-999, folds=3)
    expected = fit.predict(x, covar).to_numpy().copy()
    expected[:2] = np.nan
    np.testing.assert_array_equal(fit.predict(x, tables), expected)
    coded.loc[0, "AGE"] = 999
    with pytest.raises(InputError, match="999 in 1 row"):
        fit.predict(x, coded)
    np.testing.assert_array_equal(fit.predict(x, coded, input_missing_phenotype=[999, -999]), expected)


def test_unknown_levels_and_absent_covariates_are_refused(study):
    x, _, covar, fit = study
    for faulty, message in [
        (covar.replace({"SITE": {"c": "d"}}), "SITE has a, d"),
        (covar.replace({"SITE": {"a": "d"}}), "SITE has d"),
        (covar.drop(columns="AGE"), "no column AGE"),
        (None, "give covar"),
    ]:
        with pytest.raises(InputError, match=message):
            linear_predictor(fit, x, faulty)
