# Written by scripts/write_reference.py from the declarations in the package. Do not edit.
# fmt: off
# ruff: noqa
# mypy: disable-error-code="overload-overlap"

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, overload
from numpy import ndarray
from pandas import DataFrame, Series
from gwsel.runtime.options.types import AnyGenotypes, FilePath, FilePaths, Fits, IdList, Models, Scheduler, Table, Tables
from gwsel.results.fit import FitResult as FitResult
from gwsel.results.traits import FitResults as FitResults
from gwsel.results.genotypes import Genotypes as Genotypes
from gwsel.results.overview import Overview as Overview
from gwsel.results.plan import Plan as Plan
from gwsel.results.assessment import Assessment as Assessment
from gwsel.results.diagnostics import Diagnostics as Diagnostics
from gwsel.results.scan import ScanResult as ScanResult
from gwsel.results.cis import CisResult as CisResult
from gwsel.results.epistasis import EpistasisResult as EpistasisResult
from gwsel.results.pca import PcaResult as PcaResult
from gwsel.results.score import ScoreResult as ScoreResult
from gwsel.results.simulation import Simulation as Simulation
from gwsel.genotypes.matrix import Matrix as Matrix
from gwsel.models.families import Family as Family
from gwsel.models.penalties import Penalty as Penalty
from gwsel.selection.method import Method as Method
from gwsel.errors import InputError as InputError
from gwsel.errors import ConvergenceError as ConvergenceError

__version__: str

@overload
def fit(
    genotypes: AnyGenotypes | None = None, pheno: Table | None = None, *, out: FilePath | None = None,
    verbose: bool = False, bfile: FilePaths | None = None, pfile: FilePaths | None = None,
    vcf: FilePaths | None = None, bgen: FilePaths | None = None, sample: FilePaths | None = None,
    vcf_field: str = 'DS', chr_set: int | None = None, genome_build: str | None = None,
    pheno_name: Literal["all"] | list[str] | tuple[str, ...], covar: Tables | None = None,
    covar_name: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None,
    condition: str | Sequence[str] | None = None, condition_list: IdList | None = None,
    family: str | None = None, event_name: str | None = None, sample_weights: Table | None = None,
    inverse_normal: bool = False, no_input_missing_phenotype: bool = False,
    input_missing_phenotype: float | str | Sequence[float | str] | None = None,
    real_values: float | str | Sequence[float | str] | None = None, keep: IdList | None = None,
    remove: IdList | None = None, extract: IdList | None = None, exclude: IdList | None = None,
    exclude_range: Tables | None = None, chr: str | int | Sequence[str | int] | None = None,
    from_bp: int | None = None, to_bp: int | None = None, extract_range: Tables | None = None,
    mind: float | None = None, geno: float | None = None, hwe: float | None = None,
    mach_r2_filter: float | None = None, maf: float | None = None, mac: float = 10,
    sumstats: Tables | None = None, ld: AnyGenotypes | Sequence[AnyGenotypes] | None = None,
    n: float | Sequence[float] | None = None, method: str = 'lasso', max_size: int | None = None,
    adaptive_power: float = 1.0, ridge_solver: str = 'auto', refit: bool = False,
    variant_features: Table | Mapping[str, float] | None = None, prevalence: float | None = None,
    max_sweeps: int = 200, penalty: str = 'lasso', mcp_gamma: float = 3.0,
    groups: Table | Mapping[str, str] | None = None, l1_ratio: float | str | Sequence[float] = 1.0,
    penalty_factors: Table | Mapping[str, float] | None = None, scale_power: float = 1.0,
    screen_top: int | str | Sequence[int] | None = None, filter: str | None = None,
    forest_pool: int | None = None, forest_trees: int = 100, dominance: bool = False,
    interactions: int | None = None, n_lambda: int | None = None, lambda_min_ratio: float | None = None,
    lambdas: Table | None = None, no_early_stop: bool = False, folds: int | None = None,
    fold_file: Table | None = None, select: str = 'min', seed: int = 1, pcs: int | str = 'auto',
    kinship: Table | None = None, kinship_cutoff: float = 0.0884, ignore_relatives: bool = False,
    stability: int = 0, stability_threshold: float = 0.75, stability_false: float = 1.0, fdr: float = 0.05,
    genes: FilePath | None = None, no_fine_mapping: bool = False, credible_level: float = 0.95,
    batch: str = '1/1', threads: int | None = None, memory: str | int | None = None,
    scheduler: Scheduler | None = None, tls_ca_file: FilePath | None = None, tls_cert: FilePath | None = None,
    tls_key: FilePath | None = None,
) -> FitResults: ...
@overload
def fit(
    genotypes: AnyGenotypes | None = None, pheno: Table | None = None, *, out: FilePath | None = None,
    verbose: bool = False, bfile: FilePaths | None = None, pfile: FilePaths | None = None,
    vcf: FilePaths | None = None, bgen: FilePaths | None = None, sample: FilePaths | None = None,
    vcf_field: str = 'DS', chr_set: int | None = None, genome_build: str | None = None,
    pheno_name: str | None = None, covar: Tables | None = None, covar_name: str | Sequence[str] | None = None,
    categorical: str | Sequence[str] | None = None, condition: str | Sequence[str] | None = None,
    condition_list: IdList | None = None, family: str | None = None, event_name: str | None = None,
    sample_weights: Table | None = None, inverse_normal: bool = False,
    no_input_missing_phenotype: bool = False,
    input_missing_phenotype: float | str | Sequence[float | str] | None = None,
    real_values: float | str | Sequence[float | str] | None = None, keep: IdList | None = None,
    remove: IdList | None = None, extract: IdList | None = None, exclude: IdList | None = None,
    exclude_range: Tables | None = None, chr: str | int | Sequence[str | int] | None = None,
    from_bp: int | None = None, to_bp: int | None = None, extract_range: Tables | None = None,
    mind: float | None = None, geno: float | None = None, hwe: float | None = None,
    mach_r2_filter: float | None = None, maf: float | None = None, mac: float = 10,
    sumstats: Tables | None = None, ld: AnyGenotypes | Sequence[AnyGenotypes] | None = None,
    n: float | Sequence[float] | None = None, method: str = 'lasso', max_size: int | None = None,
    adaptive_power: float = 1.0, ridge_solver: str = 'auto', refit: bool = False,
    variant_features: Table | Mapping[str, float] | None = None, prevalence: float | None = None,
    max_sweeps: int = 200, penalty: str = 'lasso', mcp_gamma: float = 3.0,
    groups: Table | Mapping[str, str] | None = None, l1_ratio: float | str | Sequence[float] = 1.0,
    penalty_factors: Table | Mapping[str, float] | None = None, scale_power: float = 1.0,
    screen_top: int | str | Sequence[int] | None = None, filter: str | None = None,
    forest_pool: int | None = None, forest_trees: int = 100, dominance: bool = False,
    interactions: int | None = None, n_lambda: int | None = None, lambda_min_ratio: float | None = None,
    lambdas: Table | None = None, no_early_stop: bool = False, folds: int | None = None,
    fold_file: Table | None = None, select: str = 'min', seed: int = 1, pcs: int | str = 'auto',
    kinship: Table | None = None, kinship_cutoff: float = 0.0884, ignore_relatives: bool = False,
    stability: int = 0, stability_threshold: float = 0.75, stability_false: float = 1.0, fdr: float = 0.05,
    genes: FilePath | None = None, no_fine_mapping: bool = False, credible_level: float = 0.95,
    batch: str = '1/1', threads: int | None = None, memory: str | int | None = None,
    scheduler: Scheduler | None = None, tls_ca_file: FilePath | None = None, tls_cert: FilePath | None = None,
    tls_key: FilePath | None = None,
) -> FitResult:
    """Fit the cross-validated lasso, or another method, over all variants.

    genotypes: one path or prefix or several, what `read_genotypes` gave, or an array of samples × variants.
    out:       a prefix to save under. The run then keeps a checkpoint there, and resumes from it.
    verbose:   show the log on standard error.

    Several traits give `FitResults`, a dict by trait. The options below are the flags of `gwsel fit`.

    Genotypes (several files, or a pattern such as chr{1:22}, act as one):
        bfile: PLINK 1 files: PREFIX.bed, .bim and .fam
        pfile: PLINK 2 files: PREFIX.pgen, .pvar or .pvar.zst, and .psam
        vcf: VCF, bgzipped VCF or BCF
        bgen: BGEN; of two alleles, the first is the effect allele
        sample: the .sample of --bgen, one for all files or one each (default: the one beside it)
        vcf_field: DS takes a VCF's dosages (DS, HDS or GP) where it has them, and GT only its calls (default: DS); one of DS, GT
        chr_set: the species' pairs of autosomes, such as 26 for sheep; the next four numbers are X, Y, XY and MT (default: the file's ##chrSet, or else 22 unless the file contradicts it)
        genome_build: the build of the positions, such as GRCh38. It is only recorded

    Trait and covariates:
        pheno: table of traits (default: the .fam's sixth column)
        pheno_name: traits to analyse, as A,B or all (default: the table's only trait)
        covar: tables of covariates, which are never penalised
        covar_name: covariates to use, as A,B or PC1-PC10 (default: all)
        categorical: further covariates, whose values are categories even if they are numbers
        condition: variants whose copies are further covariates, as rs1,rs2
        condition_list: the same for the variants listed
        family: kind of model (default: from the trait's values); one of binomial, cox, gaussian, hinge
        event_name: column of events (1) and censorings (0) for a Cox model; the trait is the time
        sample_weights: table of sample weights: FID IID WEIGHT
        inverse_normal: replace a quantitative trait by the normal quantiles of its ranks
        no_input_missing_phenotype: take no number for a missing code, not even -9
        input_missing_phenotype: numbers that mean a missing trait or covariate, as -3,-1 (default: -9)
        real_values: numbers that look like codes but are real, or columns without codes

    Subsets (as in PLINK 2, applied in this order):
        keep: keep only the samples listed
        remove: drop the samples listed
        extract: keep only the variants listed
        exclude: drop the variants listed
        exclude_range: drop the variants in these ranges, each a line CHROM START END; the same as --exclude range
        chr: keep only these chromosomes, such as 1-22,X
        from_bp: with one --chr, keep the variants from here on
        to_bp: with one --chr, keep the variants up to here
        extract_range: keep only the variants in these ranges; the same as --extract range
        mind: drop samples that lack more than this share of their calls (0.1 if no value follows)
        geno: drop variants that lack more than this share of their calls (0.1 if no value follows)
        hwe: drop variants whose exact Hardy-Weinberg p-value is below this
        mach_r2_filter: drop variants whose imputation quality, INFO, is below this (0.1 if no value follows)
        maf: drop variants whose minor allele frequency is below this (0.01 if no value follows)
        mac: drop variants whose minor allele count is below this (default: 10; 1 keeps all that vary)

    Summary statistics (in place of a cohort, or beside one):
        sumstats: the table of each GWAS; a pattern such as chr{1:22} is one table
        ld: genotypes in any format that have the LD of the GWAS: one panel for all tables, or one for each
        n: samples of a GWAS, for all tables or for each (default: its N, or what its standard errors imply)

    Method:
        method: how variants are selected (default: lasso); one of adaptive, backward, bayes, best-subset, forward, l0, lasso, ols, relaxed, ridge, stepwise
        max_size: most variants that a search by size selects
        adaptive_power: the adaptive lasso divides a penalty by the first effect to this power (default: 1)
        ridge_solver: decompose, or use conjugate gradients (default: auto, the faster); one of auto, direct, cg
        refit: refit the selected variants without a penalty, for OUT.coefficients.tsv

    Bayesian selection (--method bayes):
        variant_features: numbers by variant, such as annotations or another study's p-values; their weight is learnt
        prevalence: share of cases in the population, to give the heritability on the liability scale
        max_sweeps: most sweeps over the genome, if the chains have not converged (default: 200)

    Penalty:
        penalty: mcp shrinks large effects less, and group selects whole genes or sets (default: lasso); one of group, lasso, mcp
        mcp_gamma: MCP does not shrink an effect above this many λ (default: 3)
        groups: table ID GROUP for --penalty group, in place of --genes
        l1_ratio: share α of the lasso in the penalty, 0 for ridge; CV chooses among several (default: 1)
        penalty_factors: table ID FACTOR; 1 by default, and 0 is unpenalised
        scale_power: penalise each effect by its variant's standard deviation to this power (default: 1)

    Filters (each runs inside every fold):
        screen_top: fit only the N variants that the filter ranks first; CV chooses among several
        filter: how to rank them (default: marginal); pcs regresses on N principal components; one of marginal, variance, f-score, mutual-information, iterated, forest, pcs
        forest_pool: variants that the marginal filter hands to the forest (default: 1000, or twice N if more)
        forest_trees: trees in the forest (default: 100)

    Non-additive terms (a model that selects one is scored by gwsel score, and not by PLINK):
        dominance: also offer each variant's heterozygosity
        interactions: also offer all products of the first K variants that each fit's lasso selects

    Grid (by default it goes on until the CV loss has clearly passed its minimum):
        n_lambda: number of λ, evenly spaced on a log scale
        lambda_min_ratio: last λ as a share of the smallest one that selects nothing
        lambdas: your own values of λ, one a line
        no_early_stop: fit every λ of the grid

    Cross-validation:
        folds: number of folds (default: 10)
        fold_file: table FID IID FOLD, in place of random folds
        select: least CV loss, the simplest model within one SE of it, or a criterion for a size (default: min); one of min, 1se, aic, bic, ebic
        seed: seed of all that is random (default: 1)

    Population structure and relatives:
        pcs: add the first K principal components as covariates (default: auto, those that are ancestry)
        kinship: plink2 .kin0 table, in place of the search for relatives
        kinship_cutoff: keep pairs of at least this kinship in one fold (default: 0.0884, second degree)
        ignore_relatives: draw the folds with no regard to relatives

    Stability selection:
        stability: count how often each variant is selected in B half-samples; 100 is usual
        stability_threshold: selection frequency from which a variant is stable (default: 0.75)
        stability_false: bound on the expected number of false stable variants (default: 1)

    Loci:
        fdr: false discovery rate among the confident loci (default: 0.05)
        genes: GFF3, GTF or BED file: adds each locus's overlapping and nearest genes

    Fine-mapping:
        no_fine_mapping: make no credible sets and no inclusion probabilities
        credible_level: the probability that a credible set holds its causal variant (default: 0.95)

    Many traits:
        batch: fit only the K-th of N equal parts of the traits, as in a job array (default: 1/1)

    Resources:
        threads: threads in all (default: the cores allotted)
        memory: memory budget in MiB, or with a unit such as 8G (default: nine tenths of the memory allotted)
        scheduler: share the work with this Dask cluster: its address, or its scheduler file
        tls_ca_file: certificate authority of a tls:// cluster
        tls_cert: your certificate for that cluster
        tls_key: its private key, unless --tls-cert holds that too
    """

