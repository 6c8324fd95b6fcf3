"""A fitted model, in memory and on disk."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd

import gwsel
from gwsel.errors import InputError
from gwsel.results.background import SUFFIX as BACKGROUND
from gwsel.results.background import background_text, read_background
from gwsel.results.files import Prefix, path_of, read_saved_table, reserved, write_files
from gwsel.results.report import component_plots, fit_page, genome_plots, plots
from gwsel.results.report.figure import Figure
from gwsel.results.report.region_plots import region_figure
from gwsel.runtime.ledger import keeping_ledger, reading
from gwsel.runtime.options.base import takes
from gwsel.runtime.options.reselect import ReselectOptions
from gwsel.runtime.options.score import PredictOptions
from gwsel.runtime.options.trait import CODE_OPTIONS
from gwsel.runtime.options.types import AnyGenotypes, FilePath, Table, Tables
from gwsel.scoring.model import Model

if TYPE_CHECKING:
    # The stub has the signature that `takes` builds only at run time.
    from gwsel import _predict, _reselect

Part = TypeVar("Part")

FORMAT_VERSION = 1
# The tables of every fit, with the columns that every version gives them.
_TABLES = {
    "weights": "ID EFFECT_ALLELE BETA OTHER_ALLELE CHROM POS FREQ",
    "fixed": "TERM BETA",
    "cv": "LAMBDA L1_RATIO N_SELECTED CV_LOSS CV_SE",
    "loci": "CHROM START END LEAD_ID LEAD_POS N_SELECTED MARGINAL_P NEG_LOG10_P",
    "members": "LOCUS ID",
    "oof": "FID IID FOLD SCORE",
}
_OPTIONAL_TABLES = ("pcs", "loadings", "stability", "credible", "pip")
# All that any fit may write but its components, which are the next fit's covariates as often as not.
SUFFIXES = (
    *(f"{name}.tsv" for name in (*_TABLES, *_OPTIONAL_TABLES[1:], "coefficients", "variants")),
    *(BACKGROUND, "log", "path.npz", "plots.json", "report.html", "summary.json", "checkpoint"),
)


@dataclass(frozen=True, eq=False, repr=False)
class FitResult:
    """The tables and the summary of `gwsel.fit`, as in the files that `save` writes.

    weights:   the variants of the model with their effects, in file order.
    fixed:     the intercept and the effects of the covariates.
    cv:        the held-out loss of each model of the path.
    loci:      the loci, the surest first.
    members:   the variants of each locus.
    oof:       each sample's out-of-fold score. It is empty if the fit was passed on without that file.
    summary:   counts, settings and provenance, as in the JSON file.
    pcs:       the principal components that served as covariates.
    loadings:  what projects new samples on those components.
    stability: how often each variant was selected in half-samples.
    credible:  the variants of each credible set.
    pip:       the inclusion probability of each variant that was fine-mapped.
    tables:    those that only some methods make: `tables["NAME"]` is OUT.NAME.tsv.
    plot_data: what the plots need beyond the tables.
    log:       the lines of the run's log.
    background: each sample's genetic background, sex and components, for `scan` with `model`.
    path:      every model of the path, for `reselect`, as the bytes of OUT.path.npz.
    observed:  the same samples' trait, weight and covariates. They are never saved, so `load` gives None.
    """

    weights: pd.DataFrame
    fixed: pd.DataFrame
    cv: pd.DataFrame
    loci: pd.DataFrame
    members: pd.DataFrame
    oof: pd.DataFrame
    summary: dict[str, Any]
    pcs: pd.DataFrame | None = None
    stability: pd.DataFrame | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    plot_data: dict[str, Any] = field(default_factory=dict)
    log: list[str] = field(default_factory=list)
    loadings: pd.DataFrame | None = None
    background: pd.DataFrame | None = None
    credible: pd.DataFrame | None = None
    pip: pd.DataFrame | None = None
    path: bytes | None = None
    observed: pd.DataFrame | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "summary", self.summary | {"tables": list(self._further_tables())})

    def _further_tables(self) -> dict[str, pd.DataFrame]:
        named = {name: getattr(self, name) for name in _OPTIONAL_TABLES} | self.tables
        return {name: table for name, table in named.items() if table is not None}

    def __repr__(self) -> str:
        template = "<FitResult of {trait} ({family}): {n_selected} of {n_variants} variants"
        penalty = "" if self.summary["lambda"] is None else " at λ = {lambda:.4g}"
        return f"{template}{penalty}>".format_map(self.summary)

    def _repr_html_(self) -> str:
        return fit_page.notebook_view(self)

    def save(self, prefix: Prefix) -> None:
        """Write PREFIX.weights.tsv and the other files of a fit."""
        further = self._further_tables()
        tables = {name: getattr(self, name) for name in _TABLES} | {"oof": _samples(self)} | further
        texts = {
            BACKGROUND: background_text(self.background),
            "log": self.log,
            "path.npz": self.path,
            "plots.json": json.dumps(self.plot_data, separators=(",", ":")) + "\n",
            "report.html": fit_page.fit_page(self),
            "summary.json": self.summary | {"tables": list(further)},
        }
        with reserved(prefix):
            # An earlier run's components may be this run's covariates, so they stay.
            stale = {name: None for name in saved_tables(prefix) if name != "pcs"}
            write_files(prefix, {f"{name}.tsv": table for name, table in (stale | tables).items()} | texts)

    def digest(self) -> "FitResult":
        """The summary and the confident loci alone: what the command keeps of a trait that it has saved."""
        tables = {name: getattr(self, name)[:0].copy() for name in _TABLES}
        return FitResult(**tables | {"loci": self.loci[self.loci.CONFIDENT == 1]}, summary=self.summary)

    def save_report(self, prefix: Prefix) -> None:
        """Write PREFIX.report.html alone."""
        write_files(prefix, {"report.html": fit_page.fit_page(self)})

    def plot_cv(self) -> Figure:
        """The held-out loss along the path, with the chosen model."""
        return plots.cv_figure(self)

    def plot_paths(self) -> Figure:
        """The largest effects along the path."""
        return drawn(plots.paths_figure(self), "coefficient paths, which need several sparse models")

    def plot_manhattan(self) -> Figure:
        """The calibrated test of every variant, with the loci marked."""
        return drawn(genome_plots.manhattan_figure(self), "genome-wide test")

    def plot_locus(self, locus: int) -> Figure:
        """The regional plot of a confident locus, by its number in the column LOCUS."""
        return region_figure(self.plot_data.get("regions", []), locus)

    def plot_qq(self) -> Figure:
        """The tests before and after calibration, against their expectation under no association."""
        return drawn(genome_plots.qq_figure(self), "genome-wide test")

    def plot_components(self, *names: str) -> Figure:
        """The density of the samples on one or two principal components, by default the first."""
        pcs = drawn(self.pcs, "principal components")
        if len(names) > 2 or not set(names) <= set(pcs.columns[2:]):
            raise InputError(f"name one or two of the components {', '.join(pcs.columns[2:])}")
        figure = component_plots.density_figure(pcs[list(dict.fromkeys(names)) or pcs.columns[2:4]])
        return drawn(figure, "plot of its components, which would show individuals")

    def plot_deciles(self) -> Figure:
        """The trait by decile of the out-of-fold score."""
        return drawn(plots.deciles_figure(self), "deciles: it is empty, or its groups would show individuals")

    def plot_roc(self) -> Figure:
        """The ROC curve of the out-of-fold score."""
        return drawn(plots.roc_figure(self), "ROC curve, which needs variants, and enough cases and controls")

    if TYPE_CHECKING:
        predict, reselect = _predict, _reselect
    else:

        @takes(ReselectOptions)
        def reselect(
            self,
            genotypes: AnyGenotypes | None = None,
            pheno: Table | None = None,
            *,
            out: FilePath | None = None,
            verbose: bool = False,
            **keywords: Any,
        ) -> "FitResult":
            """Another model of this fit's path, or other loci, as `gwsel.reselect` gives them."""
            return gwsel.reselect(self, genotypes, pheno, out=out, verbose=verbose, **keywords)

        @takes(PredictOptions, also=CODE_OPTIONS)
        def predict(
            self,
            genotypes: AnyGenotypes | None = None,
            covar: Tables | None = None,
            *,
            fixed: bool = False,
            **keywords: Any,
        ) -> pd.Series:
            """The score Σ βx of each sample, by FID and IID.

            With `covar` or `fixed`, it also holds the intercept and the covariates' part. The fit's own principal
            components come from the genotypes.
            """
            from gwsel.scoring.predict import predict

            terms = self.fixed if fixed or covar is not None else None
            return predict(model_of(self), genotypes, terms, covar, **keywords)

    def export(
        self,
        path: Prefix,
        *,
        genome_build: str | None = None,
        name: str | None = None,
        trait: str | None = None,
    ) -> None:
        """Write the model as a PGS Catalog scoring file."""
        from gwsel.io.pgs_catalog import write_scoring_file

        if (build := genome_build or self.summary.get("genome_build")) is None:
            raise InputError("the fit does not state its genome build; give --genome-build, such as GRCh38")
        write_scoring_file(
            path, self.weights, trait or self.summary["trait"], self.summary["family"], build, name
        )


