"""All that `cis` takes, as flags and as keywords."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from gwsel.errors import InputError
from gwsel.runtime.options.base import Group, option, parse_options, require
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.genotypes import GenotypeOptions, SubsetOptions
from gwsel.runtime.options.loci import FineMappingOptions
from gwsel.runtime.options.model import GridOptions, MethodOptions, PenaltyOptions, TuningOptions
from gwsel.runtime.options.resources import BatchOptions, ResourceOptions
from gwsel.runtime.options.structure import StructureOptions
from gwsel.runtime.options.trait import TraitOptions
from gwsel.runtime.options.types import FilePath, Table, Tables


def _as_in(group: type, name: str) -> Any:
    (known,) = (each for each in fields(group) if each.name == name)
    return field(default=known.default, metadata=known.metadata)


@dataclass(frozen=True)
class GeneOptions(Group):
    """Genes and covariates (a table may have a row or a column for each sample)"""

    pheno: Table | None = option(None, "phenotype BED, or with --genes a table of traits", "FILE")
    pheno_name: str | Sequence[str] | None = option(
        None, "genes to analyse (default: all)", "NAME", nargs="+"
    )
    genes: FilePath | None = option(None, "GFF3, GTF or BED file with the positions of the traits", "FILE")
    window: int = option(
        1_000_000, "take the variants within so many bases of a gene", "BP", within="[0, 1e12]"
    )
    covar: Tables | None = _as_in(TraitOptions, "covar")
    covar_name: str | Sequence[str] | None = _as_in(TraitOptions, "covar_name")
    categorical: str | Sequence[str] | None = _as_in(TraitOptions, "categorical")
    inverse_normal: bool = _as_in(TraitOptions, "inverse_normal")
    no_input_missing_phenotype: bool = _as_in(TraitOptions, "no_input_missing_phenotype")
    input_missing_phenotype: float | str | Sequence[float | str] | None = _as_in(
        TraitOptions, "input_missing_phenotype"
    )
    real_values: float | str | Sequence[float | str] | None = _as_in(TraitOptions, "real_values")

    def check(self) -> None:
        if self.pheno is None:
            raise InputError("give the molecular traits with --pheno")
        self.beside(None)

    def beside(self, trait: Any) -> TraitOptions:
        """The options that read these covariates for one other trait."""
        names = (
            "covar",
            "covar_name",
            "categorical",
            "no_input_missing_phenotype",
            "input_missing_phenotype",
        )
        return TraitOptions(
            trait, real_values=self.real_values, **{name: getattr(self, name) for name in names}
        )


@dataclass(frozen=True)
class GeneModelOptions(Group):
    """Each gene's model"""

    method: str = _as_in(MethodOptions, "method")
    max_size: int | None = _as_in(MethodOptions, "max_size")
    l1_ratio: float | str | Sequence[float] | None = option(
        None, "share α of the lasso in the penalty; CV chooses among several (default: 0.5)", "A[,A...]"
    )
    scale_power: float = _as_in(PenaltyOptions, "scale_power")


@dataclass(frozen=True)
class GeneBatchOptions(BatchOptions):
    """Many jobs"""

    batch: str = option("1/1", "analyse only the K-th of N parts of the genes, as in a job array", "K/N")

    def check(self) -> None:
        require(1 <= self.numbers[0] <= self.numbers[1], "batch", self.batch, "K/N with 1 ≤ K ≤ N")


@dataclass(frozen=True)
class CisOptions:
    genotypes: GenotypeOptions
    traits: GeneOptions
    subsets: SubsetOptions
    model: GeneModelOptions
    grid: GridOptions
    tuning: TuningOptions
    structure: StructureOptions
    fine_mapping: FineMappingOptions
    batch: GeneBatchOptions
    resources: ResourceOptions

    @property
    def of_a_fit(self) -> FitOptions:
        """Those with which `fit` would search one gene's window. They name no genotypes and no samples."""
        given = vars(self.model) | vars(self.grid) | {"select": self.tuning.select, "seed": self.tuning.seed}
        if self.model.l1_ratio is None:
            given["l1_ratio"] = 0.5 if self.model.method in ("lasso", "adaptive", "relaxed") else 1.0
        return parse_options(FitOptions, given)
