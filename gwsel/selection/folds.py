"""Which samples each fit holds out."""

import hashlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gwsel.cohort.model import Trait
from gwsel.cohort.relatives import Relatives
from gwsel.errors import InputError

log = logging.getLogger(__name__)

# How far a fold may be from its share of all samples, and of each class, for the sake of relatives.
_SIZE_SLACK, _CLASS_SLACK = 0.25, 0.5
# A fold needs events but no censored samples, so fewer censored samples than this are not a class to balance.
_FEWEST_CENSORED = 50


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
    if trait.event is not None and (trait.event == 0).sum() >= min(trait.event.sum(), _FEWEST_CENSORED):
        return trait.event.astype(int)
    return trait.values.astype(int) if trait.kind == "binary" else np.zeros(len(trait.values), int)


def check_fold_count(trait: Trait, n_folds: int) -> None:
    counts = np.bincount(strata_of(trait))
    count, kind = counts.min(), "samples" if len(counts) == 1 else ("controls", "cases")[counts.argmin()]
    if trait.event is not None:
        count, kind = int(trait.event.sum()), "events"
    if count < n_folds:
        raise InputError(
            f"trait {trait.name} has {count} {kind}, fewer than the {n_folds} folds; lower --folds"
        )


def drawn_folds(trait: Trait, n_folds: int, seed: int, relatives: Relatives | None = None) -> Folds:
    """Folds of equal size, each with its share of every class, and with relatives together."""
    check_fold_count(trait, n_folds)
    return Folds.of(next(partitions(strata_of(trait), n_folds, np.random.default_rng(seed), relatives)))


def random_folds(trait: Trait, n_folds: int, seed: int, relatives: Relatives | None = None) -> Folds:
    """The `drawn_folds`, with a line in the log."""
    folds = drawn_folds(trait, n_folds, seed, relatives)
    if relatives is not None:
        message = "Relatives (kinship {cutoff:.3g} or more): {n_pairs:,} pairs among {n_samples:,} samples"
        counts = relatives_summary(relatives, folds)
        if counts["n_pairs_split"]:
            message += (
                "; their families are too large for balanced folds, so {n_pairs_split:,} pairs are split"
            )
        elif counts["n_pairs"]:
            message += ", each pair within one fold"
        log.info("%s", message.format_map(counts))
    return folds


def relatives_summary(relatives: Relatives, folds: Folds) -> dict[str, float]:
    """For OUT.summary.json."""
    assignment = np.empty(relatives.n_samples, int)
    for fold, samples in enumerate(folds.held_out):
        assignment[samples] = fold
    one, other = assignment[relatives.pairs.T]
    return {
        "cutoff": relatives.cutoff,
        "n_pairs": len(relatives.pairs),
        "n_samples": relatives.n_related,
        "n_pairs_split": int(np.count_nonzero(one != other)),
    }


def partitions(
    strata: np.ndarray, n_parts: int, rng: np.random.Generator, relatives: Relatives | None
) -> Iterator[np.ndarray]:
    """Endless random assignments (n,) of the samples to balanced parts.

    Where whole families cannot be balanced, they are cut at their weakest links into ever smaller groups.
    """
    if np.ptp(strata):
        # The parts are saved. If the seed alone gave the order in which each class is dealt, they would tell the cases.
        key = hashlib.sha256(rng.bytes(16) + (strata == strata[0]).tobytes()).digest()
        rng = np.random.default_rng(list(key))
    largest = int((1 + _SIZE_SLACK) * len(strata) / n_parts)
    relatives = relatives and relatives.with_family_ties()
    while relatives is not None and len(relatives.pairs) and largest > 1:
        groups = relatives.groups(largest)
        while _is_balanced(assignment := _deal(strata, groups, n_parts, rng), strata, n_parts):
            yield assignment
        largest = int(np.bincount(groups).max()) * 2 // 3
    while True:
        yield _deal(strata, np.arange(len(strata)), n_parts, rng)


def _class_counts(labels: np.ndarray, strata: np.ndarray, n_labels: int) -> np.ndarray:
    n_classes = strata.max() + 1
    return np.bincount(labels * n_classes + strata, minlength=n_labels * n_classes).reshape(-1, n_classes)


def _is_balanced(assignment: np.ndarray, strata: np.ndarray, n_parts: int) -> bool:
    counts = _class_counts(assignment, strata, n_parts)
    return bool(counts.all()) and all(
        (np.abs(each - each.mean(axis=0)) <= np.maximum(slack * each.mean(axis=0), 1)).all()
        for each, slack in ((counts.sum(axis=1), _SIZE_SLACK), (counts, _CLASS_SLACK))
    )


def _deal(strata: np.ndarray, groups: np.ndarray, n_parts: int, rng: np.random.Generator) -> np.ndarray:
    """Give each group to the part that most lacks its classes, and then fill the gaps with single samples."""
    order = rng.permutation(len(strata))
    counts = _class_counts(groups, strata, groups.max() + 1)
    sizes, shares = counts.sum(axis=1), counts / counts.sum(axis=0)
    loads, parts = np.zeros((n_parts, counts.shape[1]), int), np.zeros(len(counts), int)
    families = np.flatnonzero(sizes > 1)
    # Large groups go first, but only roughly, so that they do not always meet in the same parts.
    for group in families[np.argsort(-sizes[families] * rng.uniform(0.5, 1, len(families)))]:
        parts[group] = (loads @ shares[group]).argmin()
        loads[parts[group]] += counts[group]
    singles = order[sizes[groups[order]] == 1]
    for stratum, load in enumerate(loads.T):
        samples = singles[strata[singles] == stratum]
        emptiest = np.argsort(loads.sum(axis=1), kind="stable")
        levels = np.arange(load.min(), load.max() + len(samples) // n_parts + 1)
        gaps = emptiest[(levels[:, None] >= load[emptiest]).nonzero()[1][: len(samples)]]
        parts[groups[samples]] = gaps
        load += np.bincount(gaps, minlength=n_parts)
    return parts[groups]


def check_folds(folds: Folds, trait: Trait) -> None:
    """Refuse folds that leave some fit with a trait that does not vary."""
    for label, mask in zip(folds.labels, folds.masks(len(trait.values)), strict=False):
        if not mask.any() or np.ptp(trait.values[mask]) == 0:
            raise InputError(f"trait {trait.name} does not vary among the samples outside fold {label}")
        if trait.event is not None and not trait.event[mask].any():
            raise InputError(f"trait {trait.name} has no event among the samples outside fold {label}")
