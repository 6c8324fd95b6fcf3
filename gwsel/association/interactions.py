"""The scan of pairs of variants: a screen in integers, then an exact test of what passes it.

The screen scores every pair: Σ rᵢaᵢbᵢ for centred variants a and b, and the residual r of a model without the pair.
For a block of variants a, the vectors r·a are rounded to one byte and multiplied with all b in one integer pass.
"""

import logging
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from gwsel.association.marginal import NullModel, association
from gwsel.cohort.model import Cohort
from gwsel.errors import InputError
from gwsel.genotypes.matrix import DenseMatrix, Matrix
from gwsel.ld import r2 as ld
from gwsel.models.adjustment import Forward, Gram
from gwsel.runtime.budget import Shape
from gwsel.runtime.options.epistasis import NULL_SURVIVORS, PairOptions
from gwsel.runtime.resources import granted, parallel
from gwsel.stats import median_inflation, normal_deviate, normal_log_p

log = logging.getLogger(__name__)

# Among fewer pairs the median test is too uncertain to correct by.
_LEAST_SAMPLE = 10_000
_SCREEN_BYTES = 48 << 20
# Pairs times samples. A core does about 10¹¹ of these a second.
MAX_PRODUCTS = 1e16
# A pair is tested if, without LD, this many samples would carry the minor alleles of both its variants.
LEAST_CARRIERS = 10
MOST_SURVIVORS = 100_000
# Sizes that keep a block's rounded vectors in the L2 cache, and a pass's products in the L3 cache.
_BLOCK_BYTES, _PRODUCTS = 1 << 18, 1 << 21
_SMALLEST_BLOCK, _LARGEST_BLOCK = 16, 128
_PRODUCTS_A_ROUND = 3e12
_SAMPLED = 200_000
MOST_SIGNALS = 30
LEVEL = 0.05
_MOST_CANDIDATES = 2000
_COLLINEAR = 1e-4


