"""Tables keyed by sample, or by pair: files, pandas objects, and arrays in the order of the genotype rows.

`samples` is always the genotype file's DataFrame, with text columns FID ("" if the format has none) and IID.
"""

import logging
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.paths import user_path
from gwsel.io.sample_ids import Ids, find_samples, first_rows, genotype_source, match_samples
from gwsel.io.table_layout import NUMBER
from gwsel.io.tables import Keep, Table, frame_table, is_missing, is_path, lists_of, positions, read_table
from gwsel.io.turned import read_turned

log = logging.getLogger(__name__)

IID_NAMES = ("IID", "ID", "EID", "F.EID", "PARTICIPANT.EID", "PARTICIPANT ID", "SAMPLE_ID")
# The IID and the FID of LDAK and of Oxford's .sample files, which may have ID_1 alone.
PAIRS = {"ID2": "ID1", "ID_2": "ID_1", "ID_1": "FID"}
ID_NAMES = ("FID", *IID_NAMES, "ID1", *PAIRS)
HEADERS = ("FID", *IID_NAMES, "ID1+ID2", "ID_1+ID_2", "ID_1+MISSING")
PEDIGREE = ("SID", "PAT", "MAT")
SUMMARY_ROWS = ("total", "totals", "sum", "mean", "average")
_KIN_IIDS = ("IID1", "ID1", "IID2", "ID2")
_KIN_IDS = (*_KIN_IIDS, "FID1", "FID2", "FID")


@dataclass(frozen=True)
class SampleTable:
    """`names` are the columns beside the IDs; `rows` gives each sample's row of `table`, or -1.

    `types` are those of an Oxford file's columns: D and C for covariates, and P and B for traits.
    `categories` are the columns that the table itself declares categorical.
    """

    table: Table
    names: list[str]
    ids: Ids
    rows: np.ndarray
    types: dict[str, str] = field(default_factory=dict)
    categories: list[str] = field(default_factory=list)

    def by_sample(self, values: np.ndarray, absent: float = np.nan) -> np.ndarray:
        """Turn one value a row into one a sample."""
        return np.where(self.rows >= 0, values[self.rows], absent)

    def value_column(self, name: str) -> str:
        """The column `name`, or else the only one."""
        if name not in self.table and len(self.names) == 1:
            return self.names[0]
        return self.table.columns[self.table.position(name)]


def read_sample_table(source: Any, samples: pd.DataFrame, what: str, keep: Keep | None = None) -> SampleTable:
    """Read a table with one row a sample. Unnamed columns are called after `what`: PHENO1, PHENO2, ...

    Unless `keep` chooses, a file that has a column called `what` is read for that column alone.
    """
    keep = keep or (lambda columns: [what] if positions(columns, what) else columns)
    table, names, ids, types = _read(source, samples, what, keep, has_values=True)
    table.require_rows()
    if not names:
        raise InputError(f"{table.source} has no column beside the sample IDs")
    first = first_rows(ids.keys, ids.keys)
    distinct = np.flatnonzero(first == np.arange(len(table)))
    # This comes first, since IDs that a spreadsheet has rounded are repeated too.
    rows = match_samples(table.take(distinct), ids.take(distinct), samples)
    for row in np.flatnonzero(first != np.arange(len(table)))[:1]:
        raise InputError(
            f"{table.where(row)}: sample {ids.label(row)} is already on "
            f"{table.line_word} {table.lines[first[row]]}"
        )
    if (rows < 0).all():
        raise InputError(nothing_in_common(table, ids, samples))
    categories = [name for name, kind in types.items() if kind == "D"]
    if isinstance(source, pd.DataFrame | pd.Series):
        categories += map(str, pd.DataFrame(source).select_dtypes("category").columns)
    return SampleTable(table, names, ids, rows, types, categories)


def read_sample_list(lists: Any, samples: pd.DataFrame) -> np.ndarray:
    """The mask of the samples in any of some files, in a table, a sequence of IIDs or (FID, IID) pairs, or a mask."""
    return np.logical_or.reduce([_listed(source, samples) for source in lists_of(lists, samples["IID"])])


