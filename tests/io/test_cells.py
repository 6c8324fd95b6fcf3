"""Cells as spans of bytes, against Python's own splitting and numbers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gwsel.errors import InputError
from gwsel.io import tables
from gwsel.io.cells import Lines, coded, factorize, pack, plain_numbers, select, unpack

seeded = settings(derandomize=True, deadline=None, max_examples=150)
WORDS = st.lists(st.text("ab\0é ", max_size=9), max_size=30)


@seeded
@given(WORDS, st.randoms())
def test_a_packed_column_gives_back_its_cells(words, random):
    rows, (codes, cells) = [random.randrange(len(words)) for _ in words], coded(pack(words))
    assert cells[codes].tolist() == words
    assert unpack(select(pack(words), np.array(rows, int))).tolist() == [words[row] for row in rows]


@seeded
@given(st.lists(st.text("aé \t,", max_size=12), min_size=1), st.sampled_from(" \t,"))
def test_lines_are_cut_as_python_cuts_them(lines, separator):
    expected = [line.split(None if separator == " " else separator) for line in lines]
    cut = Lines("\n".join([*lines, ""]), separator)
    assert cut.widths.tolist() == list(map(len, expected))
    places = range(min(filter(None, cut.widths), default=0))[::-1]
    for place, column in zip(places, cut.columns(places), strict=True):
        assert unpack(column).tolist() == [cells[place] for cells in expected if cells]
        codes, distinct = cut.coded(place)
        assert distinct[codes].tolist() == unpack(column).tolist()


@seeded
@given(st.lists(st.text("0123456789", max_size=21) | st.text("019.+-e", max_size=5), min_size=1, max_size=4))
def test_plain_numbers_are_pythons(cells):
    try:
        expected = list(map(float, cells))
    except ValueError:
        assert plain_numbers(pack(cells)) is None
    else:
        assert plain_numbers(pack(cells)).tolist() == expected


def test_a_long_column_of_numbers_loses_none():
    values = np.random.default_rng(0).normal(size=20_000).tolist()
    assert plain_numbers(pack(map(repr, values))).tolist() == values


def test_equal_texts_have_one_code_whether_or_not_they_are_one_object():
    values = np.array(["".join(["chr", str(each % 3)]) for each in range(9)] * 2 + [np.nan], object)[::-1]
    for found, expected in zip(factorize(values), pd.factorize(values), strict=True):
        assert found.tolist() == expected.tolist()


@pytest.mark.parametrize("separator", ["\t", ",", ";", " "])
@pytest.mark.parametrize(
    "odd",
    [
        "",
        "x|1|2",
        "\n",
        "# a note",
        "#x|1|2",
        "|1|2",
        "||",
        " x | 1|2 ",
        '"x\ny"|1|2',
        "é|1|2",
        "x|1",
        "x|1|2|",
    ],
)
def test_plain_lines_are_read_as_they_are_one_by_one(tmp_path, monkeypatch, separator, odd):
    rows = [f"rs{row}|{row}|-0.{row}" for row in range(60)]
    (path := tmp_path / "t").write_text(
        "\n".join(["ID|A|B", *rows, odd, *rows]).replace("|", separator), "utf-8"
    )
    monkeypatch.setattr(tables, "PART_ROWS", 7)

    def outcome():
        try:
            table = tables.read_table(path, ["ID"])
        except InputError as error:
            return str(error)
        return table.lines.tolist(), [table.text(name).tolist() for name in table.columns]

    found = outcome()
    monkeypatch.setattr(tables, "plain_lines", lambda lines, layout: None)
    assert found == outcome()