def _samples(fit: FitResult) -> pd.DataFrame | None:
    """The table `oof`, or None if the fit has come without it."""
    return fit.oof if len(fit.oof) else None


def model_of(fit: FitResult) -> Model:
    return Model.of_fit(fit.weights, _samples(fit), fit.summary, fit.loadings, fit.pcs)


def drawn(part: Part | None, what: str) -> Part:
    """What a plot needs, or an error that says `what` is absent."""
    if part is None:
        raise InputError(f"this result has no {what}")
    return part


def _read(prefix: Prefix, suffix: str, parse: Callable[[bytes], Part]) -> Part:
    with reading(path := path_of(prefix, suffix), ValueError):
        return parse(path.read_bytes())


def _read_json(prefix: Prefix, suffix: str) -> dict[str, Any]:
    if not isinstance(content := _read(prefix, suffix, json.loads), dict):
        raise InputError(f"{path_of(prefix, suffix)} was not written by gwsel fit")
    return content


def _listed_tables(summary: dict[str, Any]) -> list[str]:
    """A name with a dot or a slash would be another run's file."""
    return [name for name in summary.get("tables", []) if name.replace("-", "_").isidentifier()]


def saved_tables(prefix: Prefix) -> list[str]:
    """The optional tables of the fit that is saved there, if there is one."""
    # That fit is about to be replaced, so its summary is no input.
    with suppress(InputError), keeping_ledger():
        return _listed_tables(_read_json(prefix, "summary.json"))
    return []


