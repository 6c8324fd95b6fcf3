"""The fits that `scan --model` names."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from gwsel.errors import InputError
from gwsel.io.paths import user_path
from gwsel.pipeline.observed import TABLES, Observed
from gwsel.pipeline.overview import saved_outcomes
from gwsel.results.background import SUFFIX, read_background
from gwsel.results.files import path_of
from gwsel.results.fit import FitResult, load_summary
from gwsel.runtime.ledger import keeping_ledger, will_read
from gwsel.runtime.options.base import flag, hint
from gwsel.runtime.options.genotypes import as_list
from gwsel.runtime.options.scan import ScanOptions
from gwsel.runtime.options.trait import TraitOptions


@dataclass(frozen=True, eq=False)
class Fit:
    """Its background is `held` in a file or in memory. Only a fit that was never saved has what was `observed`."""

    summary: dict[str, Any]
    held: Path | pd.DataFrame
    observed: pd.DataFrame | None

    @property
    def name(self) -> str:
        return str(self.held) if isinstance(self.held, Path) else f"the fit of {self.summary['trait']}"

    @property
    def note(self) -> dict[str, Any]:
        """Where its trait and covariates are. It is empty for an older fit, whose table holds them."""
        return self.summary["provenance"].get("observed", {})

    @property
    def n_columns(self) -> int:
        """Those of the whole background, with an event."""
        own = self.summary["background"]
        return 6 + len(own["covariates"]) + len(own["excess"]) * (1 + self.summary["loci"]["kinship_model"])

    def table(self) -> pd.DataFrame:
        table = read_background(self.held) if isinstance(self.held, Path) else self.held
        n_observed = 3 + len(self.summary["background"]["covariates"]) - self.summary["n_pcs"]
        absent = (n_observed,) if self.note else (0, 1)
        if table.shape not in ((self.summary["n_samples"], self.n_columns - count) for count in absent):
            raise InputError(
                f"{self.name} is cut short, or belongs to another fit than the summary beside it"
            )
        return table


def whole_tables(fits: list[Fit], options: TraitOptions) -> Iterator[pd.DataFrame]:
    """Each fit's background with its trait and covariates. The fits of one run share a reading of those."""
    given = {name: value for name in TABLES if (value := getattr(options, name)) is not None}

    def inputs(fit: Fit) -> object:
        is_whole = not fit.note or (fit.observed is not None and not given)
        return None if is_whole else (fit.note["trait"], fit.note["genotypes"])

    for shared, members in groupby(fits, inputs):
        group, again = list(members), None
        if shared:
            traits = [fit.summary["trait"] for fit in group]
            again = Observed.read(group[0].note, given, traits, _samples_of(group))
        for fit in group:
            table = fit.table()
            observed = fit.observed if again is None else again.table(fit.name, fit.summary, table)
            yield pd.concat([observed, table], axis=1)


def _samples_of(fits: list[Fit]) -> pd.DataFrame:
    samples = pd.DataFrame()
    for fit in fits:
        samples = pd.concat([samples, fit.table()[["FID", "IID"]]]).drop_duplicates(ignore_index=True)
    samples.attrs["source"] = fits[0].name
    return samples


def open_fits(options: ScanOptions) -> list[Fit]:
    """Those of --model, or of its traits that --pheno-name gives."""
    given = options.stream.model
    models = list(given.values()) if isinstance(given, Mapping) else as_list(given)
    found = [
        each for model in models for each in ([model] if isinstance(model, FitResult) else _prefixes(model))
    ]
    # Only the fits that are wanted are inputs.
    with keeping_ledger():
        summaries = [each.summary if isinstance(each, FitResult) else load_summary(each) for each in found]
    names = [summary["trait"] for summary in summaries]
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
        fits.append(_opened(found[names.index(name)], summaries[names.index(name)]))
        _refuse_other_settings(options, fits[-1])
    return fits


def _names(words: str, known: list[str]) -> list[str]:
    return [words] if words in known else known if words == "all" else words.replace(",", " ").split()


def _prefixes(model: Any) -> list[Any]:
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"model must be a fit or its prefix, not {type(model).__name__}")
    if path_of(model, "summary.json").exists():
        return [model]
    # Only the backgrounds and their summaries must stay as they are during the scan.
    with keeping_ledger():
        names = [each.prefix for each in saved_outcomes(model) if each.cause is None]
    if not names:
        raise InputError(
            f"there is no {path_of(model, 'summary.json')}, and no trait is saved as {model}.NAME"
        )
    return [path_of(model, "").with_name(name) for name in names]


def _opened(model: Any, summary: dict[str, Any]) -> Fit:
    is_saved = not isinstance(model, FitResult)
    name = f"the fit {model}" if is_saved else f"the fit of {summary['trait']}"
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
    held = path_of(model, SUFFIX) if is_saved else model.background
    if held is None or (is_saved and not held.exists()):
        raise InputError(f"{name} has come without its {SUFFIX}, which a scan needs; run gwsel fit again")
    will_read([path_of(model, "summary.json")] if is_saved else [])
    return Fit(summary, held, None if is_saved else model.observed)


def _refuse_other_settings(options: ScanOptions, fit: Fit) -> None:
    """The fit has settled these. Those of its trait may be repeated, as in a file of flags for both commands."""
    summary, free = fit.summary, ("pheno_name", *(TABLES if fit.note else ()))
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
