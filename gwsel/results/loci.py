"""The loci of a model as its result has them, whether it was fitted to samples or to statistics."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gwsel.io.chromosomes import ChromosomeSet
from gwsel.io.genes import Genes
from gwsel.loci.find import Loci
from gwsel.loci.finemapping import sets_summary
from gwsel.loci.genes import gene_columns
from gwsel.stats import normal_neg_log10_p


def with_model(
    loci: Loci, log_p: np.ndarray, beta: pd.Series, species: ChromosomeSet, genes: Genes | None
) -> Loci:
    """With the `log_p` of each lead's plain test, the genes, and the members' `beta`, which is by position."""
    table, members = loci.table.copy(), loci.members.copy()
    for name, column in (("MARGINAL_P", np.exp(log_p)), ("NEG_LOG10_P", np.abs(log_p) / np.log(10))):
        table.insert(list(table).index("CONFIDENT"), name, column)
    if genes is not None:
        table = table.join(gene_columns(genes, table, loci.tested.variants.CHROM, species))
    members.insert(list(members).index("JOINT_BETA"), "BETA", beta.reindex(members.index, fill_value=0.0))
    return replace(loci, table=table, members=members)


def loci_summary(loci: Loci, fdr: float, method: str, **further: Any) -> dict[str, Any]:
    """Their entries of the summary. `method` says in words how a lead was tested."""
    confident = loci.table[loci.table.CONFIDENT == 1]
    own = {
        "method": f"{method}; the false discovery rate is over loci",
        "fdr": fdr,
        "n_loci": len(loci.table),
        "n_confident": len(confident),
        "n_signals": int(confident.N_SIGNALS.sum()),
        "variance_explained": float(confident.VARIANCE_EXPLAINED.sum()),
        "reach": loci.tested.linkage.reach,
        "n_tests": loci.tested.n_tests,
        "neg_log10_p_threshold": float(normal_neg_log10_p(np.array(loci.threshold))),
    }
    return {"loci": own | further} | (
        {} if loci.mapped is None else {"fine_mapping": sets_summary(loci.mapped)}
    )
