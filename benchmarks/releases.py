"""Time jobs of this checkout beside those of an earlier commit: python benchmarks/releases.py COMMIT FOLDER [REGEX]

FOLDER holds the cohorts of README.md, and the soy panel with its traits in soy.pheno. A job whose cohort is absent is
left out, and so is one whose name has no match of REGEX. Both trees use this Python's libraries.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from contenders import TIMED_GRID
from large import inputs
from measure import Usage, measure
from scoring import write_cohort

CHECKOUT = Path(__file__).resolve().parents[1]
# The cohort, the trait and the end of the grid. These run on all cores, and give the median wall seconds of five runs.
TIMED = [("M", "quant", "0.1"), ("H", "mixed", "0.04")]
# These have an empty cache of kernels, run on all cores, and give the median wall seconds of three runs.
FIRST = [("S", "quant"), ("H", "mixed")]
# The cohort, the trait and the command, in which {} is the folder of `write_inputs`. CPU seconds on one thread.
JOBS = [
    ("H", "poly", "fit"),
    ("D", "mixed", "fit"),
    ("H", "mixed", "scan"),
    ("soy", "yield", "fit"),
    ("I", "poly1", "fit --method bayes --pcs 0"),
    ("M", "quant", "fit --covar {}/300.covar"),
    ("M", "quant", "fit --filter pcs --screen-top 10"),
    ("Q", "mixed", "fit"),
    ("T", "case", "fit"),
    ("M", "quant", "fit --method l0 --max-size 100"),
    ("M", "quant", "fit --penalty group --groups {}/groups.tsv"),
    ("S", "quant", "scan --test plain --vcf {}/S.vcf.gz"),
]
SCORE = "score --model {}/weights.txt --bfile {}/wide"


def write_inputs(cohorts: Path, folder: Path) -> None:
    """For M, 300 covariates and groups of ten variants; S as a VCF; and a million weights, for 400 samples."""
    rng = np.random.default_rng(0)
    write_cohort(folder / "wide", 400, 2_000_000, rng)[::2].to_csv(
        folder / "weights.txt", sep="\t", index=False
    )
    if (cohorts / "M.bed").exists():
        given = pd.read_csv(cohorts / "M.covar", sep=r"\s+")
        further = pd.DataFrame(rng.normal(size=(len(given), 298)).round(4)).add_prefix("C")
        given.join(further).to_csv(folder / "300.covar", sep="\t", index=False, na_rep="NA")
        variants = pd.read_csv(cohorts / "M.bim", sep=r"\s+", usecols=[1], names=["ID"])
        variants.assign(GROUP=variants.index // 10).to_csv(folder / "groups.tsv", sep="\t", index=False)
    if (cohorts / "S.bed").exists():
        export = ["--export", "vcf-4.2", "bgz", "id-paste=iid", "--out", folder / "S"]
        subprocess.run(["plink2", "--bfile", cohorts / "S", *export], check=True, capture_output=True)


def flags_of(command: str, cohort: Path, trait: str, folder: Path) -> list[str]:
    """The cohort's own files, where the command names no others."""
    words, own = [word.format(folder) for word in command.split()], inputs(str(cohort), trait, folder)
    taken = {*words, *["--bfile"] * ("--vcf" in words), *["--covar"] * (not Path(own[-1]).exists())}
    return words + [
        word for pair in zip(own[::2], own[1::2], strict=True) if pair[0] not in taken for word in pair
    ]


def main(commit: str, cohorts: Path, wanted: str, folder: Path) -> None:
    archive = subprocess.check_output(["git", "-C", CHECKOUT, "archive", commit, "gwsel"])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    trees = CHECKOUT, folder
    # An installed package has its bytecode.
    subprocess.run(
        [sys.executable, "-m", "compileall", "-q", *(tree / "gwsel" for tree in trees)], check=True
    )
    write_inputs(cohorts, folder)
    print(f"| Job | Now, s | {commit}, s | Ratio |\n|---|---|---|---|")

    def run(tree: Path, flags: list[str], is_first: bool) -> Usage:
        variables = {"PYTHONPATH": str(tree)}
        variables |= {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder)} if is_first else {}
        usage = measure([sys.executable, "-P", "-m", "gwsel", *flags, "--out", folder / "o"], None, variables)
        if usage.failure:
            sys.exit(usage.failure)
        return usage

    def show(name: str, flags: list[str], runs: int, is_first: bool = False) -> None:
        """Unless it `is_first`, a run that does not count compiles the kernels and caches the files."""
        if re.search(wanted, name):
            usages = [[run(tree, flags, is_first) for tree in trees] for _ in range(runs + (not is_first))]
            now, before = (
                median(each.cpu if "--threads" in flags else each.wall for each in own)
                for own in zip(*usages[-runs:], strict=True)
            )
            print(f"| {name} | {now:.1f} | {before:.1f} | {now / before:.2f} |", flush=True)

    def present(jobs: list) -> list:
        return [job for job in jobs if (cohorts / f"{job[0]}.bed").exists()]

    for cohort, trait, ratio in present(TIMED):
        given = inputs(str(cohorts / cohort), trait, folder, given_folds=True)
        show(f"The timed job on {cohort}", ["fit", *given, *TIMED_GRID.split(), ratio], 5)
    for cohort, trait in present(FIRST):
        show(f"The first fit on {cohort}", flags_of("fit", cohorts / cohort, trait, folder), 3, is_first=True)
    for cohort, trait, command in present(JOBS):
        flags = flags_of(f"{command} --threads 1", cohorts / cohort, trait, folder)
        show(f"{cohort} {trait}: {command.replace('{}/', '')}", flags, 1)
    show("A score of a million weights", [word.format(folder) for word in f"{SCORE} --threads 1".split()], 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(sys.argv[2]).resolve(), "".join(sys.argv[3:]), Path(scratch))
