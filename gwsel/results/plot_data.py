"""What plots need beyond the tables. It holds nothing of one sample, and a fit saves it as OUT.plots.json."""

from typing import Any

import numpy as np

from gwsel.cohort.model import Cohort
from gwsel.io.chromosomes import ChromosomeSet
from gwsel.io.genes import Genes
from gwsel.loci.find import Loci
from gwsel.results.regions import regional_plots
from gwsel.results.report.genome_plots import manhattan_data, plain_qq_data, qq_data
from gwsel.results.score_data import score_data
from gwsel.selection.choice import Choice

_MOST_PATHS, _MOST_STEPS = 50, 120


def loci_plots(
    loci: Loci, species: ChromosomeSet, plain: np.ndarray | None, genes: Genes | None
) -> dict[str, Any]:
    """`plain` are the deviates of the plain test, of evenly spaced variants, if they span a genome."""
    strength, leads = loci.tested.strength, loci.leads
    confident = loci.table["CONFIDENT"].to_numpy() == 1
    marked = {"confident": leads[confident], "selected": leads[~confident]}
    return {
        "manhattan": manhattan_data(loci.tested.variants, strength, marked),
        "qq": qq_data(strength),
        "plain_qq": plain_qq_data(plain),
        "regions": regional_plots(loci, species, genes),
    }


def plot_data(
    cohort: Cohort, choice: Choice, loci: Loci, plain: np.ndarray | None, genes: Genes | None
) -> dict[str, Any]:
    data = loci_plots(loci, cohort.chromosome_set, plain, genes) | {"paths": _paths(cohort, choice)}
    if cohort.trait.kind == "binary":
        data["n_cases"] = int(cohort.trait.values.sum())
    if choice.solution.beta.any():
        samples, scores = map(np.concatenate, (choice.validation.folds.held_out, choice.held_out_scores))
        data |= score_data(cohort.trait, samples, scores)
    return data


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
