"""The result of `gwsel.scan`, with its plots and its page."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, ClassVar

import pandas as pd

from gwsel.caching import cached_property
from gwsel.cohort.subsets import VARIANT_NAMES
from gwsel.results.base import RECORDS, Result
from gwsel.results.files import Prefix, path_of
from gwsel.results.report import page
from gwsel.results.report import table as html
from gwsel.results.report.figure import Figure
from gwsel.results.report.genome_plots import GENOME_WIDE_LINE, calibration_qq, manhattan, qq
from gwsel.results.report.prose import MODELS
from gwsel.results.report.region_plots import region_figure, regions_html
from gwsel.results.report.text import counted, note
from gwsel.results.saved import Saved
from gwsel.results.tsv import FEW_DIGITS, ROWS_AT_ONCE, table_text

_CAPTIONS = {
    "plain": "Each variant alone, adjusted for the covariates.",
    "mixed": "Each variant alone, adjusted for the covariates, relatedness and the rest of the genome.",
}
_FIGURES = ("BETA", "SE", "P", "NEG_LOG10_P", "FREQ", "INFO")
_COLUMNS = " ".join(["CHROM POS ID EFFECT_ALLELE OTHER_ALLELE N", *_FIGURES])
_NONE_DROPPED = pd.DataFrame(columns=[*VARIANT_NAMES, "REASON"])


class SavedScan(Saved):
    """Yields the table of OUT.scan.tsv, or of another `suffix`, in pieces, as long as no other run replaces it.

    Its `owner` may be a temporary folder, which so lives as long as the result.
    """

    def __init__(self, out: Prefix, owner: object = None, suffix: str = "tsv") -> None:
        super().__init__(path_of(out, "scan"))
        self._owner, self._suffix = owner, suffix

    def __iter__(self) -> Iterator[pd.DataFrame]:
        columns = _COLUMNS if self._suffix == "tsv" else ""
        for piece in self.pieces(self._suffix, columns, self.summary["n_variants"], ROWS_AT_ONCE):
            # A piece may have only whole numbers in one of these columns.
            yield piece.astype({name: float for name in (*_FIGURES, "P_BONFERRONI", "P_BH") if name in piece})


@dataclass(frozen=True, eq=False, repr=False)
class ScanResult(Result):
    """The result of `gwsel.scan` for one trait, as in OUT.scan.*.

    regions:   the significant regions, in file order. LOCUS numbers them by strength.
    credible:  the credible sets of those regions, or None without fine-mapping.
    plot_data: what the plots show.
    source:    the pieces of the `table`, in memory or in its file.
    dropped_samples: the samples that QC dropped, each with its REASON.
    dropped_source:  the pieces of `dropped_variants`.
    """

    _STEM = "scan"
    _FILES: ClassVar = {
        "tsv": "_text",
        "regions.tsv": "regions",
        "credible.tsv": "credible",
        "dropped_samples.tsv": "dropped_samples",
        "dropped_variants.tsv": "_dropped_text",
        "report.html": "_page",
        **RECORDS,
    }
    _TITLE = "Scan of {trait} · gwsel"
    _HEADLINE = "{trait} ({family}): {n_genome_wide} of {n_tested} variants at P < 5e-8"

    regions: pd.DataFrame
    credible: pd.DataFrame | None
    plot_data: dict[str, Any]
    source: Iterable[pd.DataFrame]
    dropped_samples: pd.DataFrame
    dropped_source: Iterable[pd.DataFrame]

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each variant's test, in file order. If it is in a file, this reads all of it into memory."""
        return pd.concat(self.source, ignore_index=True)

    def pieces(self) -> Iterator[pd.DataFrame]:
        """The table, some rows at a time. Those that are read from its file are not kept."""
        for part in [self.table] if "table" in vars(self) else self.source:
            yield from (part[start : start + ROWS_AT_ONCE] for start in range(0, len(part), ROWS_AT_ONCE))

    @property
    def _text(self) -> Iterator[bytes]:
        return _text_of(self.pieces())

    @property
    def dropped_variants(self) -> pd.DataFrame:
        """The variants that QC dropped, each with its REASON."""
        return pd.concat(list(self.dropped_source) or [_NONE_DROPPED], ignore_index=True)

    @property
    def _dropped_text(self) -> Iterator[bytes]:
        return _text_of(chain([_NONE_DROPPED], self.dropped_source))

    def _parts(self) -> list[str]:
        dialog, plotted = regions_html(self.plot_data["regions"], self.credible, "")
        return [
            *self._opening(),
            "<h2>Peaks</h2>",
            self._peaks_html(plotted),
            dialog,
            "<h2>Calibration</h2>",
            page.gallery(self.plot_qq()),
            *page.closing(self.summary, _methods(self.summary)),
        ]

    def _repr_html_(self) -> str:
        return page.fragment([*self._opening(), page.gallery(self.plot_qq()), self._peaks_html(None)])

    def _peaks(self) -> pd.DataFrame:
        """The regions, strongest first. Without genes, none has a nearest one."""
        regions = self.regions.sort_values("LOCUS")
        return regions.assign(POS=regions["LEAD_POS"], NEAREST_GENE=regions.get("NEAREST_GENE"))

    def _peaks_html(self, plotted: set[int] | None) -> str:
        """The table sorts, and opens the plots of the `plotted` loci, unless that is None."""
        if self.regions.empty:
            return note("No variant has P < 5×10⁻⁸.")
        peaks = self._peaks().head(html.NOTEBOOK_ROWS if plotted is None else html.MOST_ROWS)
        columns = [
            html.numbers("#", peaks["LOCUS"], "{:.0f}".format),
            html.lead_column(peaks["LOCUS"], peaks["LEAD_ID"], plotted or set()),
            html.texts("Nearest gene", peaks["NEAREST_GENE"]),
            *html.variant_columns(peaks),
            *html.effect_columns(peaks["BETA"], peaks["SE"], self.summary["family"]),
            html.p_values("P", peaks["NEG_LOG10_P"]),
            html.numbers("Signals", peaks["N_SIGNALS"]),
            html.set_sizes(self.credible, peaks["LOCUS"]),
        ]
        text = (
            "A peak is the lead of a region: it has P < 5×10⁻⁸ given the stronger signals on its chromosome. The table "
            "shows its own test. The frequency and the effect are those of the first allele."
        )
        if len(peaks) < len(self.regions):
            text += f" These are {len(peaks):,} of {counted(len(self.regions), 'peak')}."
        text += " Click a variant for its regional plot, or a heading to sort." * bool(plotted)
        return note(text) + html.table_html(columns, plotted is not None)

    def _opening(self) -> list[str]:
        summary = self.summary
        numbers = {
            "samples": f"{summary['n_samples']:,}",
            "variants tested": f"{summary['n_tested']:,}",
            "with P < 5×10⁻⁸": f"{summary['n_genome_wide']:,}",
            "peaks": f"{len(self.regions):,}",
            "genomic inflation": f"{summary['genomic_inflation']:.3f}",
        }
        line = page.byline(f"Genome-wide scan with the {summary['test']} test", summary)
        return [
            page.heading(summary["trait"], line),
            page.cards(numbers),
            page.gallery(self.plot_manhattan()),
        ]

    def plot_manhattan(self) -> Figure:
        """All tests along the genome, with the tallest peaks named."""
        peaks = self._peaks()
        return manhattan(
            self.plot_data["manhattan"],
            f"Genome-wide association with {self.summary['trait']}",
            _CAPTIONS[self.summary["test"]] + " Points that overlap are thinned.",
            [GENOME_WIDE_LINE],
            {"confident": "peak"},
            peaks["NEAREST_GENE"].fillna(peaks["LEAD_ID"]).tolist(),
        )

    def plot_locus(self, locus: int) -> Figure:
        """The regional plot of one of the `regions`; the strongest is 1."""
        return region_figure(self.plot_data["regions"], locus)

    def plot_qq(self) -> Figure:
        """All tests against their expectation under no association."""
        data, summary = self.plot_data["qq"], self.summary
        if summary["test"] == "plain":
            return qq({"plain test": (data, summary["genomic_inflation"])}, _CAPTIONS["plain"])
        inflations = [summary["plain_inflation"], summary["genomic_inflation"]]
        return calibration_qq(data, self.plot_data.get("plain_qq"), inflations)


def _text_of(pieces: Iterable[pd.DataFrame]) -> Iterator[bytes]:
    for number, piece in enumerate(pieces):
        # Each piece's text starts with the header.
        yield from islice(table_text(piece, FEW_DIGITS), min(number, 1), None)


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
