"""A scan's table: each test with the samples behind it, and the corrections and ranks that need all the tests."""

from collections.abc import Callable, Container, Iterable
from tempfile import SpooledTemporaryFile

import numpy as np
import pandas as pd

from gwsel.association.marginal import table_of
from gwsel.cohort.model import Trait
from gwsel.genotypes.counts import tally
from gwsel.genotypes.matrix import Matrix
from gwsel.stats import benjamini_hochberg

# A band has about this many tests. Each is an open file, so beyond the most bands they grow.
_USUAL_BAND, _MOST_BANDS = 1 << 19, 128
_IN_MEMORY = 1 << 16
RANKING_BYTES = 80 * _USUAL_BAND


# Gives the `scan_rows` of one trait in pieces, each time that it is called: with at least these columns, or all.
Pieces = Callable[[Container[str] | None], Iterable[pd.DataFrame]]


def _groups(trait: Trait) -> dict[str, np.ndarray]:
    if trait.kind == "binary":
        return {"N_CASES": trait.values == 1, "N_CONTROLS": trait.values == 0}
    return {} if trait.event is None else {"N_EVENTS": trait.event == 1}


def trait_counts(trait: Trait) -> dict[str, int]:
    """For a summary: n_samples, and n_cases and n_controls or n_events."""
    groups = {name.lower(): int(mask.sum()) for name, mask in _groups(trait).items()}
    return {"n_samples": len(trait.values), **groups}


def _variant_counts(matrix: Matrix, trait: Trait) -> dict[str, np.ndarray]:
    """The columns N, and N_CASES and N_CONTROLS or N_EVENTS: the samples that have a call or a dosage."""
    sizes = {"N": matrix.n_samples} | {name: mask.sum() for name, mask in _groups(trait).items()}
    counts = {name: np.full(matrix.n_variants, size) for name, size in sizes.items()}
    if len(lacking := np.flatnonzero(matrix.n_missing)):
        rows, samples = matrix.take(lacking).packed()
        counts["N"] -= matrix.n_missing
        for name, mask in _groups(trait).items():
            counts[name][lacking] = tally(rows, samples[mask]).present
    return counts


def scan_rows(variants: pd.DataFrame, matrix: Matrix, trait: Trait, tests: np.ndarray) -> pd.DataFrame:
    """`variants` are as in a `Cohort`, and `tests` (3, p) as from `NullModel.test`. The index is the variants'."""
    beta, error = tests[:2] * (2 / variants.PLOIDY.to_numpy())
    columns = (
        {name: variants[name] for name in ("CHROM", "POS", "ID", "EFFECT_ALLELE")}
        | {name: column.to_numpy() for name, column in table_of(beta, error, tests[2]).items()}
        | {name: variants[name] for name in ("OTHER_ALLELE", "FREQ", "INFO")}
    )
    return pd.DataFrame(columns | _variant_counts(matrix, trait), copy=False)


class Ranking:
    """Tests are dealt into bands of p-values, which wait on disk and are sorted one at a time.

    All tests are given as their strength, −log10 P, in which a NaN is no test. `add` takes up to `n_variants` of them
    in any pieces. After `correct`, `corrected` takes them again in the same order.
    """

    def __init__(self, n_variants: int) -> None:
        n_bands = min(1 + n_variants // _USUAL_BAND, _MOST_BANDS)
        self._bands = [SpooledTemporaryFile(_IN_MEMORY) for _ in range(n_bands)]  # noqa: SIM115
        self._sizes = np.zeros(n_bands, np.int64)

    def close(self) -> None:
        for band in self._bands:
            band.close()

    @property
    def n_tests(self) -> int:
        return int(self._sizes.sum())

    def _dealt(self, strength: np.ndarray) -> list[np.ndarray]:
        """For each band, its positions among these tests. The first band has the least p-values."""
        tested, count = np.flatnonzero(~np.isnan(strength)), len(self._bands)
        bands = np.minimum(count * 10 ** -strength[tested], count - 1).astype(np.uint8)
        ends = np.bincount(bands, minlength=count).cumsum()
        return np.split(tested[np.argsort(bands, kind="stable")], ends[:-1])

    def _read(self, band: int) -> np.ndarray:
        self._bands[band].seek(0)
        return np.frombuffer(self._bands[band].read(8 * self._sizes[band]))

    def add(self, strength: np.ndarray) -> None:
        for band, own in enumerate(self._dealt(strength)):
            self._bands[band].write(strength[own].tobytes())
            self._sizes[band] += len(own)

    def at(self, ranks: np.ndarray) -> np.ndarray:
        """The strengths at these ranks, of which 1 is the strongest."""
        ends, found = self._sizes.cumsum(), np.empty(len(ranks))
        homes = np.searchsorted(ends, ranks)
        for band in np.unique(homes):
            found[homes == band] = np.sort(self._read(band))[ends[band] - ranks[homes == band]]
        return found

    def correct(self, level: float) -> dict[str, int]:
        """Put each band's Benjamini–Hochberg values after its tests, and count what passes at this `level`."""
        least, before, n_bonferroni, n_bh = 1.0, self._sizes.cumsum() - self._sizes, 0, 0
        for band in reversed(range(len(self._bands))):
            p = 10 ** -self._read(band)
            rates = np.minimum(benjamini_hochberg(p, self.n_tests, before[band]), least)
            least = rates.min(initial=least)
            self._bands[band].write(rates.tobytes())
            self._bands[band].seek(p.nbytes)
            n_bonferroni += int((p * self.n_tests <= level).sum())
            n_bh += int((rates <= level).sum())
        return {"n_bonferroni": n_bonferroni, "n_bh": n_bh}

    def corrected(self, p: np.ndarray, strength: np.ndarray) -> dict[str, np.ndarray]:
        """The columns P_BONFERRONI and P_BH of the next tests."""
        rates = np.full(len(p), np.nan)
        for band, own in zip(self._bands, self._dealt(strength), strict=True):
            rates[own] = np.frombuffer(band.read(8 * len(own)))
        # The logarithm may have cost a last digit.
        return {"P_BONFERRONI": np.minimum(p * self.n_tests, 1), "P_BH": np.maximum(rates, p)}
