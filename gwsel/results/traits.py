"""A run of several traits: its results in memory, and its list of them on disk."""

import glob
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from gwsel.errors import InputError
from gwsel.results.files import SUMMARY, TRAITS, Prefix, path_of, trait_prefixes, write_files
from gwsel.results.fit import FitResult, SavedFit
from gwsel.results.overview import STEM, Outcome, Overview
from gwsel.results.saved import FORMAT_VERSION, Saved
from gwsel.results.tsv import read_table
from gwsel.runtime.ledger import keeping_ledger
from gwsel.runtime.run import now

log = logging.getLogger(__name__)

# The columns of a table of outcomes, in the order of the fields of `Outcome`.
LISTED = ["TRAIT", "PREFIX", "DATE", "CAUSE"]
# Messages quote the cells and the IDs that they are about, and the overview must hold nothing of one sample.
_QUOTED = re.compile(r"""(?<!\w)(['"])(\\.|(?!\1).)*\1""")


@dataclass(frozen=True, repr=False)
class Shelved:
    """A saved result that has left the memory, but for the `summary` and the `loci` that an overview shows."""

    open: Callable[[], FitResult]
    summary: dict[str, Any]
    loci: pd.DataFrame

    __repr__ = FitResult.__repr__


class FitResults(dict[str, FitResult]):
    """The `FitResult` of each of several traits, by name. `failures` holds the error of each trait that has none.

    If the run had an `out`, a result is read from its files when it is asked for, so any number fit in memory.
    """

    def __init__(self) -> None:
        self.failures: dict[str, Exception] = {}
        # The name that each trait's files start with, in the order of the traits.
        self.prefixes: dict[str, str] = {}
        self._last: tuple[Shelved, FitResult] | None = None
        self._second_look: Callable[..., Any] | None = None

    def __getitem__(self, name: str) -> FitResult:
        if isinstance(entry := super().__getitem__(name), Shelved):
            if self._last is None or self._last[0] is not entry:
                self._last = entry, entry.open()
            entry = self._last[1]
        return entry._given(self._second_look) if self._second_look else entry

    def _given(self, second_look: Callable[..., Any]) -> "FitResults":
        """As in `FitResult`, for each result when it is taken."""
        self._second_look = second_look
        return self

    def __iter__(self) -> Iterator[str]:
        """With an iterator of its own, a dict is copied and unpacked through `__getitem__`."""
        return super().__iter__()

    if not TYPE_CHECKING:
        get, items, values = Mapping.get, Mapping.items, Mapping.values

        def pop(self, name, *default):
            if name in self:
                self[name] = self[name]
            return super().pop(name, *default)

        def __reduce__(self):
            """A pickle holds the whole results, and needs no files."""
            return FitResults, (), vars(self) | {"_last": None}, None, iter(self.items())

    def outcomes(self) -> list[Outcome]:
        """The fit or the failure of each trait."""
        prefixes = self.prefixes | {name: name for name in self if name not in self.prefixes}
        entries = dict(super().items())
        return [
            Outcome.of_fit(prefix, entries[name].summary, entries[name].loci)
            if name in self
            else Outcome(name, prefix, now(), _QUOTED.sub("…", str(self.failures[name])))
            for name, prefix in prefixes.items()
            if name in self or name in self.failures
        ]

    def overview(self) -> Overview:
        """A table with a row for each trait, and the loci that traits share."""
        return Overview.of(self.outcomes())


def list_traits(place: Prefix, traits: list[str], outcomes: Iterable[Outcome] = ()) -> None:
    """Write PLACE.overview.json. A trait that has none of the `outcomes` is left to another job, and has no date.

    The list also has the dates of the fits of earlier runs there, by which they are told from fits made one by one.
    """
    start, ended = path_of(place, "").name, {each.trait: each for each in outcomes}
    earlier: dict[str, str] = {}
    with suppress(InputError), keeping_ledger():
        listed, earlier = _read_list(place)
        earlier |= {each.prefix: each.date for each in listed if each.is_fitted}
    entries = []
    for trait, prefix in zip(traits, trait_prefixes(place, traits), strict=True):
        outcome = ended.get(trait) or Outcome(trait, Path(prefix).name, "")
        # Without OUT, the names hold if all the files are given another prefix.
        name = outcome.prefix.removeprefix(start)
        entries.append({"trait": trait, "name": name, "date": outcome.date, "cause": outcome.cause})
    dates = {prefix.removeprefix(start): date for prefix, date in earlier.items()}
    content = {"format_version": FORMAT_VERSION, "traits": entries, "earlier": dates}
    write_files(path_of(place, STEM), {"json": content})


