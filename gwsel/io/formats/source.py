"""What every genotype format offers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from gwsel.caching import cached_property
from gwsel.errors import InputError
from gwsel.genotypes.encode import batches
from gwsel.genotypes.rows import Rows
from gwsel.io.cells import for_distinct
from gwsel.io.chromosomes import FEMALE, HUMAN, MALE, ChromosomeSet
from gwsel.io.formats.species import infer_chromosome_set
from gwsel.kernels.encoding import Encoding

Texts: TypeAlias = Sequence[str] | pd.Series | pd.Index | np.ndarray | str
# `read(chosen, calls=False)` is `GenotypeSource.read` for some of a block's variants, by their positions in it.
Reader: TypeAlias = Callable[..., Rows]
Blocks: TypeAlias = Generator[tuple[pd.DataFrame, Reader], None, None]
# Variants are listed this many at a time, since parsing takes several times the memory of their table.
LISTED_AT_ONCE = 1 << 15
# The header line of the mark that plink2 puts on a REF that it has only guessed.
PROVISIONAL = re.compile(r"##INFO=<ID=PR,.*Type=Flag")
_FEW_HAPLOIDS = 0.01
_SEXES = dict.fromkeys(("1", "m", "male"), MALE) | dict.fromkeys(("2", "f", "female"), FEMALE)


class GenotypeSource(ABC):
    """Genotypes that have been opened, but not read.

    samples:   FID ("" if the format has none), IID, SEX (1 male, 2 female, 0 unknown), and perhaps PHENO and
               SID (text). `attrs["source"]` names the file.
    paths:     every file that is read.
    declared:  the chromosome set that the user or the file gives, if either does.
    """

    samples: pd.DataFrame
    paths: list[Path]
    declared: ChromosomeSet | None = None
    # By how many of the sites of X that were read each sample is more often haploid than diploid.
    _haploidy: np.ndarray | int = 0

    @abstractmethod
    def listing(self) -> pd.DataFrame:
        """A `variant_table`, made once. One file among several may have no variants."""

    @property
    def variants(self) -> pd.DataFrame:
        table = self.listing()
        if table.empty:
            raise InputError(f"{table.attrs['source']}: there are no variants")
        return table

    @property
    @abstractmethod
    def encoding(self) -> Encoding:
        """The widest that `read` may give."""

    @cached_property
    def chromosome_set(self) -> ChromosomeSet:
        """The declared one, or else the one that the codes and the calls show."""
        return self.declared or infer_chromosome_set(self.variants, self.samples.SEX.to_numpy(), self.read)

    @property
    def sex(self) -> np.ndarray:
        """That of `samples`. Where it is unknown, a VCF or BGEN shows it by the ploidy of X, once that is read."""
        given = self.samples.SEX.to_numpy()
        return np.select([given > 0, self._haploidy > 0, self._haploidy < 0], [given, MALE, FEMALE], 0)

    def narrow(self, chromosome: str, first: int, last: float) -> bool:
        """Only these positions of an autosome are needed. Says if the others are left out from now on."""
        return False

    def _is_x(self, chromosome: str) -> bool:
        """Numbers may be taken as human here, since another species' autosome has no haploid call."""
        return (self.declared or HUMAN).name(chromosome) == "X"

    def _note_ploidy(self, haploid: np.ndarray, diploid: np.ndarray) -> None:
        """Masks of the samples at a site of X. It tells nothing if next to none is haploid, as at the ends of X."""
        if haploid.sum() > _FEW_HAPLOIDS * diploid.sum():
            self._haploidy = self._haploidy + (haploid.astype(np.int32) - diploid)

    @abstractmethod
    def read(self, variants: np.ndarray, samples: np.ndarray | None = None, calls: bool = False) -> Rows:
        """The variants at increasing positions; all samples, or those at some positions in any order.

        With `calls`, a source that `stores_calls` gives those in place of its dosages.
        """

    @property
    def stores_calls(self) -> bool:
        """Whether hard calls are stored beside dosages, and so need not be the dosages rounded."""
        return False

    @abstractmethod
    def blocks(self, size: int, samples: np.ndarray | None, start: int) -> Blocks:
        """The variants from place `start` on, cut at least at each multiple of `size`. Nothing is kept.

        A table is indexed by the variants' places, which increase, and within one file count from 0. Its
        reader works until the next block is asked for.
        """