def reselect(
    model: FitResult | FitResults | FilePath, genotypes: AnyGenotypes | None = None,
    pheno: Table | None = None, *, out: FilePath | None = None, verbose: bool = False,
    select: str | None = None, at_lambda: float | None = None, at_size: int | None = None,
    fdr: float | None = None, genes: FilePath | None = None, no_fine_mapping: bool = False,
    credible_level: float | None = None, stability: int | None = None,
    stability_threshold: float | None = None, stability_false: float | None = None,
    bfile: FilePaths | None = None, pfile: FilePaths | None = None, vcf: FilePaths | None = None,
    bgen: FilePaths | None = None, sample: FilePaths | None = None, vcf_field: str | None = None,
    chr_set: int | None = None, genome_build: str | None = None, covar: Tables | None = None,
    condition_list: IdList | None = None, sample_weights: Table | None = None, keep: IdList | None = None,
    remove: IdList | None = None, extract: IdList | None = None, exclude: IdList | None = None,
    exclude_range: Tables | None = None, extract_range: Tables | None = None,
    variant_features: Table | Mapping[str, float] | None = None,
    groups: Table | Mapping[str, str] | None = None,
    penalty_factors: Table | Mapping[str, float] | None = None, kinship: Table | None = None,
    threads: int | None = None, memory: str | int | None = None, scheduler: Scheduler | None = None,
    tls_ca_file: FilePath | None = None, tls_cert: FilePath | None = None, tls_key: FilePath | None = None,
) -> FitResult | FitResults:
    """Take another model of a fit's path, or call its loci anew, without fitting again.

    `model` is a fit or its saved prefix, or those of a run of several traits. The fit's files are read again, and
    must hold what they held then. Arrays and DataFrames must be given again. `out` and `verbose` are as in `fit`.

    Another model of the path (without any of these, the fit's own):
        select: the rule that chooses it, as in fit; one of min, 1se, aic, bic, ebic
        at_lambda: the model whose λ is nearest to this
        at_size: the last model before the path has more variants than this

    Loci and sets of a second look (a value that is not given stays as in the fit):
        fdr: false discovery rate among the confident loci
        genes: GFF3, GTF or BED file: adds each locus's overlapping and nearest genes
        no_fine_mapping: make no credible sets and no inclusion probabilities
        credible_level: the probability that a credible set holds its causal variant
        stability: count how often each variant is selected in B half-samples; 100 is usual
        stability_threshold: selection frequency from which a variant is stable
        stability_false: bound on the expected number of false stable variants

    Inputs of the fit (needed only for files that have moved, and for arrays):
        bfile: PLINK 1 files: PREFIX.bed, .bim and .fam
        pfile: PLINK 2 files: PREFIX.pgen, .pvar or .pvar.zst, and .psam
        vcf: VCF, bgzipped VCF or BCF
        bgen: BGEN; of two alleles, the first is the effect allele
        sample: the .sample of --bgen, one for all files or one each
        vcf_field: DS takes a VCF's dosages (DS, HDS or GP) where it has them, and GT only its calls; one of DS, GT
        chr_set: the species' pairs of autosomes, such as 26 for sheep; the next four numbers are X, Y, XY and MT
        genome_build: the build of the positions, such as GRCh38. It is only recorded
        pheno: table of traits
        covar: tables of covariates, which are never penalised
        condition_list: the same for the variants listed
        sample_weights: table of sample weights: FID IID WEIGHT
        keep: keep only the samples listed
        remove: drop the samples listed
        extract: keep only the variants listed
        exclude: drop the variants listed
        exclude_range: drop the variants in these ranges, each a line CHROM START END; the same as --exclude range
        extract_range: keep only the variants in these ranges; the same as --extract range
        variant_features: numbers by variant, such as annotations or another study's p-values; their weight is learnt
        groups: table ID GROUP for --penalty group, in place of --genes
        penalty_factors: table ID FACTOR; 1 by default, and 0 is unpenalised
        kinship: plink2 .kin0 table, in place of the search for relatives

    Resources:
        threads: threads in all (default: the cores allotted)
        memory: memory budget in MiB, or with a unit such as 8G (default: nine tenths of the memory allotted)
        scheduler: share the work with this Dask cluster: its address, or its scheduler file
        tls_ca_file: certificate authority of a tls:// cluster
        tls_cert: your certificate for that cluster
        tls_key: its private key, unless --tls-cert holds that too
    """

def load(prefix: FilePath) -> FitResult:
    """Open what `gwsel fit --out PREFIX` or `FitResult.save` wrote.
    """

def read_genotypes(
    genotypes: FilePaths | None = None, *, bfile: FilePaths | None = None, pfile: FilePaths | None = None,
    vcf: FilePaths | None = None, bgen: FilePaths | None = None, sample: FilePaths | None = None,
    vcf_field: str = 'DS', chr_set: int | None = None, genome_build: str | None = None,
) -> Genotypes:
    """Open genotype files of any format as a lazy Dask array, with their samples and variants.

    `genotypes` is one path or prefix or several. No genotype is read yet, except from a VCF, which must be
    decoded to list its variants.

    Genotypes (several files, or a pattern such as chr{1:22}, act as one):
        bfile: PLINK 1 files: PREFIX.bed, .bim and .fam
        pfile: PLINK 2 files: PREFIX.pgen, .pvar or .pvar.zst, and .psam
        vcf: VCF, bgzipped VCF or BCF
        bgen: BGEN; of two alleles, the first is the effect allele
        sample: the .sample of --bgen, one for all files or one each (default: the one beside it)
        vcf_field: DS takes a VCF's dosages (DS, HDS or GP) where it has them, and GT only its calls (default: DS); one of DS, GT
        chr_set: the species' pairs of autosomes, such as 26 for sheep; the next four numbers are X, Y, XY and MT (default: the file's ##chrSet, or else 22 unless the file contradicts it)
        genome_build: the build of the positions, such as GRCh38. It is only recorded
    """

