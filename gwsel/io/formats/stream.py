"""Reading genotypes once, from first to last, in blocks of bounded size."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from gwsel.genotypes.counts import tally
from gwsel.genotypes.rows import Rows, settle
from gwsel.io.chromosomes import ALL_NUMBERS_AUTOSOMES, ChromosomeSet
from gwsel.io.formats.source import LISTED_AT_ONCE, GenotypeSource
from gwsel.runtime.resources import Resources, using

BLOCK_GENOTYPES = 64 << 20


def stream(
    source: GenotypeSource,
    resources: Resources,
    samples: np.ndarray | None = None,
    start: int = 0,
    chromosome_set: ChromosomeSet | None = None,
) -> Iterator[tuple[pd.DataFrame, Rows]]:
    """The variants from position `start` on, and their rows over `samples`, which are positions in any order.

    A table has the columns of `source.variants`, FREQ, INFO and N_PRESENT, and is indexed by the variants'
    positions in the source. Its rows are in memory, and take at most BLOCK_GENOTYPES bytes, or a quarter of
    `resources.room`. Nothing is kept, unless chromosomes are numbered 23 to 26 and no chromosome set is known:
    to find it, the whole source is listed.
    """
    size = min(BLOCK_GENOTYPES, resources.room // 4) // len(source.samples)
    size = max(1, min(size, LISTED_AT_ONCE))
    here = Resources(resources.threads, resources.memory, size * len(source.samples), work=resources.work)
    sex = source.samples.SEX.to_numpy()[slice(None) if samples is None else samples]
    for table, rows in source.blocks(size, here, samples, start):
        species = chromosome_set or source.declared or _chromosome_set(source, table.CHROM)
        haploid = np.where(
            species.ploidies(table.CHROM) == 1, 1.0, species.on(table.CHROM, "X") * np.mean(sex == 1)
        )
        rows = settle(rows, replace(here, room=len(rows.store) * rows.row_bytes))
        table = table.assign(**_quality(rows, haploid, here))
        yield table.set_axis(pd.RangeIndex(start, start + len(table))), rows
        start += len(table)


def _chromosome_set(source: GenotypeSource, chromosomes: pd.Series) -> ChromosomeSet:
    is_in_doubt = ALL_NUMBERS_AUTOSOMES.on(chromosomes, "23", "24", "25", "26").any()
    return source.chromosome_set if is_in_doubt else ALL_NUMBERS_AUTOSOMES


def _quality(rows: Rows, haploid: np.ndarray, resources: Resources) -> dict[str, np.ndarray]:
    """INFO is MaCH's r²: the variance of the dosages over that of true genotypes at the same frequency.

    `haploid` is each variant's share of haploids, whose genotypes of 0 or 2 have twice the variance.
    """
    with using(resources):
        sums = tally(rows, np.arange(rows.n_samples))
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = sums.copies / sums.present
        variance = np.maximum(sums.squares / sums.present - mean**2, 0)
        info = variance / (mean * (1 - mean / 2) * (1 + haploid))
    return {"FREQ": mean / 2, "INFO": info, "N_PRESENT": sums.present}
