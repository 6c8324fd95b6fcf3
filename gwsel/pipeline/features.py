"""--variant-features, matched to the variants of the genotype files as a score's weights are."""

import logging
from typing import Any

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.features import read_features
from gwsel.io.formats.source import GenotypeSource
from gwsel.io.tables import listing
from gwsel.io.variant_tables import require_aligned
from gwsel.runtime.options.score import AlleleOptions
from gwsel.scoring.matching import match_listed

log = logging.getLogger(__name__)


def matched_features(given: Any, source: GenotypeSource) -> pd.DataFrame:
    """One row for each of the source's variants, which is NaN where the table does not have it."""
    (name, listed, values), variants = read_features(given, source.variants), source.variants
    if listed is None:
        require_aligned(len(values), variants, name)
        return values
    listed = listed.assign(REF="", ALT_INDEX=1).reset_index(drop=True)
    matches = match_listed(variants, listed, source.chromosome_set, None, AlleleOptions())
    if not (found := int(np.count_nonzero(matches.rows >= 0))):
        first = "{ID} at {CHROM}:{POS}".format_map(variants.iloc[0])
        raise InputError(f"{name} has none of the variants, of which the first is {first}")
    log.info(
        "Features %s for %s of %s variants, from %s",
        listing(list(values)),
        f"{found:,}",
        f"{len(variants):,}",
        name,
    )
    return values.reset_index(drop=True).reindex(matches.rows).reset_index(drop=True)