def _listed(source: Any, samples: pd.DataFrame) -> np.ndarray:
    if not is_path(source) and not isinstance(source, pd.DataFrame):
        if isinstance(source, pd.Series) and source.dtype.kind == "b":
            flags = read_sample_table(source, samples, "list")
            return flags.by_sample(flags.table.numbers(flags.names[0])) == 1
        items = list(source)
        if items and isinstance(items[0], bool | np.bool_):
            return _aligned(pd.DataFrame(items), samples, "the sample mask").iloc[:, 0].to_numpy(bool)
        pairs = bool(items) and np.ndim(items[0]) == 1
        source = pd.DataFrame(items, columns=["FID", "IID"] if pairs else ["IID"])
    table, _, ids, _ = _read(source, samples, "list", lambda columns: (), has_values=False)
    distinct = np.unique(first_rows(ids.keys, ids.keys))
    listed = match_samples(table.take(distinct), ids.take(distinct), samples, is_list=True) >= 0
    if len(table) and not listed.any():
        for name in () if table.has_header else table.columns:
            table.refuse(
                first_rows(samples["IID"].to_numpy(object), table.text(name)) >= 0,
                name,
                "a sample's IID, but no row is a sample's FID and IID; add a header that names the IID column",
            )
        log.warning("%s and %s have no sample in common", table.source, genotype_source(samples))
    return listed


def read_folds(
    source: Any, samples: pd.DataFrame, analysed: np.ndarray | None = None
) -> tuple[np.ndarray, list[str]]:
    """Each analysed sample's fold, 0 to K-1, and the K labels, numbers in numeric order.

    `analysed` indexes `samples`; by default all of them are analysed.
    """
    folds = source if isinstance(source, SampleTable) else read_sample_table(source, samples, "fold")
    table, name = folds.table, folds.value_column("FOLD")
    analysed = np.arange(len(samples)) if analysed is None else analysed
    rows = folds.rows[analysed]
    if (rows < 0).any():
        raise InputError(
            f"{table.source} gives no fold for sample {Ids.of(samples).label(analysed[rows.argmin()])} "
            f"(analysed samples without one: {(rows < 0).sum()})"
        )
    table = table.take(rows)
    (values, words), text = table.parse(name), table.text(name)
    missing = is_missing(text) | (values == -9)
    table.refuse(missing, name, "but every analysed sample needs a fold")
    if words.mean() < 0.5:
        table.refuse(
            words | (values != np.round(values)) | np.isinf(values), name, "which is not a fold number"
        )
    codes, labels = pd.factorize(text if words.any() else values.astype(np.int64), sort=True)
    if len(labels) < 2:
        raise InputError(f"{table.source} puts all analysed samples in one fold; at least 2 are needed")
    return codes.astype(np.int64), [str(label) for label in labels]


def _read(
    source: Any, samples: pd.DataFrame, what: str, keep: Keep, has_values: bool
) -> tuple[Table, list[str], Ids, dict[str, str]]:
    """The table, the names of its value columns, its rows' IDs, and its columns' types."""
    if is_path(source):
        table = (read_turned(user_path(source), samples) if has_values else None) or read_table(
            source, HEADERS, headerless="columns", keep=lambda names: [*ID_NAMES, "", *keep(names)]
        )
        if not table.has_header:
            table = _name_columns(table, samples, what, has_values)
    else:
        table = frame_table(_with_id_columns(source, samples, what), f"the {what} table", ID_NAMES)
    if "" in table and not table.find(*IID_NAMES, *PAIRS):
        table = _with_row_names(table, samples)
    iid = table.find(*IID_NAMES, *PAIRS)
    if iid is None:
        raise table.lacks("IID column")
    fid = table.find(PAIRS.get(iid.upper(), "FID"))
    ids = Ids(table.text(fid) if fid else None, table.text(iid))
    if ids.fid is not None and (ids.fid == "").all():
        ids = Ids(None, ids.iid)
    if types := _oxford_types(table, ids, iid, samples):
        table, ids = table.take(np.arange(1, len(table))), ids.take(np.arange(1, len(table)))
    if ids.fid is not None and (ids.iid == "").any():
        is_family = first_rows(samples["FID"].to_numpy(object), ids.fid) >= 0
        table.refuse((ids.iid == "") & (ids.fid != "") & is_family, iid, "but its FID is that of a sample")
    notes = _not_samples(table, ids, samples)
    if notes.any():
        log.warning(
            "%s: skipped a row that names no sample (%d in all)",
            table.where(int(notes.argmax())),
            notes.sum(),
        )
        table, ids = table.take(~notes), ids.take(~notes)
    # An unnamed column holds the row numbers that R and pandas write.
    names = [name for name in table.columns if name not in (fid, iid, "") and name.upper() not in PEDIGREE]
    return table, [name for name in names if not (types and name.lower() == "missing")], ids, types


