"""The background that a fit saves, with which `scan --model` tests other variants of the same samples."""

from typing import Any

import pandas as pd

from gwsel.association.background import Background
from gwsel.cohort.model import Cohort


def background_table(cohort: Cohort, background: Background) -> pd.DataFrame:
    """What a scan cannot read again. People pass a fit's files on, so the trait and the covariates stay out."""
    return pd.concat([cohort.samples[["FID", "IID"]], background.genetic_table(cohort.n_pcs)], axis=1)


def background_summary(cohort: Cohort, background: Background) -> dict[str, Any]:
    return background.summary() | {
        "covariates": list(cohort.covariates),
        "chr_set": cohort.chromosome_set.size,
    }