def load_summary(prefix: Prefix) -> dict[str, Any]:
    summary = _read_json(prefix, "summary.json")
    if summary.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{path_of(prefix, 'summary.json')} has format version {summary.get('format_version')}, and this "
            f"gwsel reads up to {FORMAT_VERSION}; upgrade gwsel"
        )
    return summary


def load_table(prefix: Prefix, name: str) -> pd.DataFrame:
    table = read_saved_table(path := path_of(prefix, f"{name}.tsv"))
    if absent := [column for column in _TABLES.get(name, "").split() if column not in table]:
        raise InputError(f"{path} has no column {absent[0]}, so it is not as gwsel fit wrote it")
    return table


def load(prefix: Prefix) -> FitResult:
    """Open what `gwsel fit --out PREFIX` or `FitResult.save` wrote."""
    summary = load_summary(prefix)
    # A model is passed on without its tables of samples. It also scores without its plots and its path.
    withheld = [name for name in ("oof", "pcs") if not path_of(prefix, f"{name}.tsv").exists()]
    names = [name for name in (*_TABLES, *_listed_tables(summary)) if name not in withheld]
    tables = {"oof": pd.DataFrame(columns=_TABLES["oof"].split())}
    tables |= {name: load_table(prefix, name) for name in names}
    named: dict[str, Any] = {name: tables.pop(name, None) for name in (*_TABLES, *_OPTIONAL_TABLES)}
    plot_data = _read_json(prefix, "plots.json") if path_of(prefix, "plots.json").exists() else {}
    named["background"] = read_background(path) if (path := path_of(prefix, BACKGROUND)).exists() else None
    named["path"] = _read(prefix, "path.npz", bytes) if path_of(prefix, "path.npz").exists() else None
    return FitResult(**named, summary=summary, tables=tables, plot_data=plot_data)
