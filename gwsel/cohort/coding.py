"""How a column of a phenotype table is coded: measurements, cases and controls, or categories."""

import re
import unicodedata

import numpy as np
import pandas as pd

from gwsel.cohort.codes import Codes
from gwsel.errors import InputError
from gwsel.io.cells import TEXT, is_missing
from gwsel.io.tables import Table, listing

MAX_LEVELS = 500
FEW_LEVELS = 20
YES_NO = (("control", "case"), ("no", "yes"), ("false", "true"), ("unaffected", "affected"))
NEARLY_A_NUMBER = re.compile(r"[<>=~≤≥$€£'\s]*[-+]?\.?\d")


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
