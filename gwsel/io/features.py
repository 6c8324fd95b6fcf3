"""Reading numbers by variant, such as annotations or another study's summary statistics."""

import logging
from typing import Any

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.tables import Table, is_path, listing, read_table
from gwsel.io.variant_tables import sieve_of, table_by_id
from gwsel.io.weights import IDS, PLACES, first_given, read_places

log = logging.getLogger(__name__)

MAX_FEATURES = 100
# The spellings of the columns that name a variant, best first: as scoring files and association programs have them.
_IDS = (*IDS, "VARIANT_ID", "MarkerName")
_PLACES = (*PLACES, ("CHROM", "GENPOS"), ("chromosome", "base_pair_location"), ("chromosome", "position"))
_ALLELES = (
    ("effect_allele", "other_allele"),
    ("ALT", "REF"),
    ("A1", "A2"),
    ("ALLELE1", "ALLELE0"),
    ("Allele1", "Allele2"),
)
_NAMING = {name.upper() for name in (*_IDS, *(name for pair in (*_PLACES, *_ALLELES) for name in pair))}
_TRUTHS = {"TRUE": 1.0, "FALSE": 0.0, "YES": 1.0, "NO": 0.0}


def read_features(source: Any, cohort: pd.DataFrame) -> tuple[str, pd.DataFrame | None, pd.DataFrame]:
    """What to call a table, its variants, and its numeric columns, with NaN for missing.

    The variants have ID, CHROM, POS and both alleles, as `Weights` has them. They are None for an array in memory.
    A long file gives little more than the rows that may name one of the variants of the `cohort`.
    """
    table = _table(source, cohort)
    table.require_rows()
    columns = {name: _numbers(table, name) for name in table.columns if name and name.upper() not in _NAMING}
    values = pd.DataFrame({name: column for name, column in columns.items() if column is not None})
    if unused := [name for name in columns if name not in values]:
        log.info("%s: no numbers in %s, so not used", table.source, listing(unused))
    if not 0 < values.shape[1] <= MAX_FEATURES:
        raise InputError(
            f"{table.source} has {values.shape[1]} columns of numbers, but --variant-features takes 1 to {MAX_FEATURES}"
        )
    if not is_path(source) and len(columns) == len(table.columns):
        return table.source, None, values
    variants = _variants(table)
    is_new = ~variants.duplicated().to_numpy()
    if not is_new.all():
        is_named = ((variants.ID != ".") | (variants.POS > 0)).to_numpy()
        differs = ~pd.concat([variants, values], axis=1).duplicated().to_numpy()
        if (clashes := is_named & differs & ~is_new).any():
            raise InputError(
                f"{table.where(int(clashes.argmax()))}: an earlier row gives this variant other values"
            )
    return table.source, variants[is_new], values[is_new]


def _table(source: Any, variants: pd.DataFrame) -> Table:
    if not is_path(source):
        frame = pd.DataFrame(pd.Series(source) if isinstance(source, dict) else source)
        return table_by_id(frame, "the table of variant features")
    sieve = sieve_of(variants)

    def may_match(part: Table) -> np.ndarray:
        try:
            positions = read_places(part, _PLACES, _IDS)[1]
        except InputError:
            # The whole column may settle what a part of it leaves in doubt.
            return np.ones(len(part), bool)
        return sieve(first_given(part, _IDS), positions)

    return read_table(source, (*_IDS, *dict.fromkeys(position for _, position in _PLACES)), wanted=may_match)


def _numbers(table: Table, name: str) -> np.ndarray | None:
    """None for a column of words. One that mixes words and numbers is refused."""
    values, words = table.parse(name)
    if not np.isnan(values).all():
        return table.numbers(name) if (words | np.isinf(values)).any() else values
    truths = pd.Series(table.text(name)).str.upper().map(_TRUTHS).to_numpy(float)
    return truths if words.any() and not np.isnan(truths[words]).any() else None


def _variants(table: Table) -> pd.DataFrame:
    chromosomes, positions = read_places(table, _PLACES, _IDS)
    alleles = next((pair for pair in _ALLELES if all(name in table for name in pair)), ("", ""))
    effect, other = (first_given(table, [name] if name else []) for name in alleles)
    return pd.DataFrame(
        {
            "ID": first_given(table, _IDS),
            "CHROM": chromosomes,
            "POS": positions,
            "EFFECT_ALLELE": effect,
            "OTHER_ALLELE": other,
        }
    )
