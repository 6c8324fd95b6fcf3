"""What a fit says about itself: its summary, and the lines that end its log."""

from typing import Any

import numpy as np
import pandas as pd

from gwsel.cohort.model import Cohort
from gwsel.options.fit import FitOptions
from gwsel.selection.choice import Choice
from gwsel.selection.metrics import out_of_fold_performance

_LOCI_SHOWN = 10
_LOCUS_COLUMNS = ["CHROM", "START", "END", "LEAD_ID", "N_SELECTED", "NEG_LOG10_P", "CONFIDENT"]


def summarise(cohort: Cohort, choice: Choice, options: FitOptions) -> dict[str, Any]:
    curve = choice.curve
    loss, error = curve.losses()
    return {
        "trait": cohort.trait.name,
        "family": cohort.trait.family,
        "lambda": float(choice.step.lam),
        "l1_ratio": curve.l1_ratio,
        "scale_power": options.penalty.scale_power,
        "n_samples": cohort.matrix.n_samples,
        "n_variants": cohort.matrix.n_variants,
        "n_selected": int(np.count_nonzero(choice.solution.beta)),
        "cv_loss": float(loss[choice.index]),
        "cv_se": float(error[choice.index]),
        "max_kkt_violation": float(choice.solution.violation),
        "n_folds": len(choice.validation.folds),
        "select": options.tuning.select,
        "lambda_min": float(curve.steps[curve.choose("min")].lam),
        "lambda_1se": float(curve.steps[curve.choose("1se")].lam),
        "n_pcs": options.structure.pcs,
        "screen_top": options.penalty.screen_top,
        "out_of_fold": out_of_fold_performance(choice),
        "exclusions": cohort.exclusions,
    }


def closing_lines(summary: dict[str, Any], loci: pd.DataFrame) -> list[str]:
    performance = summary["out_of_fold"]
    chosen = (
        "Chosen λ = {lambda:.4g} (α = {l1_ratio:g}, rule {select}): {n_selected:,} of {n_variants:,} variants"
    )
    lines = [
        chosen.format_map(summary),
        "Out-of-fold {metric} {model:.4f}; covariates alone {covariates:.4f}; gain {gain:.4f}".format_map(
            performance
        ),
    ]
    if summary["screen_top"]:
        lines.append(f"Each fit saw only its top {summary['screen_top']:,} variants (--screen-top)")
    if not performance["beats_covariates"]:
        empty = "" if summary["n_selected"] else "is empty: it "
        lines.append(f"The model {empty}predicts no better than the covariates alone, within the error of CV")
    if len(loci):
        lines.append(f"Loci: {len(loci):,}, of which {loci.CONFIDENT.sum():,} confident. The strongest:")
        lines += (
            loci[_LOCUS_COLUMNS]
            .head(_LOCI_SHOWN)
            .to_string(index=False, float_format="{:.1f}".format)
            .splitlines()
        )
    return lines