def _read_list(out: Prefix) -> tuple[list[Outcome], dict[str, str]]:
    """What `list_traits` wrote: the outcomes, and the earlier dates by prefix."""
    start, content = path_of(out, "").name, Saved(path_of(out, STEM), "json").summary
    listed = [
        Outcome(each["trait"], start + each["name"], each["date"], each["cause"])
        for each in content["traits"]
    ]
    return listed, {start + name: date for name, date in content["earlier"].items()}


def read_outcomes(path: Path) -> Iterator[Outcome]:
    """From a table with the `LISTED` columns."""
    # An overview replaces the table that it is partly read from, so that is no input of the run.
    with keeping_ledger():
        table = read_table(path, "TRAIT PREFIX").reindex(columns=LISTED)
    for trait, prefix, date, cause in table.itertuples(index=False):
        yield Outcome(trait, prefix, str(date), None if pd.isna(cause) else str(cause))


def is_run(prefix: Prefix) -> bool:
    """Whether the last run under this prefix was not the fit of one trait."""
    return path_of(prefix, TRAITS).exists() or not path_of(prefix, SUMMARY).exists()


def saved_traits(out: Prefix, unlisted: bool = False) -> list[SavedFit | Outcome]:
    """The fit or the failure of each trait of the run. A trait that has been fitted again counts as it is now.

    The folder is searched for fits that are saved as OUT.NAME only if the `unlisted` ones are wanted too, or if there
    is no list: after fits that were made one by one, or by gwsel 0.2.0.
    """
    start, listed, earlier = path_of(out, ""), list[Outcome](), dict[str, str]()
    if has_list := path_of(out, TRAITS).exists():
        listed, earlier = _read_list(out)
    elif (table := path_of(out, f"{STEM}.tsv")).exists():
        listed = list(read_outcomes(table))
    outcomes = {each.prefix: each for each in listed}
    if unlisted or not has_list:
        # Other commands write summaries too, and no loci.
        for path in sorted(start.parent.glob(f"{glob.escape(start.name)}*.loci.tsv")):
            outcomes.setdefault(name := path.name.removesuffix(".loci.tsv"), Outcome("", name, ""))
    found: list[SavedFit | Outcome] = []
    for name, outcome in outcomes.items():
        if fit := _current_fit(start.parent / name, outcome, earlier.get(name)):
            found.append(fit)
        elif outcome.cause is not None:
            found.append(outcome)
        elif outcome.trait and has_list:
            log.warning("%s is left out: this run has no fit of it as %s", outcome.trait, start.parent / name)
    if not found:
        raise InputError(f"there is no {path_of(out, SUMMARY)}, and no trait is saved as {out}.NAME")
    return found


def _current_fit(prefix: Path, outcome: Outcome, earlier: str | None) -> SavedFit | None:
    """The fit that is saved there, unless it is older than the `outcome`, or has the date of an `earlier` run's."""
    if is_run(prefix):
        return None
    date = (fit := SavedFit(prefix)).summary["provenance"]["date"]
    if outcome.is_fitted and date < outcome.date:
        raise InputError(
            f"{path_of(prefix, SUMMARY)} is older than the fit of {outcome.trait} that its run lists"
        )
    return fit if outcome.is_fitted or (date >= outcome.date and date != earlier) else None


def saved_fits(prefix: Prefix) -> dict[str, SavedFit]:
    """By trait: the fit that is saved there, or all those of a run. No summary is noted as an input."""
    fits: dict[str, SavedFit] = {}
    with keeping_ledger():
        for fit in saved_traits(prefix) if is_run(prefix) else [SavedFit(prefix)]:
            if isinstance(fit, SavedFit) and fits.setdefault(trait := fit.summary["trait"], fit) is not fit:
                raise InputError(f"{prefix} has several fits of {trait}; give the prefix of one of them")
    if not fits:
        raise InputError(f"no trait of the run {prefix} was fitted")
    return fits


def saved_outcomes(out: Prefix, unlisted: bool = False) -> list[Outcome]:
    """The `saved_traits` as an overview takes them."""
    return [
        Outcome.of_fit(Path(each.prefix).name, each.summary, each.part("loci"))
        if isinstance(each, SavedFit)
        else each
        for each in saved_traits(out, unlisted)
    ]