def plan(
    genotypes: AnyGenotypes | None = None, pheno: Table | None = None, *, out: FilePath | None = None,
    verbose: bool = False, bfile: FilePaths | None = None, pfile: FilePaths | None = None,
    vcf: FilePaths | None = None, bgen: FilePaths | None = None, sample: FilePaths | None = None,
    vcf_field: str = 'DS', chr_set: int | None = None, genome_build: str | None = None,
    pheno_name: str | Sequence[str] | None = None, covar: Tables | None = None,
    covar_name: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None,
    condition: str | Sequence[str] | None = None, condition_list: IdList | None = None,
    family: str | None = None, event_name: str | None = None, sample_weights: Table | None = None,
    inverse_normal: bool = False, no_input_missing_phenotype: bool = False,
    input_missing_phenotype: float | str | Sequence[float | str] | None = None,
    real_values: float | str | Sequence[float | str] | None = None, keep: IdList | None = None,
    remove: IdList | None = None, extract: IdList | None = None, exclude: IdList | None = None,
    exclude_range: Tables | None = None, chr: str | int | Sequence[str | int] | None = None,
    from_bp: int | None = None, to_bp: int | None = None, extract_range: Tables | None = None,
    mind: float | None = None, geno: float | None = None, hwe: float | None = None,
    mach_r2_filter: float | None = None, maf: float | None = None, mac: float = 10,
    sumstats: Tables | None = None, ld: AnyGenotypes | Sequence[AnyGenotypes] | None = None,
    n: float | Sequence[float] | None = None, method: str = 'lasso', max_size: int | None = None,
    adaptive_power: float = 1.0, ridge_solver: str = 'auto', refit: bool = False,
    variant_features: Table | Mapping[str, float] | None = None, prevalence: float | None = None,
    max_sweeps: int = 200, penalty: str = 'lasso', mcp_gamma: float = 3.0,
    groups: Table | Mapping[str, str] | None = None, l1_ratio: float | str | Sequence[float] = 1.0,
    penalty_factors: Table | Mapping[str, float] | None = None, scale_power: float = 1.0,
    screen_top: int | str | Sequence[int] | None = None, filter: str | None = None,
    forest_pool: int | None = None, forest_trees: int = 100, dominance: bool = False,
    interactions: int | None = None, n_lambda: int | None = None, lambda_min_ratio: float | None = None,
    lambdas: Table | None = None, no_early_stop: bool = False, folds: int | None = None,
    fold_file: Table | None = None, select: str = 'min', seed: int = 1, pcs: int | str = 'auto',
    kinship: Table | None = None, kinship_cutoff: float = 0.0884, ignore_relatives: bool = False,
    stability: int = 0, stability_threshold: float = 0.75, stability_false: float = 1.0, fdr: float = 0.05,
    genes: FilePath | None = None, no_fine_mapping: bool = False, credible_level: float = 0.95,
    batch: str = '1/1', threads: int | None = None, memory: str | int | None = None,
    scheduler: Scheduler | None = None, tls_ca_file: FilePath | None = None, tls_cert: FilePath | None = None,
    tls_key: FilePath | None = None,
) -> Plan:
    """Check the inputs of a fit, and estimate the memory, passes and time that it will take.

    The arguments are those of `fit`. Nothing is written.

    Genotypes (several files, or a pattern such as chr{1:22}, act as one):
        bfile: PLINK 1 files: PREFIX.bed, .bim and .fam
        pfile: PLINK 2 files: PREFIX.pgen, .pvar or .pvar.zst, and .psam
        vcf: VCF, bgzipped VCF or BCF
        bgen: BGEN; of two alleles, the first is the effect allele
        sample: the .sample of --bgen, one for all files or one each (default: the one beside it)
        vcf_field: DS takes a VCF's dosages (DS, HDS or GP) where it has them, and GT only its calls (default: DS); one of DS, GT
        chr_set: the species' pairs of autosomes, such as 26 for sheep; the next four numbers are X, Y, XY and MT (default: the file's ##chrSet, or else 22 unless the file contradicts it)
        genome_build: the build of the positions, such as GRCh38. It is only recorded

    Trait and covariates:
        pheno: table of traits (default: the .fam's sixth column)
        pheno_name: traits to analyse, as A,B or all (default: the table's only trait)
        covar: tables of covariates, which are never penalised
        covar_name: covariates to use, as A,B or PC1-PC10 (default: all)
        categorical: further covariates, whose values are categories even if they are numbers
        condition: variants whose copies are further covariates, as rs1,rs2
        condition_list: the same for the variants listed
        family: kind of model (default: from the trait's values); one of binomial, cox, gaussian, hinge
        event_name: column of events (1) and censorings (0) for a Cox model; the trait is the time
        sample_weights: table of sample weights: FID IID WEIGHT
        inverse_normal: replace a quantitative trait by the normal quantiles of its ranks
        no_input_missing_phenotype: take no number for a missing code, not even -9
        input_missing_phenotype: numbers that mean a missing trait or covariate, as -3,-1 (default: -9)
        real_values: numbers that look like codes but are real, or columns without codes

    Subsets (as in PLINK 2, applied in this order):
        keep: keep only the samples listed
        remove: drop the samples listed
        extract: keep only the variants listed
        exclude: drop the variants listed
        exclude_range: drop the variants in these ranges, each a line CHROM START END; the same as --exclude range
        chr: keep only these chromosomes, such as 1-22,X
        from_bp: with one --chr, keep the variants from here on
        to_bp: with one --chr, keep the variants up to here
        extract_range: keep only the variants in these ranges; the same as --extract range
        mind: drop samples that lack more than this share of their calls (0.1 if no value follows)
        geno: drop variants that lack more than this share of their calls (0.1 if no value follows)
        hwe: drop variants whose exact Hardy-Weinberg p-value is below this
        mach_r2_filter: drop variants whose imputation quality, INFO, is below this (0.1 if no value follows)
        maf: drop variants whose minor allele frequency is below this (0.01 if no value follows)
        mac: drop variants whose minor allele count is below this (default: 10; 1 keeps all that vary)

    Summary statistics (in place of a cohort, or beside one):
        sumstats: the table of each GWAS; a pattern such as chr{1:22} is one table
        ld: genotypes in any format that have the LD of the GWAS: one panel for all tables, or one for each
        n: samples of a GWAS, for all tables or for each (default: its N, or what its standard errors imply)

    Method:
        method: how variants are selected (default: lasso); one of adaptive, backward, bayes, best-subset, forward, l0, lasso, ols, relaxed, ridge, stepwise
        max_size: most variants that a search by size selects
        adaptive_power: the adaptive lasso divides a penalty by the first effect to this power (default: 1)
        ridge_solver: decompose, or use conjugate gradients (default: auto, the faster); one of auto, direct, cg
        refit: refit the selected variants without a penalty, for OUT.coefficients.tsv

    Bayesian selection (--method bayes):
        variant_features: numbers by variant, such as annotations or another study's p-values; their weight is learnt
        prevalence: share of cases in the population, to give the heritability on the liability scale
        max_sweeps: most sweeps over the genome, if the chains have not converged (default: 200)

    Penalty:
        penalty: mcp shrinks large effects less, and group selects whole genes or sets (default: lasso); one of group, lasso, mcp
        mcp_gamma: MCP does not shrink an effect above this many λ (default: 3)
        groups: table ID GROUP for --penalty group, in place of --genes
        l1_ratio: share α of the lasso in the penalty, 0 for ridge; CV chooses among several (default: 1)
        penalty_factors: table ID FACTOR; 1 by default, and 0 is unpenalised
        scale_power: penalise each effect by its variant's standard deviation to this power (default: 1)

    Filters (each runs inside every fold):
        screen_top: fit only the N variants that the filter ranks first; CV chooses among several
        filter: how to rank them (default: marginal); pcs regresses on N principal components; one of marginal, variance, f-score, mutual-information, iterated, forest, pcs
        forest_pool: variants that the marginal filter hands to the forest (default: 1000, or twice N if more)
        forest_trees: trees in the forest (default: 100)

    Non-additive terms (a model that selects one is scored by gwsel score, and not by PLINK):
        dominance: also offer each variant's heterozygosity
        interactions: also offer all products of the first K variants that each fit's lasso selects

    Grid (by default it goes on until the CV loss has clearly passed its minimum):
        n_lambda: number of λ, evenly spaced on a log scale
        lambda_min_ratio: last λ as a share of the smallest one that selects nothing
        lambdas: your own values of λ, one a line
        no_early_stop: fit every λ of the grid

    Cross-validation:
        folds: number of folds (default: 10)
        fold_file: table FID IID FOLD, in place of random folds
        select: least CV loss, the simplest model within one SE of it, or a criterion for a size (default: min); one of min, 1se, aic, bic, ebic
        seed: seed of all that is random (default: 1)

    Population structure and relatives:
        pcs: add the first K principal components as covariates (default: auto, those that are ancestry)
        kinship: plink2 .kin0 table, in place of the search for relatives
        kinship_cutoff: keep pairs of at least this kinship in one fold (default: 0.0884, second degree)
        ignore_relatives: draw the folds with no regard to relatives

    Stability selection:
        stability: count how often each variant is selected in B half-samples; 100 is usual
        stability_threshold: selection frequency from which a variant is stable (default: 0.75)
        stability_false: bound on the expected number of false stable variants (default: 1)

    Loci:
        fdr: false discovery rate among the confident loci (default: 0.05)
        genes: GFF3, GTF or BED file: adds each locus's overlapping and nearest genes

    Fine-mapping:
        no_fine_mapping: make no credible sets and no inclusion probabilities
        credible_level: the probability that a credible set holds its causal variant (default: 0.95)

    Many traits:
        batch: fit only the K-th of N equal parts of the traits, as in a job array (default: 1/1)

    Resources:
        threads: threads in all (default: the cores allotted)
        memory: memory budget in MiB, or with a unit such as 8G (default: nine tenths of the memory allotted)
        scheduler: share the work with this Dask cluster: its address, or its scheduler file
        tls_ca_file: certificate authority of a tls:// cluster
        tls_cert: your certificate for that cluster
        tls_key: its private key, unless --tls-cert holds that too
    """

def assess(
    genotypes: AnyGenotypes | None = None, pheno: Table | None = None, *, out: FilePath | None = None,
    verbose: bool = False, compare: str | Sequence[str] | Mapping[str, str | Mapping[str, Any]] | None = None,
    scheme: str = 'nested', repeats: int = 1, split: str | Sequence[float] | None = None,
    random_sets: int = 0, bfile: FilePaths | None = None, pfile: FilePaths | None = None,
    vcf: FilePaths | None = None, bgen: FilePaths | None = None, sample: FilePaths | None = None,
    vcf_field: str = 'DS', chr_set: int | None = None, genome_build: str | None = None,
    pheno_name: str | Sequence[str] | None = None, covar: Tables | None = None,
    covar_name: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None,
    condition: str | Sequence[str] | None = None, condition_list: IdList | None = None,
    family: str | None = None, event_name: str | None = None, sample_weights: Table | None = None,
    inverse_normal: bool = False, no_input_missing_phenotype: bool = False,
    input_missing_phenotype: float | str | Sequence[float | str] | None = None,
    real_values: float | str | Sequence[float | str] | None = None, keep: IdList | None = None,
    remove: IdList | None = None, extract: IdList | None = None, exclude: IdList | None = None,
    exclude_range: Tables | None = None, chr: str | int | Sequence[str | int] | None = None,
    from_bp: int | None = None, to_bp: int | None = None, extract_range: Tables | None = None,
    mind: float | None = None, geno: float | None = None, hwe: float | None = None,
    mach_r2_filter: float | None = None, maf: float | None = None, mac: float = 10,
    sumstats: Tables | None = None, ld: AnyGenotypes | Sequence[AnyGenotypes] | None = None,
    n: float | Sequence[float] | None = None, method: str = 'lasso', max_size: int | None = None,
    adaptive_power: float = 1.0, ridge_solver: str = 'auto', refit: bool = False,
    variant_features: Table | Mapping[str, float] | None = None, prevalence: float | None = None,
    max_sweeps: int = 200, penalty: str = 'lasso', mcp_gamma: float = 3.0,
    groups: Table | Mapping[str, str] | None = None, l1_ratio: float | str | Sequence[float] = 1.0,
    penalty_factors: Table | Mapping[str, float] | None = None, scale_power: float = 1.0,
    screen_top: int | str | Sequence[int] | None = None, filter: str | None = None,
    forest_pool: int | None = None, forest_trees: int = 100, dominance: bool = False,
    interactions: int | None = None, n_lambda: int | None = None, lambda_min_ratio: float | None = None,
    lambdas: Table | None = None, no_early_stop: bool = False, folds: int | None = None,
    fold_file: Table | None = None, select: str = 'min', seed: int = 1, pcs: int | str = 'auto',
    kinship: Table | None = None, kinship_cutoff: float = 0.0884, ignore_relatives: bool = False,
    stability: int = 0, stability_threshold: float = 0.75, stability_false: float = 1.0, fdr: float = 0.05,
    genes: FilePath | None = None, no_fine_mapping: bool = False, credible_level: float = 0.95,
    batch: str = '1/1', threads: int | None = None, memory: str | int | None = None,
    scheduler: Scheduler | None = None, tls_ca_file: FilePath | None = None, tls_cert: FilePath | None = None,
    tls_key: FilePath | None = None,
) -> Assessment:
    """Measure how well one or several methods predict samples that they have not seen.

    Those samples have no part in a method's screening, tuning or fitting. `genotypes`, `out` and `verbose`
    are as in `fit`.

    Assessment:
        compare: methods to assess on the same folds, each with its own options: lasso ridge 'ols screen-top=10,100'
        scheme: nested CV; plain CV, tuned on the folds it reports; train, validation and test; or leave-one-out (default: nested); one of nested, cv, split, loo
        repeats: draw the folds or the split this often (default: 1)
        split: shares of train, validation and test (default: 60,20,20)
        random_sets: rank each selected set among B random ones of like allele frequencies

    Genotypes (several files, or a pattern such as chr{1:22}, act as one):
        bfile: PLINK 1 files: PREFIX.bed, .bim and .fam
        pfile: PLINK 2 files: PREFIX.pgen, .pvar or .pvar.zst, and .psam
        vcf: VCF, bgzipped VCF or BCF
        bgen: BGEN; of two alleles, the first is the effect allele
        sample: the .sample of --bgen, one for all files or one each (default: the one beside it)
        vcf_field: DS takes a VCF's dosages (DS, HDS or GP) where it has them, and GT only its calls (default: DS); one of DS, GT
        chr_set: the species' pairs of autosomes, such as 26 for sheep; the next four numbers are X, Y, XY and MT (default: the file's ##chrSet, or else 22 unless the file contradicts it)
        genome_build: the build of the positions, such as GRCh38. It is only recorded

    Trait and covariates:
        pheno: table of traits (default: the .fam's sixth column)
        pheno_name: traits to analyse, as A,B or all (default: the table's only trait)
        covar: tables of covariates, which are never penalised
        covar_name: covariates to use, as A,B or PC1-PC10 (default: all)
        categorical: further covariates, whose values are categories even if they are numbers
        condition: variants whose copies are further covariates, as rs1,rs2
        condition_list: the same for the variants listed
        family: kind of model (default: from the trait's values); one of binomial, cox, gaussian, hinge
        event_name: column of events (1) and censorings (0) for a Cox model; the trait is the time
        sample_weights: table of sample weights: FID IID WEIGHT
        inverse_normal: replace a quantitative trait by the normal quantiles of its ranks
        no_input_missing_phenotype: take no number for a missing code, not even -9
        input_missing_phenotype: numbers that mean a missing trait or covariate, as -3,-1 (default: -9)
        real_values: numbers that look like codes but are real, or columns without codes

    Subsets (as in PLINK 2, applied in this order):
        keep: keep only the samples listed
        remove: drop the samples listed
        extract: keep only the variants listed
        exclude: drop the variants listed
        exclude_range: drop the variants in these ranges, each a line CHROM START END; the same as --exclude range
        chr: keep only these chromosomes, such as 1-22,X
        from_bp: with one --chr, keep the variants from here on
        to_bp: with one --chr, keep the variants up to here
        extract_range: keep only the variants in these ranges; the same as --extract range
        mind: drop samples that lack more than this share of their calls (0.1 if no value follows)
        geno: drop variants that lack more than this share of their calls (0.1 if no value follows)
        hwe: drop variants whose exact Hardy-Weinberg p-value is below this
        mach_r2_filter: drop variants whose imputation quality, INFO, is below this (0.1 if no value follows)
        maf: drop variants whose minor allele frequency is below this (0.01 if no value follows)
        mac: drop variants whose minor allele count is below this (default: 10; 1 keeps all that vary)

    Summary statistics (in place of a cohort, or beside one):
        sumstats: the table of each GWAS; a pattern such as chr{1:22} is one table
        ld: genotypes in any format that have the LD of the GWAS: one panel for all tables, or one for each
        n: samples of a GWAS, for all tables or for each (default: its N, or what its standard errors imply)

    Method:
        method: how variants are selected (default: lasso); one of adaptive, backward, bayes, best-subset, forward, l0, lasso, ols, relaxed, ridge, stepwise
        max_size: most variants that a search by size selects
        adaptive_power: the adaptive lasso divides a penalty by the first effect to this power (default: 1)
        ridge_solver: decompose, or use conjugate gradients (default: auto, the faster); one of auto, direct, cg
        refit: refit the selected variants without a penalty, for OUT.coefficients.tsv

    Bayesian selection (--method bayes):
        variant_features: numbers by variant, such as annotations or another study's p-values; their weight is learnt
        prevalence: share of cases in the population, to give the heritability on the liability scale
        max_sweeps: most sweeps over the genome, if the chains have not converged (default: 200)

    Penalty:
        penalty: mcp shrinks large effects less, and group selects whole genes or sets (default: lasso); one of group, lasso, mcp
        mcp_gamma: MCP does not shrink an effect above this many λ (default: 3)
        groups: table ID GROUP for --penalty group, in place of --genes
        l1_ratio: share α of the lasso in the penalty, 0 for ridge; CV chooses among several (default: 1)
        penalty_factors: table ID FACTOR; 1 by default, and 0 is unpenalised
        scale_power: penalise each effect by its variant's standard deviation to this power (default: 1)

    Filters (each runs inside every fold):
        screen_top: fit only the N variants that the filter ranks first; CV chooses among several
        filter: how to rank them (default: marginal); pcs regresses on N principal components; one of marginal, variance, f-score, mutual-information, iterated, forest, pcs
        forest_pool: variants that the marginal filter hands to the forest (default: 1000, or twice N if more)
        forest_trees: trees in the forest (default: 100)

    Non-additive terms (a model that selects one is scored by gwsel score, and not by PLINK):
        dominance: also offer each variant's heterozygosity
        interactions: also offer all products of the first K variants that each fit's lasso selects

    Grid (by default it goes on until the CV loss has clearly passed its minimum):
        n_lambda: number of λ, evenly spaced on a log scale
        lambda_min_ratio: last λ as a share of the smallest one that selects nothing
        lambdas: your own values of λ, one a line
        no_early_stop: fit every λ of the grid

    Cross-validation:
        folds: number of folds (default: 10)
        fold_file: table FID IID FOLD, in place of random folds
        select: least CV loss, the simplest model within one SE of it, or a criterion for a size (default: min); one of min, 1se, aic, bic, ebic
        seed: seed of all that is random (default: 1)

    Population structure and relatives:
        pcs: add the first K principal components as covariates (default: auto, those that are ancestry)
        kinship: plink2 .kin0 table, in place of the search for relatives
        kinship_cutoff: keep pairs of at least this kinship in one fold (default: 0.0884, second degree)
        ignore_relatives: draw the folds with no regard to relatives

    Stability selection:
        stability: count how often each variant is selected in B half-samples; 100 is usual
        stability_threshold: selection frequency from which a variant is stable (default: 0.75)
        stability_false: bound on the expected number of false stable variants (default: 1)

    Loci:
        fdr: false discovery rate among the confident loci (default: 0.05)
        genes: GFF3, GTF or BED file: adds each locus's overlapping and nearest genes

    Fine-mapping:
        no_fine_mapping: make no credible sets and no inclusion probabilities
        credible_level: the probability that a credible set holds its causal variant (default: 0.95)

    Many traits:
        batch: fit only the K-th of N equal parts of the traits, as in a job array (default: 1/1)

    Resources:
        threads: threads in all (default: the cores allotted)
        memory: memory budget in MiB, or with a unit such as 8G (default: nine tenths of the memory allotted)
        scheduler: share the work with this Dask cluster: its address, or its scheduler file
        tls_ca_file: certificate authority of a tls:// cluster
        tls_cert: your certificate for that cluster
        tls_key: its private key, unless --tls-cert holds that too
    """

