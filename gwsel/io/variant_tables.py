"""Lists of variants, penalty factors, groups and grids of λ.

`variants` is the genotype file's DataFrame, with a text column ID whose values can repeat. A file may list far more
variants than that, as a whole GWAS does, so the rows of the others are dropped while it is read.
"""

import logging
import re
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.chromosomes import ChromosomeSet
from gwsel.io.genes import Genes
from gwsel.io.sample_ids import first_rows
from gwsel.io.tables import Table, frame_table, is_path, listing, lists_of, read_parts, read_table

log = logging.getLogger(__name__)

ID_NAMES = ("ID", "SNP", "RSID", "VARIANT_ID")
FACTOR_NAMES = ("FACTOR", "PENALTY_FACTOR")
GROUP_NAMES = ("GROUP", "SET", "GENE")
_NO_GROUP = ("", "NA", "N/A", "#N/A", "NAN", "NULL", "NONE", ".", "-")

Sieve = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class IdSet:
    """IDs by their sorted `keys`, which are hashes of 8 bytes and the same in every process.

    Between two lists of ten million IDs, a false match has a chance of five in a million.
    """

    keys: np.ndarray

    def holds(self, ids: pd.Series) -> np.ndarray:
        if not len(self.keys):
            return np.zeros(len(ids), bool)
        keys = _keys(ids)
        return self.keys.take(self.keys.searchsorted(keys), mode="clip") == keys


def _keys(ids: np.ndarray | pd.Series) -> np.ndarray:
    return pd.util.hash_array(np.asarray(ids, object), categorize=False)


def read_variant_list(lists: Any, variants: pd.DataFrame) -> np.ndarray:
    """The mask of the listed variants; an ID stands for every variant that has it.

    A list is a table with an ID column, a file of IDs as PLINK takes it, a sequence of IDs, or a mask. There may be
    several files.
    """
    ids = variants["ID"]
    codes, known = pd.factorize(ids.to_numpy(object))
    index, listed = pd.Index(known, object), np.zeros(len(known), bool)
    for source in map(_materialised, lists_of(lists, ids)):
        if _is_mask(source):
            require_aligned(len(source), variants, "the variant mask")
            return source.to_numpy(bool, copy=True)
        n_rows = n_found = 0
        for table in _list_parts(source):
            found = index.get_indexer(pd.Index(_ids_in(table, index), object))
            listed[found[found >= 0]] = True
            n_rows, n_found = n_rows + len(table), n_found + int((found >= 0).sum())
        if n_rows and not n_found:
            log.warning(
                "%s names none of the variants, whose IDs look like %s", table.source, listing(known[:3])
            )
    return listed[codes]


def read_variant_ids(lists: Any) -> IdSet:
    """The IDs of the lists of `read_variant_list`, for variants that are never all at hand."""
    sources = list(map(_materialised, lists_of(lists, None)))
    if any(map(_is_mask, sources)):
        raise InputError("variants that are streamed cannot be chosen by a mask; give their IDs")
    keys = np.concatenate([_keys(_ids_in(table, ())) for source in sources for table in _list_parts(source)])
    keys.sort()
    return IdSet(keys)


def listed_ids(lists: Any) -> list[str]:
    """The IDs of a short list, as they are written."""
    tables = (table for source in lists_of(lists, None) for table in _list_parts(_materialised(source)))
    return [name for table in tables for name in table.text(_id_column(table)).tolist() if name]


def _materialised(source: Any) -> Any:
    return source if is_path(source) or isinstance(source, pd.DataFrame) else pd.Series(list(source))


def _is_mask(source: Any) -> bool:
    return isinstance(source, pd.Series) and source.dtype.kind == "b"


def _list_parts(source: Any) -> Iterator[Table]:
    if is_path(source):
        return read_parts(source, ID_NAMES, headerless="words", keep=lambda columns: [""])
    frame = source.to_frame("ID") if isinstance(source, pd.Series) else source
    return iter([frame_table(frame, "the variant list", ID_NAMES)])


def _ids_in(table: Table, known: Container[str]) -> np.ndarray:
    ids = table.text(_id_column(table))
    if table.has_header:
        return ids
    # An ID can hold a comma or a semicolon, so these separate only words that name no variant.
    joined = (
        word for word in ids.tolist() if ("," in word or ";" in word or '"' in word) and word not in known
    )
    return np.append(
        ids, np.array([part.strip('"') for word in joined for part in re.split("[,;]", word)], object)
    )


