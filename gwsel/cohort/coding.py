"""How a column of a phenotype table is coded: measurements, cases and controls, or categories.

Missing codes, such as -9 and -999, are those that the user names, and those that a column's values give away.
"""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.tables import TEXT, Table, is_missing, listing, positions
from gwsel.runtime.options.trait import numbers_and_names

MAX_LEVELS = 500
FEW_LEVELS = 20
YES_NO = (("control", "case"), ("no", "yes"), ("false", "true"), ("unaffected", "affected"))
NEARLY_A_NUMBER = re.compile(r"[<>=~≤≥$€£'\s]*[-+]?\.?\d")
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
        return self.decoded(table, name, table.numbers(name))

    def decoded(self, table: Table, name: str, values: np.ndarray) -> np.ndarray:
        """The `measurements` of a column whose numbers are these `values`."""
        values = np.where(self.are_missing(table, name, values), np.nan, values)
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


def trait_values(table: Table, name: str, codes: Codes) -> np.ndarray:
    """Like `Codes.measurements`, but a pair of words such as control and case becomes 0 and 1."""
    try:
        return codes.measurements(table, name)
    except InputError:
        if not _is_mostly_words(table, name, codes):
            raise
    text = np.strings.lower(table.text(name).astype(TEXT))
    present = _has_category(table, name, codes)
    no, yes = max(YES_NO, key=lambda pair: ((text == pair[0]) | (text == pair[1])).sum())
    table.refuse(
        present & (text != no) & (text != yes),
        name,
        "but a trait must be numbers, or two classes coded 0/1, 1/2, control/case or no/yes",
    )
    return np.where(present, text == yes, np.nan)


def distinct(values: np.ndarray) -> set[float]:
    return set(np.unique(values[~np.isnan(values)]).tolist())


def two_classes(values: np.ndarray) -> np.ndarray | None:
    """0/1, 1/2 or -1/1 as 0/1, or None if the values are coded in none of these ways."""
    seen = distinct(values)
    for low, high in ((0, 1), (1, 2), (-1, 1)):
        if seen <= {low, high}:
            return (values - low) / (high - low)
    return None


def case_status(table: Table, name: str, values: np.ndarray, family: str | None) -> np.ndarray | None:
    """1 for a case and 0 for a control; None for a quantitative trait, if no `family` asks for classes."""
    if distinct(values) == {0, 1, 2}:
        if family is None:
            raise InputError(
                f"{table.source}: {name} holds 0, 1 and 2, which is ambiguous; give --family binomial "
                "if 1 is a control, 2 a case and 0 missing, or --family gaussian if it is a count"
            )
        values = np.where(values == 0, np.nan, values)
    status = two_classes(values)
    if status is None and family is not None:
        table.refuse(
            ~np.isin(values, (0, 1, 2)) & ~np.isnan(values), name, f"but --family {family} needs 0/1 or 1/2"
        )
        raise InputError(f"{table.source}: {name} holds only 0 and 2, but --family {family} needs 0/1 or 1/2")
    return status


def covariate_values(
    table: Table, name: str, declared: bool, codes: Codes
) -> tuple[np.ndarray, list[str] | None]:
    """Measurements and None, or each row's index in the sorted levels (NaN if missing) and the levels."""
    if not declared:
        try:
            return codes.measurements(table, name), None
        except InputError:
            if not _is_mostly_words(table, name, codes):
                values, words = table.parse(name)
                if (values[np.isfinite(values)] % 1 == 0).all():
                    table.refuse(
                        words, name, f"which is not a number; for categories, give --categorical {name}"
                    )
                raise
    present = _has_category(table, name, codes)
    values, words = table.parse(name)
    codes.check_categories(table, name, np.where(present, values, np.nan))
    if not words.any() and (values[present] % 1 == 0).all():
        indices, numbers = pd.factorize(values[present], sort=True)
        levels = [f"{number:.0f}" for number in numbers]
    else:
        indices, spellings = pd.factorize(table.text(name)[present])
        tidy = np.array([" ".join(unicodedata.normalize("NFC", text).split()) for text in spellings], object)
        merged, labels = pd.factorize(tidy, sort=True)
        indices, levels = merged[indices], list(labels)
    column = np.full(len(table), np.nan)
    column[present] = indices
    if not declared:
        _refuse_doubtful_levels(table, name, column, levels)
    if len(levels) > MAX_LEVELS:
        raise InputError(f"{table.source}: {name} has {len(levels)} categories; the limit is {MAX_LEVELS}")
    return column, levels


def _has_category(table: Table, name: str, codes: Codes) -> np.ndarray:
    return ~is_missing(table.text(name)) & ~codes.are_missing(table, name, table.parse(name)[0])


def _is_mostly_words(table: Table, name: str, codes: Codes) -> bool:
    values, words = table.parse(name)
    numbers = values[~np.isnan(values) & ~codes.are_missing(table, name, values)]
    return bool(words.sum() > len(numbers)) and len(np.unique(numbers)) <= 2


def _refuse_doubtful_levels(table: Table, name: str, column: np.ndarray, levels: list[str]) -> None:
    """Catch numbers with units, dates, names and slips of typing before each becomes a term of the model."""
    remedy = f"if each is a category, give --categorical {name}"
    mostly_unique = len(levels) > max(2, (~np.isnan(column)).sum() / 2)
    mostly_numbers = 2 * sum(bool(NEARLY_A_NUMBER.match(level)) for level in levels) > len(levels)
    if mostly_numbers and (mostly_unique or len(levels) > FEW_LEVELS):
        table.refuse(~np.isnan(column), name, f"which is not a plain number; {remedy}")
    if mostly_unique and len(levels) > FEW_LEVELS:
        raise InputError(
            f"{table.source}: {name} has {len(levels)} different texts ({listing(levels, 3)}); "
            f"leave it out with --covar-name or, {remedy}"
        )
    seen: dict[str, int] = {}
    for code, level in enumerate(levels):
        twin = seen.setdefault(unicodedata.normalize("NFKC", level).casefold().rstrip(".\0"), code)
        if twin != code:
            rare, common = sorted((code, twin), key=lambda k: (column == k).sum())
            table.refuse(
                column == rare,
                name,
                f"but other rows have {levels[common]!r}; spell them alike or, {remedy}",
            )
