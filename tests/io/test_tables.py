import csv
import gzip
import io
import sys
import tracemalloc

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from gwsel.errors import InputError
from gwsel.io.tables import read_table
from tests.support.sample_tables import written

CLEAN = "FID\tIID\tY\nf\t007\t1.5\nf\tNA\t-0.25\ng\tc\tNA\n"
COMMAS = CLEAN.replace("\t", ",")
LAYOUTS = {
    "clean": CLEAN,
    "commas": COMMAS,
    "commas and spaces": CLEAN.replace("\t", ", "),
    "semicolons and decimal commas": CLEAN.replace("\t", ";").replace(".", ","),
    "spaces and decimal commas": CLEAN.replace("\t", " ").replace(".", ","),
    "aligned": "  " + CLEAN.replace("\t", "   \t "),
    "no-break spaces": CLEAN.replace("\t", "\xa0"),
    "spaces in the header only": CLEAN.replace("\t", " ", 2),
    "quotes": '"FID","IID","Y"\n"f","007","1,5"\n"f","NA","-0,25"\n"g","c",""\n',
    "quotes and spaces": '"FID" "IID" "Y"\n"f" "007" 1.5\n"f" "NA" -0.25\n"g" "c" NA\n',
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "hash and lower case": CLEAN.replace("FID\tIID\tY", "#fid\tiid\ty"),
    "numpy header": "# " + CLEAN,
    "empty rows": COMMAS.replace("\n", "\n,,\n\n  \n"),
    "trailing separators": COMMAS.replace("\n", ",,\n"),
    "title": "Traits by IID, wave 2\t\t\n\n" + CLEAN,
    "title as wide as the table": "Traits by IID\n" + CLEAN.replace("\t", " "),
    "comments": "# one row for each IID\n#k=1\n" + CLEAN + "# the end\n",
    "separator line": "sep=,\n" + COMMAS,
    "code fence": "```\n" + CLEAN + "```\n",
    "write.table": '"FID" "IID" "Y"\n"a" "f" "007" 1.5\n"b" "f" "NA" -0.25\n"c" "g" "c" NA\n',
    "write.table without quotes": "FID\tIID\tY\n2\tf\t007\t1.5\n5\tf\tNA\t-0.25\n9\tg\tc\tNA\n",
    "wrapped headings": '"Seen\non",FID,IID,"Age\n\n(y)",Y\n,f,007,,1.5\n,f,NA,,-0.25\n,g,c,,\n',
    "a cell of two lines": 'FID IID NOTE Y\nf 007 "no\nIID" 1.5\nf NA a -0.25\ng c a NA\n',
    "row numbers": ",FID,IID,Y\n0,f,007,1.5\n1,f,NA,-0.25\n2,g,c,\n",
}


def assert_clean(table):
    assert list(table.text("IID")) == ["007", "NA", "c"]
    assert list(table.text("FID")) == ["f", "f", "g"]
    assert_array_equal(table.numbers("Y"), [1.5, -0.25, np.nan])


def numbers(folder, cells, separator="\t"):
    text = f"IID{separator}Y\n" + "".join(f"s{separator}{cell}\n" for cell in cells)
    return read_table(written(folder, text), ["IID"]).numbers("Y")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_give_the_clean_result(tmp_path, layout):
    assert_clean(read_table(written(tmp_path, LAYOUTS[layout]), ["FID", "IID"]))


def test_gzip_whole_and_truncated(tmp_path):
    path = tmp_path / "t.TSV.GZ"
    path.write_bytes(gzip.compress(CLEAN.encode()))
    assert_clean(read_table(path, ["IID"]))
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(InputError, match="cannot read"):
        read_table(path, ["IID"])


def test_workbook(tmp_path, monkeypatch):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    book.active.append(["Notes on the study"])
    sheet = book.create_sheet("data")
    for row in (
        ["Title"],
        [],
        ["FID", "IID", "Y", "N"],
        ["f", "007", 1.5, 12],
        ["f", "NA", -0.25],
        ["g", "c"],
    ):
        sheet.append(row)
    book.save(path)
    table = read_table(path, ["IID"])
    assert_clean(table)
    assert (list(table.lines), table.text("N")[0]) == ([4, 5, 6], "12")
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match="several sheets"):
        read_table(path, ["IID"])
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(InputError, match=r'pip install "\.\[excel\]"'):
        read_table(path, ["IID"])


def test_preamble_and_kept_columns(tmp_path):
    path = written(tmp_path, "#pgs_id=X\n#trait=rsID count\nrsID\ta\tb\nrs1\t1\t2\n")
    table = read_table(path, ["rsID"], keep=lambda columns: ["B"])
    assert table.preamble == ["#pgs_id=X", "#trait=rsID count"]
    assert (table.columns, list(table.cells), table.numbers("b")[0]) == (["rsID", "a", "b"], [0, 2], 2)


def test_a_wide_file_takes_the_memory_of_the_columns_that_are_kept(tmp_path):
    header, row = "\t".join(["IID", *(f"c{i}" for i in range(200))]), "s" + "\t1.25" * 200
    path = written(tmp_path, "\n".join([header, *[row] * 1200]))
    for kept, most in [(2, 0.7), (200, 3)]:
        tracemalloc.start()
        table = read_table(path, ["IID"], keep=lambda columns, kept=kept: columns[1 : kept + 1])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < most * path.stat().st_size and table.numbers("c1").sum() == 1500


