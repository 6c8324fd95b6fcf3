"""Measure what long runs promise: budgets, plans, scaling, many traits and resuming. See README.md in this folder."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from contenders import TIMED_JOB
from measure import Usage, measure

import gwsel

GWSEL = [sys.executable, "-m", "gwsel"]


def inputs(
    cohort: str, trait: str, folder: Path, given_folds: bool = False, pheno: Path | None = None
) -> list[str]:
    flags = ["--bfile", cohort, "--pheno", str(pheno or f"{cohort}.pheno"), "--pheno-name", trait]
    flags += ["--covar", f"{cohort}.covar"]
    if given_folds:
        samples = pd.read_csv(f"{cohort}.fam", sep=r"\s+", usecols=[0, 1], names=["FID", "IID"], dtype=str)
        samples.assign(FOLD=samples.index % 10).to_csv(folder / "folds.tsv", sep="\t", index=False)
        flags += ["--fold-file", str(folder / "folds.tsv")]
    return flags


def fit(flags: list[str], out: Path) -> Usage:
    usage = measure([*GWSEL, "fit", *flags, "--out", out])
    if usage.failure:
        sys.exit(usage.failure)
    return usage


def describe(usage: Usage, out: Path | str) -> str:
    summary = json.loads(Path(f"{out}.summary.json").read_text())
    model = f"{summary['work']['passes']} passes, {summary['n_selected']} selected"
    return f"{usage.wall:.1f} s, {usage.peak >> 20} MiB, {model}"


def difference(one: Path, other: Path) -> str:
    first, second = gwsel.load(one), gwsel.load(other)
    lam, loss = (abs(first.summary[key] / second.summary[key] - 1) for key in ("lambda", "cv_loss"))
    return (
        f"λ off by {lam:.0e}, CV loss by {loss:.0e}, scores r = {first.oof.SCORE.corr(second.oof.SCORE):.7f}"
    )


def budgets(flags: argparse.Namespace, folder: Path) -> None:
    """A default fit under each budget, beside its plan and beside the first."""
    for number, memory in enumerate(flags.memory):
        given = inputs(flags.cohorts[0], flags.trait, folder) + (
            [] if memory == "all" else ["--memory", memory]
        )
        plan = re.findall(
            r"(?:Memory|Passes|Time): +(?:about )?(\d+)", measure([*GWSEL, "plan", *given]).output
        )
        usage = fit(given, out := folder / str(number))
        print(
            f"--memory {memory}: {describe(usage, out)}; plan: {plan[2]} s, {plan[0]} MiB, {plan[1]} passes"
        )
        if number:
            print(" ", difference(out, folder / "0"))


def beyond(flags: argparse.Namespace, folder: Path) -> None:
    """A default fit of a file that is larger than the machine's memory, beside reading it and beside its computing."""
    start, buffer = time.perf_counter(), bytearray(4 << 20)
    with Path(f"{flags.cohorts[0]}.bed").open("rb", buffering=0) as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        while file.readinto(buffer):
            pass
    reading = time.perf_counter() - start
    usage = fit([*inputs(flags.cohorts[0], flags.trait, folder), "--memory", flags.memory[0]], folder / "o")
    summary = json.loads((folder / "o.summary.json").read_text())
    computing = (usage.user + usage.system) / len(os.sched_getaffinity(0))
    print(f"{describe(usage, folder / 'o')}; CPU time over the cores: {computing:.0f} s")
    print(
        f"One reading takes {reading:.1f} s, and one for each pass {reading * summary['work']['passes']:.0f} s"
    )
    print(summary["seconds"], summary["work"], usage.output, sep="\n")


def scaling(flags: argparse.Namespace, folder: Path) -> None:
    """A default fit with given folds on each cohort."""
    for cohort in flags.cohorts:
        usage = fit(inputs(cohort, flags.trait, folder, given_folds=True), folder / "o")
        print(f"{cohort}: {describe(usage, folder / 'o')}")


