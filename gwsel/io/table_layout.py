"""Finding a table's header and separator, and streaming its rows with their line numbers."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from gwsel.errors import InputError
from gwsel.io.cells import Lines
from gwsel.io.optional import import_optional
from gwsel.io.paths import open_text
from gwsel.runtime.ledger import reading

Row = tuple[int, list[str]]

SEPARATORS = ("\t", ";", ",", " ")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
HEAD_LINES = 200  # The header lies within this many lines.
TRIAL_ROWS = 20  # A separator is judged on this many rows.
NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Layout:
    """The separator " " stands for any white space. The header fills the lines from `start` up to `end`."""

    separator: str
    width: int
    header: list[str] | None = None
    start: int = 0
    end: int = 0


@contextmanager
def open_table(
    path: Path, expect: Collection[str], headerless: str
) -> Iterator[tuple[Layout, list[str], Iterator[str]]]:
    """The layout, the lines above the header, and those below. `headerless` is as for `read_table`.

    It may also be "row names": the header is then known to have no cell above those, if the rows have any.
    """
    words = headerless == "words"
    expected = {name.casefold() for name in expect}
    is_workbook = path.suffix.lower() in WORKBOOKS
    with (
        nullcontext(iter(_sheet_lines(path, expected)))
        if is_workbook
        else open_text(path, "backslashreplace") as lines
    ):
        head = list(itertools.islice(lines, HEAD_LINES))
        if "".join(head[:2]).count("\0") > len("".join(head[:2])) // 4:
            raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8 or as .xlsx")
        layout = _find_header(head, expected, headerless == "row names") or (
            Layout(" ", 1) if words else _without_header(head)
        )
        if layout.header is None and headerless == "columns":
            layout = _above_row_names(head) or layout
        preamble = [text.rstrip("\n") for text in head[: layout.start]]
        _refuse_data_above_header(path, layout, preamble)
        yield layout, preamble, itertools.chain(head[layout.end :], lines)


def _sheet_lines(path: Path, expected: set[str]) -> list[str]:
    """The workbook's table as tab-separated lines, one a row of the sheet."""
    calamine = import_optional("python_calamine", "excel")
    try:
        with reading(path), calamine.CalamineWorkbook.from_path(path) as book:
            sheets = {
                n: book.get_sheet_by_name(n, load_merged_cells=False).to_python(skip_empty_area=False)
                for n in book.sheet_names
            }
    except calamine.CalamineError as error:
        raise InputError(f"cannot read {path} as a workbook: {error}") from error
    texts = {
        name: ["\t".join(map(_cell_text, row)) for row in rows] for name, rows in sheets.items() if any(rows)
    }
    tables = [name for name, text in texts.items() if _find_header(text[:HEAD_LINES], expected)] or [*texts]
    if len(tables) > 1:
        raise InputError(f"{path} has several sheets ({', '.join(tables)}); save the one to read on its own")
    return texts[tables[0]] if tables else []


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    text = " ".join(str(value).split())
    return '"' + text.replace('"', '""') + '"' if text.startswith('"') else text


def _reader(lines: Iterable[str], separator: str, strict: bool = False):  # type: ignore[no-untyped-def]
    if separator == " ":
        lines = (line.strip().replace("\t", " ").replace("\xa0", " ") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _is_filler(cells: list[str]) -> bool:
    """Whether a row that does not fit the table is empty, a comment or a code fence."""
    return not "".join(cells).strip() or cells[0].startswith(("#", "```"))


def _fits(cells: list[str], width: int) -> bool:
    """Whether a row has `width` cells, apart from empty ones at its end."""
    return len(cells) >= width and not "".join(cells[width:]).strip()


def plain_lines(lines: list[str], layout: Layout) -> Lines | None:
    """The lines if each is one of `read_rows` as it stands: with no quotes, as wide as the table, and not a note."""
    if '"' in (text := "".join(lines)) or (layout.separator == " " and not text.isascii()):
        return None
    cut = Lines(text, layout.separator)
    if len(cut.widths) != len(lines) or (cut.widths != layout.width).any():
        return None
    initials = cut.text[cut.starts[cut.firsts]]
    # A row that starts with anything else may be blank or a note.
    is_data = (initials > ord("#")) & (initials < 128) & (initials != ord(layout.separator))
    return cut if is_data.all() else None


def read_rows(path: Path, lines: Iterable[str], layout: Layout) -> Iterator[Row]:
    """The rows in the `lines` that follow line `layout.end`."""
    reader, line, width = _reader(lines, layout.separator, strict=True), layout.end + 1, layout.width
    try:
        for cells in reader:
            plain = len(cells) == width and cells[0].strip()[:1] not in ("", "#")
            if plain or (_fits(cells, width) and "".join(cells).strip() and cells[0].split(" ")[0] != "#"):
                yield line, cells
            elif not _is_filler(cells):
                raise InputError(f"{path}, line {line}: {_misfit(layout, len(cells))}")
            line = layout.end + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: a quotation mark does not enclose a whole cell ({error})"
        ) from None


