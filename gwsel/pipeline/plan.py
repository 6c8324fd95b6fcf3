"""`gwsel.plan`: what a fit will need, without running it."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gwsel.cohort.structure.king import LEAST_MARKERS
from gwsel.cohort.structure.markers import MOST_CANDIDATES
from gwsel.errors import InputError
from gwsel.genotypes.rows import CHUNK_BYTES, READ_BYTES
from gwsel.genotypes.segments import MemorySegment
from gwsel.kernels.descent import minimise_model
from gwsel.kernels.integers import IntegerProduct
from gwsel.kernels.jit import is_cached
from gwsel.pipeline.job import Job, check_outputs, check_trait, open_job
from gwsel.results.files import Prefix, check_writable
from gwsel.results.plan import Plan
from gwsel.runtime.budget import ALL_KERNELS, OTHER_PASSES, Shape
from gwsel.runtime.effort import Effort
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.registry import FAMILIES
from gwsel.runtime.options.structure import AUTO
from gwsel.runtime.resources import Resources, granted, using
from gwsel.runtime.run import running
from gwsel.selection.tune import methods_of

log = logging.getLogger(__name__)

# Fitted to the workloads of docs/performance.md.
_START_SECONDS, _COMPILE_SECONDS = 1.3, 20.0
_SECONDS_A_SAMPLE, _SECONDS_A_VARIANT, _SECONDS_A_PAIR = 2e-5, 4e-6, 1e-9
_SECONDS_A_STEP, _SECONDS_A_STEPPED_SAMPLE = 0.0015, 1e-7
# How much slower the passes beside the paths' are than a sketch.
_OTHER_SLOWNESS, _PRODUCTS_A_COVARIATE = 2.5, 6
# Each share of a streamed file that fits in memory lets a pass check more λ, up to twice as many.
_SAVING_OF_A_WHOLE_FILE = 10
# A filter's ranking, in passes in floats. A forest's trees add so many products each, for every variant of its pool.
_RANKING_PASSES, _FLOAT_SLOWNESS, _PRODUCTS_A_TREE = {"iterated": 30, "pcs": 0}, 3.0, 400
# A subsample of stability selection, as a share of one fit's path.
_SUBSAMPLE_SHARE = 0.25
# The passes over their markers that a given number of components takes.
_PASSES_FOR_PCS = 22
_SAMPLED_CHUNKS = 4


def plan(genotypes: Any, options: FitOptions, out: Prefix | None, verbose: bool) -> Plan:
    with running(verbose, options):
        if out is not None:
            check_writable(out)
        job = open_job(genotypes, options, keeps_results=out is None)
        if out is not None:
            check_outputs(job, out)
        families = []
        for trait in job.traits:
            try:
                families.append(check_trait(job.study, trait, options).family)
            except InputError as error:
                log.warning("trait %s will not be fitted: %s", job.study.traits[trait], error)
        shape, budget, threads = job.shape, granted().budget, granted().threads
        is_compiled = is_cached(minimise_model)
        passes, seconds = _forecast(job, families)
    memory = budget.peak - ALL_KERNELS.compiling * is_compiled
    seconds += _COMPILE_SECONDS * (not is_compiled)
    sizes = (shape.n_samples, shape.n_variants, shape.genotype_bytes)
    return Plan(memory, budget.least, seconds, passes, threads, len(families), *sizes, budget.is_streamed)


def _forecast(job: Job, families: list[str]) -> tuple[int, float]:
    """The passes and the seconds."""
    shape = job.shape
    budget = job.budget_for(len(job.traits))
    options = job.options
    threads = granted().threads
    effort = _effort(shape, options)
    saving = (
        np.clip(_SAVING_OF_A_WHOLE_FILE * budget.room / shape.genotype_bytes, 1, 2) if budget.knots > 2 else 1
    )
    passes = round(effort.passes + effort.checks / saving) * -(-len(families) // budget.traits_at_once)
    reading, multiplying = (shape.genotype_bytes * rate for rate in _seconds_a_byte(job))
    traits = sum(FAMILIES[family].slowness for family in families)
    parallel = multiplying * effort.products / (shape.n_paths * shape.n_variants) * traits
    parallel += _SECONDS_A_STEPPED_SAMPLE * shape.n_samples * effort.steps * traits
    parallel += reading * (passes if budget.is_streamed else 1)
    draws_folds = options.tuning.fold_file is None and job.structure.listed is None
    if draws_folds and not options.structure.ignore_relatives and shape.n_variants > LEAST_MARKERS:
        parallel += _SECONDS_A_PAIR * shape.n_samples**2
    tables = (_SECONDS_A_SAMPLE * shape.n_samples + _SECONDS_A_VARIANT * shape.n_variants) * len(families)
    return passes, _START_SECONDS + tables + _SECONDS_A_STEP * effort.steps * traits + parallel / threads


def _effort(shape: Shape, options: FitOptions) -> Effort:
    """The work of one trait's fit. Each method states its own."""
    total, filters = Effort.of_passes(OTHER_PASSES, shape, _OTHER_SLOWNESS), options.filters
    total += Effort(products=_PRODUCTS_A_COVARIATE * shape.n_covariates * shape.n_variants)
    if options.structure.pcs not in (0, AUTO):
        passes = _PASSES_FOR_PCS * min(1, MOST_CANDIDATES / shape.n_variants)
        total += Effort.of_passes(passes, shape, _FLOAT_SLOWNESS)
    if options.terms.dominance:
        shape = replace(shape, n_variants=2 * shape.n_variants)
    if filters.filter is not None:
        total += Effort.of_passes(_RANKING_PASSES.get(filters.filter, 1), shape, _FLOAT_SLOWNESS)
    if filters.filter == "forest":
        total += Effort(products=_PRODUCTS_A_TREE * filters.forest_trees * filters.pool * shape.n_fits)
    counts = [shape.n_variants] if filters.filter in (None, "pcs") else filters.counts
    for method in methods_of(options):
        total = sum((method.effort(shape, options, min(count, shape.n_variants)) for count in counts), total)
    if n_subsamples := options.stability.stability:
        # They share their checks.
        one_path = Effort.of_paths(replace(shape, n_paths=1, n_steps=0), shape.n_variants)
        total += replace(one_path * (_SUBSAMPLE_SHARE * n_subsamples), checks=one_path.checks)
    return total


def _seconds_a_byte(job: Job) -> tuple[float, float]:
    """Timed here, for one thread: reading these genotypes, and multiplying them with the residuals of all fits."""
    study, shape, alone = job.study, job.shape, Resources(1, CHUNK_BYTES)
    encoding = study.source.encoding
    row_bytes = encoding.row_bytes(shape.n_samples)
    count = min(shape.n_variants, max(16, READ_BYTES // row_bytes))

    def read(start: int) -> object:
        with using(alone):
            return study.source.read(study.variants.kept[start : start + count]).fetch(slice(None))

    starts = np.linspace(0, shape.n_variants - count, _SAMPLED_CHUNKS, dtype=int)
    reading = 0.0 if study.holds_predictors else np.median([_timed(partial(read, start)) for start in starts])
    segment, digits = MemorySegment(count, row_bytes), np.ones((shape.n_paths, shape.n_samples), np.int8)
    segment.array.fill(0)
    multiply = partial(
        IntegerProduct(encoding, 1, digits, np.ones(len(digits))), segment.addresses(), np.ones(count)
    )
    multiplying = min(_timed(multiply) for _ in range(4))
    return float(reading) / (count * row_bytes), multiplying / (count * row_bytes)


def _timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start
