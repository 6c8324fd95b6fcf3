"""Size a fit by its plan, or another task by its budget, and write its job."""

import dataclasses
import json
from dataclasses import asdict, replace
from importlib.util import find_spec
from typing import Any

from gwsel.errors import InputError
from gwsel.genotypes.cluster.connect import INSTALL
from gwsel.genotypes.cluster.remote import worker_memory
from gwsel.interfaces.api import plan
from gwsel.interfaces.hpc.scripts import Request, installed_system, job_script, python
from gwsel.pipeline.cis import Run
from gwsel.pipeline.imputed import StreamedFiles
from gwsel.pipeline.job import lacks_cohort
from gwsel.pipeline.panels import open_references
from gwsel.results.files import check_writable
from gwsel.results.plan import Plan
from gwsel.runtime import allocation
from gwsel.runtime.allocation import MIB
from gwsel.runtime.budget import mebibytes
from gwsel.runtime.options.base import flag, groups_of, parse_options, require, split_options
from gwsel.runtime.options.cis import CisOptions
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.genotypes import as_list
from gwsel.runtime.options.scan import ScanOptions
from gwsel.runtime.options.submit import QueueOptions, WorkerOptions, parse_walltime
from gwsel.runtime.resources import granted, parse_memory, using
from gwsel.runtime.run import running

# The machine that submits says nothing of the one that runs, so defaults stay within a usual node.
_USUAL_THREADS = 8
_USUAL_MEMORY = 64 << 30
_USUAL_SECONDS = 24 * 3600
# For the shell, and for compiling kernels on a new CPU.
_SPARE_MEMORY, _SPARE_SECONDS = 256 * MIB, 600
# What the LD of a GWAS usually takes for each variant.
_LD_BYTES = 700
_ASKED = {
    "fit": "--sumstats alone the job is a fit without a cohort",
    "scan": "--model the job is a scan",
    "cis": "--cis the job is gwsel cis",
}