def _misfit(layout: Layout, count: int) -> str:
    others = "the header has" if layout.header else "the file has no known header, and most rows have"
    hint = "every column needs a name, and a value that holds the separator needs quotes"
    if count < layout.width:
        hint = "write NA for a missing value, and start a note with #"
    return f"{count} cell{'s' * (count != 1)}, but {others} {layout.width}; {hint}"


def read_words(lines: Iterable[str]) -> Iterator[Row]:
    for line, text in enumerate(lines, 1):
        if not _is_filler([text]):
            yield from ((line, [word.strip(',;"')]) for word in text.split())


def _trial_rows(lines: Iterable[str], separator: str) -> list[list[str]]:
    rows = itertools.filterfalse(_is_filler, _reader(lines, separator))
    with suppress(csv.Error):
        return list(itertools.islice(rows, TRIAL_ROWS))
    return []


def _find_header(head: list[str], expected: set[str], is_short: bool = False) -> Layout | None:
    """The row and separator that give expected names and suit the rows below; a title may hold one too."""
    best, best_score = None, (False, 0, 0.0)
    for start, line in enumerate(head):
        folded = line.casefold()
        # An open quotation mark carries the row on to the next line.
        if line.count('"') % 2 == 0 and not any(name.split("+")[0] in folded for name in expected):
            continue
        lines = [re.sub(r'^ *("?)#+ *', r"\1", line), *head[start + 1 :]]
        for separator in SEPARATORS:
            reader, names = _reader(lines, separator), []
            with suppress(csv.Error):
                names = [" ".join(cell.split()) for cell in next(reader)]
            if not (found := _count_expected(names, expected)):
                continue
            rows = _trial_rows(lines[reader.line_num :], separator)
            if rows and _count_expected(rows[0], expected) and not any(map(NUMBER.fullmatch, rows[0])):
                continue
            while not names[-1]:
                names.pop()
            names = [""] * _have_row_names(rows, len(names), is_short or line.startswith('"')) + names
            share = sum(_fits(cells, len(names)) for cells in rows) / len(rows) if rows else 1.0
            if (score := (share > 0.5, found, share)) > best_score and (share > 0.5 or line[:2] != "# "):
                best, best_score = Layout(separator, len(names), names, start, start + reader.line_num), score
    return best


def _count_expected(cells: list[str], expected: set[str]) -> int:
    names = [name for cell in cells if (name := cell.strip().casefold())]
    return len(expected & {*names, "+".join(names[:2])})


def _have_row_names(rows: list[list[str]], width: int, is_sure: bool) -> bool:
    """Whether the rows start with names that have no heading, as R's write.table writes them.

    Unless that `is_sure`, as from R's quotes, they must be row numbers, to be told from a mistake.
    """
    if {len(cells) for cells in rows} != {width + 1} or not any(cells[-1].strip() for cells in rows):
        return False
    return is_sure or (all(cells[0].isdecimal() for cells in rows) and len(rows[0][0]) < 3)


def _above_row_names(head: list[str]) -> Layout | None:
    """A first line that names all columns but the first, as R and pandas write a table whose row names are its IDs."""
    start = next((number for number, line in enumerate(head) if not _is_filler([line])), 0)
    below = _without_header(head[start + 1 :])
    for cells in _trial_rows(head[start : start + 1], below.separator):
        names = [" ".join(cell.split()) for cell in cells]
        while not names[-1]:
            names.pop()
        names = names[1:] if names[0] == "" else names
        if len(names) == below.width - 1 and all(names) and not any(map(NUMBER.fullmatch, names)):
            return Layout(below.separator, below.width, ["", *names], start, start + 1)
    return None


def _without_header(head: list[str]) -> Layout:
    """The separator that cuts most rows into the same number of cells."""
    best, best_count = Layout(" ", 1), 0
    for separator in SEPARATORS:
        rows = _trial_rows(head, separator)
        # In "fam id 0,5" the comma is a decimal mark.
        if not rows or (separator == "," and " " in rows[0][0].strip()):
            continue
        size, count = Counter(map(len, rows)).most_common(1)[0]
        if size > 1 and count > max(best_count, len(rows) // 2):
            filled = (
                i + 1 for cells in rows if len(cells) == size for i, cell in enumerate(cells) if cell.strip()
            )
            best, best_count = Layout(separator, max(filled)), count
    return best


def _refuse_data_above_header(path: Path, layout: Layout, preamble: list[str]) -> None:
    """Sorting a file moves its header down, and the rows above it would be lost as a title."""
    for index, line in enumerate(preamble):
        for cells in _trial_rows([line], layout.separator):
            filled = [cell.strip() for cell in cells if cell.strip()]
            if len(filled) != layout.width:
                continue
            if any(map(NUMBER.fullmatch, filled)) or all(re.fullmatch(r"\S*\d\S*", cell) for cell in filled):
                raise InputError(
                    f"{path}, line {index + 1}: this looks like data, but the header is below it, on line "
                    f"{layout.start + 1}; put the header first"
                )