def finder(known: pd.Series) -> Callable[[np.ndarray], np.ndarray]:
    """Gives the mask of the values that are `known`. Its index is made on first use, which only a long file has."""
    index = cache(lambda: pd.Index(known.to_numpy(), known.to_numpy().dtype).unique())
    return lambda values: index().get_indexer(pd.Index(values, values.dtype)) >= 0


def sieve_of(variants: pd.DataFrame) -> Sieve:
    """Masks IDs and positions. Variants match only if they share one of these, or have neither."""
    are_ids, are_positions = finder(variants.ID), finder(variants.POS)

    def may_match(ids: np.ndarray, positions: np.ndarray) -> np.ndarray:
        mask = are_positions(positions) & (positions > 0)
        if len(rest := np.flatnonzero(~mask)):
            named = ids[rest] != "."
            mask[rest] = np.where(named, are_ids(ids[rest]), are_positions(positions[rest]))
        return mask

    return may_match


def read_by_id(path: Any, variants: pd.DataFrame, names: tuple[str, ...]) -> Table:
    """A file of IDs and values. Without a header that has one of the `names`, the values take the first."""
    are_known = finder(variants["ID"])
    table = read_table(
        path,
        (*ID_NAMES, *names),
        headerless="columns",
        wanted=lambda part: are_known(part.text(_id_column(part))),
    )
    table.require_rows()
    if not table.has_header and len(table.columns) != 2:
        raise InputError(f"{table.source} needs two columns, ID and {names[0]}, or a header that names them")
    return table if table.has_header else replace(table, columns=["ID", names[0]])


def _rows_by_id(table: Table, variants: pd.DataFrame, name: str, values: np.ndarray, noun: str) -> np.ndarray:
    """Each variant's row of the table, or -1. Rows with the same ID must have the same `values` in column `name`."""
    ids, known = table.text(_id_column(table)), variants["ID"].to_numpy(object)
    table.refuse(ids == "", _id_column(table), f"but a {noun} needs a variant")
    firsts, rows = np.split(first_rows(ids, np.concatenate([ids, known])), [len(ids)])
    table.refuse(
        values != values[firsts],
        name,
        f"but an earlier row gives this ID another {noun}, and it can have only one",
    )
    if (rows < 0).all():
        raise InputError(
            f"{table.source} gives a {noun} to none of the variants, whose IDs look like {listing(known[:3])}"
        )
    return rows


def read_penalty_factors(source: Any, variants: pd.DataFrame) -> np.ndarray:
    """Each variant's penalty factor, 1 unless given.

    `source` is a table ID FACTOR, a Series or dict by ID, or an array with one factor a variant.
    """
    table = read_by_id(source, variants, FACTOR_NAMES) if is_path(source) else _given_factors(source)
    others = [name for name in table.columns if name and name.upper() not in ID_NAMES]
    name = table.find(*FACTOR_NAMES) or (others[0] if len(others) == 1 else "FACTOR")
    factors = table.numbers(name, required=True)
    table.refuse(factors < 0, name, "but a penalty factor cannot be negative")
    if not is_path(source) and table.columns == ["FACTOR"]:
        require_aligned(len(factors), variants, table.source)
        return factors
    rows = _rows_by_id(table, variants, name, factors, "factor")
    log.info("Penalty factors for %d variants from %s; the others have 1", (rows >= 0).sum(), table.source)
    return np.where(rows >= 0, factors[rows], 1.0)


def _given_factors(source: Any) -> Table:
    if not isinstance(source, pd.DataFrame):
        by_id = isinstance(source, dict | pd.Series)
        source = pd.Series(source if by_id else np.ravel(source)).to_frame("FACTOR")
    return table_by_id(source, "the table of penalty factors")


def table_by_id(frame: pd.DataFrame, what: str) -> Table:
    """An index that does not count rows holds the IDs, unless a column does."""
    if frame.index.dtype.kind not in "iu" and not any(
        str(name).upper() in ID_NAMES for name in frame.columns
    ):
        frame = frame.rename_axis("ID").reset_index()
    return frame_table(frame, what, ID_NAMES)


