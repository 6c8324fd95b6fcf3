"""Quality control in PLINK 2's order, as under `--nonfounders`. docs/genotypes.md lists where the two differ."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

import numpy as np

from gwsel.caching import cached_property
from gwsel.cohort.ploidy import Ploidy
from gwsel.genotypes.counts import Tally, count_calls, count_uncalled, tally
from gwsel.genotypes.encoded import EncodedMatrix
from gwsel.genotypes.rows import Rows, with_room
from gwsel.io.formats.source import GenotypeSource, Reader
from gwsel.kernels.encoding import Encoding
from gwsel.kernels.hardy_weinberg import hardy_weinberg, log_factorials
from gwsel.runtime.options.genotypes import SubsetOptions
from gwsel.runtime.resources import Resources, granted, parallel, using

# A rate that equals its threshold passes, whichever way the two were rounded.
ROUNDING = 2.0**-44
_NO_SQUARES = 1e-6


def rows_and_calls(
    source: GenotypeSource, read: Reader, chosen: np.ndarray, options: SubsetOptions
) -> tuple[Rows, Rows]:
    """Some variants, and what --mind, --geno and --hwe count: the file's own hard calls, or else the rows again."""
    rows = read(chosen)
    if not source.stores_calls or (options.mind, options.geno, options.hwe) == (None, None, None):
        return rows, rows
    with with_room(0):
        return rows, read(chosen, calls=True)


def _counting(rows: Rows, calls: Rows) -> AbstractContextManager[Resources]:
    """Shared passes and clusters sweep only the rows that are analysed, so other calls are counted here."""
    return using(granted() if calls is rows else Resources(granted().threads, granted().memory))


def uncalled_counts(rows: Rows, calls: Rows, ploidy: Ploidy) -> np.ndarray:
    """(2, n): each sample's variants without a hard call, and all its variants. Y counts only for its carriers."""
    with _counting(rows, calls):
        uncalled = count_uncalled(calls.take(~ploidy.y))
        if ploidy.y.any():
            uncalled += ploidy.carriers * count_uncalled(calls.take(ploidy.y))
    return np.array([uncalled, len(rows) - ploidy.y.sum() * ~ploidy.carriers])


def mind_failures(counts: np.ndarray, most: float) -> dict[str, np.ndarray]:
    """The samples that fail --mind, by their `uncalled_counts` over all variants."""
    return {
        f"missing call rate above {most:g} (--mind)": _exceeds(counts[0] / np.maximum(counts[1], 1), most)
    }


def _exceeds(rates: np.ndarray, threshold: float) -> np.ndarray:
    return rates > threshold * (1 + ROUNDING)


def _falls_short(values: np.ndarray, threshold: float | np.ndarray) -> np.ndarray:
    return values < threshold * (1 - ROUNDING)


