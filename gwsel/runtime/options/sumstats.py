"""What the GWAS Catalog asks of a study, and a scan does not know."""

from dataclasses import dataclass

from gwsel.runtime.options.base import Group, option
from gwsel.runtime.options.resources import MachineOptions


@dataclass(frozen=True)
class StudyOptions(Group):
    """The study"""

    genome_build: str | None = option(
        None, "the build of the positions, such as GRCh38 (default: the scan's)", "BUILD"
    )
    trait: str | None = option(None, "the trait in words (default: the name of its column)", "TEXT")
    ancestry: str | list[str] = option(
        "NR",
        "the samples' ancestry categories, such as European (default: NR, for not reported)",
        "TEXT",
        nargs="+",
    )
    technology: str | list[str] = option(
        "NR", "the genotyping, such as 'Genome-wide genotyping array' (default: NR)", "TEXT", nargs="+"
    )


@dataclass(frozen=True)
class SumstatsOptions:
    study: StudyOptions
    resources: MachineOptions
