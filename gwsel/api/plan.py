"""`gwsel.plan`: what a fit will need, without running it."""

import logging
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from gwsel.api.job import Job, check_trait, prepare
from gwsel.api.run import running
from gwsel.budget import least_memory
from gwsel.errors import InputError
from gwsel.genotypes.encoded import EncodedMatrix
from gwsel.genotypes.rows import CHUNK_BYTES, Rows
from gwsel.genotypes.segments import MemorySegment
from gwsel.options.base import parse_options
from gwsel.options.fit import FitOptions
from gwsel.report.files import Prefix, check_writable
from gwsel.resources import Resources

log = logging.getLogger(__name__)

# Fitted to the workloads of docs/performance.md.
_START_SECONDS = 1.3
_SECONDS_A_SOLVE = 0.0015
_USUAL_STEPS = 38
_PASSES_A_STEP = 0.55
_OTHER_PASSES = 8
# The time of the work on working sets, in multiples of the time of the passes.
_SOLVER_SHARE = {"gaussian": 1.0, "binomial": 2.0}
_SAMPLED_CHUNKS = 4


@dataclass(frozen=True)
class Plan:
    """`memory` is the peak to expect, and `least_memory` the smallest budget that works, both in bytes."""

    memory: int
    least_memory: int
    seconds: float
    passes: int
    threads: int
    n_traits: int
    n_samples: int
    n_variants: int
    genotype_bytes: int
    is_streamed: bool


def plan(
    genotypes: Any = None,
    pheno: Any = None,
    *,
    out: Prefix | None = None,
    verbose: bool = False,
    **keywords: Any,
) -> Plan:
    """Check the inputs of `gwsel.fit` with the same arguments, and estimate its memory, passes and time."""
    options = parse_options(FitOptions, keywords | {"pheno": pheno})
    with running(verbose):
        if out is not None:
            check_writable(out)
        job = prepare(genotypes, options)
        families = []
        for trait in job.traits:
            try:
                families.append(check_trait(job.study, trait, options).family)
            except InputError as error:
                log.warning("trait %s will not be fitted: %s", job.study.traits[trait], error)
        shape, budget, threads = job.shape, job.budget, job.study.resources.threads
        passes, seconds = _forecast(job, families)
    least = least_memory(threads, shape)
    sizes = (shape.n_samples, shape.n_variants, shape.genotype_bytes)
    return Plan(budget.peak, least, seconds, passes, threads, len(families), *sizes, budget.is_streamed)


def _forecast(job: Job, families: list[str]) -> tuple[int, float]:
    """The passes and the seconds."""
    shape, budget, threads = job.shape, job.budget, job.study.resources.threads
    steps = _USUAL_STEPS
    if job.options.grid.no_early_stop:
        steps = len(job.lambdas) if job.lambdas is not None else job.options.grid.n_lambda or 2 * steps
    groups = -(-len(families) // budget.traits_at_once)
    passes = groups * (_OTHER_PASSES + round(steps * min(_PASSES_A_STEP, 1 / budget.lookahead)))
    reading, multiplying = (shape.genotype_bytes * rate for rate in _seconds_a_byte(job))
    share = sum(1 + _SOLVER_SHARE.get(family, 2.0) for family in families)
    computing = multiplying * (_OTHER_PASSES + steps * _PASSES_A_STEP) * share
    reads = passes if budget.is_streamed else 1
    solving = _SECONDS_A_SOLVE * steps * shape.n_paths * len(families)
    return passes, _START_SECONDS + solving + (computing + reading * reads) / threads


def _seconds_a_byte(job: Job) -> tuple[float, float]:
    """Timed here, for one thread: reading these genotypes, and multiplying them with the residuals of all fits."""
    study, n_samples, alone = job.study, job.shape.n_samples, Resources(1, 4 * CHUNK_BYTES)
    encoding = study.source.encoding
    row_bytes = encoding.row_bytes(n_samples)
    count = min(job.shape.n_variants, max(16, CHUNK_BYTES // 8 // row_bytes))
    readings = [0.0]
    if not study.holds_predictors:
        starts = np.linspace(0, job.shape.n_variants - count, _SAMPLED_CHUNKS).astype(int)
        spans = [study.variants.kept[start : start + count] for start in starts]
        readings = [
            _timed(lambda span=span: study.source.read(span, alone).fetch(slice(None))) for span in spans
        ]
    rows = Rows.of(encoding, n_samples, segment := MemorySegment(count, row_bytes))
    segment.array.fill(0)
    matrix = EncodedMatrix(
        rows.take(np.arange(8 * count) % count),
        np.arange(n_samples),
        np.ones(8 * count),
        np.zeros(8 * count),
        alone,
    )
    vectors = np.ones((job.shape.n_paths, n_samples))
    fixed = min(_timed(lambda: matrix.take(np.arange(1)).sketch(vectors)) for _ in range(2))
    multiplying = min(_timed(lambda: matrix.sketch(vectors)) for _ in range(2)) - fixed
    return float(np.median(readings)) / (count * row_bytes), max(multiplying, 0) / (8 * count * row_bytes)


def _timed(action: Any) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start