def prepare_submission(out: str, **flags: Any) -> tuple[Request, str]:
    """The request and the script for the `flags` of `gwsel submit`. Inputs are checked now, not after the queue."""
    own = {field.name for group in (QueueOptions, WorkerOptions) for field in dataclasses.fields(group)}
    queue, workers = split_options(
        {name: flags.pop(name) for name in own & set(flags)}, QueueOptions, WorkerOptions
    )
    for name, other, is_used in (
        ("workers", "scheduler", workers.workers),
        ("array", "batch", queue.array > 1),
    ):
        if is_used and other in flags:
            raise InputError(f"{flag(name)} sets {flag(other)} itself; give only one of them")
    task = "cis" if flags.pop("cis", False) else "scan" if "model" in flags else "fit"
    if "window" in flags and task != "cis":
        raise InputError("--window needs --cis")
    system = queue.system or installed_system()
    flags.setdefault("threads", min(_USUAL_THREADS, allocation.cores()))
    with using(replace(granted(), is_for_a_job=True)):
        sized = {"memory": mebibytes(_USUAL_MEMORY)} | flags
        is_planned = task == "fit" and not lacks_cohort(None, parse_options(FitOptions, sized))
        expected = _plan_one_job(out, sized, queue.array) if is_planned else None
        peak = expected.memory if expected else _check_unplanned(task, out, sized, queue.array, workers)
    memory = min(peak + _SPARE_MEMORY, _USUAL_MEMORY)
    if expected and workers.workers:
        # The job itself then holds only working sets.
        memory = min(memory, 2 * expected.least_memory + expected.genotype_bytes // 10)
    memory = parse_memory(flags["memory"]) if "memory" in flags else memory
    flags["memory"] = mebibytes(memory)

    seconds = parse_walltime(queue.walltime, "walltime") if queue.walltime else _walltime(expected, system)
    sizes = (flags["threads"], mebibytes(memory + _SPARE_MEMORY), seconds, queue.array)
    request = Request(system, out, *sizes, queue.queue, queue.account, queue.directive, queue.setup)
    command = [*python("gwsel"), task, f"--out={out}", *_words(flags)]
    if expected and workers.workers:
        command = [*_supervisor(request, workers, expected), *command]
        # The scheduler runs in this job, and passes on every message.
        request = replace(request, mebibytes=request.mebibytes + mebibytes(_SPARE_MEMORY + memory // 4))
    return request, job_script(request, command, queue.requeues)


def _plan_one_job(out: str, flags: dict[str, Any], array: int) -> Plan:
    expected = plan(out=out, **flags)
    require(array <= expected.n_traits, "array", array, f"at most {expected.n_traits}, the traits")
    # The last batch is among the largest.
    return plan(out=out, **flags, batch=f"{array}/{array}") if array > 1 else expected


def _check_unplanned(task: str, out: str, flags: dict[str, Any], array: int, workers: WorkerOptions) -> int:
    """Returns the bytes with which nothing of it is cut."""
    bundle: Any = {"cis": CisOptions, "scan": ScanOptions, "fit": FitOptions}[task]
    known = {field.name for group in groups_of(bundle) for field in dataclasses.fields(group)}
    for name in [
        *flags.keys() - known,
        *["workers"] * bool(workers.workers),
        *["array"] * (task == "fit" and array > 1),
    ]:
        raise InputError(f"with {_ASKED[task]}, which takes no {flag(name)}")
    with running(False, options := parse_options(bundle, flags)):
        check_writable(out)
        if task == "fit":
            options.check_without_cohort()
            references = open_references(options, options.subsets, options.trait.family)
            return max(each.budget.peak + _LD_BYTES * len(each.study.variants.kept) for each in references)
        if task == "cis":
            Run(None, options)
        else:
            StreamedFiles(None, options).check_parts(array, "array", array)
        return granted().budget.peak


def _walltime(expected: Plan | None, system: str) -> int:
    """Only on Slurm does a job go on by itself. A scan has no plan, since its variants are counted as they are read."""
    if expected is None:
        return _USUAL_SECONDS
    seconds = 60 * int((3 * expected.seconds + _SPARE_SECONDS) / 60 + 1)
    return min(seconds, _USUAL_SECONDS) if system == "slurm" else seconds


def _supervisor(request: Request, workers: WorkerOptions, expected: Plan) -> list[str]:
    """The command that starts the workers, and then the fit whose words follow it."""
    for module in ("dask_jobqueue", "cryptography"):
        if not find_spec(module):
            raise InputError(f"--workers needs the Python module {module}; {INSTALL}")
    threads = workers.worker_threads or request.threads
    # Whole traits or folds divide all of the work, but a worker needs all the genotypes for them.
    if (
        memory := worker_memory(expected.genotype_bytes + 2 * expected.least_memory, threads)
    ) > _USUAL_MEMORY:
        memory = min(worker_memory(expected.genotype_bytes // workers.workers + MIB, threads), _USUAL_MEMORY)
    if workers.worker_memory is not None:
        memory, least = parse_memory(workers.worker_memory, "--worker-memory"), worker_memory(0, threads)
        require(memory >= least, "worker_memory", workers.worker_memory, f"at least {mebibytes(least)}")
    each = replace(request, threads=threads, mebibytes=mebibytes(memory), array=1)
    if workers.worker_walltime:
        each = replace(each, seconds=parse_walltime(workers.worker_walltime, "worker_walltime"))
    team = {"request": asdict(each), "count": workers.workers, "interface": workers.interface}
    return [*python("gwsel.interfaces.hpc.workers"), json.dumps(team)]


def _words(flags: dict[str, Any]) -> list[str]:
    """The flags as they would be typed. With `=`, a value that starts with a dash or @ stays a value.

    Other lists follow their flag, since some flags may not be repeated.
    """
    words = []
    for name, value in flags.items():
        values = [str(each) for each in as_list(value)]
        if value is True or (len(values) > 1 and not any(each.startswith(("-", "@")) for each in values)):
            words += [flag(name), *([] if value is True else values)]
        else:
            words += [f"{flag(name)}={each}" for each in values]
    return words