def compare(
    genotypes: AnyGenotypes | None = None, pheno: Table | None = None, *,
    methods: Sequence[str] | Mapping[str, str | Mapping[str, Any]], out: FilePath | None = None,
    verbose: bool = False, scheme: str = 'nested', repeats: int = 1,
    split: str | Sequence[float] | None = None, random_sets: int = 0, bfile: FilePaths | None = None,
    pfile: FilePaths | None = None, vcf: FilePaths | None = None, bgen: FilePaths | None = None,
    sample: FilePaths | None = None, vcf_field: str = 'DS', chr_set: int | None = None,
    genome_build: str | None = None, pheno_name: str | Sequence[str] | None = None,
    covar: Tables | None = None, covar_name: str | Sequence[str] | None = None,
    categorical: str | Sequence[str] | None = None, condition: str | Sequence[str] | None = None,
    condition_list: IdList | None = None, family: str | None = None, event_name: str | None = None,
    sample_weights: Table | None = None, inverse_normal: bool = False,
    no_input_missing_phenotype: bool = False,
    input_missing_phenotype: float | str | Sequence[float | str] | None = None,
    real_values: float | str | Sequence[float | str] | None = None, keep: IdList | None = None,
    remove: IdList | None = None, extract: IdList | None = None, exclude: IdList | None = None,
    exclude_range: Tables | None = None, chr: str | int | Sequence[str | int] | None = None,
    from_bp: int | None = None, to_bp: int | None = None, extract_range: Tables | None = None,
    mind: float | None = None, geno: float | None = None, hwe: float | None = None,
    mach_r2_filter: float | None = None, maf: float | None = None, mac: float = 10,
    sumstats: Tables | None = None, ld: AnyGenotypes | Sequence[AnyGenotypes] | None = None,
    n: float | Sequence[float] | None = None, method: str = 'lasso', max_size: int | None = None,
    adaptive_power: float = 1.0, ridge_solver: str = 'auto', refit: bool = False,
    variant_features: Table | Mapping[str, float] | None = None, prevalence: float | None = None,
    max_sweeps: int = 200, penalty: str = 'lasso', mcp_gamma: float = 3.0,
    groups: Table | Mapping[str, str] | None = None, l1_ratio: float | str | Sequence[float] = 1.0,
    penalty_factors: Table | Mapping[str, float] | None = None, scale_power: float = 1.0,
    screen_top: int | str | Sequence[int] | None = None, filter: str | None = None,
    forest_pool: int | None = None, forest_trees: int = 100, dominance: bool = False,
    interactions: int | None = None, n_lambda: int | None = None, lambda_min_ratio: float | None = None,
    lambdas: Table | None = None, no_early_stop: bool = False, folds: int | None = None,
    fold_file: Table | None = None, select: str = 'min', seed: int = 1, pcs: int | str = 'auto',
    kinship: Table | None = None, kinship_cutoff: float = 0.0884, ignore_relatives: bool = False,
    stability: int = 0, stability_threshold: float = 0.75, stability_false: float = 1.0, fdr: float = 0.05,
    genes: FilePath | None = None, no_fine_mapping: bool = False, credible_level: float = 0.95,
    batch: str = '1/1', threads: int | None = None, memory: str | int | None = None,
    scheduler: Scheduler | None = None, tls_ca_file: FilePath | None = None, tls_cert: FilePath | None = None,
    tls_key: FilePath | None = None,
) -> Assessment:
    """Assess several methods on the same folds.

    `methods` holds texts such as `["lasso", "ols screen-top=10,100"]`, or keywords of `fit` under names of
    your own, such as `{"net": {"l1_ratio": 0.5}, "top 50": {"screen_top": 50}}`.

    Assessment:
        scheme: nested CV; plain CV, tuned on the folds it reports; train, validation and test; or leave-one-out (default: nested); one of nested, cv, split, loo
        repeats: draw the folds or the split this often (default: 1)
        split: shares of train, validation and test (default: 60,20,20)
        random_sets: rank each selected set among B random ones of like allele frequencies

    Genotypes (several files, or a pattern such as chr{1:22}, act as one):
        bfile: PLINK 1 files: PREFIX.bed, .bim and .fam
        pfile: PLINK 2 files: PREFIX.pgen, .pvar or .pvar.zst, and .psam
        vcf: VCF, bgzipped VCF or BCF
        bgen: BGEN; of two alleles, the first is the effect allele
        sample: the .sample of --bgen, one for all files or one each (default: the one beside it)
        vcf_field: DS takes a VCF's dosages (DS, HDS or GP) where it has them, and GT only its calls (default: DS); one of DS, GT
        chr_set: the species' pairs of autosomes, such as 26 for sheep; the next four numbers are X, Y, XY and MT (default: the file's ##chrSet, or else 22 unless the file contradicts it)
        genome_build: the build of the positions, such as GRCh38. It is only recorded

    Trait and covariates:
        pheno: table of traits (default: the .fam's sixth column)
        pheno_name: traits to analyse, as A,B or all (default: the table's only trait)
        covar: tables of covariates, which are never penalised
        covar_name: covariates to use, as A,B or PC1-PC10 (default: all)
        categorical: further covariates, whose values are categories even if they are numbers
        condition: variants whose copies are further covariates, as rs1,rs2
        condition_list: the same for the variants listed
        family: kind of model (default: from the trait's values); one of binomial, cox, gaussian, hinge
        event_name: column of events (1) and censorings (0) for a Cox model; the trait is the time
        sample_weights: table of sample weights: FID IID WEIGHT
        inverse_normal: replace a quantitative trait by the normal quantiles of its ranks
        no_input_missing_phenotype: take no number for a missing code, not even -9
        input_missing_phenotype: numbers that mean a missing trait or covariate, as -3,-1 (default: -9)
        real_values: numbers that look like codes but are real, or columns without codes

    Subsets (as in PLINK 2, applied in this order):
        keep: keep only the samples listed
        remove: drop the samples listed
        extract: keep only the variants listed
        exclude: drop the variants listed
        exclude_range: drop the variants in these ranges, each a line CHROM START END; the same as --exclude range
        chr: keep only these chromosomes, such as 1-22,X
        from_bp: with one --chr, keep the variants from here on
        to_bp: with one --chr, keep the variants up to here
        extract_range: keep only the variants in these ranges; the same as --extract range
        mind: drop samples that lack more than this share of their calls (0.1 if no value follows)
        geno: drop variants that lack more than this share of their calls (0.1 if no value follows)
        hwe: drop variants whose exact Hardy-Weinberg p-value is below this
        mach_r2_filter: drop variants whose imputation quality, INFO, is below this (0.1 if no value follows)
        maf: drop variants whose minor allele frequency is below this (0.01 if no value follows)
        mac: drop variants whose minor allele count is below this (default: 10; 1 keeps all that vary)

    Summary statistics (in place of a cohort, or beside one):
        sumstats: the table of each GWAS; a pattern such as chr{1:22} is one table
        ld: genotypes in any format that have the LD of the GWAS: one panel for all tables, or one for each
        n: samples of a GWAS, for all tables or for each (default: its N, or what its standard errors imply)

    Method:
        method: how variants are selected (default: lasso); one of adaptive, backward, bayes, best-subset, forward, l0, lasso, ols, relaxed, ridge, stepwise
        max_size: most variants that a search by size selects
        adaptive_power: the adaptive lasso divides a penalty by the first effect to this power (default: 1)
        ridge_solver: decompose, or use conjugate gradients (default: auto, the faster); one of auto, direct, cg
        refit: refit the selected variants without a penalty, for OUT.coefficients.tsv

    Bayesian selection (--method bayes):
        variant_features: numbers by variant, such as annotations or another study's p-values; their weight is learnt
        prevalence: share of cases in the population, to give the heritability on the liability scale
        max_sweeps: most sweeps over the genome, if the chains have not converged (default: 200)

    Penalty:
        penalty: mcp shrinks large effects less, and group selects whole genes or sets (default: lasso); one of group, lasso, mcp
        mcp_gamma: MCP does not shrink an effect above this many λ (default: 3)
        groups: table ID GROUP for --penalty group, in place of --genes
        l1_ratio: share α of the lasso in the penalty, 0 for ridge; CV chooses among several (default: 1)
        penalty_factors: table ID FACTOR; 1 by default, and 0 is unpenalised
        scale_power: penalise each effect by its variant's standard deviation to this power (default: 1)

    Filters (each runs inside every fold):
        screen_top: fit only the N variants that the filter ranks first; CV chooses among several
        filter: how to rank them (default: marginal); pcs regresses on N principal components; one of marginal, variance, f-score, mutual-information, iterated, forest, pcs
        forest_pool: variants that the marginal filter hands to the forest (default: 1000, or twice N if more)
        forest_trees: trees in the forest (default: 100)

    Non-additive terms (a model that selects one is scored by gwsel score, and not by PLINK):
        dominance: also offer each variant's heterozygosity
        interactions: also offer all products of the first K variants that each fit's lasso selects

    Grid (by default it goes on until the CV loss has clearly passed its minimum):
        n_lambda: number of λ, evenly spaced on a log scale
        lambda_min_ratio: last λ as a share of the smallest one that selects nothing
        lambdas: your own values of λ, one a line
        no_early_stop: fit every λ of the grid

    Cross-validation:
        folds: number of folds (default: 10)
        fold_file: table FID IID FOLD, in place of random folds
        select: least CV loss, the simplest model within one SE of it, or a criterion for a size (default: min); one of min, 1se, aic, bic, ebic
        seed: seed of all that is random (default: 1)

    Population structure and relatives:
        pcs: add the first K principal components as covariates (default: auto, those that are ancestry)
        kinship: plink2 .kin0 table, in place of the search for relatives
        kinship_cutoff: keep pairs of at least this kinship in one fold (default: 0.0884, second degree)
        ignore_relatives: draw the folds with no regard to relatives

    Stability selection:
        stability: count how often each variant is selected in B half-samples; 100 is usual
        stability_threshold: selection frequency from which a variant is stable (default: 0.75)
        stability_false: bound on the expected number of false stable variants (default: 1)

    Loci:
        fdr: false discovery rate among the confident loci (default: 0.05)
        genes: GFF3, GTF or BED file: adds each locus's overlapping and nearest genes

    Fine-mapping:
        no_fine_mapping: make no credible sets and no inclusion probabilities
        credible_level: the probability that a credible set holds its causal variant (default: 0.95)

    Many traits:
        batch: fit only the K-th of N equal parts of the traits, as in a job array (default: 1/1)

    Resources:
        threads: threads in all (default: the cores allotted)
        memory: memory budget in MiB, or with a unit such as 8G (default: nine tenths of the memory allotted)
        scheduler: share the work with this Dask cluster: its address, or its scheduler file
        tls_ca_file: certificate authority of a tls:// cluster
        tls_cert: your certificate for that cluster
        tls_key: its private key, unless --tls-cert holds that too
    """

