import numpy as np
import pandas as pd
import pytest

from gwsel.results.long_tables import long_text
from gwsel.results.tsv import table_text


@pytest.mark.parametrize("digits", [1, 6, 10])
def test_numbers_are_written_as_c_writes_them(digits):
    rng = np.random.default_rng(digits)
    edges = [0, 1, 0.1, 1e-4, 1e-5, 9.99999999999e-5, 999999.99999, 1e6, 1e100, 5e-324, 1.7e308, np.inf]
    powers = np.concatenate([rng.uniform(-320, 308, 20_000), rng.uniform(-6, 12, 20_000)])
    values = np.concatenate([edges, 10.0 ** np.arange(-300, 300), 10**powers * rng.choice([-1, 1], 40_000)])
    lines = "".join(long_text(pd.DataFrame({"X": values}), digits)).splitlines()
    assert lines == ["X", *(f"%.{digits}g" % value for value in values)]


def test_a_table_has_the_text_of_any_other():
    ids = ["rs1", "", "NA", "größe", 'a"b', "a\tb", "a\nb"] * 10_000
    table = pd.DataFrame({"ID": ids, "POS": 10**12 - np.arange(len(ids)) ** 2 * 999, "CHROM": "X"})
    table["BETA"] = np.resize([np.nan, -0.25, 3], len(ids))
    for part in (table, table[:4], table[:0]):
        assert "".join(long_text(part)) == "".join(table_text(part))
