"""Which group each variant belongs to: the user's sets, or genes.

`variants` is the genotype file's DataFrame. A result has a name for each of them, which is empty for none.
"""

import logging
from typing import Any

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.chromosomes import ChromosomeSet
from gwsel.io.genes import Genes
from gwsel.io.tables import Table, frame_table, is_path, listing
from gwsel.io.variant_tables import ID_NAMES, id_column, read_by_id, require_aligned, rows_by_id

log = logging.getLogger(__name__)

GROUP_NAMES = ("GROUP", "SET", "GENE")
_NO_GROUP = ("", "NA", "N/A", "#N/A", "NAN", "NULL", "NONE", ".", "-")


def read_groups(source: Any, variants: pd.DataFrame) -> np.ndarray:
    """`source` is a table ID GROUP, a Series or dict by ID, or a sequence with one name a variant."""
    table = read_by_id(source, variants, GROUP_NAMES) if is_path(source) else _given_groups(source, variants)
    name = table.find(*GROUP_NAMES) or "GROUP"
    table = table.take(~pd.Series(table.text(name), dtype=str).str.upper().isin(_NO_GROUP).to_numpy())
    rows = rows_by_id(table, variants, name, names := table.text(name), "group")
    codes, distinct = pd.factorize(names)
    plain = pd.Series(distinct, dtype=str).str.normalize("NFKC").str.casefold().str.rstrip(".")
    table.refuse(
        plain.duplicated().to_numpy()[codes],
        name,
        "but an earlier row spells this name a little differently; use one spelling, or distinct names",
    )
    if absent := set(table.text(id_column(table))).difference(variants["ID"].tolist()):
        count, examples = f"{len(absent) + table.n_skipped:,}", listing(sorted(absent)[:3])
        log.info("%s has %s IDs that the genotypes lack, such as %s", table.source, count, examples)
    return _reported(np.where(rows >= 0, names[rows], ""), table.source)


def groups_of_genes(genes: Genes, variants: pd.DataFrame, species: ChromosomeSet) -> np.ndarray:
    """A variant inside several genes goes to the shortest, so that a gene within another keeps its variants."""
    positions, names = variants["POS"].to_numpy(), np.full(len(variants), "", object)
    theirs, ours = species.names(genes.chromosomes), species.names(variants["CHROM"])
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