def write_traits(cohort: str, folder: Path) -> None:
    """16 traits of 100 causal variants, h² 0.25 and 5% missing values."""
    rng, table = np.random.default_rng(1), {}
    variants = pd.read_csv(
        f"{cohort}.bim", sep=r"\s+", usecols=[1, 4, 5], names=["ID", "EFFECT_ALLELE", "OTHER_ALLELE"]
    )
    for trait in range(16):
        weights = variants.sample(100, random_state=rng).assign(BETA=rng.normal(size=100))
        score = gwsel.score(weights, cohort).scores.set_index(["FID", "IID"]).SCORE
        values = (score - score.mean()) / score.std() + np.sqrt(3) * rng.normal(size=len(score))
        table[f"t{trait}"] = values.mask(rng.random(len(score)) < 0.05)
    pd.DataFrame(table).to_csv(folder / "traits.tsv", sep="\t", na_rep="NA")


def traits(flags: argparse.Namespace, folder: Path) -> None:
    """Those traits together, and the first two alone."""
    write_traits(cohort := flags.cohorts[0], folder)
    for memory in flags.memory:
        budget = [] if memory == "all" else ["--memory", memory]
        for names in ("t0", "t1", "all"):
            given = [*inputs(cohort, names, folder, given_folds=True, pheno=folder / "traits.tsv"), *budget]
            usage = fit(given, folder / "o")
            print(
                f"--memory {memory}, {names}: {describe(usage, folder / ('o.t15' if names == 'all' else 'o'))}",
                flush=True,
            )


def workers(flags: argparse.Namespace, folder: Path) -> None:
    """Those traits, and then the cohort's own, on one and on two Dask workers of one thread on the loopback address."""
    import dask.config
    from distributed import LocalCluster

    # The workers of `gwsel submit` have no nanny, which would make them give back all freed memory at once.
    del dask.config.get("distributed.nanny.pre-spawn-environ")["MALLOC_TRIM_THRESHOLD_"]
    write_traits(cohort := flags.cohorts[0], folder)
    given = inputs(cohort, "all", folder, given_folds=True, pheno=folder / "traits.tsv")
    alone = inputs(cohort, flags.trait, folder)
    for count in (1, 2):
        with LocalCluster(
            n_workers=count, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as own:
            usage = fit([*given, "--scheduler", own.scheduler_address], folder / f"on{count}")
            single = fit([*alone, "--threads", "1", "--scheduler", own.scheduler_address], folder / "alone")
        print(f"Workers: {count}; {usage.wall:.1f} s, and {single.wall:.1f} s for one trait", flush=True)


def kills(flags: argparse.Namespace, folder: Path) -> None:
    """The timed job, killed at five random moments, beside an unbroken run."""
    given = inputs(flags.cohorts[0], flags.trait, folder, given_folds=True) + TIMED_JOB.split()
    whole = fit(given, folder / "whole").wall
    for moment in np.random.default_rng(1).uniform(0.2, 0.5, 5) * whole:
        with subprocess.Popen(
            [*GWSEL, "fit", *given, "--out", folder / "o"], stderr=subprocess.PIPE, text=True
        ) as run:
            try:
                run.wait(moment)
            except subprocess.TimeoutExpired:
                run.kill()
            print(f"killed at {moment:.1f} s, after: {run.communicate()[1].splitlines()[-1:]}")
    fit(given, folder / "o")
    print(difference(folder / "o", folder / "whole"))


def main() -> None:
    checks = {check.__name__: check for check in (budgets, beyond, scaling, traits, workers, kills)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("cohorts", nargs="+", metavar="PREFIX", help="PLINK 1 files, with .pheno and .covar")
    parser.add_argument("--trait", default="quant")
    parser.add_argument("--memory", nargs="+", default=["all"], help="budgets; all is the default one")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        checks[flags.check](flags, Path(folder))


if __name__ == "__main__":
    main()
