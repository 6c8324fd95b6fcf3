"""The end of a run of several traits, or of one job of an array: the list of the traits, and their overview."""

import logging
from pathlib import Path

import pandas as pd

from gwsel.errors import InputError
from gwsel.results.files import TRAITS, Prefix, locked, path_of, write_files
from gwsel.results.overview import STEM, SUFFIXES, Overview
from gwsel.results.traits import LISTED, FitResults, list_traits, read_outcomes, saved_outcomes
from gwsel.runtime.ledger import keeping_ledger
from gwsel.runtime.options.resources import BatchOptions

log = logging.getLogger(__name__)


def _job_table(out: Prefix, part: int, parts: int) -> Path:
    return path_of(out, f"{STEM}.{part}-of-{parts}.tsv")


def overview_paths(out: Prefix, batch: BatchOptions) -> list[Path]:
    """All that `save_overview` may write."""
    pages = (path_of(out, f"{STEM}.{suffix}") for suffix in SUFFIXES)
    return [_job_table(out, *batch.numbers), path_of(out, TRAITS), *pages]


def save_overview(results: FitResults, out: Prefix, batch: BatchOptions, traits: list[str]) -> None:
    """`traits` are those of all jobs of an array. The last job to end makes the overview.

    Each job has a table of its own outcomes, so that none is lost on a file system without locks.
    """
    (part, parts), outcomes = batch.numbers, results.outcomes()
    if parts == 1:
        list_traits(out, traits, outcomes)
        save_pages(Overview.of(outcomes), out)
        return
    own = pd.DataFrame([outcome.row() for outcome in outcomes], columns=LISTED)
    write_files(_job_table(out, part, parts).with_suffix(""), {"tsv": own})
    tables = [_job_table(out, each, parts) for each in range(1, parts + 1)]
    try:
        # Another job may still be replacing its files, and this one's fits stand whatever happens to those.
        with keeping_ledger(), locked(path_of(out, f"{STEM}.lock"), wait=True):
            ended = [path for path in tables if path.exists()]
            others = [each for path in ended for each in read_outcomes(path)]
            list_traits(out, traits, others)
            if len(ended) == parts and set(traits) <= {each.trait for each in others}:
                save_pages(Overview.of(saved_outcomes(out)), out)
            else:
                log.info("The last of the %d jobs to end will write %s.*", parts, path_of(out, STEM))
    except (InputError, OSError) as error:
        log.warning("no overview: %s. Run gwsel report --model %s when all jobs have ended", error, out)


def save_pages(overview: Overview, out: Prefix, fits: Prefix | None = None) -> None:
    overview.save(out, fits)
    log.info("Wrote %s and its tables", path_of(out, f"{STEM}.html"))
