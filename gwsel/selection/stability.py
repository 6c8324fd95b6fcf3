"""Stability selection on complementary pairs of half-samples (Shah and Samworth 2013)."""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gwsel.cohort.model import Cohort
from gwsel.errors import InputError
from gwsel.ld.neighbours import Neighbours
from gwsel.models.path import Path
from gwsel.models.path_solver import PathSolver
from gwsel.models.problem import Problem, is_penalised, make_trainings
from gwsel.runtime.budget import Shape
from gwsel.runtime.identity import fingerprint
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.loci import StabilityOptions
from gwsel.runtime.options.model import FilterOptions
from gwsel.runtime.state import State
from gwsel.selection.filters import keeping, rankings
from gwsel.selection.folds import partitions, strata_of
from gwsel.selection.saved import kept

log = logging.getLogger(__name__)

# The values of λ, as shares of the largest. Each path follows them until it has selected its quota.
_GRID = np.geomspace(1, 1e-3, 80)
# Sharing a pass among more paths than this saves no more time.
_MOST_PATHS = 24


@dataclass(frozen=True)
class Selector:
    """The penalty and the filter of the cross-validated model. `factors` (p,) are the user's, before any screen."""

    l1_ratio: float
    scale_power: float
    factors: np.ndarray
    filters: FilterOptions = field(default_factory=FilterOptions)


@dataclass(frozen=True)
class Stability:
    """`selected` has the variants of each half-sample: up to `quota` of the `n_candidates` penalised ones."""

    selected: list[np.ndarray]
    quota: int
    n_candidates: int
    threshold: float

    def bound(self, frequency: float | np.ndarray) -> np.ndarray:
        """The most false variants to expect among those with at least this frequency; NaN up to one half."""
        excess = 2 * np.asarray(frequency) - 1
        return self.quota**2 / self.n_candidates / np.where(excess > 0, excess, np.nan)

    def frequencies(self) -> tuple[np.ndarray, np.ndarray]:
        """The variants that were ever selected, and the share of the half-samples that selected each."""
        variants, counts = np.unique(np.concatenate(self.selected), return_counts=True)
        return variants, counts / len(self.selected)

    def locus_frequencies(self, assignment: np.ndarray, n_loci: int) -> np.ndarray:
        """The share of half-samples with any variant of each locus. `assignment` (p,) is a locus or -1."""
        loci = np.concatenate([np.unique(assignment[variants]) for variants in self.selected])
        return np.bincount(loci[loci >= 0], minlength=n_loci) / len(self.selected)

    def table(self, variants: pd.DataFrame) -> pd.DataFrame:
        """OUT.stability.tsv, from the cohort's `variants`: those ever selected, the most frequent first."""
        chosen, frequencies = self.frequencies()
        table = variants[["CHROM", "POS", "ID", "EFFECT_ALLELE", "OTHER_ALLELE"]].take(chosen)
        table = table.assign(
            FREQUENCY=frequencies,
            STABLE=(frequencies >= self.threshold).astype(int),
            FALSE_BOUND=self.bound(frequencies),
        )
        return table.sort_values("FREQUENCY", ascending=False, kind="stable", ignore_index=True)

    def summary(self, assignment: np.ndarray | None = None) -> dict[str, Any]:
        """For OUT.summary.json; with each variant's locus, it covers the loci too."""
        bound = float(self.bound(self.threshold))
        summary = {
            "n_subsamples": len(self.selected),
            "quota": self.quota,
            "threshold": self.threshold,
            "n_stable": int(np.count_nonzero(self.frequencies()[1] >= self.threshold)),
            "false_bound": bound,
        }
        if assignment is not None and (assignment >= 0).any():
            sizes = np.bincount(assignment[assignment >= 0])
            stable = self.locus_frequencies(assignment, len(sizes)) >= self.threshold
            # A null region of L variants is selected up to L times as often as a variant. That enters the
            # bound squared, and the genome holds L times fewer such regions.
            summary["n_stable_loci"] = int(stable.sum())
            summary["false_loci_bound"] = bound * float(sizes @ sizes / sizes.sum())
        return summary


