"""`gwsel.epistasis`: a test of pairs of variants for interaction."""

import logging
from typing import Any

import pandas as pd

from gwsel.association.interactions import check_size, scan_bytes, scan_pairs
from gwsel.cohort.load import open_study
from gwsel.errors import InputError
from gwsel.io.variant_tables import read_variant_list
from gwsel.results.epistasis import EpistasisResult
from gwsel.results.files import Prefix
from gwsel.results.saved import FORMAT_VERSION
from gwsel.runtime.budget import FEW_KERNELS, Need, divide
from gwsel.runtime.options.epistasis import EpistasisOptions
from gwsel.runtime.resources import grant
from gwsel.runtime.run import provenance, running

log = logging.getLogger(__name__)

_PAIRS_SHOWN = 10


def epistasis(
    genotypes: Any, options: EpistasisOptions, out: Prefix | None, verbose: bool
) -> EpistasisResult:
    subsets, focus = options.subsets, options.pairs.focus
    with running(verbose, options) as lines, EpistasisResult.reserve(out):
        study = open_study(genotypes, options.genotypes, options.trait, subsets)
        study.require_one_trait("epistasis")
        if focus is not None:
            focus = read_variant_list(focus, study.source.variants)
        # What --maf leaves is known only once the genotypes are read.
        if subsets.maf is None:
            n_listed = len(listed := study.variants.kept)
            n_leading = n_listed if focus is None else int(focus[listed].sum())
            check_size(n_leading * (2 * n_listed - n_leading - 1) // 2, len(study.candidates(0).kept))
        shape = study.shape()
        grant(divide(shape, Need(scan_bytes(shape), program=FEW_KERNELS)))
        cohort = study.cohort()
        if focus is not None and not (focus := focus[cohort.source_variants]).any():
            raise InputError("no variant of --focus is left after the variant filters")
        table, counts = scan_pairs(cohort, focus, options.pairs)
        summary = {
            "format_version": FORMAT_VERSION,
            "trait": cohort.trait.name,
            "family": cohort.trait.family,
            "n_samples": cohort.matrix.n_samples,
            "n_variants": cohort.matrix.n_variants,
            "n_focus": None if focus is None else int(focus.sum()),
            "gap": options.pairs.gap,
            "max_r2": options.pairs.max_r2,
            **counts,
            "exclusions": cohort.exclusions,
            "provenance": provenance("epistasis", cohort.inputs),
        }
        _tell(table, summary)
        result = EpistasisResult(table, summary=summary, log=lines)
        if out is not None:
            result.save(out)
    return result


def _tell(table: pd.DataFrame, summary: dict[str, Any]) -> None:
    log.info(
        "Of the pairs at least {gap:g} kb apart (--gap), {n_passed_screen:,} passed the screen, {n_in_ld:,} of them "
        "with r² above {max_r2:g} (--max-r2). Significant at 5% by Bonferroni: {n_significant:,}".format_map(
            summary
        )
    )
    for pair in table.head(min(max(summary["n_significant"], 1), _PAIRS_SHOWN)).itertuples():
        log.info(
            "%s × %s: -log10 P = %.1f, corrected P = %.2g",
            pair.ID1,
            pair.ID2,
            pair.NEG_LOG10_P,
            pair.P_BONFERRONI,
        )
