"""A fit among families: its components, its folds, and whom its accuracy is for."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gwsel.association.pedigree import Pedigree
from gwsel.cohort.model import Cohort
from gwsel.cohort.relatives import Relatives
from gwsel.errors import InputError
from gwsel.runtime.state import State, pack_json, unpack_json
from gwsel.selection.choice import Choice
from gwsel.selection.folds import Folds, check_folds, drawn_folds, relatives_summary
from gwsel.selection.method import Recipe
from gwsel.selection.metrics import NEW_FAMILIES, RELATIVES, out_of_fold_performance

log = logging.getLogger(__name__)

# Cross-validation of a recipe on some folds.
Search = Callable[[Folds, Recipe], Choice]


def is_bred(cohort: Cohort, components: np.ndarray) -> bool:
    """Whether the `components` (n, k) of this cohort are breeding value, and so no covariates of a score."""
    pedigree = Pedigree(cohort, np.c_[cohort.covariates.to_numpy(float), components])
    if pedigree.is_bred:
        log.info(
            "These are %s, whose structure is genetic, so no component is added (--pcs K would add some)",
            "inbred lines" if pedigree.is_inbred else "members of large pedigrees",
        )
    return pedigree.is_bred


def with_families(cohort: Cohort, seed: int) -> Cohort:
    """With any large families, for folds that are drawn with regard to relatives.

    Animals and people share a home or a herd with their family, so their relatives get it too, to keep it in one
    fold. Lines are grown in trials, to predict more lines of the same crosses.
    """
    relatives, n_samples = cohort.relatives, len(cohort.samples)
    if relatives is not None and len(relatives.pairs) < n_samples // 4:
        return cohort
    pedigree = Pedigree(cohort, cohort.covariates.to_numpy(float))
    if (families := pedigree.families(seed)) is None:
        return cohort
    if not pedigree.is_inbred:
        relatives = replace(relatives or Relatives.none(n_samples), families=families)
    return replace(cohort, relatives=relatives, families=families)


def accuracies(
    cohort: Cohort, choice: Choice, recipe: Recipe, search: Search, state: State
) -> dict[str, Any]:
    """The summary's `out_of_fold`. Large families get a second cross-validation, of the other kind, at the same λ."""
    own, folds, families = out_of_fold_performance(cohort, choice), choice.validation.folds, cohort.families
    if families is None:
        counts = cohort.relatives and relatives_summary(cohort.relatives, folds)
        is_split = counts and 2 * counts["n_pairs_split"] > counts["n_pairs"]
        return own | {"for": RELATIVES if is_split else NEW_FAMILIES if counts else None}
    kind, other = (NEW_FAMILIES, RELATIVES) if _are_together(families, folds) else (RELATIVES, NEW_FAMILIES)

    def validate() -> dict[str, np.ndarray]:
        found = {}
        if (others := _other_folds(cohort, other, len(folds), recipe.options.tuning.seed)) is not None:
            log.info("The families are large, so the model is also validated for %s", other.replace("_", " "))
            found[other] = out_of_fold_performance(cohort, search(others, _as_chosen(recipe, choice)))
        return {"about": pack_json(found)}

    kept = state.keep(f"accuracy {choice.curve.number} {choice.index}", validate, lasting=True)
    return own | {"for": kind, kind: own} | unpack_json(kept["about"])


def _are_together(families: np.ndarray, folds: Folds) -> bool:
    """Whether most pairs within a family lie in one fold."""
    counts = np.array([np.bincount(families[own], minlength=families.max() + 1) for own in folds.held_out])
    sizes = counts.sum(axis=0)
    return bool(2 * np.vdot(counts, counts - 1) > sizes @ (sizes - 1))


def _other_folds(cohort: Cohort, kind: str, n_folds: int, seed: int) -> Folds | None:
    """None if the trait does not allow such folds. A fold must have room for the largest family."""
    assert cohort.families is not None
    relatives, n_samples = None, len(cohort.families)
    if kind == NEW_FAMILIES:
        relatives = replace(cohort.relatives or Relatives.none(n_samples), families=cohort.families)
        n_folds = int(np.clip(n_samples // np.bincount(cohort.families).max(), 2, n_folds))
    try:
        check_folds(folds := drawn_folds(cohort.trait, n_folds, seed, relatives), cohort.trait)
    except InputError:
        return None
    return folds if _are_together(cohort.families, folds) == (kind == NEW_FAMILIES) else None


def _as_chosen(recipe: Recipe, choice: Choice) -> Recipe:
    if "LASSO_LAMBDA" in (figures := choice.step.figures):
        return replace(
            recipe, lambdas=np.array([figures["LASSO_LAMBDA"]]), lasso_share=figures["LASSO_SHARE"]
        )
    if not np.isfinite(choice.step.lam):
        return recipe
    penalty = replace(recipe.options.penalty, l1_ratio=choice.curve.l1_ratio)
    return replace(
        recipe, options=replace(recipe.options, penalty=penalty), lambdas=np.array([choice.step.lam])
    )
