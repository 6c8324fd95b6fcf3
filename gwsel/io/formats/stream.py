"""Reading genotypes once, from first to last, in blocks of bounded size."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial

import numpy as np
import pandas as pd

from gwsel.genotypes.rows import Rows, settle, with_room
from gwsel.io.formats.joined import PLACES_A_FILE, JoinedSource
from gwsel.io.formats.source import GenotypeSource, Reader


def files_of(source: GenotypeSource) -> list[GenotypeSource]:
    return source.parts if isinstance(source, JoinedSource) else [source]


def places_of(files: range) -> range:
    """Those of all the variants in a run of a source's files."""
    return range(files.start * PLACES_A_FILE, files.stop * PLACES_A_FILE)


def stream(
    source: GenotypeSource, size: int, samples: np.ndarray | None = None, places: range | None = None
) -> Iterator[tuple[pd.DataFrame, Reader]]:
    """The `source.blocks` that hold these `places`, or all. The rows are over `samples`, and in memory.

    Unlike `source.variants`, `.encoding` and `.chromosome_set`, this never lists the whole source.
    """
    places = places_of(range(len(files_of(source)))) if places is None else places

    def settled(read: Reader, chosen: np.ndarray, calls: bool = False) -> Rows:
        with with_room(size * len(source.samples)):
            return settle(read(chosen, calls))

    with closing(source.blocks(size, samples, places.start)) as blocks:
        for table, read in blocks:
            if table.index[0] >= places.stop:
                return
            yield table.iloc[: places.stop - table.index[0]], partial(settled, read)
