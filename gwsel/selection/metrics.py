"""R², the AUC and Harrell's C-index with their 95% intervals: of any prediction, and of a model out of fold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gwsel import kernels
from gwsel.cohort.model import Trait
from gwsel.selection.choice import Choice
from gwsel.stats import Z_95

METRICS = {"quantitative": "R2", "binary": "AUC", "survival": "C-index"}


@dataclass(frozen=True)
class Accuracy:
    """A statistic, and each sample's influence (n,) on it. The squared influences sum to its variance."""

    value: float
    influence: np.ndarray

    def __sub__(self, other: "Accuracy") -> "Accuracy":
        return Accuracy(self.value - other.value, self.influence - other.influence)

    @property
    def margin(self) -> float:
        return Z_95 * float(np.linalg.norm(self.influence))

    def interval(self) -> list[float]:
        return [self.value - self.margin, min(1.0, self.value + self.margin)]


def explained_share(y: np.ndarray, eta: np.ndarray, weights: np.ndarray) -> Accuracy:
    """R², which is negative if `eta` predicts worse than the mean."""
    errors, totals = weights * (y - eta) ** 2, weights * (y - np.average(y, weights=weights)) ** 2
    unexplained = errors.sum() / totals.sum()
    return Accuracy(float(1 - unexplained), (unexplained * totals - errors) / totals.sum())


def ordered_share(right: np.ndarray, pairs: np.ndarray) -> Accuracy:
    """The AUC or C-index, from `ordered_pairs`. A sample's influence is that of its own pairs (DeLong)."""
    index = float(right.sum() / pairs.sum())
    return Accuracy(index, 2 * (right - index * pairs) / pairs.sum())


def ordered_pairs(
    values: np.ndarray, event: np.ndarray | None, risk: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """(2, n): for each sample, the weight of its pairs that `risk` puts in order (ties count half), and of all.

    Without `event`, `values` are 0 and 1, and a pair is a case and a control. With it they are times, and a pair
    counts if one's event is known to come first: at an earlier time, or at the time of the other's censoring.
    A pair's weight is the product of the two samples', and it appears under both. It takes O(n log n).
    """
    ranks = np.unique(risk, return_inverse=True)[1]
    if event is None:
        classes = np.array([np.bincount(ranks, weights * (1 - values)), np.bincount(ranks, weights * values)])
        below, (controls, cases) = (classes.cumsum(axis=1) - classes / 2)[:, ranks], classes.sum(axis=1)
        return weights * np.array(
            [np.where(values, below[0], cases - below[1]), np.where(values, controls, cases)]
        )
    keys = 2 * np.unique(values, return_inverse=True)[1] + (event == 0)
    pairs = np.zeros((2, len(values)))
    events, forward = weights * event, np.argsort(keys, kind="stable")
    for order, key, rank, own, others in (
        (forward, keys, len(values) - 1 - ranks, weights, events),
        (forward[::-1], -keys, ranks, events, weights),
    ):
        pairs[::-1, order] += own[order] * kernels.survival.weigh_predecessors(
            key[order], rank[order], others[order]
        )
    return pairs


def concordance(
    trait: Trait, weights: np.ndarray, held_out: Sequence[np.ndarray], etas: Sequence[np.ndarray]
) -> Accuracy:
    """The AUC, or for times to an event the C-index, of `etas`: one for the samples of each fold.

    Pairs are taken within folds, whose intercepts differ, unless no fold holds a pair.
    """

    def pairs(samples: np.ndarray, eta: np.ndarray) -> np.ndarray:
        event = None if trait.event is None else trait.event[samples]
        return ordered_pairs(trait.values[samples], event, eta, weights[samples])

    right, total = np.hstack(list(map(pairs, held_out, etas)))
    if not total.any():
        right, total = pairs(np.concatenate(held_out), np.concatenate(etas))
    return ordered_share(right, total) if total.any() else Accuracy(0.5, total)


def gain(kind: str, model: float, covariates: float) -> float:
    """What the model's accuracy adds to that of the covariates, which count as no worse than chance.

    Covariates that predict nothing do worse than chance out of fold, and making up for that is no gain.
    """
    return model - max(covariates, 0.0 if kind == "quantitative" else 0.5)


def out_of_fold_performance(choice: Choice) -> dict[str, object]:
    """R², AUC or C-index of the model and of the covariates alone, and whether the model is clearly better."""
    validation = choice.validation
    family = validation.full.family
    baseline = validation.losses([training.null.eta for training in validation.trainings])
    held_out, weights = validation.folds.held_out, validation.weights
    if family.kind == "quantitative":
        samples = np.concatenate(held_out)
        y, weights = family.y[samples], weights[samples]
        model, covariates = (
            explained_share(y, np.concatenate(etas), weights) for etas in choice.held_out_etas()
        )
    else:
        model, covariates = (
            concordance(family.trait, weights, held_out, etas) for etas in choice.held_out_etas()
        )
    return {
        "metric": METRICS[family.kind],
        "model": model.value,
        "model_interval": model.interval(),
        "covariates": covariates.value,
        "gain": gain(family.kind, model.value, covariates.value),
        "beats_covariates": choice.solution.beta.any().item()
        and validation.is_clearly_above(baseline, choice.step.losses),
    }
