"""All that a fit reads and checks before its long work."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import psutil

from gwsel import __version__
from gwsel.cohort.load import Study, open_study
from gwsel.cohort.relatives import Relatives
from gwsel.errors import InputError
from gwsel.io.genes import read_genes
from gwsel.io.sample_tables import read_folds, read_sample_table
from gwsel.io.variant_tables import read_lambdas, read_penalty_factors
from gwsel.kernels.isa import ISA
from gwsel.options.fit import FitOptions
from gwsel.results.files import Prefix, path_of, trait_prefix
from gwsel.results.fit import SUFFIXES
from gwsel.runtime.budget import Budget, Shape, divide, least_memory
from gwsel.runtime.ledger import will_write
from gwsel.runtime.resources import Resources, granted
from gwsel.selection.tune import check_family, methods_of
from gwsel.structure.relatives import read_relatives
from gwsel.tuning.folds import Folds, check_fold_count, check_folds
from gwsel.tuning.task import Recipe

log = logging.getLogger(__name__)

# A process's size differs a little from run to run, and that must not change how a fit is run.
_SIZE_STEP = 112 << 20


@dataclass(frozen=True)
class Job:
    """`traits` are the positions in `study.traits` that this run fits. `relatives` are those of --kinship."""

    study: Study
    traits: list[int]
    recipe: Recipe
    relatives: Relatives | None
    shape: Shape
    budget: Budget

    @property
    def options(self) -> FitOptions:
        return self.recipe.options

    @property
    def has_several_traits(self) -> bool:
        return len(self.study.traits) > 1


def given_folds(study: Study, fold_file: Any, samples: np.ndarray) -> Folds:
    return Folds.of(*read_folds(fold_file, study.source.samples, samples))


def check_options(options: FitOptions) -> None:
    for method in methods_of(options):
        method.check_options(options)


def with_files(recipe: Recipe, study: Study) -> Recipe:
    """The recipe with what the files of its method's options hold."""
    lambdas, factors = recipe.options.grid.lambdas, recipe.options.penalty.penalty_factors
    return replace(
        recipe,
        lambdas=None if lambdas is None else read_lambdas(lambdas),
        factors=None if factors is None else read_penalty_factors(factors, study.source.variants),
    )


def open_job(genotypes: Any, options: FitOptions) -> Job:
    check_options(options)
    in_use = psutil.Process().memory_info().rss // _SIZE_STEP * _SIZE_STEP + _SIZE_STEP
    resources = granted()
    log.info(
        "gwsel %s: %d threads, %s MiB, %s kernels",
        __version__,
        resources.threads,
        f"{resources.memory >> 20:,}",
        ISA.name,
    )
    genes = None if options.loci.genes is None else read_genes(options.loci.genes)
    study = open_study(genotypes, options.genotypes, options.trait, options.subsets, resources)
    if options.tuning.fold_file is not None:
        table = read_sample_table(options.tuning.fold_file, study.source.samples, "fold")
        options = replace(options, tuning=replace(options.tuning, fold_file=table))
    traits = options.batch.share(len(study.traits))
    _, n_covariates, n_folds = _first_sound_trait(study, traits, options)
    relatives = read_relatives(options.structure, study.source.samples)
    recipe = with_files(Recipe(options, genes=genes), study)

    n_samples, n_variants = len(study.source.samples), len(study.variants.kept)
    l1_ratios = options.penalty.l1_ratios
    # A lasso selects fewer variants than there are samples, and the CV minimum comes far earlier.
    most_selected = min(n_variants, int(n_samples / 2 / max(min(filter(None, l1_ratios), default=1), 1e-3)))
    if 0 in l1_ratios:
        # Ridge selects all, but a variant in its tables takes far less than one in a working set.
        most_selected = max(most_selected, n_variants // 8)
    shape = Shape(
        n_samples,
        n_variants,
        study.genotype_bytes(),
        n_covariates + options.structure.pcs,
        n_folds + 1,
        (n_folds + 1) * len(l1_ratios),
        len(traits),
        most_selected,
    )
    shape = replace(shape, method_bytes=max(each.memory(shape, options) for each in methods_of(options)))
    budget, spare = _divide(resources, shape, in_use, options)
    if budget.is_streamed:
        log.info("The genotypes do not fit in that memory, so each pass reads them")
    study = replace(study, resources=replace(resources, room=budget.room))
    return Job(
        study, traits, replace(recipe, lookahead=budget.lookahead, spare=spare), relatives, shape, budget
    )


def is_plain_lasso(options: FitOptions) -> bool:
    return (
        options.method.method == "lasso" and not options.method.refit and 0 not in options.penalty.l1_ratios
    )


def _divide(resources: Resources, shape: Shape, in_use: int, options: FitOptions) -> tuple[Budget, int]:
    """Any method but the lasso gets up to half of the genotypes' room, and whatever they leave of the rest."""
    budget = divide(resources.memory, resources.threads, shape, in_use)
    if not is_plain_lasso(options):
        threads = resources.threads
        least_room = least_memory(threads, shape) - shape.shared_bytes(threads) - shape.trait_bytes(1)
        reserved = min(max(0, budget.room - least_room) // 2, resources.memory // 4)
        budget = divide(resources.memory - reserved, resources.threads, shape, in_use)
    return budget, shape.method_bytes + (resources.memory - budget.peak) // budget.traits_at_once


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
        check_fold_count(trait, tuning.folds)
        return Outline(trait.family, covariates.shape[1], tuning.folds)
    check_folds(folds := given_folds(study, tuning.fold_file, samples), trait)
    return Outline(trait.family, covariates.shape[1], len(folds))


def _first_sound_trait(study: Study, traits: list[int], options: FitOptions) -> Outline:
    """One is enough to go on: the others fail when their turn comes."""
    for index in traits[:-1]:
        with suppress(InputError):
            return check_trait(study, index, options)
    return check_trait(study, traits[-1], options)


def check_outputs(job: Job, out: Prefix) -> None:
    """Refuse to fit if the files of any trait would replace an input."""
    for trait in job.traits:
        will_write(path_of(trait_prefix(out, job.study.traits, trait), suffix) for suffix in SUFFIXES)
