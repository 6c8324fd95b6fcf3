"""The plots and the page of a scan, from its table."""

from typing import Any, Protocol

import numpy as np
import pandas as pd

from gwsel.results.report import page, table
from gwsel.results.report.figure import Figure
from gwsel.results.report.genome_data import manhattan_data, qq_data
from gwsel.results.report.genome_plots import GENOME_WIDE_LINE, calibration_qq, manhattan, qq
from gwsel.results.report.loci_table import MOST_ROWS, effect_columns, lead_column, variant_columns
from gwsel.results.report.peaks import peaks_of
from gwsel.results.report.plots import Plotted
from gwsel.results.report.prose import MODELS
from gwsel.results.report.region_plots import regions_html
from gwsel.results.report.text import counted, escaped, note

PEAK_REACH = 500_000
_CAPTIONS = {
    "plain": "Each variant alone, adjusted for the covariates.",
    "mixed": "Each variant alone, adjusted for the covariates, relatedness and the rest of the genome.",
}
_NOTEBOOK_ROWS = 10


class Scanned(Plotted, Protocol):
    """What the page reads of a `ScanResult`."""

    @property
    def table(self) -> pd.DataFrame: ...


def peak_rows(tests: pd.DataFrame) -> np.ndarray:
    """The rows of the significant variants that have no stronger peak near them, the strongest first."""
    strength = tests["NEG_LOG10_P"].to_numpy()
    passing = np.flatnonzero(strength > GENOME_WIDE_LINE.value)
    rows = passing[np.unique(peaks_of(tests.take(passing), strength[passing], PEAK_REACH))]
    return rows[np.argsort(-strength[rows], kind="stable")]


def manhattan_figure(scan: Scanned) -> Figure:
    peaks = peak_rows(scan.table)
    return manhattan(
        manhattan_data(scan.table, scan.table["NEG_LOG10_P"].to_numpy(), {"confident": peaks}),
        f"Genome-wide association with {scan.summary['trait']}",
        _CAPTIONS[scan.summary["test"]] + " Points that overlap are thinned.",
        [GENOME_WIDE_LINE],
        {"confident": "peak"},
        scan.table["ID"].take(peaks).tolist(),
    )


def qq_figure(scan: Scanned) -> Figure:
    data, summary = scan.plot_data.get("qq") or qq_data(scan.table["NEG_LOG10_P"].to_numpy()), scan.summary
    if summary["test"] == "plain":
        return qq({"plain test": (data, summary["genomic_inflation"])}, _CAPTIONS["plain"])
    inflations = [summary["plain_inflation"], summary["genomic_inflation"]]
    return calibration_qq(data, scan.plot_data.get("plain_qq"), inflations)


def _peaks_html(scan: Scanned, rows: np.ndarray, plotted: set[int] | None) -> str:
    """The table sorts, and opens the plots of the `plotted` loci, unless that is None."""
    if not len(rows):
        return note("No variant has P < 5×10⁻⁸.")
    peaks = scan.table.take(rows[: _NOTEBOOK_ROWS if plotted is None else MOST_ROWS])
    numbers = pd.Series(range(1, len(peaks) + 1))
    columns = [
        table.numbers("#", numbers, "{:.0f}".format),
        lead_column(numbers, peaks["ID"], plotted or set()),
        *variant_columns(peaks),
        *effect_columns(peaks["BETA"], peaks["SE"], scan.summary["family"]),
        table.p_values("P", peaks["NEG_LOG10_P"]),
    ]
    text = (
        f"A peak has P < 5×10⁻⁸ and no stronger peak within {PEAK_REACH // 1000} kb. Peaks can still be in LD with "
        "each other; gwsel fit finds the independent loci. The frequency and the effect are those of the first allele."
    )
    if len(peaks) < len(rows):
        text += f" These are {len(peaks):,} of {counted(len(rows), 'peak')}."
    text += " Click a variant for its regional plot, or a heading to sort." * bool(plotted)
    return note(text) + table.table_html(columns, plotted is not None)


def _opening(scan: Scanned, n_peaks: int) -> list[str]:
    summary = scan.summary
    numbers = {
        "samples": f"{summary['n_samples']:,}",
        "variants tested": f"{summary['n_tested']:,}",
        "with P < 5×10⁻⁸": f"{summary['n_genome_wide']:,}",
        "peaks": f"{n_peaks:,}",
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


def scan_page(scan: Scanned) -> str:
    """It names no file and no sample."""
    rows, (dialog, plotted) = peak_rows(scan.table), regions_html(scan.plot_data.get("regions", []), None, "")
    return page.document(
        f"Scan of {scan.summary['trait']} · gwsel",
        [
            *_opening(scan, len(rows)),
            "<h2>Peaks</h2>",
            _peaks_html(scan, rows, plotted),
            dialog,
            "<h2>Calibration</h2>",
            page.gallery(qq_figure(scan)),
            "<h2>Exclusions</h2>",
            page.exclusions(scan.summary),
            "<h2>Methods</h2>",
            f'<p class="methods">{escaped(_methods(scan.summary))}</p>',
        ],
    )


def notebook_view(scan: Scanned) -> str:
    rows = peak_rows(scan.table)
    return page.fragment(
        [*_opening(scan, len(rows)), page.gallery(qq_figure(scan)), _peaks_html(scan, rows, None)]
    )
