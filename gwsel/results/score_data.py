"""The trait by a score, in groups that say nothing of one sample. Results are ready for JSON."""

from itertools import pairwise
from typing import Any

import numpy as np

from gwsel.cohort.model import Trait
from gwsel.results.report.sample_plots import LEAST_DIFFERENT, LEAST_GROUP
from gwsel.selection.metrics import ordered_pairs
from gwsel.stats import Z_95


def score_data(
    trait: Trait, samples: np.ndarray, scores: np.ndarray, expected: np.ndarray | None = None
) -> dict[str, Any]:
    """The deciles of the `samples` that have `scores`, and a binary trait's ROC; nothing without two groups.

    `expected` is what a model predicts for each of them: its value, its risk or its number of events.
    """
    order = np.argsort(scores)
    scores, y = scores[order], trait.values[samples[order]]
    events = None if trait.event is None else trait.event[samples[order]]
    private = y if events is None else y * events
    edges = _tenths(scores, private, 0, len(y))
    if len(edges) < 3:
        return {}
    is_binary, sizes = events is None and bool(np.isin(y, (0, 1)).all()), np.diff(edges)
    sums = np.add.reduceat(y, edges[:-1])
    if events is not None:
        counts = np.add.reduceat(events, edges[:-1])
        kind, mean, overall = "rate", counts / sums, events.sum() / y.sum()
        low, high = (mean * np.exp(z / np.sqrt(counts)) for z in (-Z_95, Z_95))
    else:
        kind, mean, overall = "share" if is_binary else "mean", sums / sizes, y.mean()
        errors = np.sqrt(np.add.reduceat((y - mean.repeat(sizes)) ** 2, edges[:-1]) / sizes / (sizes - 1))
        low, high = mean - Z_95 * errors, mean + Z_95 * errors
    columns = {"n": sizes, "mean": mean, "low": low, "high": high}
    if expected is not None:
        columns["expected"] = np.add.reduceat(expected[order], edges[:-1]) / (
            sizes if events is None else sums
        )
    data: dict[str, Any] = {
        "deciles": {"kind": kind, "overall": float(overall)} | {k: v.tolist() for k, v in columns.items()}
    }
    if is_binary:
        # The curve's steps lie within the deciles, or the difference of two sums could be one sample's.
        steps = [start for span in pairwise(edges) for start in _tenths(scores, y, *span)[:-1]]
        cases = np.add.reduceat(y, steps).astype(np.int64)
        right, pairs = ordered_pairs(y, None, scores, np.ones(len(y))).sum(axis=1)
        controls = np.diff([*steps, len(y)]) - cases
        data["roc"] = {
            "cases": cases[::-1].tolist(),
            "controls": controls[::-1].tolist(),
            "auc": float(right / pairs),
        }
    return data


def _tenths(scores: np.ndarray, values: np.ndarray, start: int, stop: int) -> list[int]:
    """Edges that cut start:stop of the sorted `scores` in ten, or in fewer to keep ties together and groups safe."""
    edges = [start]
    for cut in np.searchsorted(scores, scores[start + (stop - start) * np.arange(1, 10) // 10]):
        if _hides_individuals(values[edges[-1] : cut]) and _hides_individuals(values[cut:stop]):
            edges.append(int(cut))
    return [*edges, stop]


def _hides_individuals(values: np.ndarray) -> bool:
    if len(values) < LEAST_GROUP:
        return False
    # If a part of a large group passes, so does the group, which spares sorting it.
    parts = (values[:1000], values)
    return any(len(part) - np.unique(part, return_counts=True)[1].max() >= LEAST_DIFFERENT for part in parts)
