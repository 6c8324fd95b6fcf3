"""Chromosome names, for comparisons. Outputs keep the spelling of the file."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from gwsel.errors import InputError

_HUMAN_CODES = {"23": "X", "24": "Y", "25": "XY", "26": "MT"}
_HUMAN_NUMBERS = {name: number for number, name in _HUMAN_CODES.items()}
_STANDARD = re.compile(r"(?:chr)?0*(\d+|XY|X|Y|MT|M|PAR1|PAR2)", re.IGNORECASE)


def normalise_chromosome(name: str, human: bool = True) -> str:
    """One spelling for each chromosome: `chr1` is `1`, `chrM` is `MT` and, in humans, `23` is `X`."""
    match = _STANDARD.fullmatch(name)
    if not match:
        return name
    code = match[1].upper()
    if code == "M":
        return "MT"
    return _HUMAN_CODES.get(code, code) if human else code


def normalise_chromosomes(names: pd.Series | np.ndarray, human: bool = True) -> np.ndarray:
    """`normalise_chromosome` of each name, as an array of objects."""
    codes, distinct = pd.factorize(names)
    return np.array([normalise_chromosome(str(name), human) for name in distinct], object)[codes]


def has_human_codes(names: pd.Series) -> bool:
    """Whether 23 to 26 stand for X, Y, XY and MT. In a species with a chromosome 27 they are autosomes."""
    distinct = {normalise_chromosome(name, human=False) for name in names.unique()}
    return "27" not in distinct and not {"23", "X"} <= distinct


def on_chromosomes(names: pd.Series, wanted: Iterable[object], human: bool) -> np.ndarray:
    """Mask of the variants on the chromosomes of a list such as `["1-4,", 22, "chrX"]`."""
    chromosomes = normalise_chromosomes(names, human)
    words = " ".join(map(str, wanted)).replace(",", " ").split()
    return pd.Index(chromosomes).isin([name for word in words for name in _expand(word, human)])


def _expand(word: str, human: bool) -> list[str]:
    ends = word.split("-")
    if len(ends) != 2 or not all(not end or _STANDARD.fullmatch(end) for end in ends):
        return [normalise_chromosome(word, human)]
    first, last = (_HUMAN_NUMBERS.get(end, end) for end in map(normalise_chromosome, ends))
    if not (first.isdigit() and last.isdigit() and int(first) <= int(last) < 1000):
        raise InputError(f"--chr: {word!r} is not a range such as 1-22")
    return [normalise_chromosome(str(number), human) for number in range(int(first), int(last) + 1)]


def ploidies(names: pd.Series, human: bool) -> np.ndarray:
    """The most copies that PLINK 2 counts at each variant: 1 on Y and MT, although files store that as 2."""
    codes, distinct = pd.factorize(names)
    return np.where(np.isin(normalise_chromosomes(distinct, human), ["Y", "MT"]), 1, 2).astype(np.int8)[codes]