def test_a_cell_that_spells_a_column_name_is_data(tmp_path):
    table = read_table(written(tmp_path, "IID STATE AGE\na ID 30\nb WA 40\n"), ["IID", "ID"])
    assert list(table.text("STATE")) == ["ID", "WA"]


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1,234.5", "2,000", "12"], "\t", [1234.5, 2000, 12]),
        (["1.234,5", "2.000", "0,5"], ";", [1234.5, 2000, 0.5]),
        (["1,234", "2"], ";", [1.234, 2]),
        (["1.712", "1.655"], ";", [1.712, 1.655]),
        (["1,234", "0,5"], "\t", [1.234, 0.5]),
        (["1\xa0232,43", "1'000", "−2", "1E-3"], ";", [1232.43, 1000, -2, 0.001]),
        (["", "nA", "NaN", ".", "#N/A", "null", "None", "-9"], "\t", [*[np.nan] * 7, -9]),
    ],
)
def test_notations(tmp_path, cells, separator, expected):
    assert_array_equal(numbers(tmp_path, cells, separator), expected)


@pytest.mark.parametrize(
    ("cells", "separator", "message"),
    [
        (["1", "tall"], "\t", "line 3: Y is 'tall', which is not a number"),
        (["1", "1_3"], "\t", "line 3: Y is '1_3', which is not a number"),
        (["1", "-inf"], "\t", "line 3: Y is '-inf', which is not finite"),
        (["987", "1,234"], "\t", "line 3: .* decimals or thousands"),
        (["987", "1.234"], ";", "line 3: .* decimals or thousands"),
        (["1.5", "2.5", "3,5"], "\t", "line 4: .* mixes decimal commas and points"),
    ],
)
def test_doubtful_numbers_are_refused(tmp_path, cells, separator, message):
    with pytest.raises(InputError, match=message):
        numbers(tmp_path, cells, separator)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("IID A B\na 1 2\nb 2\nc 1 2\n", "line 3: 2 cells, but the header has 3"),
        ("IID,Y\na,1\nb,2,5\nc,1\n", "line 3: 3 cells, but the header has 2"),
        ("IID Y\n1000011 1 2\n1000025 3 4\n", "line 2: 3 cells, but the header has 2"),
        ('IID,"A\nB",Y\na,1,x\n', "line 3: Y is 'x'"),
        ('IID,Y\na,1\n"b,2\nc,3\n', "line 3: a quotation mark"),
        ("1 0.5\n2 0.7\nIID Y\nx 0.1\n", "line 1: this looks like data"),
        ("a 1\n", "no header line"),
        ("IID Y Y\na 1 2\n", "2 columns named Y"),
        ("IID Y2\na 1\n", r"no column Y \(did you mean Y2\?\)"),
        ("\0".join("IID\tY\na\t1\n"), "not UTF-8"),
    ],
)
def test_faults_name_their_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_table(written(tmp_path, text), ["IID"]).numbers("Y")


def test_absent_file(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*nothing"):
        read_table(tmp_path / "nothing", ["IID"])


def test_line_numbers_pass_blocks_blank_rows_and_cells_of_two_lines(tmp_path):
    text = 'IID,Y,NOTE\na,1,"two\nlines"\n\n' + "b,2,\n" * 2000 + "c,oops,\n"
    with pytest.raises(InputError, match="line 2005: Y is 'oops'"):
        read_table(written(tmp_path, text), ["IID"]).numbers("Y")


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    rows=st.lists(
        st.tuples(
            st.text("aZ07é_-,; \"'", min_size=1, max_size=6).filter(lambda name: name == name.strip()),
            st.floats(allow_nan=False, allow_infinity=False),
            st.integers(0, 2),
        ),
        min_size=1,
        max_size=8,
    ),
    separator=st.sampled_from("\t,; "),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.booleans(),
)
def test_whatever_is_written_is_read_back(tmp_path_factory, rows, separator, end, quoting, title):
    out = io.StringIO(newline="")
    out.write(f"Wave two{end}" * title)
    writer = csv.writer(out, delimiter=separator, lineterminator=end, quoting=quoting)
    writer.writerow(["IID", "Y"])
    lines = []
    for name, value, blanks in rows:
        out.write(end * blanks)
        writer.writerow([name, repr(value).replace(".", "," if separator == ";" else ".")])
        lines.append(out.getvalue().count(end))
    table = read_table(written(tmp_path_factory.getbasetemp(), out.getvalue()), ["IID"])
    assert list(zip(table.text("IID"), table.numbers("Y"), strict=True)) == [row[:2] for row in rows]
    assert list(table.lines) == lines


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(["IID", "Y", "1", "0,5", *'\t\n\n ,;"#.-\0']), max_size=25))
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, parts):
    path = written(tmp_path_factory.getbasetemp(), "".join(parts))
    try:
        table = read_table(path, ["IID"], headerless="columns")
        assert all(len(table.parse(name)[0]) == len(table) for name in table.columns)
    except InputError as error:
        assert str(path) in str(error)
