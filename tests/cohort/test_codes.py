import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gwsel.cohort.coding import Codes, covariate_values, likely_codes
from gwsel.errors import InputError
from gwsel.interfaces.cli.flags import parser_of
from gwsel.io.tables import frame_table
from gwsel.runtime.options.trait import TraitOptions
from tests.support.cohorts import SHARED_DATA

REAL = {
    "normal": lambda rng, n: rng.normal(size=n),
    "rounded, with a tail below 0": lambda rng, n: rng.normal(20, 6, n).round(),
    "change in steps of 5": lambda rng, n: 5 * rng.normal(2, 1.5, n).round(),
    "heavy tails": lambda rng, n: rng.standard_t(2, n).round(1),
    "log-normal": lambda rng, n: rng.lognormal(3, 1.5, n).round(),
    "counts": lambda rng, n: rng.poisson(0.3, n),
    "overdispersed counts": lambda rng, n: rng.negative_binomial(0.5, 0.1, n),
    "mostly zero": lambda rng, n: (rng.random(n) < 0.1) * rng.normal(100, 3, n).round(),
    "detection limit": lambda rng, n: np.where((x := rng.lognormal(size=n)) < 1, 0.5, x),
    "log of zero": lambda rng, n: np.log((rng.random(n) < 0.7) * rng.lognormal(size=n) + 1e-9),
    "floor at -2": lambda rng, n: rng.normal(size=n).clip(-2),
    "top-coded": lambda rng, n: rng.lognormal(3.5, 1, n).round().clip(max=99),
    "mean of the top": lambda rng, n: np.where((x := rng.lognormal(10, 1, n)) > 1e5, 180_000, x),
    "Likert": lambda rng, n: rng.choice([-2, -1, 1, 2], n),
    "worse, same or better": lambda rng, n: rng.choice([-1, 0, 1], n),
    "doses": lambda rng, n: rng.choice([0, 1, 10, 100], n),
    "censored after a year": lambda rng, n: np.where(rng.random(n) < 0.4, rng.integers(1, 30, n), 365),
    "two waves": lambda rng, n: rng.choice([2001, 2002, 2003, 2019], n),
    "years": lambda rng, n: rng.integers(1937, 1971, n),
}


@pytest.mark.parametrize("kind", REAL)
def test_real_values_pass(kind):
    for seed in range(10):
        for n in (100, 1000, 20_000):
            assert not len(likely_codes(REAL[kind](np.random.default_rng(seed), n) * 1.0)), (seed, n)


@pytest.mark.skipif(not SHARED_DATA.exists(), reason="needs the real data")
@pytest.mark.parametrize("name", ["prostate.tsv", "mouse/traits.tsv", "eur/EUR_subset.pheno.covars"])
def test_real_data_pass(name):
    table = pd.read_csv(SHARED_DATA / name, sep=r"\s+", na_values=[-9]).select_dtypes("number")
    assert table.shape[1] > 2 and not any(len(likely_codes(table[c].dropna().to_numpy(float))) for c in table)


@pytest.mark.parametrize(
    ("draw", "codes", "count"),
    [
        (lambda rng, n: rng.normal(170, 7, n), [-999], 1),
        (lambda rng, n: rng.normal(170, 7, n), [-999, 999], 1500),
        (lambda rng, n: rng.normal(size=n), [-99.9], 5),
        (lambda rng, n: rng.normal(170, 7, n), [32767], 500),
        (lambda rng, n: rng.normal(size=n), [-818, -121, 12345], 5),
        (lambda rng, n: rng.integers(40, 70, n), [98, 99], 5),
        (lambda rng, n: rng.lognormal(10, 1, n), [-1], 5),
        (lambda rng, n: rng.integers(0, 8, n), [-3, -1], 20),
        (lambda rng, n: rng.integers(1, 24, n), [-1], 20),
        (lambda rng, n: rng.integers(0, 2, n), [-1], 20),
        (lambda rng, n: rng.integers(1, 3, n), [-3, 9], 1),
        (lambda rng, n: rng.integers(0, 3, n), [9], 5),
    ],
)
def test_codes_are_found(draw, codes, count):
    for seed in range(10):
        values = np.r_[draw(np.random.default_rng(seed), 1000), np.repeat(codes, count)] * 1.0
        assert list(likely_codes(values)) == codes


