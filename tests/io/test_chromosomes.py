import pandas as pd
import pytest

from gwsel.errors import InputError
from gwsel.io.chromosomes import has_human_codes, normalise_chromosomes, on_chromosomes

NAMES = pd.Series(["0", "chr1", "02", "10", "23", "chrY", "25", "chrM", "Un-1"])


def test_spellings():
    assert normalise_chromosomes(NAMES).tolist() == ["0", "1", "2", "10", "X", "Y", "XY", "MT", "Un-1"]


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        (["1-2,", "x"], ["chr1", "02", "23"]),
        ([10, 26, "Un-1"], ["10", "chrM", "Un-1"]),
        (["chr10-Y"], ["10", "23", "chrY"]),
    ],
)
def test_lists(wanted, expected):
    assert NAMES[on_chromosomes(NAMES, wanted, human=True)].tolist() == expected


@pytest.mark.parametrize("word", ["5-1", "1-", "1-99999999999"])
def test_faulty_ranges(word):
    with pytest.raises(InputError, match="not a range"):
        on_chromosomes(NAMES, [word], human=True)


def test_cattle_have_an_autosome_23():
    cattle = pd.Series([*map(str, range(1, 30)), "X"])
    assert has_human_codes(NAMES)
    assert not has_human_codes(cattle)
    assert cattle[~on_chromosomes(cattle, ["1-29"], human=False)].tolist() == ["X"]