def _with_row_names(table: Table, samples: pd.DataFrame) -> Table:
    """Take the column without a name for the IIDs. R and pandas write the rows' numbers there unless told otherwise."""
    names = table.text("").tolist()
    if all(map(str.isdecimal, names)) and min(map(int, names), default=0) <= len(names):
        raise InputError(
            f"{table.source} has no IID column, and its first column could hold row numbers or IDs; "
            "call the column of sample IDs IID"
        )
    if samples["IID"].isin(table.columns).any():
        raise InputError(f"{table.source}: the first row has a cell fewer than the others, and is no header")
    return replace(table, columns=[name or "IID" for name in table.columns])


def _oxford_types(table: Table, ids: Ids, iid: str, samples: pd.DataFrame) -> dict[str, str]:
    """The column types in the second line of a .sample file.

    Under another header, that line is taken for a sample if one is called 0.
    """
    if list(ids.iid[:1]) != ["0"] or (iid.upper() not in PAIRS and (samples["IID"] == "0").any()):
        return {}
    first = table.take(np.array([0]))
    types = {table.columns[i]: first.text(table.columns[i])[0] for i in table.cells if table.columns[i]}
    return types if set(types.values()) <= set("0DCPB") else {}


def _not_samples(table: Table, ids: Ids, samples: pd.DataFrame) -> np.ndarray:
    """Find rows that hold units or totals and not a sample. Their values would change how a column is read."""
    notes = ids.iid == ""
    for row in range(len(table))[-3:]:
        labels = {ids.iid[row], "" if ids.fid is None else ids.fid[row]}
        if any(label.lower().rstrip(":") in SUMMARY_ROWS for label in labels):
            notes[row] |= not (samples["IID"] == ids.iid[row]).any()
    return notes


def _name_columns(table: Table, samples: pd.DataFrame, what: str, has_values: bool) -> Table:
    """Without a header the IDs are FID and IID, as in PLINK 1, or IID if only that names samples."""
    file, width = Ids.of(samples), len(table.columns)
    if not has_values:
        # A list may rightly name nobody, so matches cannot tell its layout.
        return replace(table, columns=["FID", "IID", *table.columns[2:]] if width > 1 else ["IID"])
    found = {1: find_samples(Ids(None, table.text("1")), file)}
    if width >= 3:
        found[2] = find_samples(Ids(table.text("1"), table.text("2")), file)
    n_ids = 2 if 2 in found and ((found[2] >= 0).any() or (found[1] < 0).all()) else 1
    if len(table) and not (found[n_ids] == 0).any():
        first = table.take(np.array([0]))
        cells = [first.text(name)[0] for name in table.columns]
        if not any(map(NUMBER.fullmatch, cells)) and not any(map(str.isdigit, cells[0])):
            raise InputError(
                f"{table.where(0)}: this is neither a header nor a sample of {genotype_source(samples)}; "
                "a header must call the column of sample IDs IID"
            )
    values = [f"{what.upper()}{i + 1}" for i in range(width - n_ids)]
    return replace(table, columns=[*["FID", "IID"][-n_ids:], *values])


