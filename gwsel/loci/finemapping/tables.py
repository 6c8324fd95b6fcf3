"""The tables of credible sets and of inclusion probabilities, and their summary."""

from typing import Any

import numpy as np
import pandas as pd

from gwsel.loci.finemapping.genome_wide import FineMap
from gwsel.loci.finemapping.sets import LEAST_PURITY

_DECIMALS = 6


def sets_tables(
    found: FineMap, variants: pd.DataFrame, strength: np.ndarray
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """OUT.credible.tsv and OUT.pip.tsv. `strength` (p,) is −log10 of each variant's calibrated p-value."""

    def table(rows: np.ndarray, first: dict[str, np.ndarray], figures: dict[str, np.ndarray]) -> pd.DataFrame:
        own = variants.take(rows).reset_index(drop=True)
        figures = {"PIP": found.pip[rows], **figures, "NEG_LOG10_P": strength[rows]}
        return pd.DataFrame(
            first
            | {name: own[name] for name in ("CHROM", "POS", "ID")}
            | {name: values.round(_DECIMALS) for name, values in figures.items()}
            | {name: own[name] for name in ("EFFECT_ALLELE", "OTHER_ALLELE")}
        )

    sizes = np.array([len(each.variants) for each in found.sets], np.int64)
    members = np.concatenate([sizes[:0], *(each.variants for each in found.sets)])
    owners, mapped = np.repeat(np.arange(len(sizes)), sizes), np.flatnonzero(found.loci)
    of_sets = {
        "SET_SIZE": sizes[owners],
        "PURITY": np.array([each.purity for each in found.sets])[owners],
        "COVERAGE": np.array([each.coverage for each in found.sets])[owners],
    }
    return (
        table(members, {"SET": owners + 1, "LOCUS": found.loci_of_sets[owners]}, of_sets),
        table(mapped, {"LOCUS": found.loci[mapped]}, {"R2_LEAD": found.r2[mapped]}),
    )


def sets_summary(found: FineMap) -> dict[str, Any]:
    sizes = [len(each.variants) for each in found.sets]
    return {
        "method": (
            "a sum of single effects (SuSiE) on the cohort's own LD and the residual of the calibrated test, "
            "given the chromosome's other signals; an effect may be absent"
        ),
        "level": found.level,
        "least_purity": LEAST_PURITY,
        "prior_odds": found.odds,
        "inflation": found.inflation,
        "n_variants": int(np.count_nonzero(found.loci)),
        "n_sets": len(sizes),
        "n_loci_with_sets": len(set(found.loci_of_sets)),
        "n_single_variant": sizes.count(1),
        "median_size": float(np.median(sizes)) if sizes else None,
    }


def sets_line(summary: dict[str, Any]) -> str:
    """For the end of the log."""
    counts = "{n_sets:,} in {n_loci_with_sets:,} loci; {n_single_variant:,} of one variant, median size {median_size:g}"
    return f"{100 * summary['level']:g}% credible sets: " + (
        counts.format_map(summary) if summary["n_sets"] else "none"
    )
