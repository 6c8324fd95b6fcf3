"""The close relatives of a cohort: from the user's table, or from the genotypes."""

import logging

import pandas as pd

from gwsel.cohort.model import Genotyped
from gwsel.cohort.relatives import Relatives
from gwsel.cohort.structure.king import Undecidable, search
from gwsel.io.sample_tables import read_kinship
from gwsel.runtime.options.structure import StructureOptions

log = logging.getLogger(__name__)


def read_relatives(options: StructureOptions, samples: pd.DataFrame) -> Relatives | None:
    """The pairs of --kinship among the genotype file's `samples`; None without that option."""
    if options.kinship is None:
        return None
    cutoff = options.kinship_cutoff
    return Relatives(len(samples), *read_kinship(options.kinship, samples, cutoff), cutoff)


def find_relatives(cohort: Genotyped, cutoff: float, seed: int) -> Relatives | None:
    """Search the genotypes. None if they cannot tell."""
    try:
        return search(cohort, cutoff, seed)
    except Undecidable as reason:
        log.info("No search for relatives: %s; --kinship can list them", reason)
        return None
