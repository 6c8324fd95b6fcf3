"""From a fitted model to its loci."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gwsel.cohort.model import Cohort
from gwsel.io.genes import Genes
from gwsel.options.loci import LociOptions
from gwsel.selection.association import association
from gwsel.selection.choice import Choice

_GAP = 250_000


@dataclass(frozen=True)
class Loci:
    """table:     one row a locus, strongest first; LOCUS numbers them from 1.
    members:      one row for each selected variant of a locus, and for each LD proxy.
    associations: NEG_LOG10_P of the genome-wide test, one row for each of the cohort's variants.
    assignment:   (p,) each variant's row in `table`, or -1.
    summary:      counts, inflation and method, ready for JSON.
    """

    table: pd.DataFrame
    members: pd.DataFrame
    associations: pd.DataFrame
    assignment: np.ndarray
    summary: dict[str, Any]


def find_loci(cohort: Cohort, choice: Choice, options: LociOptions, genes: Genes | None) -> Loci:
    tests, estimate = association(cohort), choice.solution.estimate()
    members = cohort.variants.iloc[estimate.variants].assign(
        BETA=estimate.beta, P=tests["P"].to_numpy()[estimate.variants]
    )
    members["NEG_LOG10_P"] = tests["NEG_LOG10_P"].fillna(0).to_numpy()[estimate.variants]
    members = members.set_axis(estimate.variants).sort_values(["CHROM", "POS"])
    apart = (members.CHROM != members.CHROM.shift()) | (members.POS.diff() > _GAP) | (members.POS <= 0)
    groups = members.groupby(apart.cumsum())
    leads = members.loc[groups.NEG_LOG10_P.idxmax()]
    table = pd.DataFrame(
        {
            "CHROM": leads.CHROM.to_numpy(),
            "START": groups.POS.min().to_numpy(),
            "END": groups.POS.max().to_numpy(),
            "LEAD_ID": leads.ID.to_numpy(),
            "LEAD_POS": leads.POS.to_numpy(),
            "N_SELECTED": groups.size().to_numpy(),
            "MARGINAL_P": leads.P.to_numpy(),
            "NEG_LOG10_P": leads.NEG_LOG10_P.to_numpy(),
        }
    ).sort_values("NEG_LOG10_P", ascending=False, kind="stable")
    rows = np.argsort(table.index.to_numpy())[groups.ngroup().to_numpy()]
    bound = np.minimum(table.MARGINAL_P * len(tests) / np.arange(1, len(table) + 1), 1)
    q_values = np.minimum.accumulate(bound.to_numpy()[::-1])[::-1]
    table = table.assign(
        CONFIDENT=(q_values <= options.fdr).astype(int), Q_VALUE=q_values, LOCUS=np.arange(1, len(table) + 1)
    )
    assignment = np.full(len(tests), -1)
    assignment[members.index] = rows
    summary = {"n_loci": len(table), "n_confident": int(table.CONFIDENT.sum()), "fdr": options.fdr}
    members = members.assign(LOCUS=rows + 1)[["LOCUS", "CHROM", "POS", "ID", "EFFECT_ALLELE", "BETA"]]
    return Loci(table.reset_index(drop=True), members, tests[["NEG_LOG10_P"]], assignment, summary)