def scan_bytes(shape: Shape) -> int:
    """The most bytes that `scan_pairs` holds. An exact test has the additive signals and its tags as covariates."""
    n_samples, n_variants, n_covariates = shape.n_samples, shape.n_variants, shape.n_covariates
    rank = n_covariates + 4 + 2 * min(MOST_SIGNALS, n_samples // 20)
    by_thread = max(_SCREEN_BYTES, n_samples * (300 + 56 * rank) + n_variants * (20 + 2 * rank))
    shared = 500 * MOST_SURVIVORS + 12 * rank * n_samples + (100 + 16 * n_covariates) * n_variants
    return shared + granted().threads * by_thread


def scan_pairs(
    cohort: Cohort, focus: np.ndarray | None, options: PairOptions
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The pairs that passed the screen, strongest first, and their counts. `focus` is as for `Pairs.of`."""
    pairs = Pairs.of(cohort, focus, 1000 * options.gap)
    if not (n_pairs := pairs.count()):
        raise InputError(
            f"no pair can be tested: it takes two variants whose minor alleles would meet in {LEAST_CARRIERS} samples"
        )
    check_size(n_pairs, cohort.matrix.n_samples)
    screen_p = options.screen_p or min(1.0, NULL_SURVIVORS / n_pairs)
    if screen_p * n_pairs > MOST_SURVIVORS:
        raise InputError(
            f"--screen-p {screen_p:g} would pass {screen_p * n_pairs:,.0f} of the {n_pairs:,} pairs by chance, "
            f"and the limit is {MOST_SURVIVORS:,} exact tests"
        )
    signals = additive_signals(cohort)
    log.info("Screening %s pairs, given %d additive signals", f"{n_pairs:,}", len(signals))
    adjusted = with_covariates(cohort, cohort.matrix.decode(signals))
    least = abs(float(normal_deviate(np.log(screen_p))))
    screened = screen(cohort.matrix, NullModel.of(adjusted, None).predictor.residual, pairs, least)
    # Products of genotypes mark families and populations as well, which inflates all pairs.
    inflation, excess = None, 1.0
    if len(screened.sample) >= _LEAST_SAMPLE:
        inflation = median_inflation(screened.sample)
        excess = np.sqrt(max(inflation, 1.0))
        log.info("Inflation of the pairs' test: %.3f", inflation)
    survivors = screened.survivors(least * excess)
    if screened.n_passed > len(survivors) == len(screened.strongest):
        log.warning(
            "%s pairs passed the screen, and only the strongest %s are tested; ancestry can be the cause",
            *(f"{count:,}" for count in (screened.n_passed, len(survivors))),
        )
    tests = examine_pairs(adjusted, survivors, options.max_r2, LEVEL / n_pairs)
    z = normal_deviate(-np.log(10) * tests.NEG_LOG10_P.to_numpy()) / excess
    tests.insert(4, "P_BONFERRONI", np.minimum(np.exp(normal_log_p(z)) * n_pairs, 1))
    table = _table(cohort, survivors, tests)
    return table, {
        "n_pairs": n_pairs,
        "screen_p": screen_p,
        "n_passed_screen": len(survivors),
        "inflation": inflation,
        "n_in_ld": int((options.max_r2 < tests.R2).sum()),
        "n_tested": len(table),
        "n_significant": int((table.P_BONFERRONI <= LEVEL).sum()),
        "additive_signals": cohort.variants.ID.take(signals).tolist(),
    }


def _table(cohort: Cohort, pairs: np.ndarray, tests: pd.DataFrame) -> pd.DataFrame:
    sites = cohort.variants[["CHROM", "POS", "ID", "EFFECT_ALLELE", "FREQ"]]
    sides = [sites.take(pairs[:, side]).reset_index(drop=True).add_suffix(str(side + 1)) for side in range(2)]
    scale = cohort.per_copy(pairs).prod(axis=1)
    tests = tests.assign(BETA=tests.BETA * scale, SE=tests.SE * scale)
    table = pd.concat([*sides, tests], axis=1)[tests.P.notna()]
    return table.sort_values("NEG_LOG10_P", ascending=False, kind="stable", ignore_index=True)


def check_size(n_pairs: int, n_samples: int) -> None:
    if n_pairs * n_samples > MAX_PRODUCTS:
        raise InputError(
            f"{n_pairs:,} pairs × {n_samples:,} samples is above the limit of 10¹⁶; "
            "take fewer variants with --extract, --chr or --maf, or give --focus"
        )


@dataclass(frozen=True)
class Pairs:
    """The pairs to scan. Each of the first `n_leading` variants of `order` pairs with later ones, if common enough.

    `shares` has the share of the samples that carry each variant's minor allele, and `places` each variant's base
    pair along the genome, or NaN. Both follow `order`.
    """

    order: np.ndarray
    n_leading: int
    shares: np.ndarray
    places: np.ndarray
    least_share: float
    gap: float

    @classmethod
    def of(cls, cohort: Cohort, focus: np.ndarray | None, gap: float) -> "Pairs":
        """`focus` (p,) marks the variants of which a pair must hold one. `gap` is in base pairs."""
        matrix, variants = cohort.matrix, cohort.variants
        shares, focus = _carrier_shares(matrix), np.ones(len(variants), bool) if focus is None else focus
        places = variants.CHROM.factorize()[0] * 2.0**40 + variants.POS.to_numpy()
        places[(variants.POS <= 0) | (variants.CHROM == "0")] = np.nan
        # With like frequencies together, whole blocks of rare pairs are skipped.
        order = np.lexsort((-shares, ~focus))
        least = LEAST_CARRIERS / matrix.n_samples
        return cls(order, int(focus.sum()), shares[order], places[order], least, min(gap, 2.0**39))

    def count(self) -> int:
        """The number of pairs that are common enough, including those that are too close together."""
        leading, others = self.shares[: self.n_leading], self.shares[self.n_leading :]
        among, beyond = (
            (-each).searchsorted(-self.least_share / leading, "right") for each in (leading, others)
        )
        return int(np.maximum(among - np.arange(1, len(leading) + 1), 0).sum() + beyond.sum())

    def partners(self, block: np.ndarray) -> np.ndarray:
        """The positions that pair with any of the increasing positions `block`."""
        later = self.shares[block[0] + 1 :]
        return block[0] + 1 + np.flatnonzero(later >= self.least_share / self.shares[block].max())

    def includes(self, ones: np.ndarray, others: np.ndarray) -> np.ndarray:
        is_near = np.abs(self.places[ones] - self.places[others]) < self.gap
        return (ones < others) & (self.shares[others] >= self.least_share / self.shares[ones]) & ~is_near


def _carrier_shares(matrix: Matrix) -> np.ndarray:
    """(p,): the share of samples with a minor allele, under Hardy–Weinberg equilibrium."""
    if not matrix.holds_genotypes:
        # Other predictors have no alleles. (Σx²)² / Σx⁴ counts the samples that carry a column.
        parts = np.array_split(np.arange(matrix.n_variants), 1 + (matrix.n_variants * matrix.n_samples >> 20))
        squares = (matrix.decode(part) ** 2 for part in parts)
        return np.concatenate([each.mean(axis=1) ** 2 / (each**2).mean(axis=1) for each in squares])
    return 1 - np.maximum(matrix.means / 2, 1 - matrix.means / 2) ** 2


@dataclass(frozen=True)
class Screened:
    """What a screen found. `n_passed` pairs passed, and `strongest` has up to `MOST_SURVIVORS` of them.

    Its rows are |z| and the two variants. `sample` is the |z| of evenly spread pairs, whether they passed or not.
    """

    strongest: np.ndarray
    n_passed: int
    sample: np.ndarray

    @classmethod
    def join(cls, parts: list["Screened"]) -> "Screened":
        rows = np.vstack([np.empty((0, 3)), *(part.strongest for part in parts)])
        if len(rows) > MOST_SURVIVORS:
            rows = rows[np.lexsort(rows.T[::-1])[-MOST_SURVIVORS:]]
        sample = np.concatenate([[], *(part.sample for part in parts)])
        return cls(rows, sum(part.n_passed for part in parts), sample)

    def survivors(self, least: float) -> np.ndarray:
        """The variants (k, 2) of the pairs whose |z| reaches `least`, in file order."""
        pairs = self.strongest[self.strongest[:, 0] >= least, 1:].astype(np.int64)
        return np.unique(np.sort(pairs, axis=1), axis=0)


def screen(matrix: Matrix, residual: np.ndarray, pairs: Pairs, least: float) -> Screened:
    """A pair passes if its |z| reaches `least`."""
    resources, n_samples, n_pairs = granted(), matrix.n_samples, pairs.count()
    residual = residual / np.abs(residual).max()
    # Without LD, the score's variance is the product of these two variants' figures.
    variances = matrix.tdot(residual[None] ** 2, power=2)[0] / np.linalg.norm(residual)
    scales = (np.maximum(variances, 1e-30) ** -0.5)[pairs.order].astype(np.float32)
    ordered = matrix.take(pairs.order)
    size = 4 * int(np.clip(_BLOCK_BYTES // n_samples, _SMALLEST_BLOCK, _LARGEST_BLOCK) // 4)
    stride = 1 + n_pairs // _SAMPLED

    def multiply(block: np.ndarray, vectors: np.ndarray, partners: np.ndarray) -> Screened:
        products = ordered.take(partners).sketch(vectors).products
        np.abs(products, out=products)

        def rows_at(cells: np.ndarray) -> np.ndarray:
            rows, columns = np.divmod(cells, len(partners))
            ones, others = block[rows], partners[columns]
            found = np.c_[products[rows, columns] * scales[others], pairs.order[ones], pairs.order[others]]
            return found[pairs.includes(ones, others)]

        passed = rows_at(np.flatnonzero(products >= np.float32(least) / scales[partners]))
        return Screened(passed, len(passed), rows_at(np.arange(stride // 2, products.size, stride))[:, 0])

    def scan(start: int) -> Screened:
        block, found = np.arange(start, min(start + size, pairs.n_leading)), Screened.join([])
        if len(partners := pairs.partners(block)):
            vectors = ordered.decode(block, np.float32) * residual.astype(np.float32) * scales[block, None]
            for part in np.array_split(partners, 1 + len(partners) * size // _PRODUCTS):
                found = Screened.join([found, multiply(block, vectors, part)])
        return found

    starts, found = np.arange(0, pairs.n_leading, size), Screened.join([])
    n_rounds = min(1 + int(n_pairs * n_samples / _PRODUCTS_A_ROUND), -(-len(starts) // resources.threads))
    for done in range(n_rounds):
        # Each round takes blocks from all over the triangle, so that rounds are equally long.
        found = Screened.join([found, *parallel(scan, starts[done::n_rounds].tolist())])
        if n_rounds > 1:
            log.info("Screened %.1f%%", 100 * (done + 1) / n_rounds, extra={"progress": (done + 1, n_rounds)})
    return found


def with_covariates(cohort: Cohort, values: np.ndarray) -> Cohort:
    """The cohort with `values` (k, n) as further covariates."""
    return replace(
        cohort, covariates=pd.DataFrame(np.column_stack([cohort.covariates.to_numpy(float), values.T]))
    )


def additive_signals(cohort: Cohort) -> np.ndarray:
    """The strongest variants that pass Bonferroni's bound, each given the earlier ones.

    Two imperfect tags of one additive effect seem to interact, unless that effect is in the model.
    """
    least, tests = float(normal_deviate(np.log(LEVEL / cohort.matrix.n_variants))), association(cohort)
    strength = (tests.BETA / tests.SE).abs().fillna(0).to_numpy()
    candidates = np.argsort(-strength, kind="stable")[: min(_MOST_CANDIDATES, (strength > least).sum())]
    if not len(candidates):
        return candidates
    null, most = NullModel.of(cohort, None), min(MOST_SIGNALS, cohort.matrix.n_samples // 20)
    scores = null.scores(cohort.matrix.take(candidates))
    forward = Forward(scores.score, scores.information, _COLLINEAR)

    def sharpened(deviates: np.ndarray) -> np.ndarray:
        """The |z| given the variants entered: in least squares, what they explain no longer counts as noise."""
        explained = (np.square(forward.steps).sum() + deviates**2) / (2 * null.predictor.loss)
        return np.abs(deviates) / np.sqrt(np.maximum(1 - null.family.is_quadratic * explained, 1e-12))

    # The variants' own tests, which have the right variances and tails, set the scale of each one's strength.
    scales = strength[candidates] / sharpened(scores.score / np.sqrt(scores.information))
    gram = Gram(cohort.matrix, candidates, null.adjustment)
    forward.select(
        gram.row, lambda deviates: scales * sharpened(deviates) * (len(forward.entered) < most), least
    )
    return candidates[forward.entered]


def _tags(cohort: Cohort, product: np.ndarray) -> np.ndarray:
    """The values (k, n) of the variants that predict `product` (n,).

    Under long LD a product marks a haplotype, and so any additive effect on it. These variants mark it too.
    """
    trait = replace(cohort.trait, values=product, family="gaussian", event=None)
    return cohort.matrix.decode(additive_signals(replace(cohort, trait=trait)))


def examine_pairs(cohort: Cohort, pairs: np.ndarray, max_r2: float, line: float) -> pd.DataFrame:
    """BETA, SE, P, NEG_LOG10_P and R2 of each of `pairs` (k, 2). A pair above `max_r2` gets only its R2.

    If a pair lies on one chromosome and its P is at most `line`, it is tested again, given its `_tags` there.
    """
    matrix, chromosomes = cohort.matrix, cohort.variants.CHROM.factorize()[0]

    def examine(pair: np.ndarray) -> list[float]:
        one, other = values = matrix.decode(pair)
        r2 = ld.r2(values, values)[0, 1]
        if r2 > max_r2:
            return [*[np.nan] * 4, r2]
        product = DenseMatrix.of((one * other)[:, None])
        given = replace(with_covariates(cohort, values), matrix=product)
        test = association(given, robust=True)
        if test.P[0] <= line and chromosomes[pair[0]] == chromosomes[pair[1]]:
            linked = matrix.take(np.flatnonzero(chromosomes == chromosomes[pair[0]]))
            tags = _tags(replace(given, matrix=linked), one * other)
            test = association(with_covariates(given, tags), robust=True)
        return [*test.to_numpy()[0], r2]

    tasks = np.array_split(pairs, granted().threads)
    tests = chain.from_iterable(parallel(lambda task: list(map(examine, task)), tasks))
    return pd.DataFrame(tests, columns=["BETA", "SE", "P", "NEG_LOG10_P", "R2"], dtype=float)
