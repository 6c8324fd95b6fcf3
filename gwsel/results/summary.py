"""What a fit says about itself: its summary, and the lines that end its log."""

from typing import Any

import numpy as np
import pandas as pd

from gwsel.cohort.model import Cohort
from gwsel.loci.finemapping import sets_line
from gwsel.results.report.prose import FOR_WHOM, IF_STANDARDISED
from gwsel.results.tables import score_distribution
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.model import filter_note
from gwsel.runtime.options.registry import FAMILIES, METHODS
from gwsel.selection.choice import Choice
from gwsel.selection.filters import chosen_count
from gwsel.selection.metrics import NEW_FAMILIES, RELATIVES

_LOCI_SHOWN = 10
_MANY_SELECTED, _FEW_CONFIDENT = 100, 0.15
_OUT_OF_FOLD = "Out-of-fold {metric} {model:.4f}; covariates alone {covariates:.4f}; gain {gain:.4f}"
_UNUSED = "The score of {name} does not improve the prediction of held-out samples, so it is not used"
_LOCUS_COLUMNS = ["CHROM", "START", "END", "LEAD_ID", "CALIBRATED_NEG_LOG10_P", "Q_VALUE", "CONFIDENT"]


def _number(value: float) -> float | None:
    """JSON has no NaN."""
    return float(value) if np.isfinite(value) else None


def summarise(
    cohort: Cohort, choice: Choice, options: FitOptions, out_of_fold: dict[str, Any]
) -> dict[str, Any]:
    curve = choice.curve
    loss, error = curve.losses()
    return {
        "trait": cohort.trait.name,
        "family": cohort.trait.family,
        "genome_build": options.genotypes.genome_build,
        "method": options.method_name,
        "settings": {name: np.asarray(value).item() for name, value in curve.settings.items()},
        "lambda": _number(choice.step.lam),
        "l1_ratio": _number(curve.l1_ratio),
        "scale_power": options.penalty.scale_power,
        "n_samples": cohort.matrix.n_samples,
        "n_variants": cohort.matrix.n_variants,
        "n_selected": int(np.count_nonzero(choice.solution.beta)),
        "cv_loss": float(loss[choice.index]),
        "cv_se": float(error[choice.index]),
        "max_kkt_violation": _number(choice.solution.violation),
        "n_folds": len(choice.validation.folds),
        "select": options.tuning.select,
        "lambda_min": _number(curve.steps[curve.choose("min")].lam),
        "lambda_1se": _number(curve.steps[curve.choose("1se")].lam),
        "n_pcs": cohort.n_pcs,
        "penalty_factors": options.penalty.penalty_factors is not None,
        "dominance": options.terms.dominance,
        "interactions": options.terms.interactions,
        "filter": options.filters.filter,
        "screen_top": chosen_count(choice),
        "out_of_fold": out_of_fold,
        "score_distribution": score_distribution(cohort, choice),
        **choice.outputs.summary,
        "exclusions": cohort.exclusions,
    }


def _looks_polygenic(summary: dict[str, Any], loci: pd.DataFrame) -> bool:
    """Whether a lasso predicts with many variants, of which few lie in confident loci."""
    return bool(
        summary["method"] == "lasso"
        and summary["l1_ratio"]
        and summary["out_of_fold"].get("beats_covariates", True)
        and summary["n_selected"] >= _MANY_SELECTED
        and _FEW_CONFIDENT * summary["n_selected"] > loci.N_SELECTED @ loci.CONFIDENT
        and summary["family"] in METHODS["bayes"].families
    )


def _architecture(summary: dict[str, Any]) -> list[str]:
    def figure(figures: dict[str, Any], name: str, style: str) -> str:
        low, high = figures[f"{name}_interval"]
        return f"{figures[name]:{style}} (95% interval {low:{style}} to {high:{style}})"

    is_measured = FAMILIES[summary["family"]].kind == "quantitative"
    scale = "" if is_measured else " on the {heritability_scale} scale".format_map(summary)
    scale += f", {IF_STANDARDISED}" * (is_measured and summary.get("size_is_inferred", False))
    return [
        f"Heritability{scale}: {figure(summary, 'heritability', '.3f')}",
        *(
            f"Variants that carry nine tenths of it: {figure(summary, name, ',.0f')}"
            for name in summary.keys() & {"polygenicity"}
        ),
        *(
            f"Enrichment where {each['feature']} is {each['term']}: {figure(each, 'enrichment', '.2f')}"
            for each in summary["features"]
            if not each["enrichment_interval"][0] <= 1 <= each["enrichment_interval"][1]
        ),
    ]


def _of_scores(performance: dict[str, Any]) -> list[str]:
    """A line for each kind of sample that the score was tried on, that of the fit's own folds first."""
    if "score" not in performance:
        return []
    others = {kind: performance[kind] for kind in (NEW_FAMILIES, RELATIVES) if kind in performance}
    return [
        f"{FOR_WHOM[kind].capitalize()}, the score's {each['score_metric']} is {each['score']:.3f}"
        + (f", and {each['with_pcs']:.3f} with the components" if "with_pcs" in each else "")
        + f" (gain {each['gain']:.4f})" * bool(others)
        for kind, each in ({performance["for"]: performance} | others).items()
    ]


def closing_lines(summary: dict[str, Any], loci: pd.DataFrame) -> list[str]:
    performance = summary["out_of_fold"]
    chosen = "model" if summary["lambda"] is None else "λ = {lambda:.4g}".format_map(summary)
    how = [
        *([] if summary["method"] == "lasso" else [summary["method"]]),
        *([] if summary["l1_ratio"] is None else ["α = {l1_ratio:g}".format_map(summary)]),
        *(f"{name} = {value}" for name, value in summary["settings"].items()),
        f"rule {summary['select']}",
    ]
    if "sampler" in summary:
        how[-1] = "{sweeps} sweeps".format_map(summary["sampler"])
    lines = [
        f"Chosen {chosen} ({', '.join(how)}): {summary['n_selected']:,} of {summary['n_variants']:,} variants",
        *(
            ("The score of {name} has a weight of {weight:.3g}" if each["is_used"] else _UNUSED).format_map(
                each
            )
            for each in summary.get("borrowed", [])
        ),
    ]
    if performance["model"] is not None:
        lines += [_OUT_OF_FOLD.format_map(performance), *_of_scores(performance)]
    if "heritability" in summary:
        lines += _architecture(summary)
    elif _looks_polygenic(summary, loci):
        lines.append(
            "The trait looks polygenic, with many small effects: --method bayes should predict it better"
        )
    if summary["screen_top"]:
        lines.append(filter_note(summary))
    if summary.get("p_values_after_selection"):
        lines.append(
            "The table of coefficients is a refit of selected variants, so its p-values are too small"
        )
    if not performance.get("beats_covariates", True):
        empty = "" if summary["n_selected"] else "is empty: it "
        lines.append(f"The model {empty}predicts no better than the covariates alone, within the error of CV")
    if len(loci):
        lines.append(f"Loci: {len(loci):,}, of which {loci.CONFIDENT.sum():,} confident. The surest:")
        shown = loci[_LOCUS_COLUMNS].head(_LOCI_SHOWN)
        formats = {"CALIBRATED_NEG_LOG10_P": "{:.1f}".format, "Q_VALUE": "{:.2g}".format}
        lines += shown.to_string(index=False, formatters=formats).splitlines()
    if "fine_mapping" in summary and loci.CONFIDENT.any():
        lines.append(sets_line(summary["fine_mapping"]))
    return lines


def page_line(prefix: str) -> str:
    return f"Writing {prefix}.*; open {prefix}.report.html in a browser"
