"""The variants and genes around each locus's lead, laid out and thinned for its plot. `region_plots` has the format."""

import base64
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gwsel.io.chromosomes import ChromosomeSet
from gwsel.io.genes import Genes
from gwsel.ld.linkage import LINKED_R2, usual_sides, windows_around
from gwsel.loci.find import Loci
from gwsel.results.report import region_plots as plot
from gwsel.results.report.genome_plots import GENOME_WIDE_LINE
from gwsel.results.report.marks import CHARACTER, LONGEST_LABEL
from gwsel.results.report.region_plots import FULL, RegionalPlot
from gwsel.results.report.text import shortened

_WIDTH, _HEIGHT = np.ptp(plot.FRAME.x.pixels).item(), np.ptp(plot.FRAME.y.pixels).item()
# In pixels: a cell in which one point of each colour is drawn, and a row of genes with their names.
_CELL, _GENE_ROW = 4, 25
_MOST_ROWS, _MOST_TRIED = 4, 60

Gene = tuple[float, float, str]


def regional_plots(loci: Loci, species: ChromosomeSet, genes: Genes | None = None) -> list[RegionalPlot]:
    """Those of the confident loci. The LD that fine-mapping found is used again, unless a set lies beyond it."""
    tested, mapped, leads = loci.tested, loci.mapped, loci.leads[loci.table.CONFIDENT == 1]
    if not len(leads):
        return []
    genome, reach = tested.genome, tested.linkage.reach
    windows, sets = dict(mapped.windows if mapped else {}), defaultdict(list)
    sides = usual_sides(genome, leads, reach)
    for locus, found in zip(mapped.loci_of_sets, mapped.sets, strict=True) if mapped else ():
        lead = leads[locus - 1]
        own = found.variants[genome.chromosomes[found.variants] == genome.chromosomes[lead]]
        steps = genome.ranks[own] - genome.ranks[lead]
        sets[locus].append(steps)
        sides[locus - 1] = np.maximum(sides[locus - 1], [-steps.min(initial=0), steps.max(initial=0)])
        if locus in windows and np.isnan(windows[locus].r2_of(genome, own)).any():
            del windows[locus]
    if lacking := [row for row in range(len(leads)) if row + 1 not in windows]:
        found_now = windows_around(tested.matrix, genome, leads[lacking], sides[lacking])
        windows |= {row + 1: window for row, window in zip(lacking, found_now, strict=True)}
    surroundings = []
    for locus, (before, after) in enumerate(sides, 1):
        variants, r2 = windows[locus].variants, windows[locus].r2
        steps = genome.ranks[variants] - genome.ranks[leads[locus - 1]]
        if tested.has_gaps:
            # The further variants of a window may belong to another stretch, far away.
            first, last = np.flatnonzero((r2 >= LINKED_R2) | ((-before <= steps) & (steps <= after)))[[0, -1]]
            variants, r2, steps = (each[first : last + 1] for each in (variants, r2, steps))
        place = -steps[0]
        surroundings.append(Surroundings(locus, place, variants, r2, [place + each for each in sets[locus]]))
    return regions_data(tested.variants, tested.strength, surroundings, species, genes)


def renumbered(plot: RegionalPlot, locus: int) -> RegionalPlot:
    return plot | {"locus": locus, "title": plot["title"].replace(str(plot["locus"]), str(locus), 1)}


@dataclass(frozen=True)
class Surroundings:
    """The `variants` (k,) of a `locus` and their `r2` (k,) with its lead. `lead` and `sets` are places among them."""

    locus: int
    lead: int
    variants: np.ndarray
    r2: np.ndarray
    sets: Sequence[np.ndarray] = ()


def regions_data(
    variants: pd.DataFrame,
    strength: np.ndarray,
    loci: Sequence[Surroundings],
    species: ChromosomeSet,
    genes: Genes | None = None,
) -> list[RegionalPlot]:
    """`strength` (p,) is -log10 P, or NaN. Variants without positions are drawn in file order, and have no genes."""
    leads, positions = variants.take([each.variants[each.lead] for each in loci]), variants["POS"].to_numpy()
    homes = (
        {} if genes is None else pd.Series(genes.names).groupby(species.sequences(genes.chromosomes)).indices
    )
    regions = []
    for around, chromosome, name in zip(loci, species.sequences(leads["CHROM"]), leads["ID"], strict=True):
        x, near = positions[around.variants] / 1e6, []
        if x[around.lead] > 0 and chromosome != "0":
            across, x = f"Position on chromosome {shortened(chromosome, 30)} (Mb)", np.where(x > 0, x, np.nan)
            limits = _padded(np.fmin.reduce(x), np.fmax.reduce(x), 1e-3)
            if genes is not None and chromosome in homes:
                near = _genes_within(genes, homes[chromosome], limits, x[around.lead])
        else:
            across, x = "Variant, in file order", around.variants + 1.0
            limits = _padded(x.min(), x.max(), 3)
        named = {
            "locus": around.locus,
            "title": f"Locus {around.locus}: {shortened(name, 50)}",
            "across": across,
        }
        regions.append(named | _laid_out(around, name, x, limits, strength[around.variants], near))
    return regions


