"""Whether the chromosomes 23 to 26 of a cohort that does not say are the human X, Y, XY and MT."""

import logging
from collections.abc import Callable

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.genotypes.rows import Rows
from gwsel.io.cells import factorize
from gwsel.io.chromosomes import ALL_NUMBERS_AUTOSOMES, HUMAN, ChromosomeSet, set_of_codes
from gwsel.runtime.resources import Resources, using

log = logging.getLogger(__name__)

# The variants of a chromosome, and the samples, that are looked at.
_MOST_VARIANTS, _MOST_SAMPLES = 300, 2000
# Fewer heterozygous calls than this, seen or expected, decide nothing.
_LEAST_CALLS = 20
_ASK = "give the species' number of autosome pairs with --chr-set, which is 22 for humans"

Reader = Callable[[np.ndarray, np.ndarray], Rows]


def infer_chromosome_set(variants: pd.DataFrame, sex: np.ndarray, read: Reader) -> ChromosomeSet:
    """Human, unless the codes say otherwise, or the calls that would be haploid in humans are not."""
    chromosomes, plain = variants.CHROM, ALL_NUMBERS_AUTOSOMES
    if (by_codes := set_of_codes(distinct := factorize(chromosomes)[1])) != HUMAN:
        return by_codes
    males, everyone = np.flatnonzero(sex == 1), np.arange(len(sex))
    # Arrays often give females spurious calls on Y.
    haploids = {"23": males, "24": males if len(males) else everyone, "26": everyone}
    present, diploid = set(plain.names(distinct)), {}
    if not present & set(haploids):
        return HUMAN
    autosomes = plain.on(chromosomes, *map(str, range(1, 23)))
    for code, samples in haploids.items():
        if code in present and len(samples):
            verdict = _are_diploid(plain.on(chromosomes, code), autosomes, samples, read)
            if verdict is not None:
                diploid[code] = verdict
    contrary = [code for code, verdict in diploid.items() if verdict]
    if not diploid and present & {"24", "26"} and _are_inbred(autosomes, everyone, read):
        raise InputError(
            f"{variants.attrs['source']}: the samples are inbred, so their calls do not show whether the "
            f"chromosomes from 23 on are autosomes or the human X, Y and MT; {_ASK}"
        )
    if not contrary:
        return HUMAN
    # A human X looks diploid too if the sexes are wrong, or if its males are coded 0 and 1.
    if contrary == ["23"] or len(contrary) < len(diploid):
        raise InputError(
            f"{variants.attrs['source']}: chromosome {contrary[0]} is {HUMAN.name(contrary[0])} in humans, "
            f"but its {'calls' if contrary[0] == '26' else 'males'} are as heterozygous as on an autosome; "
            f"{_ASK}"
        )
    log.info(
        "Every numbered chromosome is read as an autosome, because the calls on chromosome %s are diploid. "
        "--chr-set says otherwise",
        contrary[-1],
    )
    return plain


def _are_diploid(own: np.ndarray, autosomes: np.ndarray, samples: np.ndarray, read: Reader) -> bool | None:
    """Whether the variants `own` are at least half as heterozygous as autosomes; None if too few tell."""
    calls = _count_calls(own, samples, read)
    called, observed = calls.sum(axis=1), calls[:, 1].sum()
    if autosomes.any():
        usual = _count_calls(autosomes, samples, read)
        expected = called.sum() * usual[:, 1].sum() / max(usual.sum(), 1)
    else:
        expected = _expected_heterozygotes(calls)
    return bool(2 * observed >= expected) if expected >= _LEAST_CALLS else None


def _are_inbred(autosomes: np.ndarray, samples: np.ndarray, read: Reader) -> bool:
    if not autosomes.any():
        return False
    calls = _count_calls(autosomes, samples, read)
    return _expected_heterozygotes(calls) >= max(_LEAST_CALLS, 10 * calls[:, 1].sum())


def _expected_heterozygotes(calls: np.ndarray) -> float:
    """Under random mating. One sample alone says nothing of the frequencies."""
    calls = calls[calls.sum(axis=1) > 1]
    return float(((calls @ [2, 1, 0]) * (calls @ [0, 1, 2]) / (2 * calls.sum(axis=1) - 1)).sum())


def _count_calls(variants: np.ndarray, samples: np.ndarray, read: Reader) -> np.ndarray:
    from gwsel.genotypes.counts import count_calls

    with using(Resources(threads=1, memory=8 * _MOST_VARIANTS * _MOST_SAMPLES)):
        rows = read(_spread(np.flatnonzero(variants), _MOST_VARIANTS), _spread(samples, _MOST_SAMPLES))
        return count_calls(rows, np.arange(rows.n_samples))


def _spread(positions: np.ndarray, most: int) -> np.ndarray:
    return positions[:: -(-len(positions) // most)]
