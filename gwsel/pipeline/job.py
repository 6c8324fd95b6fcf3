"""All that a fit reads, checks and prepares before its search."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gwsel.caching import cached_property
from gwsel.cohort.load import Study, open_study
from gwsel.cohort.model import Cohort
from gwsel.cohort.structure.shared import Structure
from gwsel.errors import InputError
from gwsel.io.formats import SUFFIXES as FORMATS
from gwsel.io.genes import read_genes
from gwsel.io.sample_tables import read_folds, read_sample_table
from gwsel.io.variant_tables import groups_of_genes, read_groups, read_lambdas, read_penalty_factors
from gwsel.kernels.isa import ISA
from gwsel.pipeline.calls import call_of
from gwsel.pipeline.families import is_bred, with_families
from gwsel.pipeline.loans import Lender
from gwsel.pipeline.memory import fit_need
from gwsel.pipeline.overview import overview_paths
from gwsel.results.files import Prefix, path_of, trait_prefixes
from gwsel.results.fit import SUFFIXES
from gwsel.runtime.budget import Need, Shape, grant_with_pcs, regrouped, selection_bound
from gwsel.runtime.ledger import will_write
from gwsel.runtime.log import Stopwatch
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.registry import PENALTIES
from gwsel.runtime.options.structure import AUTO
from gwsel.runtime.resources import Budget, granted
from gwsel.runtime.state import State
from gwsel.selection.folds import Folds, check_fold_count, check_folds, random_folds
from gwsel.selection.method import Recipe
from gwsel.selection.methods.lasso import lambda_grid
from gwsel.selection.tune import check_family, check_options, check_size

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """`traits` are the positions in `study.traits` that this run fits. `genotypes` is as the caller gave it.

    `lenders` are the models of the tables of --sumstats.
    """

    genotypes: Any
    study: Study
    traits: list[int]
    recipe: Recipe
    structure: Structure
    shape: Shape
    lenders: Sequence[Lender] = ()

    @cached_property
    def call(self) -> dict[str, Any]:
        """How to run it again."""
        return call_of(self.genotypes, self.options, self.recipe.lambdas)

    @property
    def options(self) -> FitOptions:
        return self.recipe.options

    @property
    def has_several_traits(self) -> bool:
        return len(self.study.traits) > 1

    def budget_for(self, n_traits: int, n_pcs: int = 0) -> Budget:
        """For so many traits with so many components. Memory that components do not take lets more share a pass."""
        n_pcs = n_pcs if self.options.structure.pcs == AUTO else self.shape.n_pcs
        need_of = partial(fit_need, options=self.options)
        return regrouped(granted().budget, self.shape, need_of, n_traits, n_pcs)


def given_folds(study: Study, fold_file: Any, samples: np.ndarray) -> Folds:
    return Folds.of(*read_folds(fold_file, study.source.samples, samples))


def with_files(recipe: Recipe, study: Study) -> Recipe:
    """The recipe with what the files of its method's options hold."""
    lambdas, penalty, source = recipe.options.grid.lambdas, recipe.options.penalty, study.source
    factors, groups = penalty.penalty_factors, None
    if penalty.groups is not None:
        groups = read_groups(penalty.groups, source.variants)
    elif recipe.genes is not None and "groups" in PENALTIES[penalty.penalty].takes:
        groups = groups_of_genes(recipe.genes, source.variants, source.chromosome_set)
    if (features := recipe.options.bayes.variant_features) is not None:
        from gwsel.pipeline.features import matched_features

        features = matched_features(features, source)
    return replace(
        recipe,
        lambdas=None if lambdas is None else read_lambdas(lambdas),
        factors=None if factors is None else read_penalty_factors(factors, source.variants),
        groups=groups,
        features=features,
    )


def lacks_cohort(genotypes: Any, options: FitOptions) -> bool:
    """Whether the fit is of summary statistics alone."""
    has_files = any(getattr(options.genotypes, name) for name in FORMATS)
    return options.gwas.sumstats is not None and genotypes is None and not has_files


def open_job(
    genotypes: Any,
    options: FitOptions,
    keeps_results: bool = True,
    need_of: Callable[[Shape, FitOptions], Need] = fit_need,
) -> Job:
    """The job of this batch of the traits. `need_of` serves a caller that holds more than a fit does."""
    if lacks_cohort(genotypes, options):
        raise InputError(
            "only gwsel fit takes --sumstats without a cohort; it states the memory that it needs at once"
        )
    study, recipe = open_inputs(genotypes, options)
    traits = options.batch.share(len(study.traits))
    _, n_covariates, n_folds = _first_sound_trait(study, traits, recipe.options)
    if options.tuning.folds not in (None, n_folds):
        log.warning("--folds %d is ignored, as --fold-file has %d folds", options.tuning.folds, n_folds)
    return budgeted_job(genotypes, study, recipe, traits, n_covariates, n_folds, keeps_results, need_of)


def open_inputs(genotypes: Any, options: FitOptions) -> tuple[Study, Recipe]:
    """All that can be read without the list of the variants, which for a VCF takes a full read."""
    check_options(options)
    log.info("Kernels: %s", ISA.name)
    genes = None if options.loci.genes is None else read_genes(options.loci.genes)
    study = open_study(genotypes, options.genotypes, options.trait, options.subsets)
    if options.tuning.fold_file is not None:
        table = read_sample_table(options.tuning.fold_file, study.source.samples, "fold")
        options = replace(options, tuning=replace(options.tuning, fold_file=table))
    return study, Recipe(options, genes=genes)


