"""How the loci of a fit compare with the truth."""

import numpy as np
import pandas as pd

# A locus finds a causal variant if its lead is within this many base pairs.
WINDOW = 250_000


def match_loci(truth: pd.DataFrame, loci: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """For each causal variant, the row of the first locus that finds it, or -1; and which loci find any."""
    causal = truth[["CHROM", "POS"]].astype({"CHROM": str}).assign(variant=np.arange(len(truth)))
    leads = loci[["CHROM", "LEAD_POS"]].astype({"CHROM": str}).assign(locus=np.arange(len(loci)))
    pairs = causal.merge(leads, on="CHROM")
    pairs = pairs[(pairs.POS - pairs.LEAD_POS).abs() <= WINDOW]
    first = pairs.groupby("variant").locus.min().reindex(causal.variant, fill_value=-1)
    return first.to_numpy(), np.isin(leads.locus, pairs.locus)
