"""Missing codes, such as -9 and -999: those that the user names, and those that a column's values give away."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from gwsel.io.tables import Table, positions
from gwsel.runtime.options.trait import numbers_and_names

# Beyond either end of a column, at most this many different values are taken for codes.
_MOST_CODES = 6
_USUAL_CODE = re.compile(r"-?(9+[678]?(\.9+)?|88+|77+)")


@dataclass(frozen=True)
class Codes:
    """What the user says of codes: the numbers that are `missing` or `real`, and the columns that have no codes.

    With `trusted`, no other number is a code in any column.
    """

    missing: list[float]
    real: list[float]
    real_columns: list[str]
    trusted: bool

    @classmethod
    def of(cls, options: dict[str, Any]) -> "Codes":
        """From the fields of `TraitOptions`, as given or as a summary records them."""
        missing, _ = numbers_and_names(options.get("input_missing_phenotype"))
        real = numbers_and_names(options.get("real_values"))
        return cls(missing, *real, bool(options.get("no_input_missing_phenotype")))

    def are_missing(self, table: Table, name: str, values: np.ndarray) -> np.ndarray:
        """The mask of the codes among a column's numbers. A -9 that may be real is refused."""
        if positions(self.real_columns, name):
            return np.zeros(len(values), bool)
        coded = np.isin(values, self.missing)
        nines = (values == -9) & ~coded & (-9 not in self.real and not self.trusted)
        near = values[(np.abs(values + 9) <= 1) & ~coded & ~nines]
        if not (nines.any() and len(near)):
            return coded | nines
        if not self.missing:
            raise self._fault(table, name, values, [-9], f"since the column also holds {near[0]:g}")
        # As in PLINK 2, the user's codes take the place of -9.
        return coded

    def measurements(self, table: Table, name: str) -> np.ndarray:
        """One float64 a row, NaN where missing. A number that may be a code is refused."""
        values = table.numbers(name)
        values[self.are_missing(table, name, values)] = np.nan
        if len(suspects := likely_codes(self._unexplained(name, values))):
            others = values[~np.isin(values, suspects)]
            reason = f"since the other values run from {np.nanmin(others):g} to {np.nanmax(others):g}"
            raise self._fault(table, name, values, suspects.tolist(), reason)
        return values

    def check_categories(self, table: Table, name: str, values: np.ndarray) -> None:
        """Categories have no scale for a code to stand out from, so only such as -99 and -999 are refused."""
        levels = np.unique(self._unexplained(name, values)).tolist()
        if suspects := [level for level in levels if level <= -99 and _USUAL_CODE.fullmatch(f"{level:.15g}")]:
            raise self._fault(table, name, values, suspects, "and not a category")

    def _unexplained(self, name: str, values: np.ndarray) -> np.ndarray:
        """The numbers of a column that the user has not said are real."""
        if self.trusted or positions(self.real_columns, name):
            return values[:0]
        return values[~np.isnan(values) & ~np.isin(values, self.real)]

    def _fault(
        self, table: Table, name: str, values: np.ndarray, codes: list[float], reason: str
    ) -> Exception:
        counts = [int((values == code).sum()) for code in codes]
        found = (f"{c:.15g} in {n:,} row{'s' * (n > 1)}" for c, n in zip(codes, counts, strict=True))
        missing, real = (",".join(f"{c:.15g}" for c in known + codes) for known in (self.missing, self.real))
        return table.fault(
            int(np.isin(values, codes).argmax()),
            name,
            f"which could be a missing code ({', '.join(found)}), {reason}; give "
            f"--input-missing-phenotype {missing} if it is, or --real-values {real} if it is not",
        )


def likely_codes(values: np.ndarray) -> np.ndarray:
    """The distinct values that do not belong with the others. `values` has no NaN; 0 is never a code."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < 3:
        return levels[:0]
    found = _far_above(levels, counts) | _far_above(-levels[::-1], counts[::-1], mirrored=True)[::-1]
    return levels[found | _stray_negatives(levels, counts) | _beside_two_classes(levels, counts)]


def _far_above(levels: np.ndarray, counts: np.ndarray, mirrored: bool = False) -> np.ndarray:
    """Mask of the values that lie beyond a wide gap.

    The gap is measured against the spread of the upper half of the other values, so a long tail does not count.
    """
    found = np.zeros(len(levels), bool)
    for first in range(max(2, len(levels) - _MOST_CODES), len(levels)):
        edge = levels[first - 1]
        reach = max(edge - levels[(first - 1) // 2], 2 * np.diff(levels[:first]).min())
        for i in range(first, len(levels)):
            value = -levels[i] if mirrored else levels[i]
            found[i] |= levels[first] - edge > _least_gap(value, counts[i], counts.sum(), mirrored) * reach
    return found


def _least_gap(value: float, count: int, total: int, is_low: bool) -> float:
    """How many spreads away a value must lie to count as a code: fewer, the more it looks like one.

    A small value at the low end never counts, since it may be a detection limit. A common value that is no usual code
    is most often part of the design, such as a dose or the last day of follow-up.
    """
    is_usual, is_repeated = _USUAL_CODE.fullmatch(f"{value:.15g}"), count >= 3
    if is_low and 0 <= value < 77:
        return np.inf
    if is_repeated and (is_usual or (value < 0 and value % 1 == 0)):
        return 1
    if is_usual:
        return 5
    if is_repeated and value % 1 == 0 and value != 0:
        return 100 if count >= total / 10 else 5
    return np.inf


def _stray_negatives(levels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A few negative whole numbers, as UK Biobank's -1 and -3, that do not continue the scale of the others."""
    negative = levels < 0
    few, others = levels[negative], levels[~negative]
    if len(few) > _MOST_CODES or len(others) < 2 or (few % 1).any() or np.array_equal(levels, -levels[::-1]):
        return np.zeros(len(levels), bool)
    is_apart = np.diff(levels)[: len(few)] > 1.5 * np.diff(others).min()
    # The thin tail of a column of whole numbers has holes too.
    is_common = counts[negative] >= (2 if (others % 1).any() else 10)
    return negative & (is_apart & is_common).any()


def _beside_two_classes(levels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Whole numbers below 0 or above 6 in a column that is otherwise 0/1 or 1/2."""
    strays = ((levels < 0) | (levels > 6)) & (levels % 1 == 0)
    is_binary = levels[~strays].tolist() in ([0, 1], [1, 2])
    # A count has small values beside large ones, and a scale of -1, 0 and 1 uses -1 often.
    is_few = np.count_nonzero(strays) <= 3 and (counts[strays].sum() < counts.sum() / 10)
    return strays & (is_binary and is_few)
