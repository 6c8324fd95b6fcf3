"""A fitted model, in memory and on disk."""

import json
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from gwsel.errors import InputError
from gwsel.io.paths import user_path
from gwsel.results.base import drawn
from gwsel.results.files import SUMMARY, Prefix, path_of, reserved, write_files
from gwsel.results.report import fit_page, fit_plots, sample_plots
from gwsel.results.report.figure import Figure
from gwsel.results.report.region_plots import region_figure
from gwsel.results.saved import Saved, read_json
from gwsel.results.tsv import table_text
from gwsel.runtime.ledger import keeping_ledger, reading
from gwsel.runtime.options.base import takes
from gwsel.runtime.options.reselect import ReselectOptions
from gwsel.runtime.options.score import PredictOptions
from gwsel.runtime.options.trait import CODE_OPTIONS
from gwsel.runtime.options.types import AnyGenotypes, FilePath, Table, Tables
from gwsel.scoring.model import ScoringModel

if TYPE_CHECKING:
    # The stub has the signature that `takes` builds only at run time.
    from gwsel import _predict, _reselect

# The tables of every fit, with the columns that every version gives them.
_TABLES = {
    "weights": "ID EFFECT_ALLELE BETA OTHER_ALLELE CHROM POS FREQ",
    "fixed": "TERM BETA",
    "cv": "LAMBDA L1_RATIO N_SELECTED CV_LOSS CV_SE",
    "loci": "CHROM START END LEAD_ID LEAD_POS N_SELECTED MARGINAL_P NEG_LOG10_P",
    "members": "LOCUS ID",
    "oof": "FID IID FOLD SCORE",
}
_OPTIONAL_TABLES = (
    *("pcs", "loadings", "moments", "stability", "credible", "pip"),
    *("kin_pairs", "kin_markers", "dropped_samples", "dropped_variants"),
)
_COLUMNS = _TABLES | {
    "loci": _TABLES["loci"] + " CONFIDENT Q_VALUE LOCUS CALIBRATED_NEG_LOG10_P JOINT_BETA JOINT_SE N_SIGNALS",
    "members": "LOCUS CHROM POS ID EFFECT_ALLELE OTHER_ALLELE FREQ ROLE",
    "credible": "SET LOCUS CHROM POS ID PIP SET_SIZE",
    "pip": "LOCUS CHROM POS ID PIP",
    "pcs": "FID IID",
    "kin_pairs": "FID1 IID1 FID2 IID2 KINSHIP",
    "kin_markers": "CHROM POS ID BLOCK",
    "loadings": "ID EFFECT_ALLELE OTHER_ALLELE CHROM POS FREQ",
    "moments": "ID VARIANCE COVARIANCE FREQ",
}
# A model is passed on without these, which have a row for each individual.
_OF_SAMPLES = ("oof", "pcs", "background", "kin_pairs", "dropped_samples")
_BACKGROUND_DIGITS = 12
# All that any fit may write but its components, which are the next fit's covariates as often as not.
SUFFIXES = (
    *(f"{name}.tsv" for name in (*_TABLES, *_OPTIONAL_TABLES[1:], "coefficients", "variants", "suspect")),
    *("background.tsv", "log", "path.npz", "plots.json", "report.html", SUMMARY, "checkpoint"),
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
    moments:   what ranks a new sample that lacks some of the model's variants.
    stability: how often each variant was selected in half-samples.
    credible:  the variants of each credible set.
    pip:       the inclusion probability of each variant that was fine-mapped.
    dropped_samples: those that QC dropped, each with its REASON.
    dropped_variants: the same for the variants.
    tables:    those that only some methods make: `tables["NAME"]` is OUT.NAME.tsv.
    plot_data: what the plots need beyond the tables.
    log:       the lines of the run's log.
    background: each sample's genetic background, sex and components, for `scan` with `model`.
    kin_pairs: the close relatives, for the same.
    kin_markers: the markers of any wider kinship, for the same.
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
    kin_pairs: pd.DataFrame | None = None
    kin_markers: pd.DataFrame | None = None
    dropped_samples: pd.DataFrame | None = None
    dropped_variants: pd.DataFrame | None = None
    moments: pd.DataFrame | None = None
    _second_look: Callable[..., "FitResult"] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "summary", copy(self.summary))
        self.summary["tables"] = list(self._further_tables())

    def _given(self, second_look: Callable[..., Any]) -> "FitResult":
        """With the function behind `reselect`, which runs the pipeline and so must be handed down."""
        object.__setattr__(self, "_second_look", second_look)
        return self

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
        self.summary["tables"] = list(further)
        background = None if self.background is None else table_text(self.background, _BACKGROUND_DIGITS)
        texts = {
            "background.tsv": background,
            "log": self.log,
            "path.npz": self.path,
            "plots.json": json.dumps(self.plot_data, separators=(",", ":")) + "\n",
            "report.html": fit_page.fit_page(self),
            SUMMARY: self.summary,
        }
        with reserved(prefix):
            # An earlier run's components may be this run's covariates, so they stay.
            stale = {name: None for name in saved_tables(prefix) if name != "pcs"}
            write_files(prefix, {f"{name}.tsv": table for name, table in (stale | tables).items()} | texts)

    def save_report(self, prefix: Prefix) -> None:
        """Write PREFIX.report.html alone."""
        write_files(prefix, {"report.html": fit_page.fit_page(self)})

    def plot_cv(self) -> Figure:
        """The held-out loss along the path, with the chosen model."""
        return fit_plots.cv_figure(self)

    def plot_paths(self) -> Figure:
        """The largest effects along the path."""
        return drawn(fit_plots.paths_figure(self), "coefficient paths, which need several sparse models")

    def plot_manhattan(self) -> Figure:
        """The calibrated test of every variant, with the loci marked."""
        return drawn(fit_plots.manhattan_figure(self), "genome-wide test")

    def plot_locus(self, locus: int) -> Figure:
        """The regional plot of a confident locus, by its number in the column LOCUS."""
        return region_figure(self.plot_data.get("regions", []), locus)

    def plot_qq(self) -> Figure:
        """The tests before and after calibration, against their expectation under no association."""
        return drawn(fit_plots.qq_figure(self), "genome-wide test")

    def plot_components(self, *names: str) -> Figure:
        """The density of the samples on one or two principal components, by default the first."""
        pcs = drawn(self.pcs, "principal components")
        if len(names) > 2 or not set(names) <= set(pcs.columns[2:]):
            raise InputError(f"name one or two of the components {', '.join(pcs.columns[2:])}")
        figure = sample_plots.density_figure(pcs[list(dict.fromkeys(names)) or pcs.columns[2:4]])
        return drawn(figure, "plot of its components, which would show individuals")

    def plot_deciles(self) -> Figure:
        """The trait by decile of the out-of-fold score."""
        return drawn(
            fit_plots.deciles_figure(self), "deciles: it is empty, or its groups would show individuals"
        )

    def plot_roc(self) -> Figure:
        """The ROC curve of the out-of-fold score."""
        return drawn(
            fit_plots.roc_figure(self), "ROC curve, which needs variants, and enough cases and controls"
        )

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
            if self._second_look is None:
                raise InputError("this result was put together by hand; give it to gwsel.reselect")
            return self._second_look(self, genotypes, pheno, out=out, verbose=verbose, **keywords)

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
        from gwsel.io.pgs_catalog import scoring_file

        if (build := genome_build or self.summary.get("genome_build")) is None:
            raise InputError("the fit does not state its genome build; give --genome-build, such as GRCh38")
        trait, family = trait or self.summary["trait"], self.summary["family"]
        write_files(path, {"": scoring_file(user_path(path), self.weights, trait, family, build, name)})


