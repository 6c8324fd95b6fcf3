"""Every covariate that the user asks for is used, left out with a word in the log, or refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.optimize import linprog

import gwsel
from gwsel.cohort.covariates import refuse_separation
from gwsel.cohort.model import Trait
from gwsel.cohort.phenotypes import read_phenotypes
from gwsel.errors import InputError
from gwsel.runtime.options.trait import TraitOptions
from tests.support.sample_tables import samples_of, written

N = 200
SAMPLES = samples_of(*(f"f s{i}" for i in range(N)))
RNG = np.random.default_rng(0)
Y, AGE, PC = RNG.normal(size=(3, N))
SEX, CENTRE, CASE = RNG.integers(1, 3, N), RNG.integers(11, 14, N), 1.0 * (Y > 0.5)


def frame(**columns):
    return pd.DataFrame(columns, SAMPLES.IID)


def terms_of(**options):
    """{trait: its terms}."""
    return {
        trait.name: trait.select(np.flatnonzero(~np.any(list(trait.missing.values()), axis=0)))[1]
        for trait in read_phenotypes(SAMPLES, TraitOptions(**{"pheno": frame(Y=Y)} | options))
    }


def names_of(**options):
    return {name: " ".join(terms) for name, terms in terms_of(**options).items()}


def test_several_tables_join_by_sample(tmp_path):
    first = written(tmp_path, frame(AGE=AGE, SEX=SEX)[1:].to_csv(), "first")
    second = written(tmp_path, frame(SEX=SEX, PC1=PC, PC2=PC**2)[::-1].to_csv(), "second")
    assert_array_equal(terms_of(covar=[first, second])["Y"], np.c_[AGE, SEX, PC, PC**2][1:])
    assert names_of(covar=[first, second], covar_name="PC1-PC2,age") == {"Y": "PC1 PC2 AGE"}
    bare = [written(tmp_path, frame(X=x).to_csv(header=False), str(x[0])) for x in (AGE, PC)]
    assert names_of(covar=bare) == {"Y": "COVAR1 COVAR2_1"}
    for options, message in [
        ({"covar": [first, frame(AGE=PC)]}, "different columns named AGE"),
        ({"covar": [first, second], "covar_name": "AGE"}, "second gives no covariate"),
        ({"covar": [first, second], "covar_name": "AGE,PC3"}, "none of .* has a column PC3"),
        ({"covar": first, "real_values": "SX"}, "has a column SX"),
    ]:
        with pytest.raises(InputError, match=message):
            terms_of(**options)


def test_categorical_makes_a_covariate(tmp_path):
    path = written(tmp_path, frame(Y=Y, AGE=AGE, CENTRE=CENTRE).to_csv())
    assert names_of(covar=path, covar_name="AGE", categorical="CENTRE") == {"Y": "AGE CENTRE=12 CENTRE=13"}
    assert names_of(pheno=path, pheno_name="Y", categorical="CENTRE") == {"Y": "CENTRE=12 CENTRE=13"}


def test_a_trait_is_left_out_of_its_own_covariates_only():
    pheno, covar = frame(Y=Y, AGE=AGE), frame(AGE=AGE, PC=PC)
    assert names_of(pheno=pheno, pheno_name="all", covar=covar) == {"Y": "AGE PC", "AGE": "PC"}


def test_the_field_names_of_uk_biobank(tmp_path):
    columns = {"21001-0.0": Y, "22009-0.1": AGE, "22009-0.2": PC, "p31_i0": SEX}
    path = written(tmp_path, frame(**columns).rename_axis("eid").to_csv())
    found = names_of(pheno=path, pheno_name="21001-0.0", covar_name="22009-0.1-22009-0.2,p31_i0")
    assert found == {"21001-0.0": "22009-0.1 22009-0.2 p31_i0"}


def test_the_types_of_an_oxford_file_tell_traits_from_covariates(tmp_path):
    rows = frame(ID_2=SAMPLES.IID.to_numpy(), missing=0, SITE=CENTRE, AGE=AGE, Y=Y, CASE=CASE * (PC > 0))
    text = rows.set_axis(SAMPLES.FID).to_csv(sep=" ", header=False)
    path = written(tmp_path, "ID_1 ID_2 missing SITE AGE Y CASE\n0 0 0 D C P B\n" + text)
    assert names_of(pheno=path, covar=path, pheno_name="Y") == {"Y": "SITE=12 SITE=13 AGE"}
    assert names_of(pheno=path, pheno_name="all") == {"Y": "", "CASE": ""}


def test_what_does_not_vary_in_one_traits_samples_is_left_out_for_that_trait(caplog):
    pheno = frame(Y=Y, MENARCHE=np.where(SEX == 2, Y, np.nan))
    covar = frame(AGE=AGE, SEX=np.where(SEX == 2, "F", "M"), AGE_SEX=AGE * SEX)
    found = names_of(pheno=pheno, pheno_name="all", covar=covar)
    assert found == {"Y": "AGE SEX=M AGE_SEX", "MENARCHE": "AGE"}
    assert "MENARCHE, covariate SEX is left out, as it is constant (F)" in caplog.text
    assert "AGE_SEX is left out, as it is collinear with AGE" in caplog.text


@pytest.mark.parametrize("family", ["binomial", "hinge"])
@pytest.mark.parametrize(
    ("columns", "culprit"),
    [
        ({"BMI": Y}, "covariate BMI"),
        ({"BMI": (2 * Y).round()}, "covariate BMI"),
        ({"WEIGHT": Y + PC, "HEIGHT": PC}, "a combination of WEIGHT, HEIGHT"),
    ],
)
def test_covariates_that_separate_the_classes_are_named(family, columns, culprit):
    with pytest.raises(InputError, match=f"{culprit} separates the cases of CASE"):
        terms_of(pheno=frame(CASE=CASE), covar=frame(AGE=AGE, **columns), family=family)


def test_separation_agrees_with_linear_programming():
    verdicts = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(40, 4))
        y = 1.0 * (x.sum(axis=1) + 0.45 * rng.normal(size=40) > 0)
        signed = np.c_[np.ones(40), x] * (1 - 2 * y)[:, None]
        verdicts.append(linprog(np.zeros(5), signed, -np.ones(40), bounds=(None, None)).success)
        try:
            refuse_separation(pd.DataFrame(x, columns=list("abcd")), "c", Trait("Y", "binomial", y))
            assert not verdicts[-1]
        except InputError:
            assert verdicts[-1]
    assert 5 < sum(verdicts) < 35


def test_a_covariate_that_orders_the_events_is_named():
    with pytest.raises(InputError, match="covariate LOG_TIME puts the events of TIME in their exact order"):
        terms_of(pheno=frame(TIME=np.exp(PC), DIED=CASE), event_name="DIED", covar=frame(LOG_TIME=PC))


@pytest.mark.parametrize("family", ["binomial", "hinge", "cox"])
def test_a_small_level_without_cases_is_named_and_fitted(family):
    x = np.random.default_rng(1).normal(size=(N, 5)) + Y[:, None] * [1, 0, 0, 0, 0]
    site = np.where((CASE == 0) & (np.arange(N) < 12), "Hull", np.where(SEX == 1, "Leeds", "York"))
    is_cox = family == "cox"
    pheno = pd.DataFrame({"TIME": np.exp(PC), "CASE": CASE}) if is_cox else CASE
    options = {"event_name": "CASE" if is_cox else None, "family": family, "folds": 3}
    fit = gwsel.fit(x, pheno, covar=pd.DataFrame({"SITE": site}), **options)
    said = f"SITE has no finite effect where it is Hull ({(site == 'Hull').sum()} samples, no "
    assert sum(said in line for line in fit.log) == 1
    assert fit.summary["n_samples"] == N and fit.weights.BETA.iloc[0] > 0
