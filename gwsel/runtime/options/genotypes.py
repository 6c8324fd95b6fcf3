"""Which genotypes to read, and which samples and variants to keep."""

# ruff: noqa: RUF009 (these helpers return dataclass fields)

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

from gwsel.runtime.options.base import option, require
from gwsel.runtime.options.types import FilePaths, IdList

VCF_FIELDS = ("DS", "GT")


def _files(help: str, metavar: str = "FILE", type: type = Path) -> Any:
    return option(None, help, nargs="+", action="extend", type=type, metavar=metavar)


def _rate(help: str, bare: float) -> Any:
    return option(
        None, f"{help} ({bare} if no value follows)", type=float, nargs="?", const=bare, metavar="X"
    )


def as_list(value: Any) -> list[Any]:
    """The values of an option that takes none, one or several."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


@dataclass(frozen=True)
class GenotypeOptions:
    """Genotypes (several files, or a pattern such as chr{1:22}, act as one)"""

    bfile: FilePaths | None = _files("PLINK 1 files: PREFIX.bed, .bim and .fam", "PREFIX")
    pfile: FilePaths | None = _files("PLINK 2 files: PREFIX.pgen, .pvar or .pvar.zst, and .psam", "PREFIX")
    vcf: FilePaths | None = _files("VCF, bgzipped VCF or BCF")
    bgen: FilePaths | None = _files("BGEN; of two alleles, the first is the effect allele")
    sample: FilePaths | None = _files(
        "the .sample of --bgen, one for all files or one each (default: the one beside it)"
    )
    vcf_field: str = option(
        "DS",
        "DS takes a VCF's dosages (DS, HDS or GP) where it has them, and GT only its calls",
        choices=VCF_FIELDS,
    )
    chr_set: int | None = option(
        None,
        "the species' pairs of autosomes, such as 26 for sheep; the next four numbers are X, Y, XY and MT "
        "(default: the file's ##chrSet, or else 22 unless the file contradicts it)",
        type=int,
        metavar="N",
    )
    genome_build: str | None = option(
        None, "the build of the positions, such as GRCh38. It is only recorded", metavar="BUILD"
    )

    def __post_init__(self) -> None:
        build = self.genome_build
        is_named = build is None or (isinstance(build, str) and bool(build.strip()))
        require(is_named, "genome_build", build, "a name such as GRCh38")
        require(self.vcf_field in VCF_FIELDS, "vcf_field", self.vcf_field, "DS or GT")
        size = self.chr_set
        is_valid = size is None or (isinstance(size, Integral) and size != 0)
        require(
            is_valid, "chr_set", size, "the number of autosome pairs, or minus that of haploid chromosomes"
        )


@dataclass(frozen=True)
class SubsetOptions:
    """Subsets (as in PLINK 2, applied in this order)"""

    keep: IdList | None = _files("keep only the samples listed")
    remove: IdList | None = _files("drop the samples listed")
    extract: IdList | None = _files("keep only the variants listed")
    exclude: IdList | None = _files("drop the variants listed")
    chr: str | int | Sequence[str | int] | None = _files(
        "keep only these chromosomes, such as 1-22,X", "CHR", str
    )
    mind: float | None = _rate("drop samples that lack more than this share of their calls", 0.1)
    geno: float | None = _rate("drop variants that lack more than this share of their calls", 0.1)
    hwe: float | None = option(
        None, "drop variants whose exact Hardy-Weinberg p-value is below this", type=float, metavar="P"
    )
    mach_r2_filter: float | None = _rate("drop variants whose imputation quality, INFO, is below this", 0.1)
    maf: float | None = _rate("drop variants whose minor allele frequency is below this", 0.01)
    mac: float = option(
        10,
        "drop variants whose minor allele count is below this (default: 10; 1 keeps all that vary)",
        type=float,
        metavar="N",
    )

    def __post_init__(self) -> None:
        for name, most in (("mind", 1), ("geno", 1), ("hwe", 1), ("mach_r2_filter", 1), ("maf", 0.5)):
            value = getattr(self, name)
            require(value is None or 0 <= value <= most, name, value, f"between 0 and {most}")
        require(self.mac >= 0, "mac", self.mac, "at least 0")
