"""The overview of several traits: at the end of a run, of a job array, or from the saved fits."""

import glob
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from gwsel.errors import InputError
from gwsel.results.files import Prefix, path_of, read_saved_table, write_files
from gwsel.results.fit import load_summary, load_table
from gwsel.results.lock import locked
from gwsel.results.overview import STEM, SUFFIXES, Outcome, Overview
from gwsel.results.traits import FitResults
from gwsel.runtime.ledger import keeping_ledger
from gwsel.runtime.options.resources import BatchOptions

log = logging.getLogger(__name__)

# The columns of a job's list of its traits, in the order of the fields of `Outcome`.
_LISTED = ["TRAIT", "PREFIX", "DATE", "CAUSE"]
_SUMMARY = ".summary.json"


def _list_path(out: Prefix, part: int, parts: int) -> Path:
    return path_of(out, f"{STEM}.{part}-of-{parts}.tsv")


def overview_paths(out: Prefix, batch: BatchOptions) -> list[Path]:
    """All that `save_overview` may write."""
    return [_list_path(out, *batch.numbers), *(path_of(out, f"{STEM}.{suffix}") for suffix in SUFFIXES)]


def save_overview(results: FitResults, out: Prefix, batch: BatchOptions) -> None:
    """A job of an array lists its own traits in a file of its own, and the last to end makes the overview."""
    part, parts = batch.numbers
    if parts == 1:
        save_pages(results.overview(), out)
        return
    own = pd.DataFrame([outcome.row() for outcome in results.outcomes()], columns=_LISTED)
    write_files(_list_path(out, part, parts).with_suffix(""), {"tsv": own})
    lists = [_list_path(out, each, parts) for each in range(1, parts + 1)]
    if not all(path.exists() for path in lists):
        log.info("The last of the %d jobs to end will write %s.*", parts, path_of(out, STEM))
        return
    try:
        # Another job may still be replacing its files, and this one's fits stand whatever happens to those.
        with keeping_ledger(), locked(path_of(out, f"{STEM}.lock"), wait=True):
            save_pages(Overview.of([_reopened(out, each) for each in _listed(lists)]), out)
    except (InputError, OSError) as error:
        log.warning("no overview: %s. Run gwsel report --model %s when all jobs have ended", error, out)


def save_pages(overview: Overview, out: Prefix, fits: Prefix | None = None) -> None:
    overview.save(out, fits)
    log.info("Wrote %s and its tables", path_of(out, f"{STEM}.html"))


def _listed(paths: Iterable[Path]) -> Iterator[Outcome]:
    for path in paths:
        # The new overview replaces the table that it is partly read from, so that is no input of the run.
        with keeping_ledger():
            table = read_saved_table(path)
        if absent := [name for name in _LISTED if name not in table]:
            raise InputError(f"{path} has no column {absent[0]}, so it is not as gwsel fit wrote it")
        for trait, prefix, date, cause in table[_LISTED].itertuples(index=False):
            yield Outcome(trait, prefix, date, None if pd.isna(cause) else str(cause))


def _reopened(out: Prefix, listed: Outcome) -> Outcome:
    if listed.cause is not None:
        return listed
    prefix = path_of(out, STEM).with_name(listed.prefix)
    return Outcome.of_fit(listed.prefix, load_summary(prefix), load_table(prefix, "loci"))


def saved_outcomes(out: Prefix) -> list[Outcome]:
    """Every fit that is saved as OUT.NAME, and the traits that failed there. Of two for one NAME, the later counts."""
    start = path_of(out, "")
    folder, pattern = start.parent, glob.escape(start.name)
    lists = [*folder.glob(f"{pattern}{STEM}.tsv"), *folder.glob(f"{pattern}{STEM}.[0-9]*-of-[0-9]*.tsv")]
    listed = list(_listed(sorted(lists, key=lambda path: (len(path.name), path.name))))
    outcomes = [each for each in listed if each.cause is not None]
    for path in sorted(folder.glob(f"{pattern}*{_SUMMARY}")):
        name = path.name.removesuffix(_SUMMARY)
        # Other commands write summaries too.
        if (folder / f"{name}.loci.tsv").exists():
            outcomes.append(_reopened(out, Outcome("", name, "")))
    latest = {each.prefix: each for each in sorted(outcomes, key=lambda each: each.date)}
    return [
        latest[name] for name in dict.fromkeys(each.prefix for each in listed + outcomes) if name in latest
    ]