def budgeted_job(
    genotypes: Any,
    study: Study,
    recipe: Recipe,
    traits: list[int],
    n_covariates: int,
    n_folds: int,
    keeps_results: bool,
    need_of: Callable[[Shape, FitOptions], Need] = fit_need,
) -> Job:
    """Read the rest of the recipe's files, and grant the run its budget."""
    recipe, options = with_files(recipe, study), recipe.options
    shape = _shape(study, recipe, n_covariates, n_folds + 1, len(traits), keeps_results)
    shape = grant_with_pcs(shape, lambda each: need_of(each, options), options.structure.pcs == AUTO)
    if granted().budget.is_streamed:
        log.info("The genotypes do not fit in that memory, so each pass reads them")
    structure = Structure(study, options.structure, options.tuning.seed)
    return Job(genotypes, study, traits, recipe, structure, shape)


def _shape(study: Study, recipe: Recipe, n_covariates: int, n_fits: int, n_traits: int, keeps: bool) -> Shape:
    n, p, options = len(study.source.samples), len(study.variants.kept), recipe.options
    l1_ratios = options.penalty.l1_ratios
    most_selected = min(p, selection_bound(n, *l1_ratios))
    if 0 in l1_ratios:
        # Ridge selects all, but a variant in its tables takes far less than one in a working set.
        most_selected = max(most_selected, p // 8)
    n_free = 0 if recipe.factors is None else int(np.count_nonzero(recipe.factors[study.variants.kept] == 0))
    n_values = 0 if recipe.features is None else recipe.features.size
    grid = lambda_grid(1.0, options.grid) if recipe.lambdas is None else recipe.lambdas
    return study.shape(
        n_covariates=n_covariates,
        n_traits=n_traits,
        n_kept=n_traits * keeps,
        n_fits=n_fits,
        n_paths=n_fits * len(l1_ratios),
        most_selected=most_selected,
        n_unpenalised=n_free,
        n_pcs=options.structure.most_pcs,
        n_feature_values=n_values,
        n_steps=len(grid) * options.grid.no_early_stop,
    )


class Outline(NamedTuple):
    family: str
    n_covariates: int
    n_folds: int


def check_trait(study: Study, index: int, options: FitOptions) -> Outline:
    """Raise whatever is wrong with one trait, its covariates or its folds."""
    samples, tuning = study.candidates(index).kept, options.tuning
    trait, covariates, _ = study.phenotypes[index].select(samples)
    check_family(options, trait.family)
    if tuning.fold_file is None:
        check_fold_count(trait, tuning.n_folds)
        return Outline(trait.family, covariates.shape[1], tuning.n_folds)
    check_folds(folds := given_folds(study, tuning.fold_file, samples), trait)
    return Outline(trait.family, covariates.shape[1], len(folds))


class NoSoundTrait(InputError):
    """Every trait of a run is faulty. `faults` has the error of each, by its position among all the `names`."""

    def __init__(self, names: list[str], faults: dict[int, InputError]) -> None:
        super().__init__(*faults[max(faults)].args)
        self.names, self.faults = names, faults


def _first_sound_trait(study: Study, traits: list[int], options: FitOptions) -> Outline:
    """One is enough to go on: the others fail when their turn comes."""
    faults = {}
    for index in traits:
        try:
            return check_trait(study, index, options)
        except InputError as error:
            faults[index] = error
    raise NoSoundTrait(study.traits, faults) if options.batch.numbers[1] > 1 else faults[traits[-1]]


def check_outputs(job: Job, out: Prefix) -> None:
    """Refuse to fit if the files of any trait would replace an input."""
    prefixes = trait_prefixes(out, job.study.traits)
    will_write(path_of(prefixes[trait], suffix) for trait in job.traits for suffix in SUFFIXES)
    if job.has_several_traits:
        will_write(overview_paths(out, job.options.batch))


def prepare(
    job: Job,
    cohort: Cohort,
    stopwatch: Stopwatch | None = None,
    needs_relatives: bool = False,
    state: State | None = None,
) -> tuple[Cohort, Folds]:
    """The cohort gets its relatives if they are listed, if folds are drawn, or if the caller `needs_relatives`."""
    structure, tuning, stopwatch = job.structure, job.options.tuning, stopwatch or Stopwatch()
    check_size(job.options, cohort)
    with stopwatch("relatives"):
        if structure.listed is not None or tuning.fold_file is None or needs_relatives:
            cohort = structure.with_relatives(cohort, state)
    with stopwatch("principal components"):
        cohort = structure.with_pcs(cohort, state, unless=is_bred)
    if tuning.fold_file is None and not job.options.structure.ignore_relatives:
        with stopwatch("relatives"):
            cohort = with_families(cohort, tuning.seed)
    if tuning.fold_file is None:
        folds = random_folds(cohort.trait, tuning.n_folds, tuning.seed, cohort.relatives)
    else:
        folds = given_folds(job.study, tuning.fold_file, cohort.source_samples)
    check_folds(folds, cohort.trait)
    return cohort, folds
