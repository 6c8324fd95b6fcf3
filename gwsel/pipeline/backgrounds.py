"""The fits that `scan --model` names."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from itertools import groupby
from typing import Any

import pandas as pd

from gwsel.errors import InputError
from gwsel.io.paths import user_path
from gwsel.pipeline.observed import TABLES, Observed
from gwsel.results.files import SUMMARY, path_of
from gwsel.results.fit import FitResult, SavedFit
from gwsel.results.traits import saved_fits
from gwsel.runtime.ledger import will_read
from gwsel.runtime.options.base import flag, hint
from gwsel.runtime.options.genotypes import as_list
from gwsel.runtime.options.scan import ScanOptions
from gwsel.runtime.options.trait import TraitOptions

_SUFFIX = "background.tsv"


@dataclass(frozen=True, eq=False)
class GivenFit:
    """A fit on disk or in memory. Only one that was never saved has what was `observed`."""

    fit: SavedFit | FitResult

    @property
    def summary(self) -> dict[str, Any]:
        return self.fit.summary

    @property
    def name(self) -> str:
        if isinstance(self.fit, SavedFit):
            return str(path_of(self.fit.prefix, _SUFFIX))
        return f"the fit of {self.summary['trait']}"

    @property
    def observed(self) -> pd.DataFrame | None:
        return None if isinstance(self.fit, SavedFit) else self.fit.observed

    @property
    def note(self) -> dict[str, Any]:
        """Where its trait and covariates are."""
        return self.summary["provenance"]["observed"]

    @property
    def n_columns(self) -> int:
        """Those of the whole background, with an event."""
        own = self.summary["background"]
        return 6 + len(own["covariates"]) + len(own["excess"]) * (1 + self.summary["loci"]["kinship_model"])

    def table(self) -> pd.DataFrame:
        return self.fit.part("background") if isinstance(self.fit, SavedFit) else self.fit.background


def whole_tables(fits: list[GivenFit], options: TraitOptions) -> Iterator[pd.DataFrame]:
    """Each fit's background with its trait and covariates. The fits of one run share a reading of those."""
    given = {name: value for name in TABLES if (value := getattr(options, name)) is not None}

    def inputs(fit: GivenFit) -> object:
        return None if fit.observed is not None and not given else (fit.note["trait"], fit.note["genotypes"])

    for shared, members in groupby(fits, inputs):
        group, again = list(members), None
        if shared:
            traits = [fit.summary["trait"] for fit in group]
            again = Observed.read(group[0].note, given, traits, _samples_of(group))
        for fit in group:
            table = fit.table()
            observed = fit.observed if again is None else again.table(fit.name, fit.summary, table)
            yield pd.concat([observed, table], axis=1)


def _samples_of(fits: list[GivenFit]) -> pd.DataFrame:
    samples = pd.DataFrame()
    for fit in fits:
        samples = pd.concat([samples, fit.table()[["FID", "IID"]]]).drop_duplicates(ignore_index=True)
    samples.attrs["source"] = fits[0].name
    return samples


def open_fits(options: ScanOptions) -> list[GivenFit]:
    """Those of --model, or of its traits that --pheno-name gives."""
    given = options.stream.model
    models = list(given.values()) if isinstance(given, Mapping) else as_list(given)
    found = [GivenFit(fit) for model in models for fit in _fits_of(model)]
    names = [fit.summary["trait"] for fit in found]
    wanted = [name for words in as_list(options.trait.pheno_name) for name in _names(words, names)] or names
    if not wanted:
        raise InputError("--model names no fit")
    fits = []
    for name in dict.fromkeys(wanted):
        if name not in names:
            raise InputError(
                f"--model has no fit of {name}{hint(name, names) or '; it has ' + ', '.join(names)}"
            )
        if names.count(name) > 1:
            raise InputError(
                f"--model has {names.count(name)} fits of {name}; give the prefix of one of them"
            )
        fits.append(found[names.index(name)])
        _check_background(fits[-1].fit)
        _refuse_other_settings(options, fits[-1])
    return fits


def _names(words: str, known: list[str]) -> list[str]:
    return [words] if words in known else known if words == "all" else words.replace(",", " ").split()


def _fits_of(model: Any) -> Iterable[SavedFit | FitResult]:
    if not isinstance(model, FitResult | str | os.PathLike):
        raise InputError(f"model must be a fit or its prefix, not {type(model).__name__}")
    return [model] if isinstance(model, FitResult) else saved_fits(model).values()


def _check_background(fit: SavedFit | FitResult) -> None:
    summary = fit.summary
    if isinstance(fit, SavedFit):
        name, has_table = f"the fit {fit.prefix}", fit.has(_SUFFIX)
        will_read([path_of(fit.prefix, SUMMARY)])
    else:
        name, has_table = f"the fit of {summary['trait']}", fit.background is not None
    if "background" not in summary:
        version = summary["provenance"]["version"]
        raise InputError(
            f"{name} was made by gwsel {version}, which saved no background; run gwsel fit again"
        )
    # This also keeps out fits of arrays, whose row numbers would pass for the samples' IDs.
    if set(summary["background"]["blocks"]) == {"X", "0"}:
        raise InputError(
            f"the variants of {name} have no chromosomes, so it cannot be the background of others"
        )
    if not has_table:
        raise InputError(f"{name} has come without its {_SUFFIX}, which a scan needs; run gwsel fit again")


def _refuse_other_settings(options: ScanOptions, fit: GivenFit) -> None:
    """The fit has settled these. Those of its trait may be repeated, as in a file of flags for both commands."""
    summary, free = fit.summary, ("pheno_name", *TABLES)
    inputs = summary["provenance"]["inputs"] | {"family": summary["family"]}

    def spelt(values: Any) -> list[object]:
        paths = [user_path(each) if isinstance(each, str | os.PathLike) else None for each in as_list(values)]
        return [
            path.resolve() if path else repr(each) for path, each in zip(paths, as_list(values), strict=True)
        ]

    for group in (options.trait, options.association, options.structure):
        for each in fields(group):
            value = getattr(group, each.name)
            if each.name not in free and spelt(value) not in (
                spelt(each.default),
                spelt(inputs.get(each.name)),
            ):
                raise InputError(
                    f"--model takes the trait, the covariates and the test from the fit of {summary['trait']}, "
                    f"which {flag(each.name)} cannot change; leave it out"
                )
    if options.resources.scheduler is not None:
        raise InputError("--model has no use for --scheduler; divide the genome with gwsel submit --array")
