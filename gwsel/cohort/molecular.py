"""Molecular traits: thousands of traits of the same samples, each with its place on the genome."""

import logging
import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gwsel.cohort.coding import Codes, likely_codes
from gwsel.cohort.phenotypes import find_columns
from gwsel.errors import InputError
from gwsel.io.genes import IDS_FIRST, NAMES_FIRST, read_genes
from gwsel.io.sample_tables import read_sample_table
from gwsel.io.tables import Table, listing
from gwsel.io.turned import TurnedTable
from gwsel.runtime.options.cis import GeneOptions

log = logging.getLogger(__name__)

_MOST_POOLED = 1_000_000
_VERSION = re.compile(r"(?<=^ENS)(\w+)\.\d+")


@dataclass(frozen=True)
class MolecularTraits:
    """`genes` has GENE, CHROM, POS and END, in the order of the file. Both ends are inside; CHROM is NA if unknown.

    Each gene has its `values` for the samples of the genotype file that are `listed` in the table; NaN is missing.
    """

    source: str
    genes: pd.DataFrame
    values: list[np.ndarray]
    listed: np.ndarray


def read_molecular(samples: pd.DataFrame, options: GeneOptions) -> MolecularTraits:
    """`samples` is the genotype file's table."""
    traits = read_sample_table(options.pheno, samples, "pheno", lambda columns: columns)
    table, codes, listed = traits.table, Codes.of(vars(options)), np.flatnonzero(traits.rows >= 0)
    names = (
        traits.names
        if options.pheno_name is None
        else [name for _, name in find_columns([traits], options.pheno_name)]
    )
    places = _places(table, names, options)
    positions, values = {name: place for place, name in enumerate(table.columns)}, []
    for name in pd.Index(names)[pd.Index(names).duplicated()][:1]:
        raise InputError(f"{table.source} has several columns named {name}")
    trusting, doubts, has_nines = replace(codes, trusted=True), list[tuple[InputError, np.ndarray]](), False
    for name in names:
        # Among thousands of columns a search for each would take longer than its numbers. Its text goes at once.
        own = replace(table, columns=[name], cells={0: table.cells.pop(positions[name])})
        if isinstance(own, TurnedTable):
            own = replace(own, labels=own.labels.take(np.array([positions[name] - 1])))
        numbers = own.numbers(name)
        try:
            decoded = codes.decoded(own, name, numbers)
            has_nines |= bool(np.isnan(decoded[numbers == -9]).any())
        except InputError as error:
            doubts.append((error.with_traceback(None), decoded := trusting.decoded(own, name, numbers)))
        values.append(decoded[traits.rows[listed]])
    _refuse_codes(doubts, values, has_nines)
    log.info("Traits: %s genes in %s genotyped samples", f"{len(names):,}", f"{len(listed):,}")
    return MolecularTraits(table.source, places.rename_axis("GENE").reset_index(), values, listed)


def _refuse_codes(
    doubts: list[tuple[InputError, np.ndarray]], values: list[np.ndarray], has_nines: bool
) -> None:
    """Among thousands of traits, some have a real number that looks like a code. A code stands out in the whole table.

    Each of the `doubts` has a trait's fault and its numbers. The table `has_nines` if -9 is the code of another trait.
    """
    if not doubts:
        return
    step = 1 + len(values) * len(values[0]) // _MOST_POOLED
    extremes = [[np.nanmin(own), np.nanmax(own)] for _, own in doubts]
    pool = np.concatenate([*(own[::step] for own in values), *extremes])
    codes = [*likely_codes(pool[~np.isnan(pool)]), *[-9] * has_nines]
    for error, own in doubts:
        if np.isin(own, codes).any():
            raise error


def _places(table: Table, names: list[str], options: GeneOptions) -> pd.DataFrame:
    if options.genes is not None:
        places = _listed_places(options, names, NAMES_FIRST)
        if places.CHROM.isna().any():
            places = places.combine_first(_listed_places(options, names, IDS_FIRST)).reindex(names)
        if places.CHROM.isna().all():
            raise InputError(f"{options.genes} has no gene with the name of a trait ({listing(names, 3)})")
        return places
    if not (isinstance(table, TurnedTable) and table.is_bed):
        raise InputError(
            f"{table.source} is no phenotype BED, whose header starts with #chr, start and end; "
            "give the traits' positions with --genes"
        )
    labels = table.labels
    start, end = (labels.numbers(name, required=True) for name in ("START", "END"))
    labels.refuse((start < 0) | (start % 1 != 0), "START", "which is not a position")
    labels.refuse(
        (end < start) | (end % 1 != 0) | (end > 2**53), "END", "which is not a position from START on"
    )
    # BED counts from 0, and leaves out the end.
    places = {"CHROM": labels.text("CHROM"), "POS": start + 1, "END": np.maximum(end, start + 1)}
    return pd.DataFrame(places, labels.text("NAME")).reindex(names)


def _listed_places(options: GeneOptions, names: list[str], keys: tuple[str, ...]) -> pd.DataFrame:
    """A name with several places spans those on its first chromosome. Ensembl's versions do not count."""
    assert options.genes is not None
    genes = read_genes(options.genes, keys)
    known, wanted = ([_VERSION.sub(r"\1", name) for name in each] for each in (genes.names, names))
    table = pd.DataFrame({"CHROM": genes.chromosomes, "POS": genes.starts, "END": genes.ends}, known)
    table = table[table.CHROM.eq(table.groupby(level=0).CHROM.transform("first").to_numpy())]
    spans = table.groupby(level=0).agg({"CHROM": "first", "POS": "min", "END": "max"})
    return spans.reindex(wanted).set_axis(names)
