"""Principal components of the genotypes: as many as are asked for or those that are ancestry, and as covariates.

Ancestry is what the two halves of the genome agree on. Components are found in one half, and their variance is
measured in the other. Noise and LD, however long its range, have no more there than any other direction.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gwsel.cohort.covariates import require_full_rank
from gwsel.cohort.model import Cohort, Genotyped
from gwsel.cohort.relatives import Relatives
from gwsel.cohort.structure.king import LEAST_MARKERS, MOST_MARKERS
from gwsel.cohort.structure.markers import LEAST_MAF, MOST_CANDIDATES, common_autosomal, pruned_markers
from gwsel.cohort.structure.svd import Components, Standardised, lanczos, orthonormal, principal_components
from gwsel.errors import InputError
from gwsel.genotypes.matrix import Matrix
from gwsel.runtime.budget import Shape, require_pcs
from gwsel.runtime.options.structure import MOST_AUTO_PCS

log = logging.getLogger(__name__)

# Ancestry doubles the variance along a component. The first look, at few variants, asks for less.
_LEAST_EXCESS, _LEAST_EXCESS_AT_FIRST = 1.0, 0.5
_FIRST_MARKERS, _FIRST_WIDTH = (8192, 32768), 4
_WIDTHS = (12, 24)
_LEAST_UNLINKED = 200
_LONGEST_REGION = 10_000_000
# A window is left out if its squared loadings are this many times those of the usual window.
_OUTLYING, _WINDOW, _MOST_ROUNDS = 6, 32, 5
# A region of so many windows makes a component if it has this share of the squared loadings.
_REGION, _MAKING = 5, 0.1
# The steps of the search in one half of the genome, and the stretches of the other that measure what it finds.
_STEPS, _STRETCHES = 5, 8
# Two estimates of one component differ by the noise of both.
_NOISES = 2


@dataclass(frozen=True)
class Axes:
    """k components of n samples, from m markers. `samples` and `markers` are positions in the genotype files.

    scores (k, n), and loadings (k, m) on the copies less their `means` (m,). The loadings are for new samples:
    they put them where they would be, had they taken part.
    variances (k,): along each component, where that of the average direction is 1.
    noise: the variance along the next one, at least.
    n_ancestry: how many of the first were found to be ancestry.
    """

    samples: np.ndarray
    scores: np.ndarray
    markers: np.ndarray
    means: np.ndarray
    loadings: np.ndarray
    variances: np.ndarray
    noise: float
    n_ancestry: int = 0

    @classmethod
    def none(cls, cohort: Genotyped) -> "Axes":
        samples, empty = cohort.source_samples, np.zeros(0, np.int64)
        return cls(samples, np.zeros((0, len(samples))), empty, empty, np.zeros((0, 0)), empty, 0.0)

    @classmethod
    def of(cls, cohort: Genotyped, markers: np.ndarray, found: Components, weights: np.ndarray) -> "Axes":
        matrix, unit = cohort.matrix.take(markers), len(markers) / weights.sum()
        # A family is left out as a whole.
        growth = 1 + found.pull / weights.mean()
        return cls(
            cohort.source_samples,
            found.scores,
            cohort.source_variants[markers],
            matrix.means + matrix.tdot(weights[None] / weights.sum())[0],
            found.loadings * growth[:, None],
            found.variances / unit,
            found.next_variance / unit,
        )


def structure_bytes(shape: Shape, n_pcs: int) -> int:
    """What the search for relatives holds, and after it the iteration for up to `n_pcs` components."""
    width, n_markers = n_pcs and n_pcs + 12, min(shape.n_variants, MOST_CANDIDATES)
    by_sample = max(600 + min(n_markers, MOST_MARKERS) // 3, 110 * width)
    return by_sample * shape.n_samples + (60 + 24 * width) * n_markers


def first_axes(cohort: Genotyped, count: int, seed: int) -> Axes:
    """The first `count` components, whether or not they are ancestry."""
    markers, weights = pruned_markers(cohort, seed), np.ones(cohort.matrix.n_samples)
    # As many components as variants would leave none of them an effect of its own.
    if len(markers) <= count:
        raise InputError(
            f"--pcs {count} needs more than {count} unlinked autosomal variants with a MAF "
            f"of {LEAST_MAF} or more, and there are {len(markers)}"
        )
    axes = _genome_wide_axes(cohort, markers, count, seed, weights)
    if len(axes.scores) < count:
        raise InputError(f"--pcs {count} is too many: the genotypes have {len(axes.scores)} components")
    return axes


def ancestry_axes(
    cohort: Genotyped, known: np.ndarray, relatives: Callable[[], Relatives | None], seed: int, least: int = 0
) -> Axes:
    """The components that are ancestry. There are none if the covariates `known` (c, n) hold all of it.

    The `relatives` are asked for only if a first, cheap look finds something. If there is ancestry, further
    components follow it up to the number `least`.
    """
    matrix = cohort.matrix
    if not matrix.holds_genotypes:
        return Axes.none(cohort)
    markers = common_autosomal(cohort, int(np.clip(matrix.n_variants // 16, *_FIRST_MARKERS)))
    if len(markers) < _LEAST_UNLINKED:
        return _unknown(cohort)
    excess = replicated_variances(matrix, markers, np.ones(matrix.n_samples), known, _FIRST_WIDTH, seed)
    if not (excess > _LEAST_EXCESS_AT_FIRST).any():
        return Axes.none(cohort)
    pairs, markers = relatives(), pruned_markers(cohort, seed)
    if len(markers) < _LEAST_UNLINKED or (pairs is None and _is_small_part(cohort, markers)):
        return _unknown(cohort)
    # Samples that are linked by kinship weigh as one sample in all, so that no family makes a component.
    families = np.arange(matrix.n_samples) if pairs is None else pairs.groups(matrix.n_samples)
    weights = 1 / np.bincount(families)[families]
    # The larger the families, the more they are related to each other beyond what the search finds.
    least_excess = _LEAST_EXCESS / np.sqrt(weights.mean())
    for width in _WIDTHS:
        excess = replicated_variances(matrix, markers, weights, known[:0], width, seed)
        count = min(int(np.sum(excess > least_excess)), MOST_AUTO_PCS)
        if count < width - 1:
            break
    if not count:
        return Axes.none(cohort)
    return _genome_wide_axes(cohort, markers, max(count, least), seed, weights, count)


def replicated_variances(
    matrix: Matrix, markers: np.ndarray, weights: np.ndarray, known: np.ndarray, width: int, seed: int
) -> np.ndarray:
    """By how much each leading direction's variance exceeds that of noise, which is 1. The largest comes first.

    `markers` are in the order of the genome. The directions are uncorrelated with the rows of `known` (c, n). The
    search finds at most `width` components of equal variance.
    """
    first, second = (
        Standardised(matrix.take(half), weights, None, np.float32) for half in np.array_split(markers, 2)
    )
    known = np.vstack([first.roots, first.centred(known) * first.roots])
    basis = orthonormal(known / np.linalg.norm(known, axis=1, keepdims=True).clip(1e-300), 1.0)

    def beyond(vectors: np.ndarray) -> np.ndarray:
        return vectors - vectors @ basis.T @ basis

    start = beyond(first.random(width, seed))
    directions = lanczos(lambda block: beyond(first.multiply(block)), start, 2 * width, _STEPS)[0]
    if not len(directions):
        return np.zeros(0)
    z = second.to_variants(directions) * np.sqrt(weights.sum() - 1)
    z = np.linalg.eigh(z @ z.T)[1].T @ z
    # A region that spans the middle of the genome is in both halves, but not in most stretches.
    stretches = [np.mean(part**2, axis=1) for part in np.array_split(z, _STRETCHES, axis=1)]
    by_chance = (1 + np.sqrt(len(z) / z.shape[1])) ** 2
    return np.sort(np.median(stretches, axis=0))[::-1] - by_chance


def _genome_wide_axes(
    cohort: Genotyped, markers: np.ndarray, count: int, seed: int, weights: np.ndarray, n_ancestry: int = 0
) -> Axes:
    """`count` components, without the regions that make one of their own: as a covariate it would hide their loci."""
    found = _components(cohort, markers, count, seed, weights)
    for _ in range(_MOST_ROUNDS if cohort.matrix.holds_genotypes and len(found.scores) else 0):
        regional = _in_outlying_regions(found, cohort.matrix.means[markers], n_ancestry)
        if not regional.any() or np.sum(~regional) < max(_LEAST_UNLINKED, 2 * count):
            break
        markers = markers[~regional]
        found = _components(cohort, markers, count, seed, weights)
    return replace(Axes.of(cohort, markers, found, weights), n_ancestry=n_ancestry)


def _components(
    cohort: Genotyped, markers: np.ndarray, count: int, seed: int, weights: np.ndarray
) -> Components:
    matrix = cohort.matrix.take(markers)
    variances = _expected_variances(matrix.means) if matrix.holds_genotypes else None
    return principal_components(matrix, count, seed, weights, variances)


def _expected_variances(means: np.ndarray) -> np.ndarray:
    """Genotypes are scaled by their variance in Hardy–Weinberg equilibrium, as in PLINK."""
    return means * (1 - means / 2)


def _unknown(cohort: Genotyped) -> Axes:
    log.info(
        "No search for ancestry: the variants cover too little of the autosomes; --covar can give components"
    )
    return Axes.none(cohort)


def _is_small_part(cohort: Genotyped, markers: np.ndarray) -> bool:
    """Whether these are too little of a genome to tell ancestry from families, or from long haplotypes."""
    places = cohort.variants.take(markers)
    is_one_region = (
        places.CHROM.nunique() == 1 and places.POS.min() > 0 and np.ptp(places.POS) < _LONGEST_REGION
    )
    return len(markers) < LEAST_MARKERS or bool(is_one_region)


def _in_outlying_regions(found: Components, means: np.ndarray, n_ancestry: int) -> np.ndarray:
    """Mask of the markers that weigh far more in some component than the rest of the genome does.

    Beyond the first `n_ancestry`, components are noise, which always leans on some LD. There, a region must make one.
    """
    windows = np.arange(len(means)) * (len(means) // _WINDOW) // len(means)
    squares = found.loadings**2 * _expected_variances(means)
    sums = np.array([np.bincount(windows, row) for row in squares])
    counts = np.array([np.convolve(row, np.ones(_REGION)).max() > _MAKING * row.sum() for row in sums])
    counts[:n_ancestry] = True
    return (sums > _OUTLYING * np.median(sums, axis=1, keepdims=True))[counts].any(axis=0)[windows]


def component_names(numbers: np.ndarray, taken: list[str]) -> list[str]:
    """PC1, PC2, ..., or GWSEL_PC1, ... if any of those is taken."""
    names = [f"PC{number + 1}" for number in numbers]
    while {name.upper() for name in taken}.intersection(names):
        names = [f"GWSEL_{name}" for name in names]
    return names


def loadings_table(axes: Axes, columns: dict[str, int], variants: pd.DataFrame) -> pd.DataFrame:
    """OUT.loadings.tsv. `columns` names some components by their numbers, and `variants` are the files'."""
    order = np.argsort(axes.markers)
    table = variants.take(axes.markers[order])[["ID", "EFFECT_ALLELE", "OTHER_ALLELE", "CHROM", "POS"]]
    loadings = {name: axes.loadings[number, order] for name, number in columns.items()}
    return table.reset_index(drop=True).assign(FREQ=axes.means[order] / 2, **loadings)


