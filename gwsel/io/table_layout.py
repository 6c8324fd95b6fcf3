"""Finding a table's header and separator, and streaming its rows with their line numbers."""

import csv
import gzip
import itertools
import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from gwsel.errors import InputError
from gwsel.io.optional import import_optional

Row = tuple[int, list[str]]

SEPARATORS = ("\t", ";", ",", " ")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
HEAD_LINES = 200  # The header lies within this many lines.
TRIAL_ROWS = 20  # A separator is judged on this many rows.
NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Layout:
    """`header` is None if there is none; `width` is the number of columns; " " stands for any white space."""

    separator: str
    header: list[str] | None
    width: int
    preamble: list[str]


ONE_COLUMN = Layout(" ", None, 1, [])


@contextmanager
def open_table(path: Path, expect: Collection[str], words: bool) -> Iterator[tuple[Layout, Iterator[Row]]]:
    """The layout, and the rows below the header. With `words`, a headerless file has a row a word."""
    expected = {name.casefold() for name in expect}
    try:
        with _open_lines(path, expected) as lines:
            head = list(itertools.islice(lines, HEAD_LINES))
            if "".join(head[:2]).count("\0") > len("".join(head[:2])) // 4:
                raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8 or as .xlsx")
            layout = _find_header(head, expected) or (ONE_COLUMN if words else _without_header(head))
            _refuse_data_above_header(path, layout)
            skipped = len(layout.preamble) + (layout.header is not None)
            body = itertools.chain(head[skipped:], lines)
            if words and layout.header is None:
                yield layout, _numbered_words(body)
            else:
                yield layout, _numbered_rows(path, body, layout.separator, skipped)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def is_filler(cells: list[str]) -> bool:
    """Whether a row that does not fit the table is empty, a comment or a code fence."""
    return not "".join(cells).strip() or cells[0].startswith(("#", "```"))


def fits(cells: list[str], width: int) -> bool:
    """Whether a row has `width` cells, apart from empty ones at its end."""
    return len(cells) >= width and not "".join(cells[width:]).strip()


@contextmanager
def _open_lines(path: Path, expected: set[str]) -> Iterator[Iterator[str]]:
    suffix = path.suffix.lower()
    if suffix in WORKBOOKS:
        yield iter(_sheet_lines(path, expected))
    else:
        opener = gzip.open if suffix in (".gz", ".bgz") else open
        with opener(path, "rt", encoding="utf-8-sig", errors="backslashreplace") as file:
            yield file


def _sheet_lines(path: Path, expected: set[str]) -> list[str]:
    """The workbook's table as tab-separated lines, one a row of the sheet."""
    calamine = import_optional("python_calamine", "excel")
    try:
        with calamine.CalamineWorkbook.from_path(path) as book:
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
        lines = (line.strip().replace("\t", " ").replace("\xa0", " ") for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _numbered_rows(path: Path, lines: Iterable[str], separator: str, skipped: int) -> Iterator[Row]:
    reader, line = _reader(lines, separator, strict=True), skipped + 1
    try:
        for cells in reader:
            yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: a quotation mark does not enclose a whole cell ({error})"
        ) from None


def _numbered_words(lines: Iterable[str]) -> Iterator[Row]:
    for line, text in enumerate(lines, 1):
        if not is_filler([text]):
            for word in text.split():
                yield line, [word.strip(',;"')]


def _trial_rows(lines: Iterable[str], separator: str) -> list[list[str]]:
    try:
        rows = (cells for cells in _reader(lines, separator) if not is_filler(cells))
        return list(itertools.islice(rows, TRIAL_ROWS))
    except csv.Error:
        return []


def _names(line: str, separator: str) -> list[str]:
    """The cells of a line as column names, without PLINK's `#` and without empty ones at the end."""
    rows = _trial_rows([re.sub(r'^ *("?)#+ *', r"\1", line)], separator)
    names = [" ".join(cell.split()) for cell in rows[0]] if rows else []
    while names and not names[-1]:
        names.pop()
    return names


def _find_header(head: list[str], expected: set[str]) -> Layout | None:
    """The line and separator that give expected names and suit the rows below; a title may hold one too."""
    best, best_score = None, (False, 0, 0.0)
    for index, line in enumerate(head):
        folded = line.casefold()
        if not any(name in folded for name in expected):
            continue
        for separator in SEPARATORS:
            names = _names(line, separator)
            found = len(expected.intersection(name.casefold() for name in names))
            if not found:
                continue
            rows = _trial_rows(head[index + 1 :], separator)
            if rows and _could_be_header(rows[0], expected):
                continue
            share = sum(fits(cells, len(names)) for cells in rows) / len(rows) if rows else 1.0
            score = (share > 0.5, found, share)
            if score > best_score and (share > 0.5 or not line.startswith("# ")):
                preamble = [text.rstrip("\n") for text in head[:index]]
                best, best_score = Layout(separator, names, len(names), preamble), score
    return best


def _could_be_header(cells: list[str], expected: set[str]) -> bool:
    names = {cell.strip().casefold() for cell in cells}
    return bool(names & expected) and not any(map(NUMBER.fullmatch, names))


def _without_header(head: list[str]) -> Layout:
    """The separator that cuts most rows into the same number of cells."""
    best, best_count = ONE_COLUMN, 0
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
            best, best_count = Layout(separator, None, max(filled), []), count
    return best


def _refuse_data_above_header(path: Path, layout: Layout) -> None:
    """Sorting a file moves its header down, and the rows above it would be lost as a title."""
    for index, line in enumerate(layout.preamble):
        for cells in _trial_rows([line], layout.separator):
            filled = [cell.strip() for cell in cells if cell.strip()]
            if len(filled) != layout.width:
                continue
            if any(map(NUMBER.fullmatch, filled)) or all(re.fullmatch(r"\S*\d\S*", cell) for cell in filled):
                raise InputError(
                    f"{path}, line {index + 1}: this looks like data, but the header is below it, on line "
                    f"{len(layout.preamble) + 1}; put the header first"
                )
