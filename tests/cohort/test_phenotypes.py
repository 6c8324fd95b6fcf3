import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gwsel.cohort.phenotypes import inverse_normal, read_phenotypes
from gwsel.errors import InputError
from gwsel.runtime.options.trait import TraitOptions
from tests.support.sample_tables import samples_of, written

SAMPLES = samples_of(*(f"f s{i}" for i in range(6)))
Y = np.array([0.3, 1.7, -2.2, 0.9, 4.1, -0.5])


def table(**columns):
    """Text cells, as a file gives them."""
    return pd.DataFrame({name: cells.split() for name, cells in columns.items()})


def analyse(phenotypes):
    return phenotypes.select(np.flatnonzero(~np.any(list(phenotypes.missing.values()), axis=0)))


def select(samples=SAMPLES, **options):
    (phenotypes,) = read_phenotypes(samples, TraitOptions(**options))
    return analyse(phenotypes)


@pytest.mark.parametrize(
    ("cells", "options", "family", "expected"),
    [
        ("0 1 0 1 -9 NA", {}, "binomial", [0, 1, 0, 1]),
        ("1 2 1 2.0 -9.0 nan", {}, "binomial", [0, 1, 0, 1]),
        ("1 2 1 2 0 0", {"family": "binomial"}, "binomial", [0, 1, 0, 1]),
        ("-1 1 -1 1 . .", {"family": "hinge"}, "hinge", [0, 1, 0, 1]),
        ("control Case CONTROL case NA -9", {}, "binomial", [0, 1, 0, 1]),
        ("1 2 1 2 0 0", {"family": "gaussian"}, "gaussian", [1, 2, 1, 2, 0, 0]),
        ("1 2 3 -9 -7.5 NA", {}, "gaussian", [1, 2, 3, -7.5]),
        ("1 2 3 -9 -8.5 NA", {"no_input_missing_phenotype": True}, "gaussian", [1, 2, 3, -9, -8.5]),
    ],
)
def test_codings(cells, options, family, expected):
    trait, terms, weights = select(pheno=table(T=cells), **options)
    assert (trait.family, list(trait.values)) == (family, expected)
    assert (terms.shape, list(weights)) == ((len(expected), 0), [1] * len(expected))


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ("0 1 2 0 1 2", {}, "0, 1 and 2, which is ambiguous"),
        ("1 2 3 -9 -8.5 4", {}, "row 3: T is '-9', which could be a missing code"),
        ("1 2 3 1 2 1", {"family": "binomial"}, "row 2: T is '3'"),
        ("1 2 3 tall 2 1", {}, "'tall', which is not a number"),
        ("yes no yes maybe no no", {}, "'maybe'"),
        ("3 3 3 3 3 NA", {}, "T is constant among the 5"),
        ("2 2 2 2 2 2", {}, "only one class"),
        ("NA NA NA NA NA NA", {}, "no sample can be analysed"),
        ("1 2 3 4 5 6", {"pheno_name": "U"}, "no column U"),
    ],
)
def test_bad_traits(cells, options, message):
    with pytest.raises(InputError, match=message):
        select(pheno=table(T=cells), **options)


def test_a_bad_trait_spares_the_others():
    pheno = table(A="1 2 x 4 5 6", B="1 2 3 4 5 6")
    with pytest.raises(InputError, match=r"2 traits \(A, B\)"):
        select(pheno=pheno)
    bad, good = read_phenotypes(SAMPLES, TraitOptions(pheno=pheno, pheno_name="all"))
    assert list(analyse(good)[0].values) == [1, 2, 3, 4, 5, 6]
    with pytest.raises(InputError, match="A is 'x'"):
        analyse(bad)


def test_the_genotype_files_own_trait():
    assert list(select(SAMPLES.assign(PHENO=["1", "2", "-9", "2", "1", "1"]))[0].values) == [0, 1, 1, 0, 0]
    for cells, family, expected in [
        ("1 2 0 2 1 -9", "binomial", [0, 1, 1, 0]),
        ("1.5 2 0 2 1 -9", "gaussian", [1.5, 2, 0, 2, 1]),
    ]:
        trait = select(SAMPLES.assign(PHENO=cells.split()))[0]
        assert (trait.family, list(trait.values)) == (family, expected)
    with pytest.raises(InputError, match="give --pheno"):
        select(SAMPLES.assign(PHENO="-9"))


def test_each_exclusion_has_one_reason(tmp_path):
    options = TraitOptions(
        pheno=written(tmp_path, "IID Y\ns1 NA\ns2 2\ns3 3\ns4 4\ns5 5\n", "pheno"),
        covar=written(tmp_path, "IID C\ns3 NONE\ns4 a\ns5 b\n", "covar"),
        sample_weights=[0, 1, 1, 1, 0, 1],
    )
    missing = read_phenotypes(SAMPLES, options)[0].missing
    assert {reason: list(np.flatnonzero(mask)) for reason, mask in missing.items() if mask.any()} == {
        "not in the phenotype table": [0],
        "missing trait": [1],
        "not in the covariate table": [2],
        "missing covariate": [3],
        "zero weight": [4],
    }


def test_weights_have_mean_one_among_the_analysed():
    assert list(select(pheno=Y, sample_weights=[2, 6, 4, 4, 0, np.nan])[2]) == [0.5, 1.5, 1, 1]
    with pytest.raises(InputError, match="negative"):
        select(pheno=Y, sample_weights=[2, 6, 4, 4, 0, -1])


