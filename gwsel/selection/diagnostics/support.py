"""A user's support: some variants, and perhaps the signs of their effects."""

from typing import Any

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.sample_ids import first_rows
from gwsel.io.tables import frame_table, is_path, listing, read_table
from gwsel.io.variant_tables import ID_NAMES, read_variant_list


def read_support(source: Any, variants: pd.DataFrame) -> tuple[np.ndarray, np.ndarray | None]:
    """Positions in `variants`, and their signs if `source` has a column BETA.

    `source` is a list of variants as `--extract` takes it, or a Series or dict of effects by ID.
    """
    if isinstance(source, dict) or (isinstance(source, pd.Series) and source.dtype.kind in "fi"):
        source = pd.Series(source).rename_axis("ID").reset_index(name="BETA")
    elif not is_path(source) and not isinstance(source, pd.DataFrame):
        source = pd.Series(list(source))
        source = (
            variants.loc[read_variant_list(source, variants), ["ID"]]
            if source.dtype == bool
            else source.to_frame("ID")
        )
    if is_path(source):
        table = read_table(source, ID_NAMES, headerless="words")
    else:
        table = frame_table(source, "the support", ID_NAMES)
    if not len(table):
        raise InputError(f"{table.source} names no variant")
    support = np.flatnonzero(read_variant_list(source, variants))
    column = table.find(*ID_NAMES) or "1"
    found = variants["ID"].take(support).to_numpy(object)
    unknown = set(table.text(column)) - set(found)
    if not table.has_header:
        unknown = {part.strip('"') for word in unknown for part in word.replace(";", ",").split(",")}
    if absent := sorted(unknown - {"", *found}):
        raise InputError(
            f"{table.source} names variants that are not in the genotypes or fail the QC: {listing(absent, 5)}"
        )
    if "BETA" not in table:
        return support, None
    effects = table.numbers("BETA", required=True)
    rows = first_rows(table.text(column), found)
    signs = np.sign(effects[rows])
    if "EFFECT_ALLELE" in table:
        theirs = table.text("EFFECT_ALLELE")[rows]
        same, swapped = (
            theirs == variants[name].take(support).to_numpy(object)
            for name in ("EFFECT_ALLELE", "OTHER_ALLELE")
        )
        table.take(rows).refuse(~same & ~swapped, "EFFECT_ALLELE", "which is no allele of this variant")
        signs = np.where(same, signs, -signs)
    if not signs.any():
        raise InputError(f"{table.source} has no BETA other than 0")
    return support[signs != 0], signs[signs != 0]
