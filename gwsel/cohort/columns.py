"""From the names that the user gives to columns of the tables of traits and covariates."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from gwsel.errors import InputError
from gwsel.io.sample_tables import SampleTable, read_sample_table
from gwsel.io.tables import Keep, is_path, listing, positions

Names = str | Sequence[str] | None
Column = tuple[SampleTable, str]


def several(covar: Any) -> list[Any]:
    """The tables of --covar. A list of numbers, of rows or of much repeated words is one table."""
    if isinstance(covar, list | tuple) and all(
        is_path(each) or isinstance(each, pd.DataFrame | pd.Series) for each in covar
    ):
        is_words = all(isinstance(each, str) for each in covar) and len(set(covar)) < len(covar) / 2
        return [covar] if is_words else list(covar)
    return [] if covar is None else [covar]


def is_same(one: Any, other: Any) -> bool:
    return one is other or (is_path(one) and is_path(other) and Path(one) == Path(other))


def read_covariate_table(source: Any, place: int, samples: pd.DataFrame, keep: Keep) -> SampleTable:
    """Unnamed columns are COVAR1, COVAR2, ... in the first table, and COVAR2_1, ... in the second."""
    return read_sample_table(source, samples, f"covar{place + 1}_" if place else "covar", keep)


def as_names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else [] if names is None else list(map(str, names))


def expand(names: Names, columns: list[str]) -> list[str]:
    """Those of `columns` that names, lists (A,B), ranges (PC1-PC10) and `all` stand for."""
    return [column for word in _words(names, columns) for column in _meaning(word, columns)]


def find_columns(tables: Sequence[SampleTable], names: Names) -> list[Column]:
    """Each named column once, in its table's own spelling. A name that no table has is refused."""
    columns, found = [column for table in tables for column in table.table.columns], {}
    for word in _words(names, columns):
        is_all = word == "all" and word not in columns
        meant = [
            (t, name) for t in tables for name in (t.names if is_all else _meaning(word, t.table.columns))
        ]
        if not meant and len(tables) > 1:
            sources, known = [t.table.source for t in tables], [name for t in tables for name in t.names]
            raise InputError(f"none of {listing(sources)} has a column {word}; they have {listing(known)}")
        for table, name in meant or [(tables[0], word)]:
            found[id(table), table.table.position(name)] = table, name
    return list(found.values())


def _words(names: Names, columns: list[str]) -> list[str]:
    lists = ([item] if positions(columns, item) else item.split(",") for item in as_names(names))
    return [word.strip() for words in lists for word in words if word.strip()]


def _meaning(word: str, columns: list[str]) -> list[str]:
    if word == "all" and word not in columns:
        return columns
    if found := positions(columns, word):
        return [columns[i] for i in found]
    # The names may hold hyphens themselves, as UK Biobank's 22009-0.1 does.
    for cut in (i for i, mark in enumerate(word) if mark == "-"):
        first, last = positions(columns, word[:cut]), positions(columns, word[cut + 1 :])
        if first and last:
            return columns[first[0] : last[0] + 1]
    return []