def stability_selection(
    cohort: Cohort,
    penalty: Selector,
    options: StabilityOptions,
    seed: int,
    spare: int,
    state: State | None = None,
) -> Stability | None:
    """Select variants in each half-sample. Returns None without --stability.

    An odd number of half-samples is rounded up. `spare` bytes limit how many of them share each pass.
    """
    if not options.stability:
        return None
    n_candidates = int(np.count_nonzero(is_penalised(penalty.factors)))
    if not n_candidates:
        raise InputError("--stability needs variants to select, but every penalty factor is 0")
    allowed = np.sqrt(options.stability_false * (2 * options.stability_threshold - 1) * n_candidates)
    # The lasso cannot select more variants than there are samples, and nears that only at tiny λ.
    quota = max(1, int(min(allowed, n_candidates / 2, cohort.matrix.n_samples / 8)))
    select = partial(_select, cohort, penalty, int(options.stability), quota, seed, spare)
    # `gwsel reselect` may change these settings and no others, so they identify a saved result.
    key = fingerprint([float(penalty.l1_ratio), penalty.filters.counts, int(options.stability), quota])
    selected = kept(state, f"stability_{key}", select)
    stability = Stability(selected, quota, n_candidates, options.stability_threshold)
    message = (
        "Stable variants (among the first {quota:,} in {threshold:.0%} of the half-samples): {n_stable:,}; "
        "expected false ones: at most {false_bound:.2g}"
    )
    log.info("%s", message.format_map(stability.summary()))
    return stability


def _select(
    cohort: Cohort, penalty: Selector, count: int, quota: int, seed: int, spare: int
) -> list[np.ndarray]:
    splits = partitions(strata_of(cohort.trait), 2, np.random.default_rng([seed, 1]), cohort.relatives)
    n_subsamples = 2 * -(-count // 2)
    halves = itertools.islice((split == half for split in splits for half in (0, 1)), n_subsamples)
    selected: list[np.ndarray] = []
    path_bytes = _path_bytes(cohort.matrix.n_samples, cohort.matrix.n_variants, cohort.covariates.shape[1])
    largest, at_once = None, int(np.clip(spare // path_bytes, 1, _MOST_PATHS))
    while masks := list(itertools.islice(halves, at_once)):
        paths = _start_paths(cohort, masks, penalty, seed)
        largest = paths[0].largest_lambda() if largest is None else largest
        selected += _follow(paths, _GRID * (largest or 1.0), quota)
        del paths
        progress = (len(selected), n_subsamples)
        log.info("Stability selection: %d of %d half-samples", *progress, extra={"progress": progress})
    return selected


def memory(shape: Shape, options: FitOptions) -> int:
    """The bytes of one path, since the half-samples can run one at a time."""
    return bool(options.stability.stability) * _path_bytes(
        shape.n_samples, shape.n_variants, shape.n_covariates
    )


def _path_bytes(n_samples: int, n_variants: int, n_covariates: int) -> int:
    return 128 * n_variants + 8 * n_samples * (32 + n_covariates)


def _start_paths(cohort: Cohort, masks: Sequence[np.ndarray], penalty: Selector, seed: int) -> list[Path]:
    neighbours, trainings = Neighbours(cohort.matrix), make_trainings(cohort, masks)
    factors = [penalty.factors] * len(trainings)
    if penalty.filters.filter:
        ranked = rankings(trainings, penalty.factors, penalty.filters, seed, spare=0)
        factors = [keeping(ranking, penalty.factors) for ranking in ranked]
    return [
        Path(Problem(training, penalty.l1_ratio, penalty.scale_power, each), neighbours)
        for training, each in zip(trainings, factors, strict=True)
    ]


def _follow(paths: Sequence[Path], grid: np.ndarray, quota: int) -> list[np.ndarray]:
    """Each path's `quota` largest standardised effects, at the first λ at which it has that many."""
    solver, selected = PathSolver(), [np.zeros(0, np.int64) for _ in paths]
    for lam in grid:
        running = [index for index, variants in enumerate(selected) if len(variants) < quota]
        if not running:
            break
        solved = solver.advance([paths[index] for index in running], [[lam]] * len(running))
        for index, (solution,) in zip(running, solved, strict=True):
            problem = paths[index].problem
            ranked = problem.training.ranked(solution.estimate())
            selected[index] = np.sort(ranked[problem.factors[ranked] > 0][:quota])
    return selected