def add_pcs(cohort: Cohort, axes: Axes, variants: pd.DataFrame, skip_held: bool) -> Cohort:
    """The cohort with the components as its last covariates. `skip_held` leaves out those that it already has."""
    scores = axes.scores[:, np.searchsorted(axes.samples, cohort.source_samples)]
    if not len(scores):
        return cohort
    require_pcs(len(scores))
    numbers = not_held(scores, cohort.covariates.to_numpy(), axes) if skip_held else np.arange(len(scores))
    log.info(
        "Principal components of %s unlinked variants, with %s times the variance of an average direction",
        f"{len(axes.markers):,}",
        ", ".join(f"{variance:,.1f}" for variance in axes.variances),
    )
    names = component_names(numbers, list(cohort.covariates.columns))
    if skip_held:
        held = f"; the covariates already hold {len(scores) - len(names)}" * (len(names) < len(scores))
        log.info("Adjusting for ancestry by %s%s (--pcs 0 turns this off)", ", ".join(names) or "none", held)
    if not names:
        return cohort
    covariates = pd.concat([cohort.covariates, pd.DataFrame(scores[numbers].T, columns=names)], axis=1)
    require_full_rank(covariates, f"--pcs {len(scores)}", cohort.trait.name, cohort.trait.values)
    loadings = loadings_table(axes, dict(zip(names, numbers, strict=True)), variants)
    return replace(cohort, covariates=covariates, n_pcs=len(names), loadings=loadings)


def not_held(scores: np.ndarray, covariates: np.ndarray, axes: Axes) -> np.ndarray:
    """The numbers of the components that add something to the covariates and to the components before them.

    A component adds nothing if those explain most of it, and leave no more than noise.
    """
    basis, numbers = np.linalg.qr(np.c_[np.ones(len(covariates)), covariates])[0], []
    for number, (score, variance) in enumerate(zip(scores, axes.variances, strict=True)):
        rest = score - basis @ (score @ basis)
        share = rest.var() / score.var()
        if share > min(0.5, _NOISES * axes.noise / variance) and basis.shape[1] + 2 <= len(basis):
            basis = np.c_[basis, rest / np.linalg.norm(rest)]
            numbers.append(number)
    return np.array(numbers, int)


def pcs_table(cohort: Cohort) -> pd.DataFrame | None:
    """FID IID PC1 ..., named as in OUT.fixed.tsv; None if no component was added."""
    if not cohort.n_pcs:
        return None
    return pd.concat([cohort.samples, cohort.covariates.iloc[:, -cohort.n_pcs :]], axis=1)
