"""What every genotype format offers."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.genotypes.rows import Rows
from gwsel.io.chromosomes import ChromosomeSet
from gwsel.io.formats.species import infer_chromosome_set
from gwsel.kernels.encoding import Encoding
from gwsel.runtime.resources import Resources

Texts: TypeAlias = Sequence[str] | pd.Series | pd.Index | np.ndarray | str
_SEXES = {"1": 1, "m": 1, "male": 1, "2": 2, "f": 2, "female": 2}


class GenotypeSource:
    """Genotypes that have been opened, but not read.

    samples:  FID ("" if the format has none), IID, SEX (1 male, 2 female, 0 unknown) and perhaps PHENO
              (text). `attrs["source"]` names the file.
    paths:    every file that is read.
    declared: the chromosome set that the user or the file gives, if either does.
    """

    samples: pd.DataFrame
    paths: list[Path]
    declared: ChromosomeSet | None = None
    variants: pd.DataFrame
    encoding: Encoding

    @cached_property
    def chromosome_set(self) -> ChromosomeSet:
        """The declared one, or else the one that the codes and the calls show."""
        return self.declared or infer_chromosome_set(self.variants, self.samples.SEX.to_numpy(), self.read)

    def read(self, variants: np.ndarray, resources: Resources, samples: np.ndarray | None = None) -> Rows:
        """The variants at increasing positions; all samples, or those at some positions in any order."""
        raise NotImplementedError


def sample_table(
    source: object, fid: Texts, iid: Texts, sex: pd.Series | None = None, pheno: pd.Series | None = None
) -> pd.DataFrame:
    table = pd.DataFrame({"FID": fid, "IID": iid}, dtype=str)
    if table.empty:
        raise InputError(f"{source}: there are no samples")
    repeated = np.flatnonzero(table.duplicated())
    if len(repeated):
        name = " ".join(table.iloc[repeated[0]]).strip()
        raise InputError(f"{source}: sample {repeated[0] + 1}, {name!r}, has the same ID as an earlier one")
    table["SEX"] = 0
    if sex is not None:
        codes, words = pd.factorize(sex)
        table["SEX"] = np.array([_SEXES.get(word.lower().removesuffix(".0"), 0) for word in words])[codes]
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
    table = pd.DataFrame(
        {"CHROM": chrom, "ID": ids, "EFFECT_ALLELE": effect, "OTHER_ALLELE": other}, dtype=str
    )
    table["POS"] = np.asarray(positions, np.int64)
    table["REF"] = table.OTHER_ALLELE.where(np.broadcast_to(other_is_ref, len(table)), "")
    table["ALT_INDEX"] = np.broadcast_to(alt_index, len(table)).astype(np.uint16)
    table.attrs["source"] = str(source)
    return table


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
