"""Matching the rows of a table to the samples of a genotype file."""

import itertools
import logging
import re
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd

from gwsel.caching import cached_property
from gwsel.errors import InputError
from gwsel.io.tables import Table

log = logging.getLogger(__name__)

_MONTH = "((jan|febr?)(uary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|oct(ober)?|(sept?|nov|dec)(ember)?)"
_NUMBER = re.compile(r"-?\d+(\.\d*)?(e[-+]?\d\d?)?")
# The forms into which a spreadsheet turns an ID beyond recovery, and the IDs to which it does that.
_DESTROYED = {
    "a rounded number": (r"\d([.,]\d+)?e\+\d+", r"\d+(e\d+)?"),
    "a date": (
        rf"\d+[- ]{_MONTH}([- ]\d+)?|{_MONTH}-\d\d|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d"
        r"|\d{4}-\d\d-\d\d( [\d:]+)?",
        rf"\d{{1,4}}([-/.]\d{{1,4}}){{1,2}}|{_MONTH}-?\d+|\d+-?{_MONTH}",
    ),
}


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
    return np.fromiter(map(first.get, wanted.tolist(), itertools.repeat(-1)), np.int64, len(wanted))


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
    elif file.fid is not None and (rows < 0).any() and "_" in "".join(ids.iid):
        # A list that comes from a VCF names the samples FID_IID.
        joined = first_rows(ids.iid, file.joined("_"))
        rows = np.where((rows >= 0) | np.isin(joined, rows), rows, joined)
    return rows


def match_samples(table: Table, ids: Ids, samples: pd.DataFrame, is_list: bool = False) -> np.ndarray:
    """For each sample, its row of `table` (whose IDs are `ids`, all distinct), or -1. A doubtful match is an error.

    A sample that a table misses is counted as left out, but one that a list misses would go unnoticed.
    """
    file, source = Ids.of(samples), genotype_source(samples)
    rows = find_samples(ids, file)
    found = np.flatnonzero(rows >= 0)
    if "SID" in samples:
        # As in PLINK 2, a row stands for all samples of its individual.
        found = found[~pd.Index(file.keys[found]).duplicated()]
    uses = np.bincount(rows[found], minlength=len(table))
    if (uses > 1).any():
        row = int(uses.argmax())
        one, other = found[rows[found] == row][:2]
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
        if (rows < 0).any():
            left = (table.take(spare), ids.take(spare), file.take(np.flatnonzero(rows < 0)), source)
            _refuse_changed_ids(*left)
            _check_families(*left, refuse=is_list and samples["IID"].is_unique)
    return rows


def _without_families(ids: Ids, file: Ids) -> bool:
    """Whether the table's family IDs had nothing to be compared with."""
    return ids.fid is not None and (file.fid is None or ((file.fid == "0").all() and (ids.fid != "0").all()))


def _refuse_changed_ids(table: Table, ids: Ids, file: Ids, source: str) -> None:
    """Among the rows and samples left over, look for IDs that a spreadsheet or R has rewritten."""
    remedy = "write the IDs as the genotype file does, and save them as text"
    rows = find_samples(_plain_ids(ids), _plain_ids(file))
    for sample in np.flatnonzero(rows >= 0)[:1]:
        raise InputError(
            f"{table.where(rows[sample])}: {ids.label(rows[sample])} is not in {source}, but "
            f"{file.label(sample)} is; the IDs seem to have been retyped or saved as numbers, so {remedy}"
        )
    for kind, (after, before) in _DESTROYED.items():
        suspects = np.flatnonzero(_has_form(ids, after))
        if len(suspects) and (_has_form(file, before) & ~_has_form(file, after)).any():
            raise InputError(
                f"{table.where(suspects[0])}: {ids.label(suspects[0])} is not in {source}, and looks like "
                f"an ID that was turned into {kind}; {remedy}"
            )


def _check_families(table: Table, ids: Ids, file: Ids, source: str, refuse: bool) -> None:
    rows = first_rows(ids.iid, file.iid)
    for sample in np.flatnonzero(rows >= 0)[:1]:
        where, count = table.where(rows[sample]), np.count_nonzero(rows >= 0)
        cause = f"as the FIDs differ ({count} such samples); correct the FIDs, or give the IIDs alone"
        if refuse:
            raise InputError(
                f"{where}: {ids.label(rows[sample])} is not {file.label(sample)} of {source}, {cause}"
            )
        log.warning("%s: this is not the sample of %s that has its IID, %s", where, source, cause)


def _has_form(ids: Ids, pattern: str) -> np.ndarray:
    """Which rows have an FID or an IID of this form, alone or as a part of FID_IID."""
    search = re.compile(rf"(?:^|_)(?:{pattern})(?:_|$)", re.IGNORECASE).search
    return np.array([bool(search(name)) for name in ids.joined("_").tolist()])


def _plain_ids(ids: Ids) -> Ids:
    def plain(names: np.ndarray) -> np.ndarray:
        return np.array([_plain(name) for name in names.tolist()], object)

    return Ids(None if ids.fid is None else plain(ids.fid), plain(ids.iid))


def _plain(name: str) -> str:
    """One spelling for 7, 007, 7.0, 7e+00 and R's X7, for 1000 and 1,000, and for a-b, A-B and R's a.b."""
    if name.isdigit():
        return name.lstrip("0") or "0"
    if "_" in name:
        return "_".join(map(_plain, name.split("_")))
    # Files that are joined end to end leave a byte order mark before an ID, and a web page a space of no width.
    name = name.casefold().strip("'=\"\ufeff\u200b").replace(",", "")
    if name[:1] == "x" and name[1:2].isdigit():
        name = name[1:]
    if _NUMBER.fullmatch(name):
        return f"{Decimal(name).normalize():f}"
    return name[:1] + name[1:].replace("-", ".")
