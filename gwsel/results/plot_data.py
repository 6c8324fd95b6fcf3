"""What plots need beyond the tables. It holds nothing of one sample, and a fit saves it as OUT.plots.json."""

from typing import Any

import numpy as np
import pandas as pd

from gwsel.cohort.model import Cohort
from gwsel.io.genes import Genes
from gwsel.loci.find import Loci
from gwsel.loci.finemapping.genome_wide import FineMap
from gwsel.results.regions import regions_around
from gwsel.results.report.genome_data import manhattan_data, plain_qq_data, qq_data
from gwsel.results.report.scan_page import PEAK_REACH, peak_rows
from gwsel.results.score_data import score_data
from gwsel.selection.choice import Choice

_MOST_PATHS, _MOST_STEPS = 50, 120
# The LD around a peak is found for its plot alone, so only this many get one.
_MOST_PEAKS = 50


def plot_data(
    cohort: Cohort, choice: Choice, loci: Loci, mapped: FineMap | None, genes: Genes | None
) -> dict[str, Any]:
    strength, leads = (
        loci.associations["NEG_LOG10_P"].to_numpy(),
        loci.members.index[loci.members["ROLE"] == "lead"].to_numpy(),
    )
    confident = loci.table["CONFIDENT"].to_numpy() == 1
    marked = {"confident": leads[confident], "selected": leads[~confident]}
    data: dict[str, Any] = {
        "manhattan": manhattan_data(cohort.variants, strength, marked),
        "qq": qq_data(strength),
        "plain_qq": plain_qq_data(loci.plain),
        "regions": regions_around(cohort, strength, leads[confident], loci.summary["reach"], mapped, genes),
        "paths": _paths(cohort, choice),
    }
    if cohort.trait.kind == "binary":
        data["n_cases"] = int(cohort.trait.values.sum())
    if choice.solution.beta.any():
        samples, scores = map(np.concatenate, (choice.validation.folds.held_out, choice.held_out_scores))
        data |= score_data(cohort.trait, samples, scores)
    return data


def scan_plot_data(cohort: Cohort, tests: pd.DataFrame, plain: np.ndarray | None) -> dict[str, Any]:
    """`plain` are the deviates of the plain test, if `tests` are not its own."""
    strength, peaks = tests["NEG_LOG10_P"].to_numpy(), peak_rows(tests)[:_MOST_PEAKS]
    return {
        "plain_qq": plain_qq_data(plain),
        "regions": regions_around(cohort, strength, peaks, PEAK_REACH // 2),
    }


def _paths(cohort: Cohort, choice: Choice) -> dict[str, Any]:
    """The largest standardised effects of the chosen model, or of the last if that is empty, along the curve."""
    steps = [step for step in choice.curve.steps if step.estimates]
    if len(steps) < 2:
        return {}
    steps = [steps[i] for i in np.linspace(0, len(steps) - 1, min(len(steps), _MOST_STEPS)).astype(int)]
    deviations = choice.full.deviations
    model = choice.solution.estimate() if choice.solution.beta.any() else steps[-1].full
    order = np.argsort(-np.abs(model.beta) * deviations[model.variants], kind="stable")
    variants = model.variants[order[:_MOST_PATHS]]
    effects = np.zeros((len(variants), len(steps)))
    for column, step in zip(effects.T, steps, strict=True):
        if len((estimate := step.full).variants):
            places = np.searchsorted(estimate.variants[:-1], variants)
            column[:] = estimate.beta[places] * deviations[variants] * (estimate.variants[places] == variants)
    return {
        "x": [float(step.lam) if np.isfinite(step.lam) else step.size for step in steps],
        "ids": [name[:100] for name in cohort.variants["ID"].take(variants)],
        "effects": [[float(f"{effect:.4g}") for effect in row] for row in effects.tolist()],
    }
