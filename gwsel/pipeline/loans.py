"""What one trait of a cohort borrows from the models of other studies."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gwsel.association.overlap import overlap
from gwsel.cohort.model import Cohort
from gwsel.errors import InputError
from gwsel.runtime.state import Arrays, State, pack_json, unpack_json
from gwsel.selection.borrowing import Loan, scores_of, useful
from gwsel.selection.folds import Folds

log = logging.getLogger(__name__)

# An overlap is certain from this many standard errors on.
_CERTAIN = 4.5


@dataclass(frozen=True)
class Lender:
    """`numbers` has Z, and BETA of one unit of the matrix, for the cohort's alleles and by position in its files."""

    name: str
    source: str
    n_samples: int
    numbers: pd.DataFrame


def loan_of(lenders: Sequence[Lender], cohort: Cohort, folds: Folds, state: State) -> Loan | None:
    """None for a fit without --sumstats. A second look finds the weights in its `state`, and needs no table."""
    if not lenders and state.read("loan") is None:
        return None
    entry = state.keep("loan", lambda: _borrowed(lenders, cohort, folds), lasting=True)
    weights = entry["weights"].astype(np.float64)
    return Loan(cohort, unpack_json(entry["about"]), weights, scores_of(cohort, weights))


def _borrowed(lenders: Sequence[Lender], cohort: Cohort, folds: Folds) -> Arrays:
    numbers = [lender.numbers.reindex(cohort.source_variants) for lender in lenders]
    about: list[dict[str, Any]] = [
        {
            "name": lender.name,
            "n_samples": lender.n_samples,
            "overlap": _overlap(lender, own.Z.to_numpy(), cohort),
        }
        for lender, own in zip(lenders, numbers, strict=True)
    ]
    weights = np.array([own.BETA.fillna(0) for own in numbers], np.float32)
    taken = sorted(useful(cohort, folds, scores_of(cohort, weights.astype(np.float64))))
    about = [each | {"is_used": number in taken} for number, each in enumerate(about)]
    return {"about": pack_json(about), "weights": weights[taken]}


def _overlap(lender: Lender, z: np.ndarray, cohort: Cohort) -> float | None:
    """The correlation of the two studies' errors, which is too small to count."""
    if (found := overlap(cohort, z)) is None:
        log.warning(
            "too few variants are in strong LD to tell whether %s includes this cohort", lender.source
        )
        return None
    if found.correlation > _CERTAIN * found.error:
        n_samples = len(cohort.samples)
        count = min(found.correlation * (n_samples * lender.n_samples) ** 0.5, n_samples)
        raise InputError(
            f"{lender.source} seems to overlap with the cohort, by {float(f'{count:.2g}'):,.0f} or more of its "
            f"{n_samples:,} samples or their close relatives, which would flatter every held-out figure; give a GWAS "
            "without them, or fit it without the cohort"
        )
    return max(found.correlation, 0.0)