def diagnose(
    genotypes: AnyGenotypes | None = None, pheno: Table | None = None, *, out: FilePath | None = None,
    verbose: bool = False, bfile: FilePaths | None = None, pfile: FilePaths | None = None,
    vcf: FilePaths | None = None, bgen: FilePaths | None = None, sample: FilePaths | None = None,
    vcf_field: str = 'DS', chr_set: int | None = None, genome_build: str | None = None,
    pheno_name: str | Sequence[str] | None = None, covar: Tables | None = None,
    covar_name: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None,
    condition: str | Sequence[str] | None = None, condition_list: IdList | None = None,
    family: str | None = None, event_name: str | None = None, sample_weights: Table | None = None,
    inverse_normal: bool = False, no_input_missing_phenotype: bool = False,
    input_missing_phenotype: float | str | Sequence[float | str] | None = None,
    real_values: float | str | Sequence[float | str] | None = None, keep: IdList | None = None,
    remove: IdList | None = None, extract: IdList | None = None, exclude: IdList | None = None,
    exclude_range: Tables | None = None, chr: str | int | Sequence[str | int] | None = None,
    from_bp: int | None = None, to_bp: int | None = None, extract_range: Tables | None = None,
    mind: float | None = None, geno: float | None = None, hwe: float | None = None,
    mach_r2_filter: float | None = None, maf: float | None = None, mac: float = 10,
    support: IdList | None = None, replicates: int = 10, causal: int | None = None, heritability: float = 0.5,
    penalty: str = 'lasso', mcp_gamma: float = 3.0, groups: Table | Mapping[str, str] | None = None,
    l1_ratio: float | str | Sequence[float] = 1.0, penalty_factors: Table | Mapping[str, float] | None = None,
    scale_power: float = 1.0, n_lambda: int | None = None, lambda_min_ratio: float | None = None,
    lambdas: Table | None = None, no_early_stop: bool = False, folds: int | None = None,
    fold_file: Table | None = None, select: str = 'min', seed: int = 1, pcs: int | str = 'auto',
    kinship: Table | None = None, kinship_cutoff: float = 0.0884, ignore_relatives: bool = False,
    threads: int | None = None, memory: str | int | None = None, scheduler: Scheduler | None = None,
    tls_ca_file: FilePath | None = None, tls_cert: FilePath | None = None, tls_key: FilePath | None = None,
) -> Diagnostics:
    """Examine a fit's degrees of freedom, shrinkage, overfitting, bias and variance.

    One trait is cross-validated as in `fit`, whose `genotypes`, `out` and `verbose` these are.

    Genotypes (several files, or a pattern such as chr{1:22}, act as one):
        bfile: PLINK 1 files: PREFIX.bed, .bim and .fam
        pfile: PLINK 2 files: PREFIX.pgen, .pvar or .pvar.zst, and .psam
        vcf: VCF, bgzipped VCF or BCF
        bgen: BGEN; of two alleles, the first is the effect allele
        sample: the .sample of --bgen, one for all files or one each (default: the one beside it)
        vcf_field: DS takes a VCF's dosages (DS, HDS or GP) where it has them, and GT only its calls (default: DS); one of DS, GT
        chr_set: the species' pairs of autosomes, such as 26 for sheep; the next four numbers are X, Y, XY and MT (default: the file's ##chrSet, or else 22 unless the file contradicts it)
        genome_build: the build of the positions, such as GRCh38. It is only recorded

    Trait and covariates:
        pheno: table of traits (default: the .fam's sixth column)
        pheno_name: traits to analyse, as A,B or all (default: the table's only trait)
        covar: tables of covariates, which are never penalised
        covar_name: covariates to use, as A,B or PC1-PC10 (default: all)
        categorical: further covariates, whose values are categories even if they are numbers
        condition: variants whose copies are further covariates, as rs1,rs2
        condition_list: the same for the variants listed
        family: kind of model (default: from the trait's values); one of binomial, cox, gaussian, hinge
        event_name: column of events (1) and censorings (0) for a Cox model; the trait is the time
        sample_weights: table of sample weights: FID IID WEIGHT
        inverse_normal: replace a quantitative trait by the normal quantiles of its ranks
        no_input_missing_phenotype: take no number for a missing code, not even -9
        input_missing_phenotype: numbers that mean a missing trait or covariate, as -3,-1 (default: -9)
        real_values: numbers that look like codes but are real, or columns without codes

    Subsets (as in PLINK 2, applied in this order):
        keep: keep only the samples listed
        remove: drop the samples listed
        extract: keep only the variants listed
        exclude: drop the variants listed
        exclude_range: drop the variants in these ranges, each a line CHROM START END; the same as --exclude range
        chr: keep only these chromosomes, such as 1-22,X
        from_bp: with one --chr, keep the variants from here on
        to_bp: with one --chr, keep the variants up to here
        extract_range: keep only the variants in these ranges; the same as --extract range
        mind: drop samples that lack more than this share of their calls (0.1 if no value follows)
        geno: drop variants that lack more than this share of their calls (0.1 if no value follows)
        hwe: drop variants whose exact Hardy-Weinberg p-value is below this
        mach_r2_filter: drop variants whose imputation quality, INFO, is below this (0.1 if no value follows)
        maf: drop variants whose minor allele frequency is below this (0.01 if no value follows)
        mac: drop variants whose minor allele count is below this (default: 10; 1 keeps all that vary)

    Diagnostics:
        support: variants for the irrepresentable condition: IDs, or a table ID BETA (default: the chosen model)
        replicates: simulated traits for bias and variance; 0 for none (default: 10)
        causal: causal variants of those traits (default: 20, or a quarter of the variants if that is fewer)
        heritability: their heritability (default: 0.5)

    Penalty:
        penalty: mcp shrinks large effects less, and group selects whole genes or sets (default: lasso); one of group, lasso, mcp
        mcp_gamma: MCP does not shrink an effect above this many λ (default: 3)
        groups: table ID GROUP for --penalty group, in place of --genes
        l1_ratio: share α of the lasso in the penalty, 0 for ridge; CV chooses among several (default: 1)
        penalty_factors: table ID FACTOR; 1 by default, and 0 is unpenalised
        scale_power: penalise each effect by its variant's standard deviation to this power (default: 1)

    Grid (by default it goes on until the CV loss has clearly passed its minimum):
        n_lambda: number of λ, evenly spaced on a log scale
        lambda_min_ratio: last λ as a share of the smallest one that selects nothing
        lambdas: your own values of λ, one a line
        no_early_stop: fit every λ of the grid

    Cross-validation:
        folds: number of folds (default: 10)
        fold_file: table FID IID FOLD, in place of random folds
        select: least CV loss, the simplest model within one SE of it, or a criterion for a size (default: min); one of min, 1se, aic, bic, ebic
        seed: seed of all that is random (default: 1)

    Population structure and relatives:
        pcs: add the first K principal components as covariates (default: auto, those that are ancestry)
        kinship: plink2 .kin0 table, in place of the search for relatives
        kinship_cutoff: keep pairs of at least this kinship in one fold (default: 0.0884, second degree)
        ignore_relatives: draw the folds with no regard to relatives

    Resources:
        threads: threads in all (default: the cores allotted)
        memory: memory budget in MiB, or with a unit such as 8G (default: nine tenths of the memory allotted)
        scheduler: share the work with this Dask cluster: its address, or its scheduler file
        tls_ca_file: certificate authority of a tls:// cluster
        tls_cert: your certificate for that cluster
        tls_key: its private key, unless --tls-cert holds that too
    """

