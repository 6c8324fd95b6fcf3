"""The public functions. Each imports the code that does its work only when it is called.

The first line of a docstring is also the help of the command. `scripts/write_reference.py` writes the
signatures into `__init__.pyi`, for editors and type checkers.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gwsel.runtime.options.assess import AssessmentOptions, parse_methods
from gwsel.runtime.options.base import parse_options, split_options, takes
from gwsel.runtime.options.cis import CisOptions
from gwsel.runtime.options.diagnose import DiagnoseOptions
from gwsel.runtime.options.epistasis import EpistasisOptions
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.genotypes import GenotypeOptions
from gwsel.runtime.options.reselect import ReselectOptions
from gwsel.runtime.options.scan import ScanOptions
from gwsel.runtime.options.score import ScoreOptions, TransferOptions
from gwsel.runtime.options.simulate import SimulateOptions
from gwsel.runtime.options.structure import PcaOptions
from gwsel.runtime.options.sumstats import SumstatsOptions
from gwsel.runtime.options.types import AnyGenotypes, FilePath, FilePaths, IdList, Models, Table

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from gwsel import (
        Assessment,
        CisResult,
        Diagnostics,
        EpistasisResult,
        FitResult,
        FitResults,
        Genotypes,
        PcaResult,
        Plan,
        ScanResult,
        ScoreResult,
        Simulation,
    )


@takes(FitOptions)
def fit(
    genotypes: AnyGenotypes | None = None,
    pheno: Table | None = None,
    *,
    out: FilePath | None = None,
    verbose: bool = False,
    **keywords: Any,
) -> FitResult | FitResults:
    """Fit the cross-validated lasso, or another method, over all variants.

    genotypes: one path or prefix or several, what `read_genotypes` gave, or an array of samples × variants.
    out:       a prefix to save under. The run then keeps a checkpoint there, and resumes from it.
    verbose:   show the log on standard error.

    Several traits give `FitResults`, a dict by trait. The options below are the flags of `gwsel fit`.
    """
    from gwsel.pipeline.fit import fit

    return fit(genotypes, parse_options(FitOptions, keywords | {"pheno": pheno}), out, verbose)._given(
        reselect
    )


@takes(ReselectOptions)
def reselect(
    model: FitResult | FitResults | FilePath,
    genotypes: AnyGenotypes | None = None,
    pheno: Table | None = None,
    *,
    out: FilePath | None = None,
    verbose: bool = False,
    **keywords: Any,
) -> FitResult | FitResults:
    """Take another model of a fit's path, or call its loci anew, without fitting again.

    `model` is a fit or its saved prefix, or those of a run of several traits. The fit's files are read again, and
    must hold what they held then. Arrays and DataFrames must be given again. `out` and `verbose` are as in `fit`.
    """
    from gwsel.pipeline.reselect import reselect as look_again

    options = parse_options(ReselectOptions, keywords | {"pheno": pheno})
    return look_again(model, genotypes, options, out, verbose)._given(reselect)


@takes(FitOptions)
def plan(
    genotypes: AnyGenotypes | None = None,
    pheno: Table | None = None,
    *,
    out: FilePath | None = None,
    verbose: bool = False,
    **keywords: Any,
) -> Plan:
    """Check the inputs of a fit, and estimate the memory, passes and time that it will take.

    The arguments are those of `fit`. Nothing is written.
    """
    from gwsel.pipeline.plan import plan

    return plan(genotypes, parse_options(FitOptions, keywords | {"pheno": pheno}), out, verbose)


@takes(AssessmentOptions, FitOptions)
def assess(
    genotypes: AnyGenotypes | None = None,
    pheno: Table | None = None,
    *,
    out: FilePath | None = None,
    verbose: bool = False,
    **keywords: Any,
) -> Assessment:
    """Measure how well one or several methods predict samples that they have not seen.

    Those samples have no part in a method's screening, tuning or fitting. `genotypes`, `out` and `verbose`
    are as in `fit`.
    """
    from gwsel.pipeline.assess import assess

    result = assess(genotypes, *parse_methods(keywords | {"pheno": pheno}), out, verbose)
    if result.final is not None:
        result.final._given(reselect)
    return result


@takes(AssessmentOptions, FitOptions, but="compare")
def compare(
    genotypes: AnyGenotypes | None = None,
    pheno: Table | None = None,
    *,
    methods: Sequence[str] | Mapping[str, str | Mapping[str, Any]],
    out: FilePath | None = None,
    verbose: bool = False,
    **keywords: Any,
) -> Assessment:
    """Assess several methods on the same folds.

    `methods` holds texts such as `["lasso", "ols screen-top=10,100"]`, or keywords of `fit` under names of
    your own, such as `{"net": {"l1_ratio": 0.5}, "top 50": {"screen_top": 50}}`.
    """
    return assess(genotypes, pheno, compare=methods, out=out, verbose=verbose, **keywords)


@takes(DiagnoseOptions)
def diagnose(
    genotypes: AnyGenotypes | None = None,
    pheno: Table | None = None,
    *,
    out: FilePath | None = None,
    verbose: bool = False,
    **keywords: Any,
) -> Diagnostics:
    """Examine a fit's degrees of freedom, shrinkage, overfitting, bias and variance.

    One trait is cross-validated as in `fit`, whose `genotypes`, `out` and `verbose` these are.
    """
    from gwsel.pipeline.diagnose import diagnose

    return diagnose(genotypes, parse_options(DiagnoseOptions, keywords | {"pheno": pheno}), out, verbose)


@takes(ScanOptions)
def scan(
    genotypes: AnyGenotypes | None = None,
    pheno: Table | None = None,
    *,
    out: FilePath | None = None,
    verbose: bool = False,
    **keywords: Any,
) -> ScanResult | dict[str, ScanResult]:
    """Test each variant against the trait, given the covariates and what the other chromosomes predict.

    Several traits give a dict by trait. If one of them is faulty, its error is raised once the others are
    saved. With a `model`, the genotypes are streamed. Then, and with several traits and an `out`, a result reads
    its table from its file when asked for it.
    `genotypes`, `out` and `verbose` are as in `fit`.
    """
    from gwsel.pipeline.scan import scan

    return scan(genotypes, parse_options(ScanOptions, keywords | {"pheno": pheno}), out, verbose)


@takes(CisOptions)
def cis(
    genotypes: FilePaths | Genotypes | None = None,
    pheno: Table | None = None,
    *,
    out: FilePath | None = None,
    verbose: bool = False,
    **keywords: Any,
) -> CisResult | None:
    """Test, model and fine-map each of many genes or proteins on the variants around it.

    `genotypes`, `out` and `verbose` are as in `fit`. A job of a `batch` gives None, unless it is the last to end.
    """
    from gwsel.pipeline.cis import cis

    return cis(genotypes, parse_options(CisOptions, keywords | {"pheno": pheno}), out, verbose)


@takes(EpistasisOptions)
def epistasis(
    genotypes: AnyGenotypes | None = None,
    pheno: Table | None = None,
    *,
    out: FilePath | None = None,
    verbose: bool = False,
    **keywords: Any,
) -> EpistasisResult:
    """Test pairs of variants for interaction, given both main effects and the covariates.

    `genotypes`, `out` and `verbose` are as in `fit`.
    """
    from gwsel.pipeline.epistasis import epistasis

    return epistasis(genotypes, parse_options(EpistasisOptions, keywords | {"pheno": pheno}), out, verbose)


@takes(PcaOptions)
def pca(
    genotypes: AnyGenotypes | None = None,
    *,
    out: FilePath | None = None,
    verbose: bool = False,
    **keywords: Any,
) -> PcaResult:
    """Find the principal components of the genotypes, and say which are ancestry.

    `genotypes`, `out` and `verbose` are as in `fit`.
    """
    from gwsel.pipeline.pca import pca

    return pca(genotypes, parse_options(PcaOptions, keywords), out, verbose)


@takes(ScoreOptions)
def score(
    model: Models,
    genotypes: AnyGenotypes | None = None,
    pheno: Table | None = None,
    *,
    out: FilePath | None = None,
    verbose: bool = False,
    **keywords: Any,
) -> ScoreResult:
    """Apply fitted models or PGS Catalog scoring files to a cohort.

    `model` is a fit, its saved prefix, a table of weights or a scoring file, or several of them, which take one pass
    over the genotypes. With a trait, `summary["evaluation"]` says how well the score predicts it beside the
    covariates and ancestry; for several, the table `models` does. `genotypes`, `out` and `verbose` are as in `fit`.
    """
    from gwsel.pipeline.score import score

    return score(model, genotypes, parse_options(ScoreOptions, keywords | {"pheno": pheno}), out, verbose)


@takes(TransferOptions)
def transfer(
    model: FitResult | FilePath,
    onto: IdList,
    genotypes: AnyGenotypes | None = None,
    *,
    out: FilePath | None = None,
    verbose: bool = False,
    **keywords: Any,
) -> FitResult:
    """Move a model's weights onto the variants of another chip, by their LD.

    `model` is a fit or its saved prefix. `onto` is the other cohort's .bim or .pvar, its genotype files, or its
    IDs. `genotypes` are those of the fit, by default the files that it names. `out` and `verbose` are as in `fit`.
    """
    from gwsel.pipeline.transfer import transfer

    return transfer(model, onto, genotypes, parse_options(TransferOptions, keywords), out, verbose)._given(
        reselect
    )


def export(
    model: FitResult | FilePath,
    out: FilePath,
    *,
    genome_build: str | None = None,
    name: str | None = None,
    trait: str | None = None,
    verbose: bool = False,
) -> None:
    """Write a fitted model as a PGS Catalog scoring file.

    `model` is a fit or its saved prefix. `out` is the file, which is gzipped if it ends in .gz. `name` is
    the score's name, by default that of the file, and `trait` replaces the name of the trait's column.
    `genome_build` is needed unless the fit was given one.
    """
    from gwsel.pipeline.export import export

    export(model, out, genome_build, name, trait, verbose)


@takes(SumstatsOptions)
def sumstats(scan: ScanResult | FilePath, out: FilePath, *, verbose: bool = False, **keywords: Any) -> None:
    """Write a scan in GWAS-SSF, the GWAS Catalog's format of summary statistics.

    `scan` is a scan or its saved prefix. `out` is the file, which ends in .tsv or .tsv.gz. Its metadata goes to
    that name with -meta.yaml added.
    """
    from gwsel.pipeline.sumstats import sumstats

    sumstats(scan, out, parse_options(SumstatsOptions, keywords), verbose)


@takes(GenotypeOptions)
def read_genotypes(genotypes: FilePaths | None = None, **keywords: Any) -> Genotypes:
    """Open genotype files of any format as a lazy Dask array, with their samples and variants.

    `genotypes` is one path or prefix or several. No genotype is read yet, except from a VCF, which must be
    decoded to list its variants.
    """
    from gwsel.results.genotypes import Genotypes

    return Genotypes(genotypes, *split_options(keywords, GenotypeOptions))


def load(prefix: FilePath) -> FitResult:
    """Open what `gwsel fit --out PREFIX` or `FitResult.save` wrote."""
    from gwsel.results.fit import load

    return load(prefix)._given(reselect)


@takes(SimulateOptions)
def simulate(out: FilePath, *, verbose: bool = False, **keywords: Any) -> Simulation:
    """Write a cohort with LD, covariates, a quantitative and a binary trait, and its truth.

    The files are OUT.bed, .bim, .fam, .pheno, .covar, .truth.tsv and .samples.tsv.
    """
    from gwsel.pipeline.simulate import simulate

    return simulate(parse_options(SimulateOptions, keywords), out, verbose)
