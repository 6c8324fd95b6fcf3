"""Chromosome names, for comparisons. Outputs keep the spelling of the file."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gwsel.caching import cached_property
from gwsel.errors import InputError
from gwsel.io.cells import factorize, for_distinct

_STANDARD = re.compile(r"(?:chr)?0*(\d+|XY|X|Y|MT|M|PAR1|PAR2)", re.IGNORECASE)
# PLINK numbers these in this order, after the autosomes.
_NUMBERED = ("X", "Y", "XY", "MT")
# PLINK 1 and 2 give these names to the ends of X, which Y has too. Their positions are those on X.
PSEUDOAUTOSOMAL = ("XY", "PAR1", "PAR2")
SEX_CHROMOSOMES = ("X", "Y", *PSEUDOAUTOSOMAL)
NOT_AUTOSOMES = (*SEX_CHROMOSOMES, "MT", "Z", "W", "chrZ", "chrW")
MALE, FEMALE = 1, 2


@dataclass(frozen=True)
class ChromosomeSet:
    """What the chromosome codes of a cohort mean.

    `size` is that of --chr-set: the pairs of autosomes, or minus the chromosomes of a haploid species.
    If it is None, every number is an autosome.
    """

    size: int | None

    @classmethod
    def of_header(cls, lines: Iterable[str]) -> "ChromosomeSet | None":
        """The set in a ##chrSet line of a .pvar or VCF."""
        for line in lines:
            if match := re.match(r"##chrSet=<.*?(autosomePairCt|haploid\w*Ct)=(\d+)", line):
                return cls(int(match[2]) * (1 if match[1] == "autosomePairCt" else -1))
        return None

    @cached_property
    def _codes(self) -> dict[str, str]:
        if self.size is None or self.is_haploid:
            return {}
        return {str(number): name for number, name in enumerate(_NUMBERED, self.size + 1)}

    @property
    def is_haploid(self) -> bool:
        return self.size is not None and self.size < 0

    def name(self, spelling: str) -> str:
        """One name for each chromosome: `chr1` is `1`, `chrM` is `MT` and, in humans, `23` is `X`."""
        match = _STANDARD.fullmatch(spelling)
        if not match:
            return spelling
        code = match[1].upper()
        return "MT" if code == "M" else self._codes.get(code, code)

    def names(self, spellings: pd.Series | np.ndarray) -> np.ndarray:
        """The `name` of each, as an array of objects."""
        return for_distinct(lambda each: self.name(str(each)), spellings)

    def sequence(self, spelling: str) -> str:
        """The `name` of the sequence along which positions count. That of a pseudoautosomal region is X."""
        return "X" if (name := self.name(str(spelling))) in PSEUDOAUTOSOMAL else name

    def sequences(self, spellings: pd.Series | np.ndarray) -> np.ndarray:
        return for_distinct(self.sequence, spellings)

    def on(self, spellings: pd.Series | np.ndarray, *names: str) -> np.ndarray:
        """Mask of the variants on the chromosomes with these names."""
        return for_distinct(lambda each: self.name(str(each)) in names, spellings, bool)

    def are_autosomes(self, spellings: pd.Series | np.ndarray) -> np.ndarray:
        return ~self.on(spellings, *NOT_AUTOSOMES)

    def ploidies(self, spellings: pd.Series | np.ndarray) -> np.ndarray:
        """The most copies that PLINK 2 counts at each variant: 1 on Y and MT, although files store 2."""
        return np.where(self.on(spellings, "Y", "MT") | self.is_haploid, np.int8(1), np.int8(2))

    def listed(self, spellings: pd.Series, wanted: object) -> np.ndarray:
        """Mask of the variants on the chromosomes of one item, or of a list such as `["1-4,", 22, "chrX"]`."""
        items = wanted if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
        words = " ".join(map(str, items)).replace(",", " ").split()
        names = [name for word in words for name in self._expand(word)]
        return self.on(spellings, *names, *(PSEUDOAUTOSOMAL if "XY" in names else ()))

    def _expand(self, word: str) -> list[str]:
        ends = word.split("-")
        if len(ends) != 2 or not all(not end or _STANDARD.fullmatch(end) for end in ends):
            return [self.name(word)]
        numbers = {name: number for number, name in self._codes.items()}
        first, last = (numbers.get(end, end) for end in map(self.name, ends))
        if not (first.isdigit() and last.isdigit() and int(first) <= int(last) < 1000):
            raise InputError(f"--chr: {word!r} is not a range such as 1-22")
        return [self.name(str(number)) for number in range(int(first), int(last) + 1)]


HUMAN = ChromosomeSet(22)
ALL_NUMBERS_AUTOSOMES = ChromosomeSet(None)


def set_of_codes(spellings: pd.Series | np.ndarray) -> ChromosomeSet:
    """Human, unless there is a chromosome 27, or a number beside the name that it would stand for."""
    distinct = set(ALL_NUMBERS_AUTOSOMES.names(factorize(spellings)[1]))
    is_human = "27" not in distinct and len(set(map(HUMAN.name, distinct))) == len(distinct)
    return HUMAN if is_human else ALL_NUMBERS_AUTOSOMES
