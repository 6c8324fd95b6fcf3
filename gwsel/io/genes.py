"""Genes from a GFF3, GTF or BED file."""

import gzip
import os
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd

from gwsel.errors import InputError

_GENE_TYPE = re.compile(r"(.+_)?(pseudo)?gene", re.IGNORECASE)
_NAME_KEYS = ("gene_name", "Name", "gene", "gene_id", "ID")
_GFF3_PAIR = re.compile(r"(?:^|;) *([^\s=;]+)=([^;]*)")
_GTF_PAIR = re.compile(r'(?:^|;) *([^\s=;]+) +(?:"([^"]*)"|([^;\s]*))')

Record = tuple[str, int, int, str]


@dataclass(frozen=True)
class Genes:
    """One entry a gene. `starts` and `ends` count from 1 and are both inside it."""

    source: str
    chromosomes: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    names: np.ndarray


def read_genes(path: str | os.PathLike[str]) -> Genes:
    path = Path(path).expanduser()
    try:
        records = list(_records(path))
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    if not records:
        raise InputError(f"{path} holds no gene")
    table = pd.DataFrame(records)
    return Genes(str(path), *(table[column].to_numpy() for column in table))


def _records(path: Path) -> Iterator[Record]:
    with (gzip.open if path.suffix == ".gz" else open)(
        path, "rt", encoding="utf-8-sig", errors="replace"
    ) as file:
        for number, line in enumerate(file, 1):
            if not line.strip() or line.startswith(("#", "track", "browser")):
                continue
            cells = line.rstrip("\n").split("\t")
            try:
                if len(cells) < 9 or cells[1].isdigit():
                    cells = line.split()
                    yield cells[0], int(cells[1]) + 1, int(cells[2]), cells[3]
                elif _GENE_TYPE.fullmatch(cells[2]):
                    pairs = {k: a or b for k, a, b in _GTF_PAIR.findall(cells[8])}
                    pairs |= {k: unquote(v) for k, v in _GFF3_PAIR.findall(cells[8])}
                    yield (
                        cells[0],
                        int(cells[3]),
                        int(cells[4]),
                        next(pairs[k] for k in _NAME_KEYS if k in pairs),
                    )
            except (ValueError, IndexError, StopIteration):
                raise InputError(f"{path}, line {number}: this is not a line of GFF3, GTF or BED") from None
