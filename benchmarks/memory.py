"""Run every command and method at the least budget that gwsel accepts, and check that budget from both sides.

    memory.py [--cohorts tall wide polygenic] [--only NAME ...] [--threads 1] [--cold]

A line gives the least budget and the peak in MiB, and their ratio. A run is OVER if its peak would pass the budget once
compiling is added, and LOOSE if the budget is more than twice its peak. With --cold each run does compile its kernels,
which takes up to a minute. The status is 1 if any run fails, is over or is loose.
"""

import argparse
import re
import shlex
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import Usage, measure

from gwsel.runtime.budget import ALL_KERNELS, FEW_KERNELS

COHORTS = {
    "tall": "--samples 60000 --variants 1000 --causal 40 --h2 0.3",
    "wide": "--samples 400 --variants 150000 --causal 5 --h2 0.6",
    # The largest models, which a fit's least budget guards. Only the runs with a whole path are made on it.
    "polygenic": "--samples 6000 --variants 12000 --causal 6000 --h2 0.9 --fst 0.02",
}

TRAIT = "--bfile {g} --pheno {g}.pheno --covar {g}.covar --pheno-name"
# The search for relatives takes time by the square of the samples, so only the default runs make it.
FIT = f"fit --ignore-relatives {TRAIT} quant"
# A few long steps reach large models as surely as many short ones do.
GRID = "--n-lambda 4 --lambda-min-ratio 0.15"
LASSO, FEW = f"{FIT} {GRID}", "--screen-top 40"
RUNS = {
    "simulate": "simulate {cohort} --out {g}",
    "lasso": f"fit {TRAIT} quant {GRID} --out {{g}}.model",
    "binomial": f"fit --ignore-relatives {TRAIT} case {GRID}",
    "hinge": f"fit --ignore-relatives {TRAIT} case --family hinge --n-lambda 3 --lambda-min-ratio 0.5",
    "cox": f"fit --ignore-relatives --bfile {{g}} --pheno {{g}}.more --pheno-name time --event-name event {GRID}",
    "elastic-net": f"{LASSO} --l1-ratio 0.5,1",
    "ridge": f"{FIT} --method ridge",
    "mcp": f"{LASSO} --penalty mcp",
    "group": f"{FIT} --penalty group --groups {{g}}.groups --n-lambda 3 --lambda-min-ratio 0.5",
    "bayes": f"{FIT} --method bayes --max-sweeps 40",
    "relaxed": f"{FIT} --method relaxed --n-lambda 3 --lambda-min-ratio 0.3",
    "adaptive": f"{LASSO} --method adaptive --folds 3",
    **{name: f"{FIT} --method {name} --max-size 12" for name in ("forward", "stepwise", "l0")},
    **{name: f"{FIT} --method {name} {FEW}" for name in ("ols", "backward")},
    "best-subset": f"{FIT} --method best-subset {FEW} --max-size 4",
    **{
        name: f"{LASSO} --filter {name} {FEW}"
        for name in ("variance", "f-score", "mutual-information", "iterated")
    },
    "forest": f"{LASSO} --filter forest {FEW} --forest-pool 100 --forest-trees 4 --folds 3",
    "pcs": f"{FIT} --filter pcs --screen-top 5 --folds 3",
    "components": f"{LASSO} --pcs 20",
    "no-components": f"{LASSO} --pcs 0",
    "three-folds": f"{LASSO} --pcs 0 --folds 3",
    "dominance": f"{LASSO} --dominance",
    "interactions": f"{LASSO} --interactions 10",
    "stability": f"{LASSO} --stability 4 --refit",
    "traits": f"fit --ignore-relatives --bfile {{g}} --pheno {{g}}.many --pheno-name all --folds 3 {GRID}",
    "assess": f"assess --ignore-relatives {TRAIT} quant --folds 3 --compare 'lasso n-lambda=4 lambda-min-ratio=0.15' "
    "'ols screen-top=10'",
    "diagnose": f"diagnose --ignore-relatives {TRAIT} quant {GRID} --replicates 2",
    "scan": f"scan {TRAIT} quant",
    "plain-scan": f"scan {TRAIT} case --test plain",
    "scan-model": "scan --bfile {g} --model {g}.model",
    "reselect": "reselect --model {g}.model --select 1se",
    "pca": "pca --bfile {g} --pcs 20",
    "epistasis": f"epistasis {TRAIT} quant --focus {{g}}.focus",
    "transfer": "transfer --model {g}.model --bfile {g} --onto {g}.half",
    "score": f"score --model {{g}}.model {TRAIT} quant",
    "score-table": "score --model {g}.table --bfile {g}",
}
WHOLE_PATHS = {
    "simulate": RUNS["simulate"],
    "lasso": f"fit {TRAIT} quant --out {{g}}.model",
    "binomial": f"fit {TRAIT} case",
    "elastic-net": f"{FIT} --l1-ratio 0.5 --folds 3",
    **{name: RUNS[name] for name in ("bayes", "scan", "scan-model", "reselect", "transfer", "score")},
}
SMALL_COMMANDS = ("simulate", "pca", "epistasis", "score", "transfer")


