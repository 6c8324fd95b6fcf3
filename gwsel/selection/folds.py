"""Which samples each fit holds out."""

from dataclasses import dataclass

import numpy as np

from gwsel.cohort.model import Trait
from gwsel.errors import InputError


@dataclass(frozen=True)
class Folds:
    """For each fold, its label and the increasing positions of the samples that it holds out."""

    labels: list[str]
    held_out: list[np.ndarray]

    @classmethod
    def of(cls, assignment: np.ndarray, labels: list[str] | None = None) -> "Folds":
        """From each sample's fold, 0 to K − 1."""
        labels = labels or [str(fold + 1) for fold in range(assignment.max() + 1)]
        return cls(labels, [np.flatnonzero(assignment == fold) for fold in range(len(labels))])

    def __len__(self) -> int:
        return len(self.labels)

    def masks(self, n_samples: int) -> list[np.ndarray]:
        """The samples of each fold's fit, and last those of the full fit."""
        masks = [np.ones(n_samples, bool) for _ in range(len(self) + 1)]
        for mask, samples in zip(masks, self.held_out, strict=False):
            mask[samples] = False
        return masks


def strata_of(trait: Trait) -> np.ndarray:
    """The classes that every fold should hold in the same proportions."""
    return np.zeros(len(trait.values), int) if trait.family == "gaussian" else trait.values.astype(int)


def check_fold_count(trait: Trait, n_folds: int) -> None:
    counts = np.bincount(strata_of(trait))
    if counts.min() < n_folds:
        kind = "samples" if len(counts) == 1 else ("controls", "cases")[counts.argmin()]
        raise InputError(
            f"trait {trait.name} has {counts.min()} {kind}, fewer than the {n_folds} folds; lower --folds"
        )


def random_folds(trait: Trait, n_folds: int, seed: int) -> Folds:
    """Folds of equal size, each with its share of every class."""
    check_fold_count(trait, n_folds)
    strata = strata_of(trait)
    order = np.random.default_rng(seed).permutation(len(strata))
    assignment = np.empty(len(strata), int)
    assignment[order[np.argsort(strata[order], kind="stable")]] = np.arange(len(strata)) % n_folds
    return Folds.of(assignment)


def check_folds(folds: Folds, trait: Trait) -> None:
    """Every fit needs a trait that varies."""
    for label, mask in zip(folds.labels, folds.masks(len(trait.values)), strict=False):
        if not mask.any() or np.ptp(trait.values[mask]) == 0:
            raise InputError(f"trait {trait.name} does not vary among the samples outside fold {label}")
