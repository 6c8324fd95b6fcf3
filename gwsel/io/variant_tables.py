"""Lists of variants, penalty factors and grids of λ.

`variants` is the genotype file's DataFrame, with a text column ID whose values can repeat.
"""

import logging
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.sample_ids import first_rows
from gwsel.io.tables import Table, frame_table, is_path, listing, read_table

log = logging.getLogger(__name__)

ID_NAMES = ("ID", "SNP", "RSID", "VARIANT_ID")
FACTOR_NAMES = ("FACTOR", "PENALTY_FACTOR")


def read_variant_list(source: Any, variants: pd.DataFrame) -> np.ndarray:
    """The mask of the listed variants; an ID stands for every variant that has it.

    `source` is a table with an ID column, a file of IDs as PLINK takes it, a sequence of IDs, or a mask.
    """
    if not is_path(source) and not isinstance(source, pd.DataFrame):
        source = pd.Series(list(source))
        if source.dtype.kind == "b":
            _require_aligned(len(source), variants, "the variant mask")
            return source.to_numpy(bool, copy=True)
    table, known = _list_table(source), variants["ID"].tolist()
    ids = _ids_of(table, known)
    listed = np.fromiter(map(ids.__contains__, known), bool, len(known))
    if len(table) and not listed.any():
        log.warning("%s names none of the variants, whose IDs look like %s", table.source, listing(known[:3]))
    return listed


def read_variant_ids(source: Any) -> set[str]:
    """The IDs of a list as `read_variant_list` takes it, for variants that are never all at hand."""
    if not is_path(source) and not isinstance(source, pd.DataFrame):
        source = pd.Series(list(source))
        if source.dtype.kind == "b":
            raise InputError("variants that are streamed cannot be chosen by a mask; give their IDs")
    return _ids_of(_list_table(source), [])


def _list_table(source: Any) -> Table:
    if is_path(source):
        return read_table(source, ID_NAMES, headerless="words", keep=lambda columns: ())
    frame = source.to_frame("ID") if isinstance(source, pd.Series) else source
    return frame_table(frame, "the variant list", ID_NAMES)


def _ids_of(table: Table, known: list[str]) -> set[str]:
    ids = set(table.text(_id_column(table)).tolist())
    if not table.has_header:
        # An ID can hold a comma or a semicolon, so these separate only words that name no variant.
        ids.update(part.strip('"') for word in ids.difference(known) for part in re.split("[,;]", word))
    return ids


def read_penalty_factors(source: Any, variants: pd.DataFrame) -> np.ndarray:
    """Each variant's penalty factor, 1 unless given.

    `source` is a table ID FACTOR, a Series or dict by ID, or an array with one factor a variant.
    """
    table = _factor_table(source)
    others = [name for name in table.columns if name and name.upper() not in ID_NAMES]
    name = table.find(*FACTOR_NAMES) or (others[0] if len(others) == 1 else "FACTOR")
    factors = table.numbers(name, required=True)
    table.refuse(factors < 0, name, "but a penalty factor cannot be negative")
    if not is_path(source) and table.columns == ["FACTOR"]:
        _require_aligned(len(factors), variants, table.source)
        return factors
    ids = table.text(_id_column(table))
    table.refuse(ids == "", _id_column(table), "but a factor needs a variant")
    table.refuse(
        factors != factors[first_rows(ids, ids)], name, "but an earlier row gives this ID another factor"
    )
    rows = first_rows(ids, variants["ID"].to_numpy(object))
    if (rows < 0).all():
        raise InputError(
            f"{table.source} names none of the variants, whose IDs look like {variants['ID'].iloc[0]}"
        )
    log.info("Penalty factors for %d variants from %s; the others have 1", (rows >= 0).sum(), table.source)
    return np.where(rows >= 0, factors[rows], 1.0)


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


def _factor_table(source: Any) -> Table:
    if is_path(source):
        table = read_table(source, (*ID_NAMES, *FACTOR_NAMES), headerless="columns")
        if not len(table):
            raise InputError(f"{table.source} has no rows of data")
        if not table.has_header and len(table.columns) != 2:
            raise InputError(f"{table.source} needs two columns, ID and FACTOR, or a header that names them")
        return table if table.has_header else replace(table, columns=["ID", "FACTOR"])
    if not isinstance(source, pd.DataFrame):
        by_id = isinstance(source, dict | pd.Series)
        source = pd.Series(source if by_id else np.ravel(source)).to_frame("FACTOR")
    if source.index.dtype.kind not in "iu" and "ID" not in source.columns:
        source = source.rename_axis("ID").reset_index()
    return frame_table(source, "the table of penalty factors", ID_NAMES)


def _id_column(table: Table) -> str:
    return table.find(*ID_NAMES) or ("ID" if table.has_header else "1")


def _require_aligned(count: int, variants: pd.DataFrame, what: str) -> None:
    if count != len(variants):
        raise InputError(f"{what} has {count} values and no IDs, but there are {len(variants)} variants")