@overload
def scan(
    genotypes: AnyGenotypes | None = None, pheno: Table | None = None, *, out: FilePath | None = None,
    verbose: bool = False, bfile: FilePaths | None = None, pfile: FilePaths | None = None,
    vcf: FilePaths | None = None, bgen: FilePaths | None = None, sample: FilePaths | None = None,
    vcf_field: str = 'DS', chr_set: int | None = None, genome_build: str | None = None,
    pheno_name: Literal["all"] | list[str] | tuple[str, ...], covar: Tables | None = None,
    covar_name: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None,
    condition: str | Sequence[str] | None = None, condition_list: IdList | None = None,
    family: str | None = None, event_name: str | None = None, sample_weights: Table | None = None,
    inverse_normal: bool = False, no_input_missing_phenotype: bool = False,
    input_missing_phenotype: float | str | Sequence[float | str] | None = None,
    real_values: float | str | Sequence[float | str] | None = None, keep: IdList | None = None,
    remove: IdList | None = None, extract: IdList | None = None, exclude: IdList | None = None,
    exclude_range: Tables | None = None, chr: str | int | Sequence[str | int] | None = None,
    from_bp: int | None = None, to_bp: int | None = None, extract_range: Tables | None = None,
    mind: float | None = None, geno: float | None = None, hwe: float | None = None,
    mach_r2_filter: float | None = None, maf: float | None = None, mac: float = 10, test: str = 'mixed',
    seed: int = 1, pcs: int | str = 'auto', kinship: Table | None = None, kinship_cutoff: float = 0.0884,
    ignore_relatives: bool = False, batch: str = '1/1', model: Fits | None = None,
    no_fine_mapping: bool = False, credible_level: float = 0.95, genes: FilePath | None = None,
    threads: int | None = None, memory: str | int | None = None, scheduler: Scheduler | None = None,
    tls_ca_file: FilePath | None = None, tls_cert: FilePath | None = None, tls_key: FilePath | None = None,
) -> dict[str, ScanResult]: ...
@overload
def scan(
    genotypes: AnyGenotypes | None = None, pheno: Table | None = None, *, out: FilePath | None = None,
    verbose: bool = False, bfile: FilePaths | None = None, pfile: FilePaths | None = None,
    vcf: FilePaths | None = None, bgen: FilePaths | None = None, sample: FilePaths | None = None,
    vcf_field: str = 'DS', chr_set: int | None = None, genome_build: str | None = None,
    pheno_name: str | None = None, covar: Tables | None = None, covar_name: str | Sequence[str] | None = None,
    categorical: str | Sequence[str] | None = None, condition: str | Sequence[str] | None = None,
    condition_list: IdList | None = None, family: str | None = None, event_name: str | None = None,
    sample_weights: Table | None = None, inverse_normal: bool = False,
    no_input_missing_phenotype: bool = False,
    input_missing_phenotype: float | str | Sequence[float | str] | None = None,
    real_values: float | str | Sequence[float | str] | None = None, keep: IdList | None = None,
    remove: IdList | None = None, extract: IdList | None = None, exclude: IdList | None = None,
    exclude_range: Tables | None = None, chr: str | int | Sequence[str | int] | None = None,
    from_bp: int | None = None, to_bp: int | None = None, extract_range: Tables | None = None,
    mind: float | None = None, geno: float | None = None, hwe: float | None = None,
    mach_r2_filter: float | None = None, maf: float | None = None, mac: float = 10, test: str = 'mixed',
    seed: int = 1, pcs: int | str = 'auto', kinship: Table | None = None, kinship_cutoff: float = 0.0884,
    ignore_relatives: bool = False, batch: str = '1/1', model: Fits | None = None,
    no_fine_mapping: bool = False, credible_level: float = 0.95, genes: FilePath | None = None,
    threads: int | None = None, memory: str | int | None = None, scheduler: Scheduler | None = None,
    tls_ca_file: FilePath | None = None, tls_cert: FilePath | None = None, tls_key: FilePath | None = None,
) -> ScanResult:
    """Test each variant against the trait, given the covariates and what the other chromosomes predict.

    Several traits give a dict by trait. If one of them is faulty, its error is raised once the others are
    saved. With a `model`, the genotypes are streamed. Then, and with several traits and an `out`, a result reads
    its table from its file when asked for it.
    `genotypes`, `out` and `verbose` are as in `fit`.

    Genotypes (several files, or a pattern such as chr{1:22}, act as one):
        bfile: PLINK 1 files: PREFIX.bed, .bim and .fam
        pfile: PLINK 2 files: PREFIX.pgen, .pvar or .pvar.zst, and .psam
        vcf: VCF, bgzipped VCF or BCF
        bgen: BGEN; of two alleles, the first is the effect allele
        sample: the .sample of --bgen, one for all files or one each (default: the one beside it)
        vcf_field: DS takes a VCF's dosages (DS, HDS or GP) where it has them, and GT only its calls (default: DS); one of DS, GT
        chr_set: the species' pairs of autosomes, such as 26 for sheep; the next four numbers are X, Y, XY and MT (default: the file's ##chrSet, or else 22 unless the file contradicts it)
        genome_build: the build of the positions, such as GRCh38. It is only recorded

    Trait and covariates:
        pheno: table of traits (default: the .fam's sixth column)
        pheno_name: traits to analyse, as A,B or all (default: the table's only trait)
        covar: tables of covariates, which are never penalised
        covar_name: covariates to use, as A,B or PC1-PC10 (default: all)
        categorical: further covariates, whose values are categories even if they are numbers
        condition: variants whose copies are further covariates, as rs1,rs2
        condition_list: the same for the variants listed
        family: kind of model (default: from the trait's values); one of binomial, cox, gaussian, hinge
        event_name: column of events (1) and censorings (0) for a Cox model; the trait is the time
        sample_weights: table of sample weights: FID IID WEIGHT
        inverse_normal: replace a quantitative trait by the normal quantiles of its ranks
        no_input_missing_phenotype: take no number for a missing code, not even -9
        input_missing_phenotype: numbers that mean a missing trait or covariate, as -3,-1 (default: -9)
        real_values: numbers that look like codes but are real, or columns without codes

    Subsets (as in PLINK 2, applied in this order):
        keep: keep only the samples listed
        remove: drop the samples listed
        extract: keep only the variants listed
        exclude: drop the variants listed
        exclude_range: drop the variants in these ranges, each a line CHROM START END; the same as --exclude range
        chr: keep only these chromosomes, such as 1-22,X
        from_bp: with one --chr, keep the variants from here on
        to_bp: with one --chr, keep the variants up to here
        extract_range: keep only the variants in these ranges; the same as --extract range
        mind: drop samples that lack more than this share of their calls (0.1 if no value follows)
        geno: drop variants that lack more than this share of their calls (0.1 if no value follows)
        hwe: drop variants whose exact Hardy-Weinberg p-value is below this
        mach_r2_filter: drop variants whose imputation quality, INFO, is below this (0.1 if no value follows)
        maf: drop variants whose minor allele frequency is below this (0.01 if no value follows)
        mac: drop variants whose minor allele count is below this (default: 10; 1 keeps all that vary)

    The test:
        test: beside a background of the other chromosomes, or as plink2 --glm (default: mixed); one of mixed, plain
        seed: seed of all that is random (default: 1)

    Population structure and relatives:
        pcs: add the first K principal components as covariates (default: auto, those that are ancestry)
        kinship: plink2 .kin0 table, in place of the search for relatives
        kinship_cutoff: keep pairs of at least this kinship in one fold (default: 0.0884, second degree)
        ignore_relatives: draw the folds with no regard to relatives

    Imputed data:
        batch: with --model, test only the K-th of N parts of the genome, as in a job array (default: 1/1)
        model: test against the backgrounds of the fits that had these --out, with their traits, and stream the genotypes

    Regions and credible sets:
        no_fine_mapping: make no credible sets and no inclusion probabilities
        credible_level: the probability that a credible set holds its causal variant (default: 0.95)
        genes: GFF3, GTF or BED file: adds each region's overlapping and nearest genes

    Resources:
        threads: threads in all (default: the cores allotted)
        memory: memory budget in MiB, or with a unit such as 8G (default: nine tenths of the memory allotted)
        scheduler: share the work with this Dask cluster: its address, or its scheduler file
        tls_ca_file: certificate authority of a tls:// cluster
        tls_cert: your certificate for that cluster
        tls_key: its private key, unless --tls-cert holds that too
    """

@overload
def cis(
    genotypes: FilePaths | Genotypes | None = None, pheno: Table | None = None, *,
    out: FilePath | None = None, verbose: bool = False, bfile: FilePaths | None = None,
    pfile: FilePaths | None = None, vcf: FilePaths | None = None, bgen: FilePaths | None = None,
    sample: FilePaths | None = None, vcf_field: str = 'DS', chr_set: int | None = None,
    genome_build: str | None = None, pheno_name: Literal["all"] | list[str] | tuple[str, ...],
    genes: FilePath | None = None, window: int = 1000000, covar: Tables | None = None,
    covar_name: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None,
    inverse_normal: bool = False, no_input_missing_phenotype: bool = False,
    input_missing_phenotype: float | str | Sequence[float | str] | None = None,
    real_values: float | str | Sequence[float | str] | None = None, keep: IdList | None = None,
    remove: IdList | None = None, extract: IdList | None = None, exclude: IdList | None = None,
    exclude_range: Tables | None = None, chr: str | int | Sequence[str | int] | None = None,
    from_bp: int | None = None, to_bp: int | None = None, extract_range: Tables | None = None,
    mind: float | None = None, geno: float | None = None, hwe: float | None = None,
    mach_r2_filter: float | None = None, maf: float | None = None, mac: float = 10, method: str = 'lasso',
    max_size: int | None = None, l1_ratio: float | str | Sequence[float] | None = None,
    scale_power: float = 1.0, n_lambda: int | None = None, lambda_min_ratio: float | None = None,
    lambdas: Table | None = None, no_early_stop: bool = False, folds: int | None = None,
    fold_file: Table | None = None, select: str = 'min', seed: int = 1, pcs: int | str = 'auto',
    kinship: Table | None = None, kinship_cutoff: float = 0.0884, ignore_relatives: bool = False,
    no_fine_mapping: bool = False, credible_level: float = 0.95, batch: str = '1/1',
    threads: int | None = None, memory: str | int | None = None, scheduler: Scheduler | None = None,
    tls_ca_file: FilePath | None = None, tls_cert: FilePath | None = None, tls_key: FilePath | None = None,
) -> None: ...
@overload
def cis(
    genotypes: FilePaths | Genotypes | None = None, pheno: Table | None = None, *,
    out: FilePath | None = None, verbose: bool = False, bfile: FilePaths | None = None,
    pfile: FilePaths | None = None, vcf: FilePaths | None = None, bgen: FilePaths | None = None,
    sample: FilePaths | None = None, vcf_field: str = 'DS', chr_set: int | None = None,
    genome_build: str | None = None, pheno_name: str | None = None, genes: FilePath | None = None,
    window: int = 1000000, covar: Tables | None = None, covar_name: str | Sequence[str] | None = None,
    categorical: str | Sequence[str] | None = None, inverse_normal: bool = False,
    no_input_missing_phenotype: bool = False,
    input_missing_phenotype: float | str | Sequence[float | str] | None = None,
    real_values: float | str | Sequence[float | str] | None = None, keep: IdList | None = None,
    remove: IdList | None = None, extract: IdList | None = None, exclude: IdList | None = None,
    exclude_range: Tables | None = None, chr: str | int | Sequence[str | int] | None = None,
    from_bp: int | None = None, to_bp: int | None = None, extract_range: Tables | None = None,
    mind: float | None = None, geno: float | None = None, hwe: float | None = None,
    mach_r2_filter: float | None = None, maf: float | None = None, mac: float = 10, method: str = 'lasso',
    max_size: int | None = None, l1_ratio: float | str | Sequence[float] | None = None,
    scale_power: float = 1.0, n_lambda: int | None = None, lambda_min_ratio: float | None = None,
    lambdas: Table | None = None, no_early_stop: bool = False, folds: int | None = None,
    fold_file: Table | None = None, select: str = 'min', seed: int = 1, pcs: int | str = 'auto',
    kinship: Table | None = None, kinship_cutoff: float = 0.0884, ignore_relatives: bool = False,
    no_fine_mapping: bool = False, credible_level: float = 0.95, batch: str = '1/1',
    threads: int | None = None, memory: str | int | None = None, scheduler: Scheduler | None = None,
    tls_ca_file: FilePath | None = None, tls_cert: FilePath | None = None, tls_key: FilePath | None = None,
) -> CisResult:
    """Test, model and fine-map each of many genes or proteins on the variants around it.

    `genotypes`, `out` and `verbose` are as in `fit`. A job of a `batch` gives None, unless it is the last to end.

    Genotypes (several files, or a pattern such as chr{1:22}, act as one):
        bfile: PLINK 1 files: PREFIX.bed, .bim and .fam
        pfile: PLINK 2 files: PREFIX.pgen, .pvar or .pvar.zst, and .psam
        vcf: VCF, bgzipped VCF or BCF
        bgen: BGEN; of two alleles, the first is the effect allele
        sample: the .sample of --bgen, one for all files or one each (default: the one beside it)
        vcf_field: DS takes a VCF's dosages (DS, HDS or GP) where it has them, and GT only its calls (default: DS); one of DS, GT
        chr_set: the species' pairs of autosomes, such as 26 for sheep; the next four numbers are X, Y, XY and MT (default: the file's ##chrSet, or else 22 unless the file contradicts it)
        genome_build: the build of the positions, such as GRCh38. It is only recorded

    Genes and covariates (a table may have a row or a column for each sample):
        pheno: phenotype BED, or with --genes a table of traits
        pheno_name: genes to analyse (default: all)
        genes: GFF3, GTF or BED file with the positions of the traits
        window: take the variants within so many bases of a gene (default: 1000000)
        covar: tables of covariates, which are never penalised
        covar_name: covariates to use, as A,B or PC1-PC10 (default: all)
        categorical: further covariates, whose values are categories even if they are numbers
        inverse_normal: replace a quantitative trait by the normal quantiles of its ranks
        no_input_missing_phenotype: take no number for a missing code, not even -9
        input_missing_phenotype: numbers that mean a missing trait or covariate, as -3,-1 (default: -9)
        real_values: numbers that look like codes but are real, or columns without codes

    Subsets (as in PLINK 2, applied in this order):
        keep: keep only the samples listed
        remove: drop the samples listed
        extract: keep only the variants listed
        exclude: drop the variants listed
        exclude_range: drop the variants in these ranges, each a line CHROM START END; the same as --exclude range
        chr: keep only these chromosomes, such as 1-22,X
        from_bp: with one --chr, keep the variants from here on
        to_bp: with one --chr, keep the variants up to here
        extract_range: keep only the variants in these ranges; the same as --extract range
        mind: drop samples that lack more than this share of their calls (0.1 if no value follows)
        geno: drop variants that lack more than this share of their calls (0.1 if no value follows)
        hwe: drop variants whose exact Hardy-Weinberg p-value is below this
        mach_r2_filter: drop variants whose imputation quality, INFO, is below this (0.1 if no value follows)
        maf: drop variants whose minor allele frequency is below this (0.01 if no value follows)
        mac: drop variants whose minor allele count is below this (default: 10; 1 keeps all that vary)

    Each gene's model:
        method: how variants are selected (default: lasso); one of adaptive, backward, bayes, best-subset, forward, l0, lasso, ols, relaxed, ridge, stepwise
        max_size: most variants that a search by size selects
        l1_ratio: share α of the lasso in the penalty; CV chooses among several (default: 0.5)
        scale_power: penalise each effect by its variant's standard deviation to this power (default: 1)

    Grid (by default it goes on until the CV loss has clearly passed its minimum):
        n_lambda: number of λ, evenly spaced on a log scale
        lambda_min_ratio: last λ as a share of the smallest one that selects nothing
        lambdas: your own values of λ, one a line
        no_early_stop: fit every λ of the grid

    Cross-validation:
        folds: number of folds (default: 10)
        fold_file: table FID IID FOLD, in place of random folds
        select: least CV loss, the simplest model within one SE of it, or a criterion for a size (default: min); one of min, 1se, aic, bic, ebic
        seed: seed of all that is random (default: 1)

    Population structure and relatives:
        pcs: add the first K principal components as covariates (default: auto, those that are ancestry)
        kinship: plink2 .kin0 table, in place of the search for relatives
        kinship_cutoff: keep pairs of at least this kinship in one fold (default: 0.0884, second degree)
        ignore_relatives: draw the folds with no regard to relatives

    Fine-mapping:
        no_fine_mapping: make no credible sets and no inclusion probabilities
        credible_level: the probability that a credible set holds its causal variant (default: 0.95)

    Many jobs:
        batch: analyse only the K-th of N parts of the genes, as in a job array (default: 1/1)

    Resources:
        threads: threads in all (default: the cores allotted)
        memory: memory budget in MiB, or with a unit such as 8G (default: nine tenths of the memory allotted)
        scheduler: share the work with this Dask cluster: its address, or its scheduler file
        tls_ca_file: certificate authority of a tls:// cluster
        tls_cert: your certificate for that cluster
        tls_key: its private key, unless --tls-cert holds that too
    """

