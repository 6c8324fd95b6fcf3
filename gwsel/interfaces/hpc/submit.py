"""Size a fit by its plan, or a scan by its budget, and write its job."""

import dataclasses
import json
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from typing import Any

from gwsel.errors import InputError
from gwsel.genotypes.cluster.connect import INSTALL
from gwsel.genotypes.cluster.remote import worker_memory
from gwsel.interfaces.api import plan
from gwsel.interfaces.hpc.scripts import job_script, python
from gwsel.interfaces.hpc.systems import SYSTEMS, Request, installed_system
from gwsel.pipeline.imputed import StreamedFiles
from gwsel.results.files import check_writable
from gwsel.results.plan import Plan
from gwsel.runtime import allocation
from gwsel.runtime.allocation import MIB
from gwsel.runtime.budget import mebibytes
from gwsel.runtime.options.base import flag, groups_of, parse_options, require, split_options
from gwsel.runtime.options.genotypes import as_list
from gwsel.runtime.options.scan import ScanOptions
from gwsel.runtime.options.submit import QueueOptions, WorkerOptions, parse_walltime
from gwsel.runtime.resources import granted, parse_memory
from gwsel.runtime.run import running

# The machine that submits says nothing of the one that runs, so defaults stay within a usual node.
_USUAL_THREADS = 8
_USUAL_MEMORY = 64 << 30
_USUAL_SECONDS = 24 * 3600
# For the shell, and for compiling kernels on a new CPU.
_SPARE_MEMORY, _SPARE_SECONDS = 256 * MIB, 600


@dataclass(frozen=True)
class Submission:
    request: Request
    script: str

    def send(self) -> str:
        """Returns the batch system's answer."""
        return SYSTEMS[self.request.system].submit(self.script)


def prepare_submission(out: str, **flags: Any) -> Submission:
    """`flags` are those of `gwsel submit`. All inputs are checked now, and not after hours in a queue."""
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
    system = queue.system or installed_system()
    flags.setdefault("threads", min(_USUAL_THREADS, allocation.cores()))
    if "model" in flags:
        return _scan_submission(out, flags, queue, workers, system)
    expected = _plan_one_job(out, flags, queue.array)
    memory = parse_memory(flags["memory"]) if "memory" in flags else _budget(expected, workers)
    flags["memory"] = mebibytes(memory)

    seconds = parse_walltime(queue.walltime, "walltime") if queue.walltime else _walltime(expected, system)
    request = _request(system, out, flags, queue, seconds)
    command = [*python("gwsel"), "fit", f"--out={out}", *_words(flags)]
    if workers.workers:
        command = [*_supervisor(request, workers, expected), *command]
        # The scheduler runs in this job, and passes on every message.
        request = replace(request, mebibytes=request.mebibytes + mebibytes(_SPARE_MEMORY + memory // 4))
    return Submission(request, job_script(request, command, queue.requeues))


def _scan_submission(
    out: str, flags: dict[str, Any], queue: QueueOptions, workers: WorkerOptions, system: str
) -> Submission:
    """The variants are not counted until they are read, so the time is not known."""
    known = {field.name for group in groups_of(ScanOptions) for field in dataclasses.fields(group)}
    for name in [*flags.keys() - known, *["workers"] * bool(workers.workers)]:
        raise InputError(f"with --model the job is a scan, which takes no {flag(name)}")
    options = parse_options(ScanOptions, {"memory": mebibytes(_USUAL_MEMORY)} | flags)
    with running(False, options):
        check_writable(out)
        files, memory, peak = StreamedFiles(None, options), granted().memory, granted().budget.peak
    files.check_parts(queue.array, "array", queue.array)
    flags["memory"] = mebibytes(memory if "memory" in flags else min(memory, peak + _SPARE_MEMORY))
    seconds = parse_walltime(queue.walltime, "walltime") if queue.walltime else _USUAL_SECONDS
    request, command = (
        _request(system, out, flags, queue, seconds),
        [*python("gwsel"), "scan", f"--out={out}"],
    )
    return Submission(request, job_script(request, [*command, *_words(flags)], queue.requeues))


def _request(system: str, out: str, flags: dict[str, Any], queue: QueueOptions, seconds: int) -> Request:
    sizes = (flags["threads"], flags["memory"] + mebibytes(_SPARE_MEMORY), seconds, queue.array)
    return Request(system, out, *sizes, queue.queue, queue.account, queue.directive, queue.setup)


def _plan_one_job(out: str, flags: dict[str, Any], array: int) -> Plan:
    flags = {"memory": mebibytes(_USUAL_MEMORY)} | flags
    expected = plan(out=out, **flags)
    require(array <= expected.n_traits, "array", array, f"at most {expected.n_traits}, the traits")
    # The last batch is among the largest.
    return plan(**flags, batch=f"{array}/{array}") if array > 1 else expected


def _budget(expected: Plan, workers: WorkerOptions) -> int:
    """With workers, the job itself holds only working sets."""
    memory = min(expected.memory + _SPARE_MEMORY, _USUAL_MEMORY)
    return (
        min(memory, 2 * expected.least_memory + expected.genotype_bytes // 10) if workers.workers else memory
    )


def _walltime(expected: Plan, system: str) -> int:
    """Only on Slurm does a job go on by itself."""
    seconds = 60 * int((3 * expected.seconds + _SPARE_SECONDS) / 60 + 1)
    return min(seconds, _USUAL_SECONDS) if system == "slurm" else seconds


def _supervisor(request: Request, workers: WorkerOptions, expected: Plan) -> list[str]:
    """The command that starts the workers, and then the fit whose words follow it."""
    for module in ("dask_jobqueue", "cryptography"):
        if not find_spec(module):
            raise InputError(f"--workers needs the Python module {module}; {INSTALL}")
    threads = workers.worker_threads or request.threads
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
    """The flags as they would be typed. With `=`, a value that starts with a dash or @ stays a value."""
    return [
        flag(name) if value is True else f"{flag(name)}={each}"
        for name, value in flags.items()
        for each in as_list(value)
    ]
