"""Job scripts. Paths and names appear only as quoted words of the shell, never in a directive."""

import os
import shlex
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from gwsel.interfaces.hpc.systems import SYSTEMS, Request

_TIMED_OUT = 124
_KILLED = 137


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
