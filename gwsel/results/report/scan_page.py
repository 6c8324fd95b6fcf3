"""The plots and the page of a scan."""

from typing import Any, Protocol

import pandas as pd

from gwsel.results.report import page, table
from gwsel.results.report.figure import Figure
from gwsel.results.report.genome_plots import GENOME_WIDE_LINE, calibration_qq, manhattan, qq
from gwsel.results.report.loci_table import MOST_ROWS, effect_columns, lead_column, set_sizes, variant_columns
from gwsel.results.report.plots import Plotted
from gwsel.results.report.prose import MODELS
from gwsel.results.report.region_plots import regions_html
from gwsel.results.report.text import counted, note

_CAPTIONS = {
    "plain": "Each variant alone, adjusted for the covariates.",
    "mixed": "Each variant alone, adjusted for the covariates, relatedness and the rest of the genome.",
}
_NOTEBOOK_ROWS = 10


class Scanned(Plotted, Protocol):
    """What the page reads of a `ScanResult`."""

    @property
    def regions(self) -> pd.DataFrame: ...

    @property
    def credible(self) -> pd.DataFrame | None: ...


def _peaks(scan: Scanned) -> pd.DataFrame:
    """The regions, strongest first. Without genes, none has a nearest one."""
    regions = scan.regions.sort_values("LOCUS")
    return regions.assign(POS=regions["LEAD_POS"], NEAREST_GENE=regions.get("NEAREST_GENE"))


def manhattan_figure(scan: Scanned) -> Figure:
    peaks = _peaks(scan)
    return manhattan(
        scan.plot_data["manhattan"],
        f"Genome-wide association with {scan.summary['trait']}",
        _CAPTIONS[scan.summary["test"]] + " Points that overlap are thinned.",
        [GENOME_WIDE_LINE],
        {"confident": "peak"},
        peaks["NEAREST_GENE"].fillna(peaks["LEAD_ID"]).tolist(),
    )


def qq_figure(scan: Scanned) -> Figure:
    data, summary = scan.plot_data["qq"], scan.summary
    if summary["test"] == "plain":
        return qq({"plain test": (data, summary["genomic_inflation"])}, _CAPTIONS["plain"])
    inflations = [summary["plain_inflation"], summary["genomic_inflation"]]
    return calibration_qq(data, scan.plot_data.get("plain_qq"), inflations)


def _peaks_html(scan: Scanned, plotted: set[int] | None) -> str:
    """The table sorts, and opens the plots of the `plotted` loci, unless that is None."""
    if scan.regions.empty:
        return note("No variant has P < 5×10⁻⁸.")
    peaks = _peaks(scan).head(_NOTEBOOK_ROWS if plotted is None else MOST_ROWS)
    columns = [
        table.numbers("#", peaks["LOCUS"], "{:.0f}".format),
        lead_column(peaks["LOCUS"], peaks["LEAD_ID"], plotted or set()),
        table.texts("Nearest gene", peaks["NEAREST_GENE"]),
        *variant_columns(peaks),
        *effect_columns(peaks["BETA"], peaks["SE"], scan.summary["family"]),
        table.p_values("P", peaks["NEG_LOG10_P"]),
        table.numbers("Signals", peaks["N_SIGNALS"]),
        set_sizes(scan.credible, peaks["LOCUS"]),
    ]
    text = (
        "A peak is the lead of a region: it has P < 5×10⁻⁸ given the stronger signals on its chromosome. The table "
        "shows its own test. The frequency and the effect are those of the first allele."
    )
    if len(peaks) < len(scan.regions):
        text += f" These are {len(peaks):,} of {counted(len(scan.regions), 'peak')}."
    text += " Click a variant for its regional plot, or a heading to sort." * bool(plotted)
    return note(text) + table.table_html(columns, plotted is not None)


def _opening(scan: Scanned) -> list[str]:
    summary = scan.summary
    numbers = {
        "samples": f"{summary['n_samples']:,}",
        "variants tested": f"{summary['n_tested']:,}",
        "with P < 5×10⁻⁸": f"{summary['n_genome_wide']:,}",
        "peaks": f"{len(scan.regions):,}",
        "genomic inflation": f"{summary['genomic_inflation']:.3f}",
    }
    line = page.byline(f"Genome-wide scan with the {summary['test']} test", summary)
    return [page.heading(summary["trait"], line), page.cards(numbers), page.gallery(manhattan_figure(scan))]


def _methods(summary: dict[str, Any]) -> str:
    components = f" and {counted(summary['n_pcs'], 'principal component')}" * bool(summary["n_pcs"])
    sentences = [
        f"We tested each of {counted(summary['n_tested'], 'variant')} for association with {summary['trait']} in "
        f"{counted(summary['n_samples'], 'sample')} with gwsel {summary['provenance']['version']}, by "
        f"{MODELS.get(summary['family'], summary['family'])} adjusted for the covariates{components}.",
        "A mixed model allowed for relatedness and for the other chromosomes." * (summary["test"] == "mixed"),
        f"Positions are on {summary['genome_build']}." * bool(summary["genome_build"]),
        "Missing genotypes were set to the variant's mean.",
        f"The genomic inflation factor was {summary['genomic_inflation']:.3f}.",
    ]
    return " ".join(filter(None, sentences))


def page_parts(scan: Scanned) -> list[str]:
    dialog, plotted = regions_html(scan.plot_data["regions"], scan.credible, "")
    return [
        *_opening(scan),
        "<h2>Peaks</h2>",
        _peaks_html(scan, plotted),
        dialog,
        "<h2>Calibration</h2>",
        page.gallery(qq_figure(scan)),
        *page.closing(scan.summary, _methods(scan.summary)),
    ]


def notebook_view(scan: Scanned) -> str:
    return page.fragment([*_opening(scan), page.gallery(qq_figure(scan)), _peaks_html(scan, None)])
