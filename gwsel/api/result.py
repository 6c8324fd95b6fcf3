"""A fitted model, in memory and on disk."""

import json
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from gwsel.errors import InputError
from gwsel.report.files import Prefix, path_of, read_saved_table, write_files

FORMAT_VERSION = 1
_TABLES = ("weights", "fixed", "cv", "loci", "members", "oof")


@dataclass(frozen=True, eq=False, repr=False)
class FitResult:
    """The tables and the summary of `gwsel.fit`, as in the files that `save` writes."""

    weights: pd.DataFrame
    fixed: pd.DataFrame
    cv: pd.DataFrame
    loci: pd.DataFrame
    members: pd.DataFrame
    oof: pd.DataFrame
    summary: dict[str, Any]
    log: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        template = (
            "<FitResult of {trait} ({family}): {n_selected} of {n_variants} variants at λ = {lambda:.4g}>"
        )
        return template.format_map(self.summary)

    def save(self, prefix: Prefix) -> None:
        """Write PREFIX.weights.tsv and the other files of a fit."""
        tables = {f"{name}.tsv": getattr(self, name) for name in _TABLES}
        write_files(
            prefix, tables | {"log": "".join(f"{line}\n" for line in self.log), "summary.json": self.summary}
        )


class FitResults(dict[str, FitResult]):
    """The results of several traits, by name. `failures` holds the error of each trait that has none."""

    def __init__(self) -> None:
        self.failures: dict[str, Exception] = {}


def load(prefix: Prefix) -> FitResult:
    """Open what `gwsel fit --out PREFIX` or `FitResult.save` wrote."""
    path = path_of(prefix, "summary.json")
    try:
        summary = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if summary.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {summary.get('format_version')}, and this gwsel reads up to "
            f"{FORMAT_VERSION}; upgrade gwsel"
        )
    return FitResult(
        **{name: read_saved_table(path_of(prefix, f"{name}.tsv")) for name in _TABLES}, summary=summary
    )