def read(cells, declared=False, **options):
    table = frame_table(pd.DataFrame({"Y": cells.split()}), "t")
    return covariate_values(table, "Y", declared, Codes.of(vars(TraitOptions(**options))))[0]


def test_the_message_gives_the_value_its_count_a_line_and_both_remedies():
    with pytest.raises(
        InputError,
        match=r"row 1: Y is '-999', .*-999 in 2 rows.* from 160 to 180; "
        "give --input-missing-phenotype -3,-999 if it is, or --real-values -999 if it is not",
    ):
        read("160 -999 170 180 -999 -3", input_missing_phenotype=-3)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ("1 2 3 -999.0 -9", {"input_missing_phenotype": [-999]}, [1, 2, 3, np.nan, np.nan]),
        ("1 -8 -9 -999", {"input_missing_phenotype": "-999"}, [1, -8, -9, np.nan]),
        ("1 -8.5 -9", {"input_missing_phenotype": -9}, [1, -8.5, np.nan]),
        ("1 -8.5 -9", {"real_values": -9}, [1, -8.5, -9]),
        ("1 2 3 -999 -9", {"real_values": "-999"}, [1, 2, 3, -999, np.nan]),
        ("1 2 3 -999 -9", {"no_input_missing_phenotype": True}, [1, 2, 3, -999, -9]),
        ("1 -1 1", {"input_missing_phenotype": "-3,-1", "real_values": "y"}, [1, -1, 1]),
        ("a b -3 -1 -1 -3 b", {"input_missing_phenotype": "-3,-1"}, [0, 1, *[np.nan] * 4, 1]),
        ("5 7 -9", {"declared": True}, [0, 1, np.nan]),
        ("-10 -9 1", {"real_values": -9, "declared": True}, [0, 1, 2]),
        ("-10 -9 -3", {"input_missing_phenotype": -3, "declared": True}, [0, 1, np.nan]),
        ("5 7 -3", {"input_missing_phenotype": -3, "declared": True}, [0, 1, np.nan]),
    ],
)
def test_the_users_word(cells, options, expected):
    assert_array_equal(read(cells, **options), expected)


def test_a_batch_numbered_minus_nine_is_not_dropped_in_silence():
    with pytest.raises(InputError, match=r"-9 in 2 rows.*also holds -10.*--real-values -9"):
        read("-11 -10 -9 -9 -8 1 2", declared=True)


@pytest.mark.parametrize(("cells", "declared"), [("M F -999 F", False), ("1 2 -999 2", True)])
def test_a_usual_code_does_not_become_a_category(cells, declared):
    with pytest.raises(InputError, match="row 2: Y is '-999', which could be a missing code"):
        read(cells, declared)
    assert np.isnan(read(cells, declared, input_missing_phenotype=-999)).tolist() == [0, 0, 1, 0]
    assert read(cells, declared, real_values=-999)[2] == 0


@pytest.mark.parametrize("words", ["-3,-1", "-3 -1", "-3 --input-missing-phenotype -1"])
def test_the_flag_takes_negative_numbers(words):
    flags = parser_of("fit").parse_args(["--input-missing-phenotype", *words.split()])
    assert Codes.of(vars(flags)).missing == [-3, -1]


@pytest.mark.parametrize(("missing", "message"), [("-3,x", "must be numbers"), (-1, "in both")])
def test_bad_codes(missing, message):
    with pytest.raises(InputError, match=message):
        TraitOptions(input_missing_phenotype=missing, real_values=-1)