def _padded(low: float, high: float, least: float) -> tuple[float, float]:
    margin = max(0.02 * (high - low), least)
    return round(float(low - margin), 6), round(float(high + margin), 6)


def _genes_within(genes: Genes, own: np.ndarray, limits: tuple[float, float], lead: float) -> list[Gene]:
    """The nearest to the lead first, as shares of the axis. The transcripts of a name make one gene."""
    (low, high), spans = limits, dict[str, tuple[float, float]]()
    starts, ends = genes.starts[own] / 1e6, genes.ends[own] / 1e6
    inside = np.flatnonzero((starts < high) & (ends > low))
    for gene in inside[np.argsort(np.maximum(starts[inside] - lead, lead - ends[inside]), kind="stable")]:
        first, last = spans.get(name := genes.names[own[gene]], (high, low))
        spans[name] = min(first, max(float(starts[gene]), low)), max(last, min(float(ends[gene]), high))
    return [((a - low) / (high - low), (b - low) / (high - low), name) for name, (a, b) in spans.items()]


def _label(middle: float, text: str) -> tuple[float, float, str]:
    """Its centre, moved inside the plot, its half width with a gap, and its text."""
    text = shortened(text, LONGEST_LABEL)
    # Genes are named in capitals, which are wider than the mean character.
    half = (1.1 * CHARACTER * len(text) / 2 + 2) / _WIDTH
    return min(max(middle, half), 1 - half), half, text


def _in_rows(genes: list[Gene]) -> Iterable[tuple[int, float, float, float, str]]:
    """The row, ends, label's centre and label of each gene that has room."""
    rows: list[list[tuple[float, float]]] = [[] for _ in range(_MOST_ROWS)]
    gap = 2 / _WIDTH
    for start, end, name in genes[:_MOST_TRIED]:
        centre, half, text = _label((start + end) / 2, name)
        # A gene shorter than a pixel would not show.
        start, end = max(min(start, end - gap), 0), min(max(end, gap), 1)
        left, right = min(start - gap, centre - half), max(end + gap, centre + half)
        for row, taken in enumerate(rows):
            if all(right < first or left > last for first, last in taken):
                taken.append((left, right))
                yield row, start, end, centre, text
                break


def _laid_out(
    around: Surroundings,
    name: str,
    x: np.ndarray,
    limits: tuple[float, float],
    y: np.ndarray,
    genes: list[Gene],
) -> RegionalPlot:
    placed, lead = list(_in_rows(genes)), around.lead
    # A lead that counts only given other signals may have no test of its own.
    y[lead] = np.fmax(y[lead], 0)
    top = round(1.12 * float(y.max(where=np.isfinite(y), initial=GENOME_WIDE_LINE.value)), 3)
    zero = (_GENE_ROW * max((gene[0] + 1 for gene in placed), default=0) + 8) / _HEIGHT
    across, up = (x - limits[0]) / (limits[1] - limits[0]), zero + (1 - zero) * y / top
    line = zero + (1 - zero) * GENOME_WIDE_LINE.value / top
    centre, _, text = _label(float(across[lead]), name)
    fixed, labels = [(plot.LINE, 0.0, line), (plot.LINE, 1.0, line)], [(centre, float(up[lead]), text)]
    for row, start, end, centre, text in placed:
        level = zero - _GENE_ROW * (row + 1) / _HEIGHT
        fixed += [(plot.GENES, start, level), (plot.GENES, end, level)]
        labels.append((centre, level, text))
    rows = np.concatenate([fixed, _points(around, across, up)]) * [1, FULL, FULL]
    return {
        "x": list(limits),
        "y": [-top * zero / (1 - zero), top],
        "points": base64.b64encode(rows.round().astype(plot.ROW_TYPE).tobytes()).decode(),
        "labels": [[round(centre * FULL), round(level * FULL), text] for centre, level, text in labels],
    }


def _points(around: Surroundings, across: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Rows of a mark and shares of both axes: the lead, the credible sets, and then the strongest first."""
    marks, weight = np.searchsorted(plot.R2_EDGES, around.r2, "right"), up.copy()
    marks[around.lead], weight[around.lead] = plot.LEAD, 4
    rings = [
        np.full(len(each), min(plot.FIRST_SET + i, len(plot.MARKS) - 1)) for i, each in enumerate(around.sets)
    ]
    drawn = np.concatenate([np.arange(len(up)), *around.sets])
    weight[drawn[len(up) :]] += 2
    rows = np.array([np.concatenate([marks, *rings]), across[drawn], up[drawn]]).T
    order = (-weight[drawn]).argsort(kind="stable")
    rows = rows[order[np.isfinite(across + up)[drawn[order]]]]
    cells = (rows * [1, _WIDTH / _CELL, _HEIGHT / _CELL]).astype(np.int64) @ [_WIDTH * _HEIGHT, _HEIGHT, 1]
    return rows[np.sort(np.unique(cells, return_index=True)[1])]