def test_cox():
    trait = select(pheno=table(TIME="1 2 1 2 5 3", DIED="1 2 2 1 NA 2"), event_name="died")[0]
    assert (trait.family, list(trait.values), list(trait.event)) == ("cox", [1, 2, 1, 2, 3], [0, 1, 1, 0, 1])
    for time, died, message in [
        ("1 2 3 4 5 6", "0 0 0 0 0 0", "no event"),
        ("1 2 3 4 5 6", "0 1 2 0 0 0", "0/1 or 1/2"),
        ("1 2 3 4 5 -6", "0 1 1 0 0 0", "negative"),
    ]:
        with pytest.raises(InputError, match=message):
            select(pheno=table(TIME=time, DIED=died), event_name="DIED")


def test_categories_match_pandas_dummies_among_the_analysed():
    rng, n = np.random.default_rng(0), 60
    covar = pd.DataFrame(
        {
            "AGE": rng.normal(size=n),
            "SITE": rng.choice(["B", "C", "None"], n),
            "BATCH": rng.choice([2, 10], n),
        }
    )
    y = rng.normal(size=n)
    y[0], covar.loc[0, "SITE"] = np.nan, "A"
    samples = samples_of(*(f"f s{i}" for i in range(n)))
    expected = pd.get_dummies(covar[1:], columns=["SITE", "BATCH"], prefix_sep="=", drop_first=True)
    for options in ({"covar": covar, "categorical": "batch"}, {"covar": covar.astype({"BATCH": "category"})}):
        terms = select(samples, pheno=y, **options)[1]
        assert list(terms) == list(expected) == ["AGE", "SITE=C", "SITE=None", "BATCH=10"]
        assert_array_equal(terms, expected.astype(float))
    assert list(select(samples, pheno=y, covar=covar)[1])[-1] == "BATCH"


def test_two_encodings_of_an_accent_are_one_level():
    assert list(select(pheno=Y, covar=table(C="a a a é e\u0301 é"))[1]) == ["C=é"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"A": "1 2 3 4 5 7", "U": "1 0 0 1 1 0", "B": "3 5 7 9 11 15"}, "B is collinear with A among"),
        ({"SEX": "F M F M F F", "CODE": "2 1 2 1 2 2"}, "CODE is collinear with SEX=M"),
        ({"C": " ".join(map(str, 2 * Y))}, "fully determined by the covariates C"),
        ({"C": "1.5 2 old 4 5 6"}, "row 2: C is 'old', which is not a number$"),
        ({"C": "1 2 2b 1 2 1"}, "--categorical C"),
        ({"C": "1kg 2kg 3kg 4kg 5kg light"}, "not a plain number"),
        ({"C": "York York york Leeds Leeds York"}, "row 2: C is 'york', but other rows have 'York'"),
        ({"C": "a b c d e f"}, "too few"),
        ({"INTERCEPT": "1 2 3 4 5 7"}, "already has a term"),
    ],
)
def test_bad_covariates(columns, message):
    with pytest.raises(InputError, match=message):
        select(pheno=Y, covar=table(**columns))


def test_one_file_for_trait_and_covariates(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(6, 4)), columns=["Y", "PC1", "PC2", "PC3"])
    path = written(tmp_path, frame.assign(IID=SAMPLES.IID).to_csv(index=False))
    for options in (
        {"covar": path, "pheno_name": "y"},
        {"covar_name": "pc1-pc3"},
        {"covar": path, "pheno_name": ["Y"], "covar_name": ["PC1,PC2", "PC3"]},
    ):
        trait, terms, _ = select(pheno=path, **options)
        assert trait.name == "Y"
        assert_array_equal(terms, frame[["PC1", "PC2", "PC3"]])
    with pytest.raises(InputError, match="both the trait and a covariate"):
        select(pheno=path, pheno_name="Y", covar_name="Y,PC1")


def test_outputs_take_the_tables_ids_where_the_file_has_no_families(tmp_path):
    options = TraitOptions(pheno=written(tmp_path, "FID IID Y\nf a 1\ng b 2\n"))
    samples = read_phenotypes(samples_of("f_a", "b", "c"), options)[0].samples
    assert samples.to_numpy().tolist() == [["f", "a"], ["g", "b"], ["0", "c"]]


def test_inverse_normal_ranks_the_analysed_samples_only():
    (phenotypes,) = read_phenotypes(SAMPLES, TraitOptions(pheno=Y, inverse_normal=True))
    assert_allclose(phenotypes.select(np.array([1, 2]))[0].values, [0.67448975, -0.67448975])


@pytest.mark.skipif(not shutil.which("plink2"), reason="needs plink2")
def test_inverse_normal_matches_plink2(tmp_path):
    y = np.array([3.5, 1, 1, 7, 20, 4.2])
    psam = written(
        tmp_path, SAMPLES.assign(Y=y).rename(columns={"FID": "#FID"}).to_csv(sep="\t", index=False)
    )
    command = [
        "plink2",
        "--psam",
        psam,
        "--quantile-normalize",
        "--make-just-psam",
        "--out",
        tmp_path / "out",
    ]
    subprocess.run(command, check=True, capture_output=True)
    assert_allclose(inverse_normal(y), pd.read_csv(tmp_path / "out.psam", sep="\t").Y, atol=1e-5)
