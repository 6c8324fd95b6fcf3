import pandas as pd
import pytest

from gwsel.errors import InputError
from gwsel.io.chromosomes import HUMAN, ChromosomeSet, set_of_codes

NAMES = pd.Series(["0", "chr1", "02", "10", "23", "chrY", "25", "chrM", "Un-1"])


def test_spellings():
    assert HUMAN.names(NAMES).tolist() == ["0", "1", "2", "10", "X", "Y", "XY", "MT", "Un-1"]


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        (["1-2,", "x"], ["chr1", "02", "23"]),
        ([10, 26, "Un-1"], ["10", "chrM", "Un-1"]),
        (["chr10-Y"], ["10", "23", "chrY"]),
    ],
)
def test_lists(wanted, expected):
    assert NAMES[HUMAN.listed(NAMES, wanted)].tolist() == expected


@pytest.mark.parametrize("word", ["5-1", "1-", "1-99999999999"])
def test_faulty_ranges(word):
    with pytest.raises(InputError, match="not a range"):
        HUMAN.listed(NAMES, [word])


def test_cattle_have_an_autosome_23():
    cattle = pd.Series([*map(str, range(1, 30)), "X"])
    assert set_of_codes(NAMES) == HUMAN
    assert set_of_codes(cattle) != HUMAN
    assert cattle[~set_of_codes(cattle).listed(cattle, ["1-29"])].tolist() == ["X"]


def test_the_numbers_after_a_species_autosomes():
    sheep, codes = ChromosomeSet(26), pd.Series(["23", "26", "27", "28", "29", "30", "chrX"])
    assert sheep.names(codes).tolist() == ["23", "26", "X", "Y", "XY", "MT", "X"]
    assert sheep.ploidies(codes).tolist() == [2, 2, 2, 1, 2, 1, 2]
    assert codes[sheep.are_autosomes(codes)].tolist() == ["23", "26"]
    assert codes[sheep.listed(codes, ["24-X"])].tolist() == ["26", "27", "chrX"]
    assert set(ChromosomeSet(-30).ploidies(codes)) == {1}