class IndexedSource(GenotypeSource):
    """A format whose variants can be listed without their genotypes, and then read in any order."""

    @abstractmethod
    def _list(self) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
        """At least one `variant_table`, each with the places at which `_read` finds its variants' sites."""

    @abstractmethod
    def _read(
        self, places: np.ndarray, alt_index: np.ndarray, samples: np.ndarray | None, calls: bool
    ) -> Rows: ...

    @cached_property
    def _listed(self) -> tuple[pd.DataFrame, np.ndarray]:
        table = join_tables(part.assign(PLACE=places) for part, places in self._list())
        return table, table.pop("PLACE").to_numpy()

    def listing(self) -> pd.DataFrame:
        return self._listed[0]

    def read(self, variants: np.ndarray, samples: np.ndarray | None = None, calls: bool = False) -> Rows:
        table, places = self._listed
        return self._read(places[variants], table.ALT_INDEX.to_numpy()[variants], samples, calls)

    def blocks(self, size: int, samples: np.ndarray | None, start: int) -> Blocks:
        def read(places: np.ndarray, alt_index: np.ndarray, chosen: np.ndarray, calls: bool = False) -> Rows:
            return self._read(places[chosen], alt_index[chosen], samples, calls)

        n_before = 0
        for table, places in self._list():
            table.index = pd.RangeIndex(n_before, n_before + len(table))
            first, alt_index = max(0, start - n_before), table.ALT_INDEX.to_numpy()
            for span in batches(slice(first - (n_before + first) % size, len(table)), size):
                if len(part := table.iloc[(own := slice(max(first, span.start), span.stop))]):
                    yield part, partial(read, places[own], alt_index[own])
            n_before += len(table)


def sample_table(
    source: object,
    fid: Texts,
    iid: Texts,
    sex: pd.Series | None = None,
    pheno: pd.Series | None = None,
    sid: pd.Series | None = None,
) -> pd.DataFrame:
    table = pd.DataFrame({"FID": fid, "IID": iid} | ({} if sid is None else {"SID": sid}), dtype=str)
    if table.empty:
        raise InputError(f"{source}: there are no samples")
    for row in np.flatnonzero(table.duplicated())[:1]:
        name = " ".join(table.iloc[row]).strip()
        raise InputError(f"{source}: sample {row + 1}, {name!r}, has the same ID as an earlier one")
    table["SEX"] = 0
    if sex is not None:
        table["SEX"] = for_distinct(lambda word: _SEXES.get(word.lower().removesuffix(".0"), 0), sex, int)
    if pheno is not None:
        table["PHENO"] = pheno
    table.attrs["source"] = str(source)
    return table


def variant_table(
    source: object,
    chrom: Texts,
    ids: Texts,
    effect: Texts,
    other: Texts,
    positions: Sequence[int] | np.ndarray,
    alt_index: Sequence[int] | np.ndarray | int = 1,
    other_is_ref: Sequence[bool] | np.ndarray | bool = False,
) -> pd.DataFrame:
    """CHROM, ID, EFFECT_ALLELE, OTHER_ALLELE, POS, REF and ALT_INDEX.

    A site with k + 1 alleles is k adjacent rows with ALT_INDEX 1 to k and the same OTHER_ALLELE, whose copies
    are 2 less the sum of those rows. REF is that allele if the file says so, and else "".
    """

    texts = {"CHROM": chrom, "ID": ids, "EFFECT_ALLELE": effect, "OTHER_ALLELE": other}
    texts["REF"] = np.where(
        other_is_ref, np.asarray(other, object), np.array([""], object).repeat(len(positions))
    )
    table = pd.DataFrame(texts, dtype=str, copy=False)
    table.insert(4, "POS", np.asarray(positions, np.int64))
    table["ALT_INDEX"] = np.broadcast_to(alt_index, len(table)).astype(np.uint16)
    table.attrs["source"] = str(source)
    return table


def table_of_rows(source: object, rows: list[tuple[str, str, str, str, int, int, bool]]) -> pd.DataFrame:
    """A `variant_table` from its arguments for each variant."""
    columns: Any = zip(*rows, strict=True) if rows else [[]] * 5
    return variant_table(source, *columns)


def join_tables(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Each column grows in place, whereas `pandas.concat` would hold all the parts beside the whole."""
    columns: dict[Any, Any] = {}
    for table in tables:
        for name in table:
            part = np.asarray(table[name].array)
            column = columns.setdefault(name, np.empty(0, part.dtype))
            column.resize(len(column) + len(part), refcheck=False)
            column[len(column) - len(part) :] = part
    for name, column in columns.items():
        columns[name] = pd.Series(column, dtype=table[name].dtype, copy=False)
    joined = pd.DataFrame(columns, copy=False)
    joined.attrs = dict(table.attrs)
    return joined


def existing(*candidates: Path) -> Path:
    """The first of some files that exists, once it has been seen to be readable."""
    path = next((path for path in candidates if path.exists()), candidates[0])
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return path


def beside(prefix: Path, suffix: str) -> Path:
    """Unlike `with_suffix`, this keeps the dots in a prefix such as `cohort.chr1`."""
    return Path(f"{prefix}{suffix}")
