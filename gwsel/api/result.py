"""A fitted model, in memory and on disk."""

import json
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from gwsel.errors import InputError
from gwsel.report.files import Prefix, path_of, read_saved_table, write_files

FORMAT_VERSION = 1
_TABLES = ("weights", "fixed", "cv", "loci", "members", "oof")
# Tables that only some runs make, with the entry of the summary that says so.
_OPTIONAL_TABLES = {"pcs": "n_pcs", "stability": "stability"}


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
    pcs: pd.DataFrame | None = None
    stability: pd.DataFrame | None = None
    log: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        template = (
            "<FitResult of {trait} ({family}): {n_selected} of {n_variants} variants at λ = {lambda:.4g}>"
        )
        return template.format_map(self.summary)

    def save(self, prefix: Prefix) -> None:
        """Write PREFIX.weights.tsv and the other files of a fit."""
        contents = {f"{name}.tsv": getattr(self, name) for name in (*_TABLES, *_OPTIONAL_TABLES)}
        if self.pcs is None:
            # An earlier run's components may be this run's covariates, so they stay.
            del contents["pcs.tsv"]
        text = "".join(f"{line}\n" for line in self.log)
        write_files(prefix, contents | {"log": text, "summary.json": self.summary})

    def predict(
        self, genotypes: Any = None, covar: Any = None, *, fixed: bool = False, **options: Any
    ) -> pd.Series:
        """Σ βx by FID and IID; with `covar` or `fixed`, plus the intercept and the covariates' part."""
        from gwsel.scoring.apply import Model
        from gwsel.scoring.predict import predict

        model = Model.of_fit(self.weights, self.oof, self.summary)
        terms = self.fixed if fixed or covar is not None else None
        minus_nine = not self.summary["provenance"]["inputs"].get("no_input_missing_phenotype")
        return predict(model, genotypes, terms, covar, minus_nine, **options)

    def export(
        self, path: Prefix, *, genome_build: str, name: str | None = None, trait: str | None = None
    ) -> None:
        """Write the model as a PGS Catalog scoring file."""
        from gwsel.io.pgs_catalog import write_scoring_file

        write_scoring_file(
            path, self.weights, trait or self.summary["trait"], self.summary["family"], genome_build, name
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
    names = [*_TABLES, *(name for name, entry in _OPTIONAL_TABLES.items() if summary.get(entry))]
    tables: dict[str, Any] = {name: read_saved_table(path_of(prefix, f"{name}.tsv")) for name in names}
    return FitResult(**tables, summary=summary)
