"""What a scan finds for one trait, wherever its background and its variants come from."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gwsel.association.table import Pieces, Ranking, trait_counts
from gwsel.cohort.model import Trait
from gwsel.errors import InputError
from gwsel.io.chromosomes import ChromosomeSet
from gwsel.io.genes import Genes
from gwsel.loci.discoveries import GENOME_WIDE
from gwsel.loci.find import find_loci
from gwsel.loci.genes import gene_columns
from gwsel.loci.tested import Tested
from gwsel.results.regions import regional_plots, renumbered
from gwsel.results.report.genome_plots import manhattan_data, plain_qq_data, ranked_qq_data
from gwsel.results.saved import FORMAT_VERSION
from gwsel.results.scan import ScanResult
from gwsel.runtime.options.scan import ScanOptions
from gwsel.stats import genomic_inflation, median_inflation

log = logging.getLogger(__name__)

# What the plots of a finished result keep.
PLOT_BYTES = 1 << 20
_LEVEL = 0.05
_OF_LEAD = ["EFFECT_ALLELE", "OTHER_ALLELE", "FREQ", "BETA", "SE"]
_REGIONS = [*"LOCUS CHROM START END LEAD_ID LEAD_POS NEG_LOG10_P N_SETS N_SIGNALS".split(), *_OF_LEAD]  # noqa: SIM905
_CREDIBLE = "SET LOCUS CHROM POS ID PIP SET_SIZE PURITY COVERAGE NEG_LOG10_P EFFECT_ALLELE OTHER_ALLELE"
# A table in several pieces is thinned for its plot: to so many runs of rows, and heights in a unit of √(−log10 P).
_RUNS, _HEIGHTS = 1000, 32

# One region, ready for JSON: its "row", the rows of its credible "sets", its "plot" and its lead's "place".
Peak = dict[str, Any]


def peaks_among(
    tested: Tested, rows: pd.DataFrame, level: float | None, species: ChromosomeSet, genes: Genes | None
) -> list[Peak]:
    """The regions of some `tested` variants, whose `scan_rows` are indexed by their places in the files."""
    loci = find_loci(tested, np.flatnonzero(rows.P < GENOME_WIDE), level=level)
    leads, sets = rows.take(loci.leads), dict[int, list[Any]]()
    table = loci.table.assign(**{name: leads[name].to_numpy() for name in ["NEG_LOG10_P", *_OF_LEAD]})
    for member in [] if loci.credible is None else loci.credible.to_dict("records"):
        sets.setdefault(member["LOCUS"], []).append(member)
    records, plots = table.filter(_REGIONS).to_dict("records"), regional_plots(loci, species, genes)
    return [
        {"row": row, "sets": sets.get(row["LOCUS"], []), "plot": plot, "place": place}
        for row, plot, place in zip(records, plots, leads.index.tolist(), strict=True)
    ]


@dataclass(frozen=True)
class Findings:
    """One trait's tests, in `pieces`, and their `peaks`.

    `summary` has what only their source knows, with `n_variants`. `plain` are some deviates of the plain test.
    """

    trait: Trait
    species: ChromosomeSet
    pieces: Pieces
    peaks: list[Peak]
    summary: dict[str, Any]
    dropped_samples: pd.DataFrame
    dropped_variants: Iterable[pd.DataFrame]
    plain: np.ndarray | None = None


@contextmanager
def described(found: Findings, options: ScanOptions, genes: Genes | None) -> Iterator[ScanResult]:
    """The result, whose table can be gone through once, and only in here."""
    with closing(Ranking(found.summary["n_variants"])) as ranking:
        shown, n_significant = _first_pass(found, ranking)
        if not (n_tests := ranking.n_tests):
            raise InputError(
                f"the covariates explain every variant, so none can be tested for {found.trait.name}"
            )
        regions, credible, plots = _numbered(found.peaks)
        if genes is not None:
            regions = regions.join(gene_columns(genes, regions, regions.CHROM, found.species))
        leads = shown.index.get_indexer([each["place"] for each in sorted(found.peaks, key=_by_strength)])
        plot_data = {
            "manhattan": manhattan_data(shown, shown.NEG_LOG10_P.to_numpy(), {"confident": leads}),
            "qq": ranked_qq_data(n_tests, ranking.at),
            "plain_qq": plain_qq_data(found.plain),
            "regions": plots,
        }
        inflation = genomic_inflation(ranking.at(np.array([n_tests + 1, n_tests + 2]) // 2))
        own, level = inflation if options.association.is_plain else None, options.regions.level
        summary = {
            "format_version": FORMAT_VERSION,
            "trait": found.trait.name,
            "family": found.trait.family,
            "genome_build": options.genotypes.genome_build,
            "test": options.association.test,
            **trait_counts(found.trait),
            "n_tested": n_tests,
            "n_genome_wide": n_significant,
            **ranking.correct(_LEVEL),
            "genomic_inflation": inflation,
            "plain_inflation": own if found.plain is None else median_inflation(found.plain),
            "n_regions": len(regions),
            "n_credible_sets": level and int(regions.N_SETS.sum()),
            "credible_level": level,
            **found.summary,
        }
        _tell(summary, regions)
        rows = (_with_corrections(piece, ranking) for piece in found.pieces(None))
        dropped = found.dropped_samples, found.dropped_variants
        yield ScanResult(regions, credible if level else None, plot_data, rows, *dropped, summary=summary)


def _first_pass(found: Findings, ranking: Ranking) -> tuple[pd.DataFrame, int]:
    """Rank all tests. Returns those that a Manhattan plot needs, and the count of the significant ones."""
    n_variants, leads = found.summary["n_variants"], [each["place"] for each in found.peaks]
    shown, n_significant, n_before = [], 0, 0
    for piece in found.pieces(("CHROM", "POS", "P", "NEG_LOG10_P")):
        ranking.add(strength := piece.NEG_LOG10_P.to_numpy())
        n_significant += int((piece.P < GENOME_WIDE).sum())
        is_shown = np.ones(len(piece), bool)
        if len(piece) < n_variants:
            runs = (n_before + np.arange(len(piece))) * _RUNS // n_variants
            heights = np.nan_to_num(_HEIGHTS * np.sqrt(strength), nan=-1).astype(np.int64)
            cells = (heights * len(piece) + pd.factorize(piece.CHROM)[0]) * _RUNS + runs
            is_shown = ~pd.Index(cells).duplicated() | piece.index.isin(leads)
        shown.append(piece.loc[is_shown, ["CHROM", "POS", "NEG_LOG10_P"]])
        n_before += len(piece)
    return pd.concat(shown), n_significant


def _with_corrections(piece: pd.DataFrame, ranking: Ranking) -> pd.DataFrame:
    table = piece.reset_index(drop=True)
    for name, column in ranking.corrected(table.P.to_numpy(), table.NEG_LOG10_P.to_numpy()).items():
        table.insert(list(table).index("OTHER_ALLELE"), name, column)
    return table


def _by_strength(peak: Peak) -> tuple[float, int]:
    return -peak["row"]["NEG_LOG10_P"], peak["place"]


def _numbered(peaks: list[Peak]) -> tuple[pd.DataFrame, pd.DataFrame, list[dict[str, Any]]]:
    """The regions and their sets in file order, and their plots. LOCUS counts from the strongest."""
    strongest = sorted(peaks, key=_by_strength)
    loci = {peak["place"]: locus for locus, peak in enumerate(strongest, 1)}
    rows, members, numbers = [], [], dict[tuple[int, int], int]()
    for peak in sorted(peaks, key=lambda each: each["place"]):
        locus, n_before = loci[peak["place"]], len(numbers)
        for member in peak["sets"]:
            number = numbers.setdefault((locus, member["SET"]), len(numbers) + 1)
            members.append(member | {"SET": number, "LOCUS": locus})
        rows.append(peak["row"] | {"LOCUS": locus, "N_SETS": len(numbers) - n_before})
    regions = pd.DataFrame(rows, columns=_REGIONS)
    for name in regions.select_dtypes(float):
        regions[name] = [float(f"{value:.6g}") for value in regions[name]]
    plots = [renumbered(peak["plot"], loci[peak["place"]]) for peak in strongest]
    return regions, pd.DataFrame(members, columns=_CREDIBLE.split()), plots


def _tell(summary: dict[str, Any], regions: pd.DataFrame) -> None:
    if untested := summary["n_variants"] - summary["n_tested"]:
        log.info("Variants that the covariates explain, whose tests are NA: %s", f"{untested:,}")
    has_plain = summary["test"] != "plain" and summary["plain_inflation"] is not None
    for line in (
        "{trait}: of {n_tested:,} variants, {n_genome_wide:,} have P < 5e-8; at 5%, {n_bonferroni:,} pass "
        "Bonferroni and {n_bh:,} Benjamini-Hochberg",
        "Genomic inflation: {genomic_inflation:.3f}"
        + ", and {plain_inflation:.3f} in the plain test" * has_plain,
        "Regions: {n_regions:,}" + "; credible sets: {n_credible_sets:,}" * bool(summary["credible_level"]),
    ):
        log.info("%s", line.format_map(summary))
    for top in regions[regions.LOCUS == 1].itertuples():
        log.info(
            "Strongest: %s at %s:%d, -log10 P = %.1f", top.LEAD_ID, top.CHROM, top.LEAD_POS, top.NEG_LOG10_P
        )
