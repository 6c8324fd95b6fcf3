"""The database of models and the file of covariances that PrediXcan and S-PrediXcan read."""

import gzip
import sqlite3
from collections.abc import Sequence
from contextlib import closing

import numpy as np
import pandas as pd

COVARIANCE_HEADER = gzip.compress(b"GENE RSID1 RSID2 VALUE\n", mtime=0)


def places_of(variants: pd.DataFrame) -> pd.Series:
    """As chr22_17542810_C_T, with the effect allele last."""
    chromosomes = "chr" + variants.CHROM.astype(str).str.removeprefix("chr")
    return chromosomes.str.cat(
        [variants.POS.astype(str), variants.OTHER_ALLELE, variants.EFFECT_ALLELE], sep="_"
    )


def variant_names(variants: pd.DataFrame) -> np.ndarray:
    """Those programs know a variant by its name alone, so one without an ID of its own is named by its place."""
    names = variants.ID.to_numpy(object, copy=True)
    shared = (variants.ID.duplicated(keep=False) | (variants.ID == ".")).to_numpy()
    names[shared] = places_of(variants[shared])
    return names


def _word(name: str) -> str:
    """White space would part the cells of the covariances."""
    return "_".join(name.split())


def covariance_rows(gene: str, names: Sequence[str], covariances: np.ndarray) -> bytes:
    """The upper triangle of `covariances` (k, k), gzipped. Such pieces are joined end to end."""
    names, lines = [_word(name).replace("%", "%%") for name in names], []
    ends = [f"{name} %.6g\n" for name in names]
    for place, name in enumerate(names):
        start = f"{_word(gene).replace('%', '%%')} {name} "
        lines.append((start + start.join(ends[place:])) % tuple(covariances[place, place:].tolist()))
    return gzip.compress("".join(lines).encode(errors="backslashreplace"), 1, mtime=0)


def database(genes: pd.DataFrame, weights: pd.DataFrame, names: np.ndarray) -> bytes:
    """From OUT.genes.tsv and OUT.weights.tsv, whose variants have these `variant_names`."""
    genes = genes[genes.N_SELECTED > 0]
    extra = {"gene": genes.GENE.map(_word), "genename": genes.GENE, "gene_type": "NA"}
    extra |= {"n.snps.in.model": genes.N_SELECTED, "pred.perf.R2": genes.R2}
    extra |= {"pred.perf.pval": genes.P, "pred.perf.qval": genes.Q_VALUE}
    rows = {"gene": weights.GENE.map(_word), "rsid": list(map(_word, names)), "varID": places_of(weights)}
    rows |= {"ref_allele": weights.OTHER_ALLELE, "eff_allele": weights.EFFECT_ALLELE, "weight": weights.BETA}
    with closing(sqlite3.connect(":memory:")) as connection:
        for name, table in (("extra", extra), ("weights", rows)):
            pd.DataFrame(table).to_sql(name, connection, index=False, chunksize=1 << 14)
        connection.execute("CREATE INDEX weights_gene ON weights (gene)")
        connection.commit()
        return connection.serialize()