@dataclass(frozen=True)
class VariantControl:
    """The checks of each variant over `samples`, which are positions in `rows` and in their hard `calls`.

    `group` is the number of these samples in `Rows.remainders`, or that of the samples before --mind.
    """

    rows: Rows
    calls: Rows
    samples: np.ndarray
    ploidy: Ploidy
    group: int | None = None

    def take(self, variants: np.ndarray) -> "VariantControl":
        rows = self.rows.take(variants)
        calls = rows if self.calls is self.rows else self.calls.take(variants)
        return replace(self, rows=rows, calls=calls, ploidy=self.ploidy.take(variants))

    def run(self, options: SubsetOptions) -> tuple[Tally, dict[str, np.ndarray]]:
        """The tally over all the samples, and by reason, in order, the variants that fail."""
        calls = None
        if self.rows.encoding is Encoding.CALLS or options.geno is not None or options.hwe:
            calls = self._count_calls(slice(None), self.samples)
        if calls is not None and self.rows.encoding is Encoding.CALLS and self.calls is self.rows:
            whole = Tally.of_calls(calls)
        else:
            whole = tally(self.rows, self.samples)

        failures, exact = {}, self._unrounded(whole)
        if calls is not None and options.geno is not None:
            reason = f"missing call rate above {options.geno:g} (--geno)"
            failures[reason] = _exceeds(self._uncalled_share(calls), options.geno)
        if calls is not None and options.hwe:
            reason = f"Hardy-Weinberg p-value below {options.hwe:g} (--hwe)"
            failures[reason] = _falls_short(self._hardy_weinberg(calls, options.hwe), options.hwe)
        if options.mach_r2_filter:
            reason = f"INFO below {options.mach_r2_filter:g} (--mach-r2-filter)"
            failures[reason] = _falls_short(self._quality(exact), options.mach_r2_filter)
        effect, total = self._allele_counts(exact)
        # A count that equals its threshold must not fall short by the last digits of a difference.
        minor = np.minimum(effect, total - effect).round(6)
        if options.maf:
            reason = f"minor allele frequency below {options.maf:g} (--maf)"
            failures[reason] = _falls_short(minor, options.maf * total)
        failures[f"minor allele count below {options.mac:g} (--mac)"] = minor < options.mac
        failures["no calls"] = whole.present == 0
        return whole, failures

    def matrix(self, whole: Tally, kept: np.ndarray) -> EncodedMatrix:
        """The variants at the positions `kept`."""
        present = whole.present[kept]
        means, n_missing = whole.copies[kept] / present, len(self.samples) - present
        # A dosage that is the same in all samples must leave exactly nothing.
        squares = whole.squares[kept] - whole.copies[kept] * means
        squares[squares < _NO_SQUARES] = 0
        return EncodedMatrix(self.rows.take(kept), self.samples, means, n_missing, squares)

    def columns(self, whole: Tally) -> dict[str, np.ndarray]:
        """FREQ and INFO, of the dosages as the file has them."""
        exact = self._unrounded(whole)
        return {"FREQ": exact.copies / np.maximum(exact.present, 1) / 2, "INFO": self._quality(exact)}

    def _unrounded(self, whole: Tally) -> Tally:
        if self.rows.remainders is None or self.group is None:
            return whole
        copies, squares = self.rows.remainders[self.rows.index, self.group].T * whole.present
        return Tally(
            whole.present, (whole.copies + copies).clip(0, 2 * whole.present), whole.squares + squares
        )

    @cached_property
    def _ploidy(self) -> Ploidy:
        """As these samples show it."""
        if not (ploidy := self.ploidy).ends.any():
            return ploidy
        return ploidy.without_par(self._count_calls(ploidy.ends, self._among(ploidy.males)))

    def _quality(self, whole: Tally) -> np.ndarray:
        """INFO, which is MaCH's r²: the dosages' variance over that of true genotypes at the same frequency.

        A haploid's genotypes of 0 or 2 have twice the variance. It is NaN where there is only one allele.
        """
        ploidy = self._ploidy
        haploid = np.where(ploidy.y | ploidy.mt, 1, ploidy.x * ploidy.males[self.samples].mean())
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = whole.copies / whole.present
            variance = np.maximum(whole.squares / whole.present - mean**2, 0)
            return variance / (mean * (1 - mean / 2) * (1 + haploid))

    def _count_calls(self, variants: np.ndarray | slice, samples: np.ndarray) -> np.ndarray:
        with _counting(self.rows, self.calls):
            return count_calls(self.calls.take(variants), samples)

    def _among(self, mask: np.ndarray) -> np.ndarray:
        return self.samples[mask[self.samples]]

    def _uncalled_share(self, calls: np.ndarray) -> np.ndarray:
        share = (len(self.samples) - calls.sum(axis=1)) / len(self.samples)
        if (y := self.ploidy.y).any():
            carriers = self._among(self.ploidy.carriers)
            called = self._count_calls(y, carriers).sum(axis=1)
            share[y] = (len(carriers) - called) / max(len(carriers), 1)
        return share

    def _allele_counts(self, whole: Tally) -> tuple[np.ndarray, np.ndarray]:
        """The effect alleles and all alleles observed. A haploid is stored doubled, but counts once."""
        ploidy = self._ploidy
        counts = np.array([whole.copies, 2.0 * whole.present])

        def haploid(variants: np.ndarray, samples: np.ndarray) -> np.ndarray:
            part = tally(self.rows.take(variants), self._among(samples))
            return np.array([part.copies / 2, part.present])

        if ploidy.x.any():
            counts[:, ploidy.x] -= haploid(ploidy.x, ploidy.males)
        if ploidy.y.any():
            counts[:, ploidy.y] = haploid(ploidy.y, ploidy.carriers)
        counts[:, ploidy.mt] /= 2
        return counts[0], counts[1]

    def _hardy_weinberg(self, calls: np.ndarray, threshold: float) -> np.ndarray:
        """P-values, exact below `threshold`. Y, MT, and on X the samples of unknown sex, are not tested."""
        ploidy = self._ploidy
        tables = np.pad(calls, ((0, 0), (0, 2)))
        if ploidy.x.any():
            tables[ploidy.x, :3] = self._count_calls(ploidy.x, self._among(ploidy.females))
            tables[ploidy.x, 3:] = self._count_calls(ploidy.x, self._among(ploidy.males))[:, ::2]
        tables[ploidy.y | ploidy.mt] = 0
        factorials, p_values = log_factorials(2 * len(self.samples) + 1), np.empty(len(tables))
        parallel(
            lambda span: hardy_weinberg(tables[span], factorials, threshold, p_values[span]),
            self.rows.chunks(granted().threads),
        )
        return p_values
