"""Time fits of this checkout beside those of an earlier commit: python benchmarks/releases.py COMMIT FOLDER

FOLDER holds the cohorts H, D and M of README.md. The default jobs run on one thread, and give CPU seconds. The timed
jobs run on all cores, and give the median wall seconds of five runs. Both trees use this Python's libraries.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from contenders import TIMED_GRID
from large import inputs
from measure import Usage, measure

CHECKOUT = Path(__file__).resolve().parents[1]
JOBS = [("fit", "H", "poly"), ("fit", "D", "mixed"), ("scan", "H", "mixed")]
TIMED = [("M", "quant", "0.1"), ("H", "mixed", "0.04")]


def fit(tree: Path, flags: list[str], folder: Path) -> Usage:
    usage = measure(
        [sys.executable, "-P", "-m", "gwsel", *flags, "--out", folder / "o"],
        None,
        {"PYTHONPATH": str(tree)},
    )
    if usage.failure:
        sys.exit(usage.failure)
    return usage


def main(commit: str, cohorts: Path, folder: Path) -> None:
    archive = subprocess.check_output(["git", "-C", CHECKOUT, "archive", commit, "gwsel"])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    trees = CHECKOUT, folder
    # An installed package has its bytecode. A first run of each job compiles the kernels and caches the files.
    subprocess.run(
        [sys.executable, "-m", "compileall", "-q", *(tree / "gwsel" for tree in trees)], check=True
    )
    print(f"| Fit | Now, s | {commit}, s | Ratio |\n|---|---|---|---|")

    def show(name: str, now: float, before: float) -> None:
        print(f"| {name} | {now:.1f} | {before:.1f} | {now / before:.2f} |", flush=True)

    for cohort, trait, ratio in TIMED:
        grid = [*TIMED_GRID.split(), ratio]
        timed = ["fit", *inputs(str(cohorts / cohort), trait, folder, given_folds=True), *grid]
        walls = [[fit(tree, timed, folder).wall for tree in trees] for _ in range(6)]
        show(f"The timed job on {cohort}", *map(median, zip(*walls[1:], strict=True)))
    for task, cohort, trait in JOBS:
        flags = [task, *inputs(str(cohorts / cohort), trait, folder), "--threads", "1"]
        usages = [[fit(tree, flags, folder) for tree in trees] for _ in range(2)][-1]
        show(f"{task} {cohort} {trait}", *(each.user + each.system for each in usages))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(sys.argv[2]).resolve(), Path(scratch))
