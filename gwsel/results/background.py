"""The background that a fit saves, with which `scan --model` tests other variants of the same samples."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from gwsel.association.background import Background
from gwsel.cohort.model import Cohort
from gwsel.errors import InputError
from gwsel.results.long_tables import long_text
from gwsel.runtime.ledger import will_read

SUFFIX = "background.tsv"
_DIGITS = 12


def background_table(cohort: Cohort, background: Background) -> pd.DataFrame:
    """What a scan cannot read again. People pass a fit's files on, so the trait and the covariates stay out."""
    return pd.concat([cohort.samples[["FID", "IID"]], background.genetic_table(cohort.n_pcs)], axis=1)


def background_summary(cohort: Cohort, background: Background) -> dict[str, Any]:
    return background.summary() | {
        "covariates": list(cohort.covariates),
        "chr_set": cohort.chromosome_set.size,
    }


def background_text(table: pd.DataFrame | None) -> Iterator[str] | None:
    return None if table is None else long_text(table, _DIGITS)


def read_background(path: Path) -> pd.DataFrame:
    will_read([path])
    types: Any = defaultdict(lambda: float, FID=str, IID=str, SEX=int)
    try:
        return pd.read_csv(path, sep="\t", dtype=types, na_filter=False)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or f"it is not as gwsel fit wrote it ({error})"
        raise InputError(f"cannot read {path}: {cause}") from None
