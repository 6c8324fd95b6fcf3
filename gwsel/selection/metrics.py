"""R², the AUC and Harrell's C-index with their 95% intervals: of any prediction, and of a model out of fold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gwsel import kernels
from gwsel.cohort.model import Cohort, Trait
from gwsel.models.fixed import FixedEffects
from gwsel.selection.choice import Choice
from gwsel.stats import Z_95

METRICS = {"quantitative": "R2", "binary": "AUC", "survival": "C-index"}
# Whom an accuracy is for.
NEW_FAMILIES, RELATIVES = "new_families", "relatives"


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

    Covariates that predict nothing do worse than chance out of fold, and so does the model beside them. The gain in
    R² is then the share of their errors that it removes.
    """
    if kind == "quantitative":
        return (model - covariates) / (1 - min(covariates, 0.0))
    return model - covariates if covariates >= 0.5 else max(model, 0.5) - 0.5


def held_out_components(cohort: Cohort, choice: Choice) -> list[np.ndarray]:
    """For each fold, what the components add to the scores of its held-out samples, by the fit without those."""
    validation = choice.validation
    return [
        cohort.components[samples] @ training.fixed.coefficients(estimate.gamma)[1][-cohort.n_pcs :]
        for training, estimate, samples in zip(
            validation.trainings, choice.step.estimates, validation.folds.held_out, strict=False
        )
    ]


def _of_score(cohort: Cohort, choice: Choice, scores: Sequence[np.ndarray]) -> float:
    """The AUC or C-index of the folds' `scores`, or their correlation with the trait beyond the user's covariates."""
    validation, family = choice.validation, choice.full.family
    if family.kind != "quantitative":
        return concordance(family.trait, validation.weights, validation.folds.held_out, scores).value
    both = np.array([family.y, np.zeros(len(family.y))])
    both[1, np.concatenate(validation.folds.held_out)] = np.concatenate(scores)
    fixed = (
        FixedEffects(cohort.given_covariates.to_numpy(float), family) if cohort.n_pcs else choice.full.fixed
    )
    both -= both * family.weights @ fixed.basis.T @ fixed.basis
    (one, shared), (_, other) = both * family.weights @ both.T
    return float(shared / np.sqrt(one * other)) if one * other > 0 else 0.0


def out_of_fold_performance(cohort: Cohort, choice: Choice) -> dict[str, object]:
    """R², AUC or C-index of the model and of the covariates alone, and whether the model is clearly better.

    The `score` has its own figure, and so has its sum with any components.
    """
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
    scores = {"score": choice.held_out_scores}
    if cohort.n_pcs:
        scores["with_pcs"] = list(map(np.add, choice.held_out_scores, held_out_components(cohort, choice)))
    return {
        "metric": METRICS[family.kind],
        "model": model.value,
        "model_interval": model.interval(),
        "covariates": covariates.value,
        "gain": gain(family.kind, model.value, covariates.value),
        "beats_covariates": choice.solution.beta.any().item()
        and validation.is_clearly_above(baseline, choice.step.losses),
        "score_metric": "correlation" if family.kind == "quantitative" else METRICS[family.kind],
        **{name: _of_score(cohort, choice, each) for name, each in scores.items()},
    }
