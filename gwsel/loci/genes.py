"""The genes in and near each locus."""

import logging

import numpy as np
import pandas as pd

from gwsel.io.chromosomes import HUMAN, ChromosomeSet
from gwsel.io.genes import Genes
from gwsel.io.tables import listing

log = logging.getLogger(__name__)

# A cell lists at most this many genes, the nearest to the lead.
_MOST_LISTED = 50


def gene_columns(
    genes: Genes, loci: pd.DataFrame, chromosomes: pd.Series, species: ChromosomeSet = HUMAN
) -> pd.DataFrame:
    """NEAREST_GENE, GENE_DISTANCE (bp from the lead), N_GENES and GENES for the rows of `loci`.

    `chromosomes` are the names in the genotype file. An unplaced lead is taken at its locus's middle.
    """
    theirs, ours = species.sequences(genes.chromosomes), species.sequences(loci["CHROM"])
    starts, ends, leads = (loci[name].to_numpy() for name in ("START", "END", "LEAD_POS"))
    leads = np.where(leads > 0, leads, (starts + ends) // 2)
    nearest, listed = np.full((2, len(loci)), None, object)
    distances, counts = np.full(len(loci), np.nan), np.zeros(len(loci), np.int64)
    by_chromosome = pd.Series(theirs).groupby(theirs).indices
    for row in np.flatnonzero(leads > 0):
        if (own := by_chromosome.get(ours[row])) is None:
            continue
        first, last = genes.starts[own], genes.ends[own]
        gaps = np.maximum(np.maximum(first - leads[row], leads[row] - last), 0)
        nearest[row], distances[row] = genes.names[own[gaps.argmin()]], gaps.min()
        inside = np.flatnonzero((first <= ends[row]) & (last >= starts[row]))
        names = list(dict.fromkeys(genes.names[own[inside[np.argsort(gaps[inside], kind="stable")]]]))
        counts[row], listed[row] = len(names), ",".join(names[:_MOST_LISTED]) or None
    if (leads > 0).any() and np.isnan(distances).all():
        log.warning(
            "%s has no gene on the chromosomes of the loci: it names them %s, and the genotypes %s",
            genes.source,
            listing(list(pd.unique(genes.chromosomes)), 3),
            listing(list(chromosomes.unique()), 3),
        )
    columns = {"NEAREST_GENE": nearest, "GENE_DISTANCE": distances, "N_GENES": counts, "GENES": listed}
    return pd.DataFrame(columns).astype({"GENE_DISTANCE": "Int64"})