def epistasis(
    genotypes: AnyGenotypes | None = None, pheno: Table | None = None, *, out: FilePath | None = None,
    verbose: bool = False, bfile: FilePaths | None = None, pfile: FilePaths | None = None,
    vcf: FilePaths | None = None, bgen: FilePaths | None = None, sample: FilePaths | None = None,
    vcf_field: str = 'DS', chr_set: int | None = None, genome_build: str | None = None,
    pheno_name: str | Sequence[str] | None = None, covar: Tables | None = None,
    covar_name: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None,
    condition: str | Sequence[str] | None = None, condition_list: IdList | None = None,
    family: str | None = None, event_name: str | None = None, sample_weights: Table | None = None,
    inverse_normal: bool = False, no_input_missing_phenotype: bool = False,
    input_missing_phenotype: float | str | Sequence[float | str] | None = None,
    real_values: float | str | Sequence[float | str] | None = None, keep: IdList | None = None,
    remove: IdList | None = None, extract: IdList | None = None, exclude: IdList | None = None,
    exclude_range: Tables | None = None, chr: str | int | Sequence[str | int] | None = None,
    from_bp: int | None = None, to_bp: int | None = None, extract_range: Tables | None = None,
    mind: float | None = None, geno: float | None = None, hwe: float | None = None,
    mach_r2_filter: float | None = None, maf: float | None = None, mac: float = 10,
    focus: IdList | None = None, gap: float = 1000.0, max_r2: float = 0.1, screen_p: float | None = None,
    threads: int | None = None, memory: str | int | None = None,
) -> EpistasisResult:
    """Test pairs of variants for interaction, given both main effects and the covariates.

    `genotypes`, `out` and `verbose` are as in `fit`.

    Genotypes (several files, or a pattern such as chr{1:22}, act as one):
        bfile: PLINK 1 files: PREFIX.bed, .bim and .fam
        pfile: PLINK 2 files: PREFIX.pgen, .pvar or .pvar.zst, and .psam
        vcf: VCF, bgzipped VCF or BCF
        bgen: BGEN; of two alleles, the first is the effect allele
        sample: the .sample of --bgen, one for all files or one each (default: the one beside it)
        vcf_field: DS takes a VCF's dosages (DS, HDS or GP) where it has them, and GT only its calls (default: DS); one of DS, GT
        chr_set: the species' pairs of autosomes, such as 26 for sheep; the next four numbers are X, Y, XY and MT (default: the file's ##chrSet, or else 22 unless the file contradicts it)
        genome_build: the build of the positions, such as GRCh38. It is only recorded

    Trait and covariates:
        pheno: table of traits (default: the .fam's sixth column)
        pheno_name: traits to analyse, as A,B or all (default: the table's only trait)
        covar: tables of covariates, which are never penalised
        covar_name: covariates to use, as A,B or PC1-PC10 (default: all)
        categorical: further covariates, whose values are categories even if they are numbers
        condition: variants whose copies are further covariates, as rs1,rs2
        condition_list: the same for the variants listed
        family: kind of model (default: from the trait's values); one of binomial, cox, gaussian, hinge
        event_name: column of events (1) and censorings (0) for a Cox model; the trait is the time
        sample_weights: table of sample weights: FID IID WEIGHT
        inverse_normal: replace a quantitative trait by the normal quantiles of its ranks
        no_input_missing_phenotype: take no number for a missing code, not even -9
        input_missing_phenotype: numbers that mean a missing trait or covariate, as -3,-1 (default: -9)
        real_values: numbers that look like codes but are real, or columns without codes

    Subsets (as in PLINK 2, applied in this order):
        keep: keep only the samples listed
        remove: drop the samples listed
        extract: keep only the variants listed
        exclude: drop the variants listed
        exclude_range: drop the variants in these ranges, each a line CHROM START END; the same as --exclude range
        chr: keep only these chromosomes, such as 1-22,X
        from_bp: with one --chr, keep the variants from here on
        to_bp: with one --chr, keep the variants up to here
        extract_range: keep only the variants in these ranges; the same as --extract range
        mind: drop samples that lack more than this share of their calls (0.1 if no value follows)
        geno: drop variants that lack more than this share of their calls (0.1 if no value follows)
        hwe: drop variants whose exact Hardy-Weinberg p-value is below this
        mach_r2_filter: drop variants whose imputation quality, INFO, is below this (0.1 if no value follows)
        maf: drop variants whose minor allele frequency is below this (0.01 if no value follows)
        mac: drop variants whose minor allele count is below this (default: 10; 1 keeps all that vary)

    Pairs:
        focus: test only the pairs that hold a variant listed here
        gap: skip pairs that are less than this many kb apart (default: 1000)
        max_r2: skip pairs whose r² is above this (default: 0.1)
        screen_p: the screen's p-value at which a pair gets the exact test (default: 100 over all pairs)

    Resources:
        threads: threads in all (default: the cores allotted)
        memory: memory budget in MiB, or with a unit such as 8G (default: nine tenths of the memory allotted)
    """

def pca(
    genotypes: AnyGenotypes | None = None, *, out: FilePath | None = None, verbose: bool = False,
    bfile: FilePaths | None = None, pfile: FilePaths | None = None, vcf: FilePaths | None = None,
    bgen: FilePaths | None = None, sample: FilePaths | None = None, vcf_field: str = 'DS',
    chr_set: int | None = None, genome_build: str | None = None, keep: IdList | None = None,
    remove: IdList | None = None, extract: IdList | None = None, exclude: IdList | None = None,
    exclude_range: Tables | None = None, chr: str | int | Sequence[str | int] | None = None,
    from_bp: int | None = None, to_bp: int | None = None, extract_range: Tables | None = None,
    mind: float | None = None, geno: float | None = None, hwe: float | None = None,
    mach_r2_filter: float | None = None, maf: float | None = None, mac: float = 10, pcs: int | str = 'auto',
    kinship: Table | None = None, seed: int = 1, threads: int | None = None, memory: str | int | None = None,
    scheduler: Scheduler | None = None, tls_ca_file: FilePath | None = None, tls_cert: FilePath | None = None,
    tls_key: FilePath | None = None,
) -> PcaResult:
    """Find the principal components of the genotypes, and say which are ancestry.

    `genotypes`, `out` and `verbose` are as in `fit`.

    Genotypes (several files, or a pattern such as chr{1:22}, act as one):
        bfile: PLINK 1 files: PREFIX.bed, .bim and .fam
        pfile: PLINK 2 files: PREFIX.pgen, .pvar or .pvar.zst, and .psam
        vcf: VCF, bgzipped VCF or BCF
        bgen: BGEN; of two alleles, the first is the effect allele
        sample: the .sample of --bgen, one for all files or one each (default: the one beside it)
        vcf_field: DS takes a VCF's dosages (DS, HDS or GP) where it has them, and GT only its calls (default: DS); one of DS, GT
        chr_set: the species' pairs of autosomes, such as 26 for sheep; the next four numbers are X, Y, XY and MT (default: the file's ##chrSet, or else 22 unless the file contradicts it)
        genome_build: the build of the positions, such as GRCh38. It is only recorded

    Subsets (as in PLINK 2, applied in this order):
        keep: keep only the samples listed
        remove: drop the samples listed
        extract: keep only the variants listed
        exclude: drop the variants listed
        exclude_range: drop the variants in these ranges, each a line CHROM START END; the same as --exclude range
        chr: keep only these chromosomes, such as 1-22,X
        from_bp: with one --chr, keep the variants from here on
        to_bp: with one --chr, keep the variants up to here
        extract_range: keep only the variants in these ranges; the same as --extract range
        mind: drop samples that lack more than this share of their calls (0.1 if no value follows)
        geno: drop variants that lack more than this share of their calls (0.1 if no value follows)
        hwe: drop variants whose exact Hardy-Weinberg p-value is below this
        mach_r2_filter: drop variants whose imputation quality, INFO, is below this (0.1 if no value follows)
        maf: drop variants whose minor allele frequency is below this (0.01 if no value follows)
        mac: drop variants whose minor allele count is below this (default: 10; 1 keeps all that vary)

    Principal components:
        pcs: write the first K components (default: auto, those that are ancestry, and 10 at least)
        kinship: plink2 .kin0 table, in place of the search for relatives
        seed: seed of all that is random (default: 1)

    Resources:
        threads: threads in all (default: the cores allotted)
        memory: memory budget in MiB, or with a unit such as 8G (default: nine tenths of the memory allotted)
        scheduler: share the work with this Dask cluster: its address, or its scheduler file
        tls_ca_file: certificate authority of a tls:// cluster
        tls_cert: your certificate for that cluster
        tls_key: its private key, unless --tls-cert holds that too
    """

def score(
    model: Models, genotypes: AnyGenotypes | None = None, pheno: Table | None = None, *,
    out: FilePath | None = None, verbose: bool = False, bfile: FilePaths | None = None,
    pfile: FilePaths | None = None, vcf: FilePaths | None = None, bgen: FilePaths | None = None,
    sample: FilePaths | None = None, vcf_field: str = 'DS', chr_set: int | None = None,
    genome_build: str | None = None, keep: IdList | None = None, remove: IdList | None = None,
    match_by: str = 'auto', same_strand: bool = False, min_matched: float | None = None,
    threads: int | None = None, memory: str | int | None = None,
    pheno_name: str | Sequence[str] | None = None, covar: Tables | None = None,
    covar_name: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None,
    condition: str | Sequence[str] | None = None, condition_list: IdList | None = None,
    family: str | None = None, event_name: str | None = None, sample_weights: Table | None = None,
    inverse_normal: bool = False, no_input_missing_phenotype: bool = False,
    input_missing_phenotype: float | str | Sequence[float | str] | None = None,
    real_values: float | str | Sequence[float | str] | None = None, prevalence: float | None = None,
    pcs: int | str = 'auto', training_genotypes: AnyGenotypes | None = None, ignore_relatives: bool = False,
) -> ScoreResult:
    """Apply fitted models or PGS Catalog scoring files to a cohort.

    `model` is a fit, its saved prefix, a table of weights or a scoring file, or several of them, which take one pass
    over the genotypes. With a trait, `summary["evaluation"]` says how well the score predicts it beside the
    covariates and ancestry; for several, the table `models` does. `genotypes`, `out` and `verbose` are as in `fit`.

    Genotypes (several files, or a pattern such as chr{1:22}, act as one):
        bfile: PLINK 1 files: PREFIX.bed, .bim and .fam
        pfile: PLINK 2 files: PREFIX.pgen, .pvar or .pvar.zst, and .psam
        vcf: VCF, bgzipped VCF or BCF
        bgen: BGEN; of two alleles, the first is the effect allele
        sample: the .sample of --bgen, one for all files or one each (default: the one beside it)
        vcf_field: DS takes a VCF's dosages (DS, HDS or GP) where it has them, and GT only its calls (default: DS); one of DS, GT
        chr_set: the species' pairs of autosomes, such as 26 for sheep; the next four numbers are X, Y, XY and MT (default: the file's ##chrSet, or else 22 unless the file contradicts it)
        genome_build: the build of the positions, such as GRCh38. It is only recorded

    Samples:
        keep: score only the samples listed
        remove: drop the samples listed

    Matching the model's variants:
        match_by: what names a variant, beside its alleles (default: its position, or its ID if the builds differ); one of auto, position, id
        same_strand: the genotypes are on the model's strand: flip nothing, keep A/T and C/G
        min_matched: refuse if the variants found carry less than this share of the score's variance (default: 0.75, or 1 for a model fitted on an array)

    Resources:
        threads: threads in all (default: the cores allotted)
        memory: memory budget in MiB, or with a unit such as 8G (default: nine tenths of the memory allotted)

    Trait and covariates:
        pheno: table of traits (default: the .fam's sixth column)
        pheno_name: traits to analyse, as A,B or all (default: the table's only trait)
        covar: tables of covariates, which are never penalised
        covar_name: covariates to use, as A,B or PC1-PC10 (default: all)
        categorical: further covariates, whose values are categories even if they are numbers
        condition: variants whose copies are further covariates, as rs1,rs2
        condition_list: the same for the variants listed
        family: kind of model (default: from the trait's values); one of binomial, cox, gaussian, hinge
        event_name: column of events (1) and censorings (0) for a Cox model; the trait is the time
        sample_weights: table of sample weights: FID IID WEIGHT
        inverse_normal: replace a quantitative trait by the normal quantiles of its ranks
        no_input_missing_phenotype: take no number for a missing code, not even -9
        input_missing_phenotype: numbers that mean a missing trait or covariate, as -3,-1 (default: -9)
        real_values: numbers that look like codes but are real, or columns without codes

    Judging the score:
        prevalence: share of cases in the population, to give the R² on the liability scale
        pcs: adjust for the first K of the cohort's own components (default: auto, any ancestry that the covariates and the model's components lack)
        training_genotypes: the fit's genotypes, to find relatives of its samples (default, with a trait: the files that it names)
        ignore_relatives: do not look for relatives of the training samples
    """

