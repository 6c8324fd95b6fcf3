"""The batch systems, and the scripts of their jobs.

Paths and names appear in a script only as quoted words of the shell, never in a directive.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gwsel.errors import InputError
from gwsel.runtime.allocation import IDLE_ADDRESSES, IDLE_ADDRESSES_A_THREAD, MIB

_TIMED_OUT, _KILLED = 124, 137


@dataclass(frozen=True)
class Request:
    """What a job asks for, or each job of an `array`. Its log is OUT.job-ID.log, with `out` as OUT."""

    system: str
    out: str
    threads: int
    mebibytes: int
    seconds: int
    array: int = 1
    queue: str | None = None
    account: str | None = None
    directives: Sequence[str] = ()
    setup: Sequence[str] = ()

    @property
    def name(self) -> str:
        return "gwsel-" + re.sub(r"[^A-Za-z0-9_.-]", "_", self.out.rpartition("/")[2])[:40]

    @property
    def clock(self) -> str:
        return f"{self.seconds // 3600}:{self.seconds // 60 % 60:02}:{self.seconds % 60:02}"


def _slurm(request: Request) -> list[str | None]:
    return [
        f"--job-name={request.name}",
        request.queue and f"--partition={request.queue}",
        request.account and f"--account={request.account}",
        "--nodes=1",
        "--ntasks=1",
        f"--cpus-per-task={request.threads}",
        f"--mem={request.mebibytes}M",
        f"--time={request.clock}",
        f"--array=1-{request.array}" if request.array > 1 else None,
        "--requeue",
        "--output=/dev/null",
    ]


def _pbs(request: Request) -> list[str | None]:
    return [
        f"-N {request.name}",
        request.queue and f"-q {request.queue}",
        request.account and f"-A {request.account}",
        f"-l select=1:ncpus={request.threads}:mem={request.mebibytes}mb",
        f"-l walltime={request.clock}",
        f"-J 1-{request.array}" if request.array > 1 else None,
        "-r y",
        "-S /bin/bash",
        "-j oe",
        "-o /dev/null",
    ]


def _sge(request: Request) -> list[str | None]:
    # h_vmem is for each slot, and counts addresses that are only reserved.
    addresses = request.mebibytes + (IDLE_ADDRESSES + IDLE_ADDRESSES_A_THREAD * request.threads) // MIB
    return [
        f"-N {request.name}",
        request.queue and f"-q {request.queue}",
        request.account and f"-P {request.account}",
        f"-pe smp {request.threads}" if request.threads > 1 else None,
        f"-l h_vmem={-(-addresses // request.threads)}M",
        f"-l h_rt={request.clock}",
        f"-t 1-{request.array}" if request.array > 1 else None,
        "-S /bin/bash",
        "-j y",
        "-o /dev/null",
    ]


def _lsf(request: Request) -> list[str | None]:
    return [
        f'-J "{request.name}[1-{request.array}]"' if request.array > 1 else f"-J {request.name}",
        request.queue and f"-q {request.queue}",
        request.account and f"-P {request.account}",
        f"-n {request.threads}",
        f'-R "span[hosts=1] rusage[mem={request.mebibytes}MB]"',
        f"-M {request.mebibytes}MB",
        f"-W {-(-request.seconds // 60)}",
        "-o /dev/null",
    ]


@dataclass(frozen=True)
class System:
    """`job`, `array_job` and `task` name the variables that hold a job's ID, an array's ID and an index in it."""

    prefix: str
    directives: Callable[[Request], list[str | None]]
    submit_command: str
    cancel_command: str
    job: str
    array_job: str
    task: str

    def submit(self, script: str) -> str:
        """Returns what the system answers, which holds the job's ID. All four read a script on their input."""
        if not shutil.which(self.submit_command):
            raise InputError(f"{self.submit_command} is not installed here; --dry-run prints the script")
        done = subprocess.run(
            [self.submit_command], input=os.fsencode(script), capture_output=True, check=False
        )
        if done.returncode:
            raise InputError(f"{self.submit_command} refused the job: {os.fsdecode(done.stderr).strip()}")
        return os.fsdecode(done.stdout).strip()


