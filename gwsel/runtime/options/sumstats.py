"""Summary statistics: those that a fit takes, and what the GWAS Catalog asks of a scan's."""

from collections.abc import Sequence
from dataclasses import dataclass

from gwsel.errors import InputError
from gwsel.runtime.options.base import Group, files_option, flag, option, require
from gwsel.runtime.options.genotypes import as_list
from gwsel.runtime.options.resources import MachineOptions
from gwsel.runtime.options.types import AnyGenotypes, Tables


@dataclass(frozen=True)
class GwasOptions(Group):
    """Summary statistics (in place of a cohort, or beside one)"""

    sumstats: Tables | None = files_option("the table of each GWAS; a pattern such as chr{1:22} is one table")
    ld: AnyGenotypes | Sequence[AnyGenotypes] | None = files_option(
        "genotypes in any format that have the LD of the GWAS: one panel for all tables, or one for each",
        "PREFIX",
    )
    n: float | Sequence[float] | None = option(
        None,
        "samples of a GWAS, for all tables or for each (default: its N, or what its standard errors imply)",
        "N",
        nargs="+",
    )

    def check(self) -> None:
        for name in ("ld", "n") if self.sumstats is None else ():
            if getattr(self, name) is not None:
                raise InputError(f"{flag(name)} goes with --sumstats")
        if self.sumstats is not None and not (as_list(self.ld) and as_list(self.sumstats)):
            raise InputError(
                "--sumstats needs a table, and --ld: the genotypes of a panel of the same ancestry"
            )
        require(all(10 <= size <= 1e9 for size in self.sizes), "n", self.n, "between 10 and a billion")

    @property
    def sizes(self) -> list[float]:
        try:
            return list(map(float, as_list(self.n)))
        except (TypeError, ValueError):
            raise InputError(f"--n must be a number such as 450000, not {self.n!r}") from None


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
