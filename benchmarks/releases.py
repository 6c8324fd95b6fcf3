"""Time fits of this checkout beside those of an earlier commit: python benchmarks/releases.py COMMIT FOLDER

FOLDER holds the cohorts H, D and M of README.md. The default fits run on one thread, and give CPU seconds. The timed
job runs on all cores, and gives the median wall seconds of three runs. Both trees use this Python's libraries.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from contenders import TIMED_JOB
from large import inputs
from measure import Usage, measure

CHECKOUT = Path(__file__).resolve().parents[1]
FITS = [("H", "poly", []), ("D", "mixed", []), ("H", "mixed", ["--l1-ratio", "0"]), ("H", "mixed", [])]


def fit(tree: Path, flags: list[str], folder: Path) -> Usage:
    usage = measure(
        [sys.executable, "-P", "-m", "gwsel", "fit", *flags, "--out", folder / "o"],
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

    timed = inputs(str(cohorts / "M"), "quant", folder, given_folds=True) + TIMED_JOB.split()
    walls = [[fit(tree, timed, folder).wall for tree in trees] for _ in range(4)]
    show("The timed job on M", *map(median, zip(*walls[1:], strict=True)))
    for cohort, trait, more in FITS:
        flags = [*inputs(str(cohorts / cohort), trait, folder), *more]
        for tree in trees:
            fit(tree, [*flags, "--chr", "1-3", "--folds", "5"], folder)
        usages = [fit(tree, [*flags, "--threads", "1"], folder) for tree in trees]
        show(" ".join([cohort, trait, *more]), *(each.user + each.system for each in usages))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(sys.argv[2]).resolve(), Path(scratch))
