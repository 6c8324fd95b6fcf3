"""Matching the rows of a table to the samples of a genotype file."""

import logging
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.tables import Table

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ids:
    """Object arrays of str; `fid` is None where there are no family IDs."""

    fid: np.ndarray | None
    iid: np.ndarray

    @classmethod
    def of(cls, samples: pd.DataFrame) -> "Ids":
        fid = samples["FID"].to_numpy(object)
        return cls(fid if (fid != "").any() else None, samples["IID"].to_numpy(object))

    def joined(self, mark: str) -> np.ndarray:
        return self.iid if self.fid is None else self.fid + mark + self.iid

    @cached_property
    def keys(self) -> np.ndarray:
        return self.joined("\t")

    def label(self, row: int) -> str:
        return repr(self.iid[row] if self.fid is None else f"{self.fid[row]} {self.iid[row]}")

    def take(self, rows: np.ndarray) -> "Ids":
        return Ids(None if self.fid is None else self.fid[rows], self.iid[rows])


def genotype_source(samples: pd.DataFrame) -> str:
    return str(samples.attrs.get("source", "the genotypes"))


def first_rows(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each of `wanted`, its first position in `keys`, or -1."""
    first = dict(zip(keys[::-1].tolist(), range(len(keys) - 1, -1, -1), strict=True))
    return np.array([first.get(key, -1) for key in wanted.tolist()], np.int64)


def find_samples(ids: Ids, file: Ids) -> np.ndarray:
    """For each sample of `file`, the first row of `ids` that names it, or -1."""
    if ids.fid is not None and file.fid is not None:
        rows = first_rows(ids.keys, file.keys)
        # FID 0 throughout is PLINK's way to have no family IDs.
        if (rows >= 0).any() or not ((ids.fid == "0").all() or (file.fid == "0").all()):
            return rows
    rows = first_rows(ids.iid, file.iid)
    if ids.fid is not None and (rows < 0).any():
        rows[rows < 0] = first_rows(ids.joined("_"), file.iid[rows < 0])
    return rows


def match_samples(table: Table, ids: Ids, samples: pd.DataFrame) -> np.ndarray:
    """For each sample, its row of `table` (whose IDs are `ids`, all distinct), or -1. Doubt is an error."""
    file, source = Ids.of(samples), genotype_source(samples)
    rows = find_samples(ids, file)
    found = np.flatnonzero(rows >= 0)
    uses = np.bincount(rows[found], minlength=len(table))
    if (uses > 1).any():
        row = int(uses.argmax())
        one, other = np.flatnonzero(rows == row)[:2]
        raise InputError(
            f"{table.where(row)}: {ids.label(row)} could be {file.label(one)} or {file.label(other)} "
            f"in {source}" + ("; add an FID column" if ids.fid is None and file.fid is not None else "")
        )
    spare = np.flatnonzero(uses == 0)
    if len(spare) and len(found) and samples.attrs.get("numbered"):
        # IDs from 1, or those of a larger cohort, would each match another sample's row.
        raise InputError(
            f"{table.where(spare[0])}: {ids.label(spare[0])} is no row of {source}, whose rows have no IDs "
            "and count from 0; give the genotypes as a DataFrame indexed by IID, or this table as an array"
        )
    if len(spare):
        rivals = find_samples(ids.take(spare), file) if _without_families(ids, file) else np.array([-1])
        for sample in np.flatnonzero((rivals >= 0) & (rows >= 0))[:1]:
            row = spare[rivals[sample]]
            raise InputError(
                f"{table.where(row)}: {file.label(sample)} in {source} could be {ids.label(row)} or "
                f"{ids.label(rows[sample])}; name the samples FID_IID in the genotype file"
            )
        _check_near_misses(table.take(spare), ids.take(spare), file.take(np.flatnonzero(rows < 0)), source)
    return rows


def _without_families(ids: Ids, file: Ids) -> bool:
    """Whether the table's family IDs had nothing to be compared with."""
    return ids.fid is not None and (file.fid is None or ((file.fid == "0").all() and (ids.fid != "0").all()))


def _check_near_misses(table: Table, ids: Ids, file: Ids, source: str) -> None:
    """Among the rows and samples left over, look for IDs that were changed on the way."""
    if not len(file.iid):
        return
    rows = first_rows(_as_numbers(ids.iid), _as_numbers(file.iid))
    near = np.flatnonzero(rows >= 0)
    if not len(near):
        return
    rewritten = ids.iid[rows[near]] != file.iid[near]
    if ids.fid is not None and file.fid is not None:
        rewritten = _as_numbers(ids.fid[rows[near]]) == _as_numbers(file.fid[near])
    for sample in near[rewritten][:1]:
        raise InputError(
            f"{table.where(rows[sample])}: {ids.label(rows[sample])} is not in {source}, but "
            f"{file.label(sample)} is; the IDs seem to have been saved as numbers, so save them as text"
        )
    log.warning(
        "%s: %s is not %s of %s, as the FIDs differ (%d such samples); without an FID column, IIDs match",
        *(table.where(rows[near[0]]), ids.label(rows[near[0]]), file.label(near[0]), source, len(near)),
    )


def _as_numbers(ids: np.ndarray) -> np.ndarray:
    """IDs as a spreadsheet leaves them: 007 and 7.0 become 7."""
    short = (name.removesuffix(".0") for name in ids.tolist())
    return np.array([name.lstrip("0") if name.isdigit() else name for name in short], object)