def read_groups(source: Any, variants: pd.DataFrame) -> np.ndarray:
    """The name of each variant's group, which is empty for none.

    `source` is a table ID GROUP, a Series or dict by ID, or a sequence with one name a variant.
    """
    table = read_by_id(source, variants, GROUP_NAMES) if is_path(source) else _given_groups(source, variants)
    name = table.find(*GROUP_NAMES) or "GROUP"
    table = table.take(~pd.Series(table.text(name), dtype=str).str.upper().isin(_NO_GROUP).to_numpy())
    rows = _rows_by_id(table, variants, name, names := table.text(name), "group")
    codes, distinct = pd.factorize(names)
    plain = pd.Series(distinct, dtype=str).str.normalize("NFKC").str.casefold().str.rstrip(".")
    table.refuse(
        plain.duplicated().to_numpy()[codes],
        name,
        "but an earlier row spells this name a little differently; use one spelling, or distinct names",
    )
    if absent := set(table.text(_id_column(table))).difference(variants["ID"].tolist()):
        count, examples = f"{len(absent) + table.n_skipped:,}", listing(sorted(absent)[:3])
        log.info("%s has %s IDs that the genotypes lack, such as %s", table.source, count, examples)
    return _reported(np.where(rows >= 0, names[rows], ""), table.source)


def groups_of_genes(genes: Genes, variants: pd.DataFrame, species: ChromosomeSet) -> np.ndarray:
    """As `read_groups`. A variant inside several genes goes to the shortest, so a nested gene keeps its own."""
    positions, names = variants["POS"].to_numpy(), np.full(len(variants), "", object)
    theirs, ours = species.sequences(genes.chromosomes), species.sequences(variants["CHROM"])
    longest_first = np.argsort(genes.starts - genes.ends, kind="stable")
    for chromosome, own in pd.Series(ours).groupby(ours).indices.items():
        own = own[np.argsort(positions[own], kind="stable")]
        here = longest_first[theirs[longest_first] == chromosome]
        spans = positions[own].searchsorted([genes.starts[here], genes.ends[here] + 1])
        for name, start, stop in zip(genes.names[here], *spans, strict=True):
            names[own[start:stop]] = name
    if (names == "").all():
        raise InputError(
            f"no variant lies in a gene of {genes.source}: it names the chromosomes "
            f"{listing(list(pd.unique(genes.chromosomes)), 3)}, and the genotypes "
            f"{listing(list(variants['CHROM'].unique()), 3)}"
        )
    return _reported(names, genes.source)


def _given_groups(source: Any, variants: pd.DataFrame) -> Table:
    if not isinstance(source, pd.DataFrame | pd.Series | dict):
        require_aligned(len(source), variants, "groups")
        source = pd.Series(source, variants["ID"].to_numpy(object))
    if not isinstance(source, pd.DataFrame):
        source = pd.Series(source).rename_axis("ID").reset_index(name="GROUP")
    return frame_table(source, "the table of groups", (*ID_NAMES, *GROUP_NAMES))


def _reported(names: np.ndarray, source: str) -> np.ndarray:
    grouped = names[names != ""]
    counts = (f"{count:,}" for count in (len(set(grouped)), len(grouped), len(names) - len(grouped)))
    log.info("Groups from %s: %s, with %s variants; %s others stand alone", source, *counts)
    return names


def read_lambdas(source: Any) -> np.ndarray:
    """The distinct values of λ, largest first, from a file (one a line, or a column LAMBDA) or a sequence."""
    if is_path(source):
        table = read_table(source, ["LAMBDA", "LAMBDAS"], headerless="words")
    else:
        table = frame_table(pd.DataFrame({"LAMBDA": np.ravel(source)}), "the list of lambdas")
    if not len(table):
        raise InputError(f"{table.source} holds no value of lambda")
    name = table.find("LAMBDA", "LAMBDAS") or "LAMBDA"
    if not table.has_header:
        table = replace(table, columns=[name])
    lambdas = table.numbers(name, required=True)
    table.refuse(np.diff(table.lines, prepend=-1) == 0, name, "the second value on its line; give one a line")
    table.refuse(lambdas <= 0, name, "but it must be positive")
    return np.unique(lambdas)[::-1].copy()


def _id_column(table: Table) -> str:
    """Without a name for it, a column that has no name holds the IDs, as the row names of R or pandas do."""
    return table.find(*ID_NAMES) or ("" if "" in table else "ID" if table.has_header else "1")


def require_aligned(count: int, variants: pd.DataFrame, what: str) -> None:
    if count != len(variants):
        raise InputError(f"{what} has {count:,} values and no IDs, but there are {len(variants):,} variants")
