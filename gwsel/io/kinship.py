"""Tables of pairs of samples: plink2's .kin0, KING's .kin and .kin0, and UK Biobank's list of relatives."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.sample_ids import Ids, first_rows, genotype_source, match_samples
from gwsel.io.sample_tables import nothing_in_common
from gwsel.io.tables import Table, frame_table, is_path, listing, read_table

log = logging.getLogger(__name__)

_IID_NAMES = ("IID1", "ID1", "IID2", "ID2")
_ID_NAMES = (*_IID_NAMES, "FID1", "FID2", "FID")


def read_kinship(source: Any, samples: pd.DataFrame, cutoff: float) -> tuple[np.ndarray, np.ndarray]:
    """The pairs (m, 2) of positions in `samples` whose kinship is at least `cutoff`, and that kinship (m,).

    `source` is a path or a DataFrame. Pairs with a sample that is not in `samples` are left out.
    """
    if is_path(source):
        table = read_table(source, _IID_NAMES, keep=_wanted)
        # The mark of the header line stays on its name when a spreadsheet moves the column.
        table = replace(table, columns=[name.removeprefix("#") for name in table.columns])
    else:
        table = frame_table(pd.DataFrame(source), "the kinship table", _ID_NAMES)
    # plink2 writes -inf or nan for a sample without heterozygous calls.
    kinship, words = table.parse("KINSHIP")
    table.refuse(words, "KINSHIP", "which is not a number")
    if is_path(source):
        table.refuse(table.column("KINSHIP") == "", "KINSHIP", "but a pair needs a kinship")
    if np.isnan(kinship).all():
        table.refuse(np.isnan(kinship), "KINSHIP", "and no other row has a kinship either")
    table.refuse(kinship > 0.75, "KINSHIP", "but kinship is 0.5 for identical twins and 0.25 for siblings")
    pairs = _find_pairs(table, samples)
    kept = (kinship >= cutoff) & (pairs >= 0).all(axis=1) & (pairs[:, 0] != pairs[:, 1])
    pairs, first = np.unique(np.sort(pairs[kept], axis=1), axis=0, return_index=True)
    return pairs, kinship[kept][first]


def _wanted(columns: list[str]) -> list[str]:
    return [name for name in columns if name.removeprefix("#").upper() in (*_ID_NAMES, "KINSHIP")]


def _find_pairs(table: Table, samples: pd.DataFrame) -> np.ndarray:
    """(rows, 2): the position in `samples` of each row's two samples, or -1."""
    iids, fids = [], []
    for side in "12":
        iid = table.find(f"IID{side}", f"ID{side}")
        if iid is None:
            raise InputError(
                f"{table.source} has no column IID{side}; its columns are {listing(table.columns)}"
            )
        iids.append(table.text(iid))
        table.refuse(iids[-1] == "", iid, "but a pair needs two samples")
        fid = table.find(f"FID{side}", "FID")
        fids.append(table.text(fid) if fid else np.full(len(table), "", object))
    if not len(table):
        return np.zeros((0, 2), np.int64)
    ids = Ids.of(pd.DataFrame({"FID": np.concatenate(fids), "IID": np.concatenate(iids)}, dtype=object))
    distinct, codes = np.unique(first_rows(ids.keys, ids.keys), return_inverse=True)
    mentions = table.take(distinct % len(table))
    rows = match_samples(mentions, ids.take(distinct), samples, is_list=True)
    if (rows < 0).all():
        raise InputError(nothing_in_common(table, ids, samples))
    positions = np.full(len(distinct), -1)
    positions[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
    if absent := np.count_nonzero(positions < 0):
        log.info(
            "%s names %s samples that are not in %s", table.source, f"{absent:,}", genotype_source(samples)
        )
    return positions[codes].reshape(2, -1).T
