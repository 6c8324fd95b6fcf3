"""What a fit's plots need beyond its tables. It is saved as OUT.plots.json, and holds nothing of one sample."""

from typing import Any

import numpy as np

from gwsel.cohort.model import Cohort
from gwsel.loci.find import Loci
from gwsel.report.genome_data import manhattan_data, plain_qq_data, qq_data
from gwsel.results.score_data import score_data
from gwsel.tuning.choice import Choice

_MOST_PATHS, _MOST_STEPS = 50, 120


def plot_data(cohort: Cohort, choice: Choice, loci: Loci) -> dict[str, Any]:
    strength, leads = loci.associations["NEG_LOG10_P"].to_numpy(), _leads(cohort, loci)
    confident = loci.table["CONFIDENT"].to_numpy() == 1
    marked = {"confident": leads[confident], "selected": leads[~confident]}
    data: dict[str, Any] = {
        "manhattan": manhattan_data(cohort.variants, strength, marked),
        "qq": qq_data(strength),
        "plain_qq": plain_qq_data(loci.plain),
        "paths": _paths(cohort, choice),
    }
    if cohort.trait.kind == "binary":
        data["n_cases"] = int(cohort.trait.values.sum())
    if choice.solution.beta.any():
        samples, scores = map(np.concatenate, (choice.validation.folds.held_out, choice.held_out_scores))
        data |= score_data(cohort.trait, samples, scores)
    return data


def _leads(cohort: Cohort, loci: Loci) -> np.ndarray:
    """The position in the cohort of each locus's lead. IDs can repeat, so they are compared within loci."""
    inside = np.flatnonzero(loci.assignment >= 0)
    for ours, theirs in (("POS", "LEAD_POS"), ("ID", "LEAD_ID")):
        named = loci.table[theirs].take(loci.assignment[inside]).to_numpy()
        inside = inside[cohort.variants[ours].take(inside).to_numpy() == named]
    leads = np.zeros(len(loci.table), np.int64)
    leads[loci.assignment[inside]] = inside
    return leads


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
