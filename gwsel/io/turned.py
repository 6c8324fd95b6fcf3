"""Tables with a column for each sample, such as the phenotype BED and the covariates of QTLtools and tensorQTL."""

import itertools
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.cells import pack
from gwsel.io.paths import open_text
from gwsel.io.sample_ids import Ids, find_samples
from gwsel.io.table_layout import TRIAL_ROWS, open_table, read_rows
from gwsel.io.tables import Table

# A header names at least this many of the samples, or half of them.
_FEWEST_NAMED = 10
_CELL = re.compile(r'[^\s,;"]+')
_BED_START = re.compile(r"#*chr\w* \w*(start|tss)\w* \w*(end|stop)\w* ", re.IGNORECASE)


@dataclass(frozen=True)
class TurnedTable(Table):
    """It has a row for each sample, as any other. Its `lines` are the file's columns.

    `labels` has the cells before the samples' in each line of the file. If it `is_bed`, they name and place a gene.
    """

    labels: Table = field(kw_only=True)
    is_bed: bool = field(kw_only=True)

    def fault(self, row: int, name: str, cause: str) -> InputError:
        line = self.labels.lines[[*self.columns[1:], name].index(name) % len(self.labels)]
        return InputError(
            str(super().fault(row, name, cause)).replace(", column ", f", line {line}, column ", 1)
        )


def _header(path: Path, file: Ids) -> tuple[str, bool, bool] | None:
    """A cell of the header, whether that is a BED's, and whether it starts with a sample.

    None if the samples are not in the columns.
    """
    with open_text(path) as text:
        head = (_CELL.findall(line) for line in itertools.islice(text, TRIAL_ROWS) if line[:2] != "##")
        starts = [(len(cells), cells if place < 5 else cells[:1]) for place, cells in enumerate(head)]
    wide = [cells for width, cells in starts if 2 * width > max(width for width, _ in starts)]
    if len(wide) < 2:
        return None
    if _BED_START.match(" ".join(wide[0][:5]).removeprefix("# ")):
        return wide[0][-1], True, False
    rows = find_samples(Ids(None, np.array(wide[0], object)), file)
    # The first line of a table without a header may hold numbers that are IDs too, but the next starts with one.
    is_ordinary = wide[1][0] in file.iid or (file.fid is not None and wide[1][0] in file.fid)
    if is_ordinary or np.count_nonzero(rows >= 0) < max(2, min(_FEWEST_NAMED, len(rows) / 2)):
        return None
    return max((wide[0][row] for row in rows[rows >= 0]), key=len), False, bool((rows == 0).any())


def read_turned(path: Path, samples: pd.DataFrame) -> TurnedTable | None:
    """None if the file is not such a table. A pipe cannot be looked at first, so it never is."""
    if not path.is_file() or not (found := _header(path, file := Ids.of(samples))):
        return None
    with open_table(path, [found[0]], "row names" if found[2] else "refuse") as (layout, _, body):
        header, is_bed = np.array(layout.header, object), found[1]
        named = find_samples(Ids(None, header), file)
        first = max(4 if is_bed else 1, named[named >= 0].min(initial=len(header)) % len(header))
        lines, labels = [], []
        cells: dict[int, np.ndarray | bytes] = {0: header[first:]}
        for line, row in read_rows(path, body, layout):
            lines.append(line)
            labels.append([cell.strip() for cell in row[: 4 if is_bed else 1]])
            cells[len(cells)] = pack(row[first : len(header)])
    if not lines:
        raise InputError(f"{path} has no rows of data")
    names = ["CHROM", "START", "END", "NAME"][-len(labels[0]) :]
    known = Table(str(path), names, dict(enumerate(np.array(labels, object).T)), np.array(lines))
    known.refuse(known.text("NAME") == "", "NAME", "but each line needs a name")
    known.refuse(pd.Index(["IID", *known.text("NAME")]).duplicated()[1:], "NAME", "as on an earlier line")
    places, decimal = 1 + np.arange(first, len(header)), "," if layout.separator == ";" else "."
    columns = ["IID", *known.text("NAME")]
    return TurnedTable(
        str(path), columns, cells, places, decimal=decimal, line_word="column", labels=known, is_bed=is_bed
    )
