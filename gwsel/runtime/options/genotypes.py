"""Which genotypes to read, and which samples and variants to keep."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from gwsel.errors import InputError
from gwsel.runtime.options.base import Group, files_option, listed, option, require
from gwsel.runtime.options.types import FilePaths, IdList, Tables

VCF_FIELDS = ("DS", "GT")


def _rate(help: str, bare: float, most: float = 1) -> Any:
    return option(
        None, f"{help} ({bare} if no value follows)", "X", nargs="?", const=bare, within=f"[0, {most}]"
    )


def as_list(value: Any) -> list[Any]:
    """The values of an option that takes none, one or several."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


@dataclass(frozen=True)
class GenotypeOptions(Group):
    """Genotypes (several files, or a pattern such as chr{1:22}, act as one)"""

    bfile: FilePaths | None = files_option("PLINK 1 files: PREFIX.bed, .bim and .fam", "PREFIX")
    pfile: FilePaths | None = files_option(
        "PLINK 2 files: PREFIX.pgen, .pvar or .pvar.zst, and .psam", "PREFIX"
    )
    vcf: FilePaths | None = files_option("VCF, bgzipped VCF or BCF")
    bgen: FilePaths | None = files_option("BGEN; of two alleles, the first is the effect allele")
    sample: FilePaths | None = files_option(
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
        metavar="N",
    )
    genome_build: str | None = option(
        None, "the build of the positions, such as GRCh38. It is only recorded", "BUILD"
    )

    def check(self) -> None:
        build = self.genome_build
        is_named = build is None or (isinstance(build, str) and bool(build.strip()))
        require(is_named, "genome_build", build, "a name such as GRCh38")
        size = self.chr_set
        is_valid = size is None or (isinstance(size, Integral) and size != 0)
        require(
            is_valid, "chr_set", size, "the number of autosome pairs, or minus that of haploid chromosomes"
        )


@dataclass(frozen=True)
class SubsetOptions(Group):
    """Subsets (as in PLINK 2, applied in this order)"""

    keep: IdList | None = files_option("keep only the samples listed")
    remove: IdList | None = files_option("drop the samples listed")
    extract: IdList | None = files_option("keep only the variants listed")
    exclude: IdList | None = files_option("drop the variants listed")
    exclude_range: Tables | None = files_option(
        "drop the variants in these ranges, each a line CHROM START END; the same as --exclude range"
    )
    chr: str | int | Sequence[str | int] | None = files_option(
        "keep only these chromosomes, such as 1-22,X", "CHR", str
    )
    from_bp: int | None = option(
        None, "with one --chr, keep the variants from here on", "POS", within="[0, inf)"
    )
    to_bp: int | None = option(None, "with one --chr, keep the variants up to here", "POS", within="[0, inf)")
    extract_range: Tables | None = files_option(
        "keep only the variants in these ranges; the same as --extract range"
    )
    mind: float | None = _rate("drop samples that lack more than this share of their calls", 0.1)
    geno: float | None = _rate("drop variants that lack more than this share of their calls", 0.1)
    hwe: float | None = option(
        None, "drop variants whose exact Hardy-Weinberg p-value is below this", "P", within="[0, 1]"
    )
    mach_r2_filter: float | None = _rate("drop variants whose imputation quality, INFO, is below this", 0.1)
    maf: float | None = _rate("drop variants whose minor allele frequency is below this", 0.01, most=0.5)
    mac: float = option(
        10,
        "drop variants whose minor allele count is below this (default: 10; 1 keeps all that vary)",
        "N",
        within="[0, inf)",
    )

    def check(self) -> None:
        first, last, words = self.from_bp, self.to_bp, " ".join(listed(self.chr)).split()
        if (first, last) != (None, None) and (
            len(words) != 1 or re.fullmatch(r"(?i)(chr)?\d+-\w+", words[0])
        ):
            raise InputError(
                "--from-bp and --to-bp need --chr with one chromosome; for several, give --extract range"
            )
        require(last is None or (first or 0) <= last, "to_bp", last, "at least --from-bp")
