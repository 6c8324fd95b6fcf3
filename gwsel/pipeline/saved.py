"""What a fit saves for later runs: the identity of its inputs, and in OUT.path.npz the state of its search."""

import logging
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from gwsel import __version__
from gwsel.cohort.model import Cohort, Trait
from gwsel.errors import InputError
from gwsel.pipeline.calls import part_of
from gwsel.pipeline.job import Job, given_folds
from gwsel.results.fit import FitResult
from gwsel.results.report.fit_plots import is_from_gwas
from gwsel.runtime.identity import Identity, Mark, fingerprint, probe, signature
from gwsel.runtime.options.base import flag, groups_of
from gwsel.runtime.options.fit import ModelOptions
from gwsel.runtime.options.reselect import ChoiceOptions
from gwsel.runtime.state import DAMAGED, State, entries_of, pack_json, unpack_json
from gwsel.selection.choice import Choice, Step
from gwsel.selection.folds import Folds
from gwsel.selection.saved import choice_entries, chosen_place, saved_steps, upgraded

log = logging.getLogger(__name__)

# It goes up whenever the notes or the entries of a path change their meaning. That of gwsel 0.2.0 was 2.
_FORMAT = 3
_FEWEST_PROBED, _LONGEST_STRIDE = 4096, 16


def observed_marks(trait: Trait, covariates: pd.DataFrame, weights: np.ndarray) -> Identity:
    units = covariates.abs().max()
    return {
        "values of the trait": signature(trait.values, *([] if trait.event is None else [trait.event])),
        "covariates": signature((covariates / units).to_numpy(float), np.log(units.to_numpy(float))),
        "sample weights": signature(weights),
    }


