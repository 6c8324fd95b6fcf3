"""From a cohort to its table of interacting pairs."""

import logging
from typing import Any

import numpy as np
import pandas as pd

from gwsel.association.interactions.exact import (
    LEVEL,
    MOST_SIGNALS,
    additive_signals,
    examine_pairs,
    with_covariates,
)
from gwsel.association.interactions.pairs import LEAST_CARRIERS, Pairs, check_size
from gwsel.association.interactions.screen import MOST_SURVIVORS, screen
from gwsel.association.marginal import null_residual
from gwsel.cohort.model import Cohort
from gwsel.errors import InputError
from gwsel.runtime.budget import Shape
from gwsel.runtime.options.epistasis import NULL_SURVIVORS, PairOptions
from gwsel.runtime.resources import granted
from gwsel.stats import median_inflation, normal_deviate, normal_log_p

log = logging.getLogger(__name__)

# Among fewer pairs the median test is too uncertain to correct by.
_LEAST_SAMPLE = 10_000
_SCREEN_BYTES = 48 << 20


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
    screened = screen(cohort.matrix, null_residual(adjusted), pairs, least)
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