def _samples(fit: FitResult) -> pd.DataFrame | None:
    """The table `oof`, or None if the fit has come without it."""
    return fit.oof if len(fit.oof) else None


def model_of(fit: FitResult) -> ScoringModel:
    return ScoringModel.of_fit(fit.summary, (vars(fit) | {"oof": _samples(fit)}).get)


def _listed_tables(summary: dict[str, Any]) -> list[str]:
    """A name with a dot or a slash would be another run's file."""
    names = summary.get("tables")
    return (
        [name for name in names if str(name).replace("-", "_").isidentifier()]
        if isinstance(names, list)
        else []
    )


def saved_tables(prefix: Prefix) -> list[str]:
    """The optional tables of the fit that is saved there, if there is one."""
    # That fit is about to be replaced, so its summary is no input.
    with suppress(InputError), keeping_ledger():
        return _listed_tables(read_json(path_of(prefix, SUMMARY)))
    return []


class SavedFit(Saved):
    """A fit on disk, of which each part is read when it is asked for."""

    _KINDS: ClassVar = {
        **dict.fromkeys(("provenance", "exclusions", "loci", "out_of_fold"), dict),
        **dict.fromkeys(("n_samples", "n_variants", "n_selected", "n_pcs"), int),
        **{"trait": str, "family": str, "tables": list},
    }

    def part(self, name: str) -> Any:
        """The table OUT.NAME.tsv, or None if the fit has none or was passed on without it."""
        suffix, is_own = f"{name}.tsv", name in (*_TABLES, *_listed_tables(self.summary))
        if name == "background":
            is_own = name in self.summary
        if not is_own or (name in _OF_SAMPLES and not self.has(suffix)):
            return None
        table = self.table(suffix, self._columns(name))
        if not (self.has_list or self._is_whole(name, table)):
            raise self.damage(suffix)
        return table

    def _columns(self, name: str) -> str:
        summary = self.summary
        if name == "background":
            counts = {"PC": summary["n_pcs"], "SCORE": 1 + max(summary["background"]["blocks"].values())}
            return " ".join(["FID IID SEX", *(f"{kind}_{k}" for kind in counts for k in range(counts[kind]))])
        # The components are the last of the covariates.
        components = self._covariates[-summary["n_pcs"] :] if name in ("pcs", "loadings") else []
        return " ".join([_COLUMNS.get(name, ""), *components])

    @property
    def _covariates(self) -> list[str]:
        """A fit of 0.1.0 does not name them."""
        return self.summary.get("background", {}).get("covariates", [])

    def _is_whole(self, name: str, table: pd.DataFrame) -> bool:
        """As far as the summary's counts can tell."""
        summary = self.summary
        match name:
            case "weights":
                # A pair of variants has two rows.
                pairs = table.TERM.str.startswith("PAIR").sum() // 2 if "TERM" in table else 0
                return len(table) - pairs == summary["n_selected"]
            case "fixed":
                return set(self._covariates) <= set(table.TERM)
            case "loci" | "members":
                return table.LOCUS.nunique() == summary["loci"]["n_loci"]
            case "credible":
                return table.SET.nunique() == summary["fine_mapping"]["n_sets"]
            case "pip":
                return len(table) == summary["fine_mapping"]["n_variants"]
            case "variants":
                return len(table) == summary["n_variants"]
            case "oof" | "pcs" | "background":
                return len(table) == summary["n_samples"]
        return len(table) > 0 or name not in ("cv", "loadings")

    def model(self) -> ScoringModel:
        """As `model_of`, without reading the rest."""
        return ScoringModel.of_fit(self.summary, self.part)

    def result(self) -> FitResult:
        """The whole fit. It may have come without its plots and its path."""
        tables = {name: self.part(name) for name in (*_TABLES, *_listed_tables(self.summary), "background")}
        named = {name: tables.pop(name, None) for name in (*_TABLES, *_OPTIONAL_TABLES, "background")}
        if named["oof"] is None:
            named["oof"] = pd.DataFrame(columns=_TABLES["oof"].split())
        if self.has("plots.json"):
            named["plot_data"] = read_json(self.checked("plots.json"))
        if self.has("path.npz"):
            with reading(path := self.checked("path.npz")):
                named["path"] = path.read_bytes()
        return FitResult(**named, summary=self.summary, tables=tables)


def load(prefix: Prefix) -> FitResult:
    """Open what `gwsel fit --out PREFIX` or `FitResult.save` wrote."""
    return SavedFit(prefix).result()