def marks_of(job: Job, cohort: Cohort) -> Identity:
    """Of the analysed data, whatever the files' format and whichever other samples they hold.

    Every variant's mean shows a call that has changed. Samples that have changed places show in any stretch of
    variants, so a part of a pass is enough for those. Saved paths have these marks, so none may change its meaning.
    """
    matrix, recipe, further = cohort.matrix, job.recipe, job.study.further_chromosomes
    stride = int(np.clip(matrix.n_variants // _FEWEST_PROBED, 1, _LONGEST_STRIDE))
    probed = matrix.take(np.arange(0, matrix.n_variants, stride))
    products = probed.tdot(probe(matrix.n_samples)[None], dtype=np.float64)
    penalties = (recipe.factors, recipe.lambdas, recipe.groups, recipe.features)
    return {
        "samples": fingerprint(
            [cohort.samples, job.study.source.samples.SEX.to_numpy()[cohort.source_samples].tolist()]
        ),
        "variants": fingerprint(
            cohort.variants[["CHROM", "POS", "ID", "EFFECT_ALLELE", "OTHER_ALLELE", "PLOIDY"]]
        ),
        "genotypes' frequencies": signature(matrix.means),
        "genotypes": signature(products),
        "names of the covariates": fingerprint(list(cohort.covariates)),
        **observed_marks(cohort.trait, cohort.covariates, cohort.weights),
        "pairs of --kinship": fingerprint(job.structure.listed),
        "penalty factors, groups or features": fingerprint([each for each in penalties if each is not None]),
        **({"variants outside those chosen": fingerprint(further)} if further else {}),
    }


def checkpoint_marks(job: Job, trait: int, cohort: Cohort) -> Identity:
    """All else that the results depend on. A second look has it from the fit, or is free to change it."""
    study, fold_file = job.study, job.options.tuning.fold_file
    names = [each.name for group in groups_of(ModelOptions) for each in fields(group)]
    values = part_of(job.call, names)["values"]
    return {
        "version": __version__,
        **{flag(name): fingerprint(np.ravel(value).tolist()) for name, value in values.items()},
        "calls": fingerprint(cohort.matrix.checksums() if study.checksums is None else study.checksums),
        "trait and covariates": fingerprint([cohort.trait, cohort.covariates, cohort.weights]),
        "exclusions": fingerprint([cohort.exclusions, cohort.source_samples, cohort.source_variants]),
        "chromosomes": fingerprint(cohort.chromosome_set),
        "samples of the relatives and components": fingerprint(study.pool(trait).kept),
        "folds": fingerprint(
            None if fold_file is None else given_folds(study, fold_file, cohort.source_samples)
        ),
        "genes": fingerprint(job.recipe.genes),
        "summary statistics": fingerprint([[each.name, each.numbers.reset_index()] for each in job.lenders]),
    }


def prepared_mark(cohort: Cohort, folds: Folds) -> Mark:
    """Of the folds and the components, which a second look reads from the fit's tables."""
    components = cohort.covariates.to_numpy()[:, cohort.covariates.shape[1] - cohort.n_pcs :]
    return signature(components, *(samples / len(components) for samples in folds.held_out))


def path_bytes(job: Job, cohort: Cohort, choice: Choice, marks: Identity, state: State) -> bytes:
    """The method's outputs are in the result's own tables, so only their names are noted."""
    notes = {
        "version": [__version__, _FORMAT],
        "call": job.call,
        "marks": marks,
        "prepared": prepared_mark(cohort, choice.validation.folds),
        "folds": choice.validation.folds.labels,
        "outputs": {part: list(named) for part, named in vars(choice.outputs).items()},
        "cv_loss": choice.curve.losses()[0][choice.index],
    }
    return state.to_bytes(notes={"about": pack_json(notes)}, **choice_entries(choice))


def notes_in(state: State) -> dict[str, Any]:
    return unpack_json((state.read("notes") or {})["about"])


def state_of(fit: FitResult, prefix: str | None, options: ChoiceOptions) -> State:
    """The search of a fit that was saved under `prefix`, if any, with the step that the `options` ask for."""
    name, file = ("this result", "its path") if prefix is None else (prefix, f"{prefix}.path.npz")
    if "transfer" in fit.summary:
        raise InputError(f"{name} was moved to another chip; choose from the original fit, and move that")
    if is_from_gwas(fit.summary):
        raise InputError(
            f"{name} was fitted to summary statistics and keeps no path; fit it again with the new options"
        )
    if fit.path is None:
        raise InputError(
            f"{name} has no path to choose from: it was saved by gwsel 0.1.0, or without its "
            f"{'.path.npz' if prefix is None else file}; fit it again"
        )
    try:
        entries = entries_of(fit.path)
        entries = upgraded(entries[""]) if "" in entries else entries
        notes = unpack_json(entries["notes"]["about"])
        release, number = notes["version"]
    except DAMAGED:
        raise InputError(f"{file} is damaged, or was not written by gwsel fit; fit it again") from None
    if number > _FORMAT:
        raise InputError(f"{file} was written by gwsel {release}; use that version, or fit it again")
    if notes["cv_loss"] != fit.summary["cv_loss"]:
        raise InputError(f"{file} is of another fit than the other files of {name}; fit it again")
    names = notes["outputs"]
    entries["outputs"] = {
        "by_variant": {each: fit.tables["variants"][each].to_numpy() for each in names["by_variant"]},
        "summary": {each: fit.summary[each] for each in names["summary"]},
        "tables": {each: fit.tables[each] for each in names["tables"]},
    }
    if options.select:
        entries.pop("request", None)
    elif options.at_lambda is not None or options.at_size is not None:
        entries["request"] = _request(State.from_entries({}, entries), options, name)
    return State.from_entries(notes["marks"], entries)


def _request(state: State, options: ChoiceOptions, name: str) -> dict[str, int]:
    curve = chosen_place(state)[0]
    steps = list(saved_steps(state, curve))
    if options.at_lambda is not None:
        return {"curve": curve, "step": _at_lambda(steps, options.at_lambda, name)}
    return {"curve": curve, "step": _at_size(steps, options.at_size or 0, name)}


def _at_lambda(steps: list[Step], lam: float, name: str) -> int:
    """Within half a step of the path's ends, a rounded λ still finds its model."""
    grid = np.array([step.lam for step in steps])
    if np.isnan(grid).any():
        raise InputError(f"--at-lambda needs a penalty, and the method of {name} has no λ")
    distances = np.abs(np.log(grid / lam))
    if distances.min() > max(np.abs(np.diff(np.log(grid))).max(initial=0) * 0.5001, 1e-3):
        raise InputError(
            f"--at-lambda {lam:g} is beyond the path of {name}, which runs from {grid[0]:.4g} to {grid[-1]:.4g}; "
            "fit it again with --lambdas"
        )
    return int(distances.argmin())


def _at_size(steps: list[Step], size: int, name: str) -> int:
    sizes = np.array([step.size for step in steps])
    if sizes[0] > size:
        raise InputError(f"--at-size {size} is too few: the path of {name} starts with {sizes[0]:,} variants")
    if sizes.max() < size:
        log.warning("The path ends before it has %s variants", f"{size:,}")
    return int(np.count_nonzero(np.maximum.accumulate(sizes) <= size)) - 1
