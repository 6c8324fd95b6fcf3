"""The group lasso beside adelie, and MCP beside skglm, in CPU seconds. See README.md in this folder."""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from contenders import ONE_BLAS_THREAD, TIMED_JOB
from measure import measure
from prepare import make_workload, peer_program

import gwsel

FOLDS, GROUP_SIZE = 10, 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--cohort", type=Path, help="PLINK 1 files with a .pheno and a .covar (default: workload S)"
    )
    parser.add_argument("--trait", default="quant", help="a quantitative one (default: quant)")
    parser.add_argument("--penalty", default="group,mcp")
    parser.add_argument("--work", type=Path, default=Path(__file__).with_name("work"))
    parser.add_argument("--envs", type=Path, help="where adelie is, or will be (default: under --work)")
    arguments = parser.parse_args()
    (folder := arguments.work / "penalties").mkdir(parents=True, exist_ok=True)
    cohort = arguments.cohort or make_workload("S", 1, None, arguments.work)
    samples = pd.read_csv(f"{cohort}.fam", sep=r"\s+", usecols=[0, 1], names=["FID", "IID"], dtype=str)
    samples.assign(FOLD=1 + samples.index % FOLDS).to_csv(folder / "folds.tsv", sep="\t", index=False)
    variants = pd.read_csv(f"{cohort}.bim", sep=r"\s+", usecols=[1], names=["ID"], dtype=str)
    variants.assign(GROUP=variants.index // GROUP_SIZE).to_csv(folder / "groups.tsv", sep="\t", index=False)

    for penalty in arguments.penalty.split(","):
        out = folder / penalty
        command = [sys.executable, "-m", "gwsel", "fit", "--bfile", cohort, "--pheno", f"{cohort}.pheno"]
        command += ["--pheno-name", arguments.trait, "--covar", f"{cohort}.covar", *TIMED_JOB.split()]
        command += ["--fold-file", folder / "folds.tsv", "--penalty", penalty, "--mac", 1, "--pcs", 0]
        command += ["--threads", 1, "--out", out]
        command += ["--groups", folder / "groups.tsv"] if penalty == "group" else []
        # The first run compiles the kernels.
        *_, own = (measure(command, None, ONE_BLAS_THREAD) for _ in range(2))
        if own.failure:
            sys.exit(f"gwsel {own.failure}")
        cv = gwsel.load(out).cv
        np.savetxt(folder / "lambdas.txt", cv.LAMBDA)
        peer = "adelie" if penalty == "group" else "skglm"
        python = peer_program(peer, arguments.envs or arguments.work) if peer == "adelie" else sys.executable
        driver = [
            python,
            Path(__file__).with_name("penalty_driver.py"),
            peer,
            cohort,
            arguments.trait,
            folder,
        ]
        theirs = measure([*driver, FOLDS, GROUP_SIZE], None, ONE_BLAS_THREAD)
        if theirs.failure:
            sys.exit(f"{peer} {theirs.failure}")
        seconds, size = map(float, theirs.output.rpartition("RESULT")[2].split()[:2])
        ours, job = own.user + own.system, (FOLDS + 1) * seconds
        print(
            f"{penalty}: gwsel {ours:.1f} s for the whole command. {peer} {seconds:.1f} s for one fold's path, "
            f"so {job:.0f} s for {FOLDS + 1}: {job / ours:.1f} times as long. At the last λ, gwsel's full fit "
            f"has {cv.N_SELECTED.iloc[-1]:,} variants and that fold {size:,.0f}."
        )


if __name__ == "__main__":
    main()
