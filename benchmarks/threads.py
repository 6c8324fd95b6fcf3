"""What of a default fit cannot divide among threads: python benchmarks/threads.py PREFIX TRAIT

It times the fit on one thread and on all cores. py-spy (`pip install py-spy`) watches the first run, for the share of
its samples that hold the GIL, and the share that is serial: outside every task that threads would divide.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from large import GWSEL, fit, inputs

TASKS = ("parallel.<locals>.work", "sweep.<locals>.visit", "share_out.<locals>.work")


def stacks(path: Path) -> list[tuple[str, int]]:
    lines = (line.rpartition(" ") for line in path.read_text(errors="replace").splitlines())
    return [(stack, int(count)) for stack, _, count in lines]


def main(cohort: str, trait: str, folder: Path) -> None:
    flags = inputs(cohort, trait, folder)
    shared, start = fit(flags, folder / "shared").wall, time.perf_counter()
    command = [*GWSEL, "fit", *flags, "--threads", "1", "--out", str(folder / "alone")]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as run:
        spy = ["py-spy", "record", "--nonblocking", "--rate", "50", "--format", "raw", "--pid", str(run.pid)]
        spies = [
            subprocess.Popen([*spy, "--output", folder / name, *more], stdout=subprocess.DEVNULL)
            for name, more in (("all", []), ("gil", ["--gil"]))
        ]
    alone = time.perf_counter() - start
    for each in spies:
        each.wait()
    every, held = stacks(folder / "all"), stacks(folder / "gil")
    total = sum(count for _, count in every)
    serial = sum(count for stack, count in every if not any(task in stack for task in TASKS))
    in_tasks = sum(count for stack, count in held if any(task in stack for task in TASKS))
    print(
        f"1 thread: {alone:.1f} s; {len(os.sched_getaffinity(0))} threads: {shared:.1f} s; ratio {alone / shared:.2f}"
    )
    print(f"Serial: {serial / total:.1%}; holding the GIL in tasks: {in_tasks / total:.1%}")
    for name in ("alone", "shared"):
        summary = json.loads((folder / f"{name}.summary.json").read_text())
        print(name, summary["seconds"], summary["work"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], sys.argv[2], Path(scratch))