SYSTEMS = {
    "slurm": System(
        "#SBATCH", _slurm, "sbatch", "scancel", "SLURM_JOB_ID", "SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID"
    ),
    "lsf": System("#BSUB", _lsf, "bsub", "bkill", "LSB_JOBID", "LSB_JOBID", "LSB_JOBINDEX"),
    "pbs": System("#PBS", _pbs, "qsub", "qdel", "PBS_JOBID", "PBS_ARRAY_ID", "PBS_ARRAY_INDEX"),
    "sge": System("#$", _sge, "qsub", "qdel", "JOB_ID", "JOB_ID", "SGE_TASK_ID"),
}


def installed_system() -> str:
    for name, system in SYSTEMS.items():
        if shutil.which(system.submit_command):
            # PBS and SGE both call their command qsub.
            return "sge" if name == "pbs" and "SGE_ROOT" in os.environ else name
    raise InputError("none of sbatch, bsub and qsub is installed here; give --system, with --dry-run")


def quote(word: str) -> str:
    """One word of bash, on one line: SGE and LSF take any line that starts like a directive for one."""
    if word.isprintable():
        return shlex.quote(word)
    plain = set(range(32, 127)) - set(b"'\\")
    return (
        "$'" + "".join(chr(byte) if byte in plain else f"\\x{byte:02x}" for byte in os.fsencode(word)) + "'"
    )


def join(words: Iterable[str]) -> str:
    return " ".join(map(quote, words))


def python(module: str) -> list[str]:
    """The command that runs a module of this installation, whatever the job's folder holds."""
    return [sys.executable, "-P", "-m", module]


def working_seconds(request: Request) -> float:
    """How long a job may work, so that it has stopped by its walltime."""
    return request.seconds - min(120, request.seconds / 10)


def script(request: Request, body: Sequence[str]) -> str:
    """A job that runs the lines of `body` in the current folder. They find the job's ID in `$job`."""
    system = SYSTEMS[request.system]
    directives = [*filter(None, system.directives(request)), *request.directives]
    job = f"${{{system.array_job}}}_${{{system.task}}}" if request.array > 1 else f"${system.job}"
    lines = [
        "#!/bin/bash",
        *(f"{system.prefix} {directive}" for directive in directives),
        "",
        f"job={job}",
        f"cd {quote(os.fspath(Path.cwd()))} || exit",
        f'exec >>{quote(request.out)}.job-"$job".log 2>&1 || exit',
        *request.setup,
        *body,
    ]
    return "\n".join(lines) + "\n"


def job_script(request: Request, command: Sequence[str], requeues: int) -> str:
    """`command` ends in the flags of a fit or a scan, which saves its state as it goes, and so may be stopped."""
    batch = f' --batch="${SYSTEMS[request.system].task}/{request.array}"' if request.array > 1 else ""
    requeue = [
        f'    if [ "${{SLURM_RESTART_COUNT:-0}}" -lt {requeues} ]; then',
        '        echo "Stopped near the walltime; the job goes back in the queue"',
        '        scontrol requeue "$job" && exit',
        "    fi",
    ]
    body = [
        f"timeout --foreground {working_seconds(request):.1f} {join(command)}{batch}",
        "status=$?",
        f"if [ $status = {_TIMED_OUT} ]; then",
        *(requeue if request.system == "slurm" else []),
        '    echo "Stopped near the walltime; submit the same job again, and it resumes"',
        f"elif [ $status = {_KILLED} ]; then",
        '    echo "Killed, perhaps for its memory; submit the same job again, and it resumes"',
        "fi",
        "exit $status",
    ]
    return script(request, body)