def _with_id_columns(source: Any, samples: pd.DataFrame, what: str) -> pd.DataFrame:
    has_index = isinstance(source, pd.Series | pd.DataFrame)
    if not has_index:
        source = np.asarray(source)
        if source.ndim not in (1, 2):
            raise InputError(
                f"the {what} table must be a path, a pandas object, or an array of 1 or 2 dimensions"
            )
    frame = pd.DataFrame(source)
    if list(frame.columns) == list(range(frame.shape[1])):
        frame = frame.set_axis([f"{what.upper()}{i + 1}" for i in range(frame.shape[1])], axis=1)
    index = frame.index
    if any(str(name).upper().removeprefix("#") in (*IID_NAMES, *PAIRS) for name in frame.columns):
        is_fid = str(index.name).upper() == "FID" and "FID" not in frame.columns
        return frame.reset_index() if is_fid else frame
    if index.nlevels > 2:
        raise InputError(f"the {what} table must be indexed by IID, or by FID and IID")
    if index.name is None and index.dtype.kind in "iu":
        if index.equals(pd.RangeIndex(len(index))):
            frame = _aligned(frame, samples, f"the {what} table")
            if has_index and _are_shuffled_numbers(samples["IID"]):
                raise InputError(
                    f"the index of the {what} table could be row numbers or IDs, and "
                    f"{genotype_source(samples)} has those IDs in another order; if IDs, name it IID, "
                    "and if not, give an array"
                )
            return frame.assign(FID=samples["FID"].to_numpy(), IID=samples["IID"].to_numpy())
        if index.max() < len(samples):
            raise InputError(
                f"the index of the {what} table could be row numbers or IDs; if IDs, name it IID"
            )
    levels = ["FID", "IID"][-index.nlevels :]
    if [str(name).upper() for name in index.names] == ["IID", "FID"]:
        levels.reverse()
    return frame.rename_axis(levels).reset_index()


def _are_shuffled_numbers(iid: pd.Series) -> bool:
    numbers = list(map(str, range(len(iid))))
    return iid.tolist() != numbers and set(iid.tolist()) == set(numbers)


def _aligned(frame: pd.DataFrame, samples: pd.DataFrame, what: str) -> pd.DataFrame:
    if len(frame) != len(samples):
        raise InputError(
            f"{what} has {len(frame)} rows and no sample IDs, so it needs one row for each of the "
            f"{len(samples)} samples of {genotype_source(samples)}"
        )
    return frame


def nothing_in_common(table: Table, ids: Ids, samples: pd.DataFrame) -> str:
    return (
        f"{table.source} and {genotype_source(samples)} have no sample in common: "
        f"their first are {ids.label(0)} and {Ids.of(samples).label(0)}"
    )


def read_kinship(source: Any, samples: pd.DataFrame, cutoff: float) -> tuple[np.ndarray, np.ndarray]:
    """The pairs (m, 2) of positions in `samples` whose kinship is at least `cutoff`, and that kinship (m,).

    `source` is a DataFrame, plink2's .kin0, KING's .kin or .kin0, or UK Biobank's list of relatives.
    Pairs with a sample that is not in `samples` are left out.
    """
    if is_path(source):
        table = read_table(source, _KIN_IIDS, keep=_kinship_columns)
        # The mark of the header line stays on its name when a spreadsheet moves the column.
        table = replace(table, columns=[name.removeprefix("#") for name in table.columns])
    else:
        table = frame_table(pd.DataFrame(source), "the kinship table", _KIN_IDS)
    # plink2 writes -inf or nan for a sample without heterozygous calls.
    kinship, words = table.parse("KINSHIP")
    table.refuse(words, "KINSHIP", "which is not a number")
    if is_path(source):
        table.refuse(table.text("KINSHIP") == "", "KINSHIP", "but a pair needs a kinship")
    if np.isnan(kinship).all():
        table.refuse(np.isnan(kinship), "KINSHIP", "and no other row has a kinship either")
    table.refuse(kinship > 0.75, "KINSHIP", "but kinship is 0.5 for identical twins and 0.25 for siblings")
    pairs = _find_pairs(table, samples)
    kept = (kinship >= cutoff) & (pairs >= 0).all(axis=1) & (pairs[:, 0] != pairs[:, 1])
    pairs, first = np.unique(np.sort(pairs[kept], axis=1), axis=0, return_index=True)
    return pairs, kinship[kept][first]


def _kinship_columns(columns: list[str]) -> list[str]:
    return [name for name in columns if name.removeprefix("#").upper() in (*_KIN_IDS, "KINSHIP")]


def _find_pairs(table: Table, samples: pd.DataFrame) -> np.ndarray:
    """(rows, 2): the position in `samples` of each row's two samples, or -1."""
    iids, fids = [], []
    for side in "12":
        iid = table.find(f"IID{side}", f"ID{side}")
        if iid is None:
            raise table.lacks(f"column IID{side}")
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
