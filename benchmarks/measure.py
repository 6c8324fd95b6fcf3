"""The wall time, CPU time and peak memory of a command and of every process that it starts. Linux only.

Linux starts a child's peak memory at its parent's size, so `measure` runs this small file in between.
"""

import ctypes
import json
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# A driver prints these lines before and after its fit. The first starts its time limit again.
FITTING, RESULT = "FITTING", "RESULT"
_PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Usage:
    """Times are in seconds. `peak` is the resident bytes of the largest process.

    `cpu` is the CPU time of a driver's fit, and of the whole of any other command.
    """

    wall: float
    user: float
    system: float
    cpu: float
    peak: int
    status: int
    timed_out: bool
    output: str

    @property
    def failure(self) -> str | None:
        if self.status == 0 or self.timed_out:
            return None
        return f"failed with status {self.status}: " + " ".join(self.output.split())[-300:]


def measure(
    command: list[object],
    timeout: float | None = None,
    variables: dict[str, str] | None = None,
    is_driver: bool = False,
) -> Usage:
    """`variables` are added to the environment. With `is_driver`, there is no time limit before the fit."""
    environment = os.environ | (variables or {})
    # Either would stop OpenBLAS from choosing its best kernels.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        environment.pop(name, None)
    limits = 0 if is_driver else timeout or 0, timeout or 0
    launcher = [sys.executable, __file__, *map(str, [*limits, *command])]
    return Usage(**json.loads(subprocess.check_output(launcher, env=environment)))


def _cpu_so_far(process: int) -> float:
    """Of a process, and of the children that it has waited for."""
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def _supervise(first_timeout: float, timeout: float, command: list[str]) -> Usage:
    # R's workers detach from it. This makes them our children, so that they are counted.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    start, lines, expired = time.perf_counter(), [], threading.Event()
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
    )

    def stop(*_: object) -> None:
        expired.set()
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    for number in (signal.SIGALRM, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    signal.setitimer(signal.ITIMER_REAL, first_timeout)
    marks = {}
    for line in process.stdout or ():
        lines.append(line)
        if (word := line.strip().partition(" ")[0]) in (FITTING, RESULT):
            marks[word] = _cpu_so_far(process.pid)
            signal.setitimer(signal.ITIMER_REAL, timeout if word == FITTING else 0)
    status, wall = process.wait(), time.perf_counter() - start
    timed_out = expired.is_set()
    with suppress(ChildProcessError):
        while True:
            os.wait()
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu, peak = (
        marks.get(RESULT, used.ru_utime + used.ru_stime) - marks.get(FITTING, 0),
        1024 * used.ru_maxrss,
    )
    return Usage(wall, used.ru_utime, used.ru_stime, cpu, peak, status, timed_out, "".join(lines))


if __name__ == "__main__":
    print(json.dumps(vars(_supervise(float(sys.argv[1]), float(sys.argv[2]), sys.argv[3:]))))