def transfer(
    model: FitResult | FilePath, onto: IdList, genotypes: AnyGenotypes | None = None, *,
    out: FilePath | None = None, verbose: bool = False, bfile: FilePaths | None = None,
    pfile: FilePaths | None = None, vcf: FilePaths | None = None, bgen: FilePaths | None = None,
    sample: FilePaths | None = None, vcf_field: str = 'DS', chr_set: int | None = None,
    genome_build: str | None = None, match_by: str = 'auto', same_strand: bool = False,
    threads: int | None = None, memory: str | int | None = None,
) -> FitResult:
    """Move a model's weights onto the variants of another chip, by their LD.

    `model` is a fit or its saved prefix. `onto` is the other cohort's .bim or .pvar, its genotype files, or its
    IDs. `genotypes` are those of the fit, by default the files that it names. `out` and `verbose` are as in `fit`.

    Genotypes (several files, or a pattern such as chr{1:22}, act as one):
        bfile: PLINK 1 files: PREFIX.bed, .bim and .fam
        pfile: PLINK 2 files: PREFIX.pgen, .pvar or .pvar.zst, and .psam
        vcf: VCF, bgzipped VCF or BCF
        bgen: BGEN; of two alleles, the first is the effect allele
        sample: the .sample of --bgen, one for all files or one each (default: the one beside it)
        vcf_field: DS takes a VCF's dosages (DS, HDS or GP) where it has them, and GT only its calls (default: DS); one of DS, GT
        chr_set: the species' pairs of autosomes, such as 26 for sheep; the next four numbers are X, Y, XY and MT (default: the file's ##chrSet, or else 22 unless the file contradicts it)
        genome_build: the build of the positions, such as GRCh38. It is only recorded

    Matching variants:
        match_by: what names a variant, beside its alleles (default: its position, or its ID if the builds differ); one of auto, position, id
        same_strand: the genotypes are on the model's strand: flip nothing, keep A/T and C/G

    Resources:
        threads: threads in all (default: the cores allotted)
        memory: memory budget in MiB, or with a unit such as 8G (default: nine tenths of the memory allotted)
    """

def export(
    model: FitResult | FilePath, out: FilePath, *, genome_build: str | None = None, name: str | None = None,
    trait: str | None = None, verbose: bool = False,
) -> None:
    """Write a fitted model as a PGS Catalog scoring file.

    `model` is a fit or its saved prefix. `out` is the file, which is gzipped if it ends in .gz. `name` is
    the score's name, by default that of the file, and `trait` replaces the name of the trait's column.
    `genome_build` is needed unless the fit was given one.
    """

def sumstats(
    scan: ScanResult | FilePath, out: FilePath, *, verbose: bool = False, genome_build: str | None = None,
    trait: str | None = None, ancestry: str | list[str] = 'NR', technology: str | list[str] = 'NR',
    threads: int | None = None, memory: str | int | None = None,
) -> None:
    """Write a scan in GWAS-SSF, the GWAS Catalog's format of summary statistics.

    `scan` is a scan or its saved prefix. `out` is the file, which ends in .tsv or .tsv.gz. Its metadata goes to
    that name with -meta.yaml added.

    The study:
        genome_build: the build of the positions, such as GRCh38 (default: the scan's)
        trait: the trait in words (default: the name of its column)
        ancestry: the samples' ancestry categories, such as European (default: NR, for not reported)
        technology: the genotyping, such as 'Genome-wide genotyping array' (default: NR)

    Resources:
        threads: threads in all (default: the cores allotted)
        memory: memory budget in MiB, or with a unit such as 8G (default: nine tenths of the memory allotted)
    """

def simulate(
    out: FilePath, *, verbose: bool = False, samples: int = 5000, variants: int = 20000,
    missing: float = 0.005, rare: float = 0.0, fst: float = 0.0, siblings: int = 1, seed: int = 1,
    causal: int = 20, h2: float = 0.5, prevalence: float = 0.2, shift: float = 0.0,
    threads: int | None = None, memory: str | int | None = None,
) -> Simulation:
    """Write a cohort with LD, covariates, a quantitative and a binary trait, and its truth.

    The files are OUT.bed, .bim, .fam, .pheno, .covar, .truth.tsv and .samples.tsv.

    Samples and genotypes:
        samples: number of samples (default: 5000)
        variants: number of variants (default: 20000)
        missing: share of calls that are missing (default: 0.005)
        rare: share of variants with a frequency of 0.001 to 0.01 (default: 0)
        fst: Fst between the two halves of the cohort (default: 0)
        siblings: full siblings in each family (default: 1, unrelated)
        seed: seed of all that is random (default: 1)

    Traits:
        causal: number of causal variants (default: 20)
        h2: heritability, beyond the covariates (default: 0.5)
        prevalence: share of samples that are cases (default: 0.2)
        shift: what the second half's environment adds to the trait, in SDs (default: 0)

    Resources:
        threads: threads in all (default: the cores allotted)
        memory: memory budget in MiB, or with a unit such as 8G (default: nine tenths of the memory allotted)
    """

def _predict(
    self: FitResult, genotypes: AnyGenotypes | None = None, covar: Tables | None = None, *, fixed: bool = False,
    bfile: FilePaths | None = None, pfile: FilePaths | None = None, vcf: FilePaths | None = None,
    bgen: FilePaths | None = None, sample: FilePaths | None = None, vcf_field: str = 'DS',
    chr_set: int | None = None, genome_build: str | None = None, keep: IdList | None = None,
    remove: IdList | None = None, match_by: str = 'auto', same_strand: bool = False,
    min_matched: float | None = None, threads: int | None = None, memory: str | int | None = None,
    no_input_missing_phenotype: bool = False,
    input_missing_phenotype: float | str | Sequence[float | str] | None = None,
    real_values: float | str | Sequence[float | str] | None = None,
) -> Series:
    """The score Σ βx of each sample, by FID and IID.

    With `covar` or `fixed`, it also holds the intercept and the covariates' part. The fit's own principal
    components come from the genotypes.

    Genotypes (several files, or a pattern such as chr{1:22}, act as one):
        bfile: PLINK 1 files: PREFIX.bed, .bim and .fam
        pfile: PLINK 2 files: PREFIX.pgen, .pvar or .pvar.zst, and .psam
        vcf: VCF, bgzipped VCF or BCF
        bgen: BGEN; of two alleles, the first is the effect allele
        sample: the .sample of --bgen, one for all files or one each (default: the one beside it)
        vcf_field: DS takes a VCF's dosages (DS, HDS or GP) where it has them, and GT only its calls (default: DS); one of DS, GT
        chr_set: the species' pairs of autosomes, such as 26 for sheep; the next four numbers are X, Y, XY and MT (default: the file's ##chrSet, or else 22 unless the file contradicts it)
        genome_build: the build of the positions, such as GRCh38. It is only recorded

    Samples:
        keep: score only the samples listed
        remove: drop the samples listed

    Matching the model's variants:
        match_by: what names a variant, beside its alleles (default: its position, or its ID if the builds differ); one of auto, position, id
        same_strand: the genotypes are on the model's strand: flip nothing, keep A/T and C/G
        min_matched: refuse if the variants found carry less than this share of the score's variance (default: 0.75, or 1 for a model fitted on an array)

    Resources:
        threads: threads in all (default: the cores allotted)
        memory: memory budget in MiB, or with a unit such as 8G (default: nine tenths of the memory allotted)

    Others:
        no_input_missing_phenotype: take no number for a missing code, not even -9
        input_missing_phenotype: numbers that mean a missing trait or covariate, as -3,-1 (default: -9)
        real_values: numbers that look like codes but are real, or columns without codes
    """

def _reselect(
    self: FitResult, genotypes: AnyGenotypes | None = None, pheno: Table | None = None, *, out: FilePath | None = None,
    verbose: bool = False, select: str | None = None, at_lambda: float | None = None,
    at_size: int | None = None, fdr: float | None = None, genes: FilePath | None = None,
    no_fine_mapping: bool = False, credible_level: float | None = None, stability: int | None = None,
    stability_threshold: float | None = None, stability_false: float | None = None,
    bfile: FilePaths | None = None, pfile: FilePaths | None = None, vcf: FilePaths | None = None,
    bgen: FilePaths | None = None, sample: FilePaths | None = None, vcf_field: str | None = None,
    chr_set: int | None = None, genome_build: str | None = None, covar: Tables | None = None,
    condition_list: IdList | None = None, sample_weights: Table | None = None, keep: IdList | None = None,
    remove: IdList | None = None, extract: IdList | None = None, exclude: IdList | None = None,
    exclude_range: Tables | None = None, extract_range: Tables | None = None,
    variant_features: Table | Mapping[str, float] | None = None,
    groups: Table | Mapping[str, str] | None = None,
    penalty_factors: Table | Mapping[str, float] | None = None, kinship: Table | None = None,
    threads: int | None = None, memory: str | int | None = None, scheduler: Scheduler | None = None,
    tls_ca_file: FilePath | None = None, tls_cert: FilePath | None = None, tls_key: FilePath | None = None,
) -> FitResult:
    """Another model of this fit's path, or other loci, as `gwsel.reselect` gives them.

    Another model of the path (without any of these, the fit's own):
        select: the rule that chooses it, as in fit; one of min, 1se, aic, bic, ebic
        at_lambda: the model whose λ is nearest to this
        at_size: the last model before the path has more variants than this

    Loci and sets of a second look (a value that is not given stays as in the fit):
        fdr: false discovery rate among the confident loci
        genes: GFF3, GTF or BED file: adds each locus's overlapping and nearest genes
        no_fine_mapping: make no credible sets and no inclusion probabilities
        credible_level: the probability that a credible set holds its causal variant
        stability: count how often each variant is selected in B half-samples; 100 is usual
        stability_threshold: selection frequency from which a variant is stable
        stability_false: bound on the expected number of false stable variants

    Inputs of the fit (needed only for files that have moved, and for arrays):
        bfile: PLINK 1 files: PREFIX.bed, .bim and .fam
        pfile: PLINK 2 files: PREFIX.pgen, .pvar or .pvar.zst, and .psam
        vcf: VCF, bgzipped VCF or BCF
        bgen: BGEN; of two alleles, the first is the effect allele
        sample: the .sample of --bgen, one for all files or one each
        vcf_field: DS takes a VCF's dosages (DS, HDS or GP) where it has them, and GT only its calls; one of DS, GT
        chr_set: the species' pairs of autosomes, such as 26 for sheep; the next four numbers are X, Y, XY and MT
        genome_build: the build of the positions, such as GRCh38. It is only recorded
        pheno: table of traits
        covar: tables of covariates, which are never penalised
        condition_list: the same for the variants listed
        sample_weights: table of sample weights: FID IID WEIGHT
        keep: keep only the samples listed
        remove: drop the samples listed
        extract: keep only the variants listed
        exclude: drop the variants listed
        exclude_range: drop the variants in these ranges, each a line CHROM START END; the same as --exclude range
        extract_range: keep only the variants in these ranges; the same as --extract range
        variant_features: numbers by variant, such as annotations or another study's p-values; their weight is learnt
        groups: table ID GROUP for --penalty group, in place of --genes
        penalty_factors: table ID FACTOR; 1 by default, and 0 is unpenalised
        kinship: plink2 .kin0 table, in place of the search for relatives

    Resources:
        threads: threads in all (default: the cores allotted)
        memory: memory budget in MiB, or with a unit such as 8G (default: nine tenths of the memory allotted)
        scheduler: share the work with this Dask cluster: its address, or its scheduler file
        tls_ca_file: certificate authority of a tls:// cluster
        tls_cert: your certificate for that cluster
        tls_key: its private key, unless --tls-cert holds that too
    """
