"""Compiling kernels before they are called. Numba compiles on one thread, so more cores take more processes.

signatures.txt lists a kernel and its arguments' types on each line: those of a default fit in the order of their
use, then a blank line, then all others. scripts/write_signatures.py writes it. A line that is missing or out of date
only costs time, since a kernel is compiled anyway when it is called.
"""

import atexit
import gc
import logging
import os
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from gwsel import kernels
from gwsel.errors import InputError
from gwsel.kernels.cache import folders, writable_folder
from gwsel.runtime.allocation import MIB, resident
from gwsel.runtime.resources import granted

log = logging.getLogger(__name__)

SIGNATURES = Path(__file__).with_name("signatures.txt")
_COMPILER_BYTES = 400 * MIB
# Each process takes some seconds to start, so more than these gain a fit nothing.
_MOST_HELPERS = 5
_helpers: list[subprocess.Popen[bytes]] = []


def listed() -> tuple[list[str], list[str]]:
    """The lines of a default fit, and the others."""
    first, _, others = SIGNATURES.read_text().partition("\n\n")
    return first.splitlines(), others.splitlines()


def _start(lines: list[str], count: int) -> list[subprocess.Popen[bytes]]:
    """Deal the `lines` out to `count` processes."""
    command, quiet = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    started = [
        subprocess.Popen([*command, *lines[turn::count]], stdin=quiet, stderr=quiet, env=environment)
        for turn in range(count)
    ]
    for process in started:
        atexit.register(process.kill)
    return started


@cache
def _announce() -> None:
    log.info("Compiling kernels for this CPU. Later runs reuse them")


def call_for_help() -> None:
    """A kernel is not on disk. If the run has threads and memory to spare, others compile what it will need later.

    They start from the last kernel of a fit, so they and this process meet in the middle.
    """
    _announce()
    run = granted()
    if _helpers or run.divided is None or not writable_folder():
        return
    able = (run.memory - max(run.divided.peak, resident())) // _COMPILER_BYTES
    with suppress(OSError):
        _helpers.extend(_start(listed()[0][::-1], min((run.team or run.threads) - 1, able, _MOST_HELPERS)))


def compile_all() -> Path:
    """Compile every listed kernel that is not on disk, within the run's threads and memory. Returns the folder."""
    if not (folder := writable_folder()):
        raise InputError(f"cannot write in {' or '.join(map(str, folders()))}; set NUMBA_CACHE_DIR")
    first, others = listed()
    count = min(granted().threads, max(1, (granted().memory - resident()) // _COMPILER_BYTES))
    for process in _start(first + others, count):
        if status := process.wait():
            raise OSError(f"a process that compiled kernels ended with status {status}")
    return folder


def kernel_of(line: str) -> tuple[Any, tuple[Any, ...]]:
    """A line's kernel and its arguments' types. Those may be named tuples of the kernel's module."""
    from numba import types

    name, _, arguments = line.partition(" ")
    home = getattr(kernels, name.partition(".")[0])
    named = {
        key: lambda *parts, kind=kind: types.NamedTuple(parts, kind)
        for key, kind in vars(home).items()
        if hasattr(kind, "_fields")
    }
    return getattr(home, name.partition(".")[2]), eval(arguments, vars(types) | named)


def _compile(lines: list[str]) -> None:
    from numba.core.errors import NumbaError

    gc.set_threshold(200_000)
    for line in lines:
        # A line may be out of date, or its kernel may need instructions that this CPU lacks.
        with suppress(ImportError, AttributeError, NameError, TypeError, NumbaError, NotImplementedError):
            function, arguments = kernel_of(line)
            function.compile(arguments)


if __name__ == "__main__":
    _compile(sys.argv[1:])
