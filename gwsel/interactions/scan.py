"""From a cohort to its table of interacting pairs."""

import logging
from typing import Any

import numpy as np
import pandas as pd

from gwsel.cohort.model import Cohort
from gwsel.errors import InputError
from gwsel.interactions.exact import additive_signals, examine_pairs, with_covariates
from gwsel.interactions.pairs import LEAST_CARRIERS, Pairs, check_size
from gwsel.interactions.screen import MOST_SURVIVORS, screen
from gwsel.options.interactions import NULL_SURVIVORS, PairOptions
from gwsel.selection.association import null_residual
from gwsel.selection.significance import normal_deviate

log = logging.getLogger(__name__)

LEVEL = 0.05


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
    survivors, n_passed = screen(cohort.matrix, null_residual(adjusted), pairs, least)
    if n_passed > len(survivors):
        log.warning(
            "%s pairs passed the screen, and only the strongest %s are tested; ancestry can be the cause",
            *(f"{count:,}" for count in (n_passed, len(survivors))),
        )
    tests = examine_pairs(adjusted, survivors, options.max_r2)
    table = _table(cohort, survivors, tests, n_pairs)
    return table, {
        "n_pairs": n_pairs,
        "screen_p": screen_p,
        "n_passed_screen": n_passed,
        "n_in_ld": int((options.max_r2 < tests.R2).sum()),
        "n_tested": len(table),
        "n_significant": int((table.P_BONFERRONI <= LEVEL).sum()),
        "additive_signals": cohort.variants.ID.take(signals).tolist(),
    }


def _table(cohort: Cohort, pairs: np.ndarray, tests: pd.DataFrame, n_pairs: int) -> pd.DataFrame:
    sites = cohort.variants[["CHROM", "POS", "ID", "EFFECT_ALLELE", "FREQ"]]
    sides = [sites.take(pairs[:, side]).reset_index(drop=True).add_suffix(str(side + 1)) for side in range(2)]
    scale = cohort.per_copy(pairs).prod(axis=1)
    tests = tests.assign(BETA=tests.BETA * scale, SE=tests.SE * scale)
    tests.insert(4, "P_BONFERRONI", np.minimum(tests.P * n_pairs, 1))
    table = pd.concat([*sides, tests], axis=1)[tests.P.notna()]
    return table.sort_values("NEG_LOG10_P", ascending=False, kind="stable", ignore_index=True)
