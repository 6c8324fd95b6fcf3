"""A GWAS on the variants of a panel. Its rows are matched as a score's weights are."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gwsel.cohort.model import Genotyped
from gwsel.cohort.subsets import sift
from gwsel.errors import InputError
from gwsel.io.gwas_tables import GwasTable
from gwsel.models.gwas import Gwas
from gwsel.runtime.options.score import AlleleOptions
from gwsel.scoring.matching import ABSENT, ALLELES, SEVERAL, STRAND
from gwsel.scoring.target import Target

log = logging.getLogger(__name__)

_UNKNOWN = "not in the panel, or without a statistic"
_REPEATED = "one of several rows that disagree on a variant"
_REASONS = {
    ABSENT: _UNKNOWN,
    ALLELES: "other alleles than in the panel",
    STRAND: "A/T or C/G on an unknown strand",
    SEVERAL: "several candidates in the panel",
}
# Between builds, positions coincide by chance: less often than this, or else with other alleles at least this often.
_BY_CHANCE, _OTHER_ALLELES = 0.005, 1 / 3
# Which allele is the rarer is plain below this frequency, in a panel of any ancestry as a rule.
_PLAINLY_MINOR, _ENOUGH_TO_JUDGE = 0.3, 20
# The |z| of the least p-value that a float holds.
_UNDERFLOW = 38.4


@dataclass(frozen=True)
class MatchedGwas:
    """`numbers` are those of a `GwasTable`, for the panel's effect alleles and indexed by position in its files.

    `excluded` counts the table's other rows by reason. `size` is the user's --n, which replaces the largest N.
    """

    name: str
    source: str
    family: str
    numbers: pd.DataFrame
    excluded: dict[str, int]
    size: float | None

    def on(self, panel: Genotyped) -> Gwas:
        """For the variants that have passed the panel's QC."""
        numbers, own = self.numbers.reindex(panel.source_variants), panel.variants.FREQ.to_numpy()
        beta, error, z, n = (numbers[name].to_numpy() for name in ("BETA", "SE", "Z", "N"))
        if np.isnan(z).all():
            raise InputError(f"no variant of {self.source} has passed the QC of the panel")
        frequencies = self._frequencies(numbers.FREQ.to_numpy(), own)
        sizes = None if np.isnan(n).all() else n * (self.size / np.nanmax(n) if self.size else 1)
        if (np.isnan(error) & ~np.isnan(z)).any():
            best = own if frequencies is None else np.where(abs(frequencies - 0.5) < 0.5, frequencies, own)
            error = np.where(np.isnan(error), self._usual_errors(beta, error, z, sizes, best), error)
        z = np.where(np.isinf(z), np.sign(z) * np.fmax(abs(beta) / error, _UNDERFLOW), z)
        error = np.where(np.isnan(z), np.nan, error / panel.per_copy(slice(None)))
        return Gwas(z * error, error, sizes, frequencies, self.size, self.family != "gaussian")

    def _frequencies(self, theirs: np.ndarray, own: np.ndarray) -> np.ndarray | None:
        """None unless they are those of the effect alleles. Some tables give the minor allele's."""
        if np.isnan(theirs).all():
            return None
        plain = ~np.isnan(theirs) & (np.abs(own - 0.5) > 0.5 - _PLAINLY_MINOR)
        opposed = (
            np.mean((theirs[plain] > 0.5) != (own[plain] > 0.5)) if plain.sum() >= _ENOUGH_TO_JUDGE else 0
        )
        if opposed > 0.8:
            raise InputError(
                f"{self.source}: the frequencies of its effect alleles are those of the other alleles in the panel, "
                "so which allele has the effect is in doubt; correct the names of its columns, or remove that column"
            )
        if opposed > 0.2:
            log.info(
                "The frequencies in %s are not those of its effect alleles, so they are not used", self.source
            )
            return None
        return theirs

    def _usual_errors(
        self, beta: np.ndarray, error: np.ndarray, z: np.ndarray, sizes: np.ndarray | None, freq: np.ndarray
    ) -> np.ndarray:
        """What each variant's frequency and size imply: in the unit of the other rows, or else in a standard one."""
        n = (self.size or 1) if sizes is None else np.where(np.isnan(sizes), np.nanmedian(sizes), sizes)
        usual = (2 * freq * (1 - freq) * n) ** -0.5
        told = np.divide(beta, z, out=error.copy(), where=np.isnan(error) & (abs(z) > 1) & np.isfinite(z))
        if (known := told > 0).any():
            return usual * np.median((told / usual)[known])
        if sizes is None and self.size is None:
            raise InputError(f"{self.source} has neither N nor standard errors to infer it from; give --n")
        # With the effective size, this makes log odds ratios.
        return usual * (1 if self.family == "gaussian" else 2)


def match_gwas(name: str, table: GwasTable, panel: Target, size: float | None) -> MatchedGwas:
    rows = table.rows
    matches = panel.match(rows, AlleleOptions())
    failures = {reason: matches.status == status for status, reason in _REASONS.items()}
    # All ALT alleles of a site together are no variant of a fit.
    failures[_REASONS[SEVERAL]] |= matches.counts < 0
    found, excluded = sift(len(rows), failures)
    excluded[_UNKNOWN] += table.n_rows - len(rows)
    _require_same_genome(table, panel, int(found.sum()), excluded[_REASONS[ALLELES]])
    swapped = matches.swapped[found]
    numbers = rows.loc[found, ["FREQ", "N", "BETA", "SE", "Z"]].set_axis(matches.rows[found])
    numbers["FREQ"] = np.where(swapped, 1 - numbers.FREQ, numbers.FREQ)
    numbers[["BETA", "Z"]] *= np.where(swapped, -1, 1)[:, None]
    if numbers.index.has_duplicates:
        numbers = numbers[~numbers.Z.reset_index().duplicated().to_numpy()]
        excluded["a copy of another row"] = int(found.sum()) - len(numbers)
        clashes = numbers.index.duplicated(keep=False)
        if clashes.mean() > 0.5:
            example = panel.variants.ID[numbers.index[clashes][0]]
            raise InputError(
                f"{table.source} has several rows for most variants, such as {example}; give one trait and test a file"
            )
        numbers, excluded[_REPEATED] = numbers[~clashes], int(clashes.sum())
    log.info(
        "%s: %s of its %s rows are variants of the panel, matched by %s",
        *(table.source, f"{len(numbers):,}", f"{table.n_rows:,}", {"id": "ID"}.get(matches.key, matches.key)),
    )
    excluded = {reason: count for reason, count in excluded.items() if count}
    return MatchedGwas(name, table.source, table.family, numbers, excluded, size)


def _require_same_genome(table: GwasTable, panel: Target, n_found: int, n_others: int) -> None:
    if n_found > _BY_CHANCE * min(table.n_rows, len(panel.variants)) and n_others < _OTHER_ALLELES * (
        n_found + n_others
    ):
        return
    example = "{ID} at {CHROM}:{POS}".format_map(panel.variants.iloc[0])
    raise InputError(
        f"only {n_found:,} of the {table.n_rows:,} rows of {table.source} have a statistic for a variant of "
        f"{panel.name}, such as {example}, and {n_others:,} have other alleles there; the two need the same genome "
        "build, or else the same IDs"
    )