def at_least_budget(words: list[str], variables: dict[str, str]) -> tuple[int, Usage]:
    """Each refusal names the next budget to try."""
    budget = 1
    while True:
        usage = measure([sys.executable, "-m", "gwsel", *words, "--memory", budget], variables=variables)
        if usage.status != 2 or not (named := re.search(r"least that works is --memory (\d+)", usage.output)):
            return budget, usage
        budget = int(named[1])


def check(name: str, words: list[str], is_cold: bool) -> bool:
    """Print the line of one run, and say whether it is within both bounds."""
    with tempfile.TemporaryDirectory() as cache:
        budget, usage = at_least_budget(words, {"NUMBA_CACHE_DIR": cache} if is_cold else {})
    if not is_cold and "Compiling" in usage.output:
        budget, usage = at_least_budget(words, {})
    compiling = 0 if is_cold else (FEW_KERNELS if words[0] in SMALL_COMMANDS else ALL_KERNELS).compiling
    least, peak = budget << 20, usage.peak
    verdict = usage.failure or "OVER" * (peak + compiling > least) + "LOOSE" * (least > 2 * peak)
    print(
        f"{name:<30}{budget:>6}{peak >> 20:>6}{least / peak:>6.2f}{usage.user:>7.1f} s  {verdict}", flush=True
    )
    return not verdict


def write_further_inputs(prefix: Path, n_traits: int) -> None:
    rng, pheno = np.random.default_rng(1), pd.read_table(f"{prefix}.pheno")
    bim = pd.read_table(f"{prefix}.bim", header=None)
    ids, variants = pheno[["FID", "IID"]], bim[1]
    noise = pd.DataFrame(rng.normal(size=(len(ids), n_traits)).round(3)).add_prefix("t")
    tables = {
        "more": ids.assign(time=rng.exponential(np.exp(-pheno.quant)), event=rng.integers(2, size=len(ids))),
        "many": ids.join(noise),
        "groups": pd.DataFrame({"ID": variants, "GROUP": variants.index // 10}),
        "table": pd.DataFrame({"ID": variants, "EFFECT_ALLELE": bim[4], "BETA": rng.normal(size=len(bim))}),
    }
    for suffix, table in tables.items():
        table.to_csv(f"{prefix}.{suffix}", sep="\t", index=False)
    Path(f"{prefix}.half").write_text("\n".join(variants[::2]))
    Path(f"{prefix}.focus").write_text("\n".join(variants[:32]))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--cohorts", nargs="+", choices=COHORTS, default=list(COHORTS))
    parser.add_argument("--threads", default="1")
    parser.add_argument("--cold", action="store_true", help="compile the kernels in every run")
    parser.add_argument("--traits", type=int, default=8, help="traits of the run with several")
    parser.add_argument("--only", nargs="+", choices=RUNS, default=list(RUNS), metavar="NAME")
    flags, passed = parser.parse_args(), []
    for cohort in flags.cohorts:
        runs = WHOLE_PATHS if cohort == "polygenic" else RUNS
        chosen = [name for name in flags.only if name in runs]
        needed = ["simulate", *["lasso"] * any("{g}.model" in runs[name] for name in chosen)]
        with tempfile.TemporaryDirectory() as folder:
            prefix = Path(folder, "g")
            for name in dict.fromkeys([*needed, *chosen]):
                words = shlex.split(runs[name].format(g=prefix, cohort=COHORTS[cohort]))
                words += ["--threads", flags.threads, *["--out", f"{folder}/{name}"] * ("--out" not in words)]
                passed.append(check(f"{cohort} {name}", words, flags.cold))
                if name == "simulate":
                    write_further_inputs(prefix, flags.traits)
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
