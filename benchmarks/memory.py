"""Run every command and method at the least budget that gwsel accepts, on a tall and on a wide cohort.

    memory.py [--tall 100000,1000] [--wide 400,250000] [--only NAME ...]

Each line gives the budget and the peak in MiB. The status is 1 if any run fails or is over.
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

TRAIT = "--bfile {g} --pheno {g}.pheno --covar {g}.covar --pheno-name"
# The search for relatives takes time by the square of the samples, so only the default runs make it.
FIT = f"fit --ignore-relatives {TRAIT} quant"
# A few long steps reach large models as surely as many short ones do.
GRID = "--n-lambda 4 --lambda-min-ratio 0.15"
LASSO, FEW = f"{FIT} {GRID}", "--screen-top 40"
RUNS = {
    "simulate": "simulate --samples {n} --variants {p} --causal 10 --h2 0.01 --out {g}",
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
    "components": f"{LASSO} --pcs 4",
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
    "pca": "pca --bfile {g} --pcs 4",
    "epistasis": f"epistasis {TRAIT} quant --focus {{g}}.focus",
    "transfer": "transfer --model {g}.model --bfile {g} --onto {g}.half",
    "score": f"score --model {{g}}.model {TRAIT} quant",
}


def at_least_budget(words: list[str]) -> tuple[int, Usage]:
    """Each refusal names the next budget to try."""
    budget = 1
    while True:
        usage = measure([sys.executable, "-m", "gwsel", *words, "--memory", budget])
        if usage.status != 2 or not (named := re.search(r"least that works is --memory (\d+)", usage.output)):
            return budget, usage
        budget = int(named[1])


def write_further_inputs(prefix: Path, n_traits: int) -> None:
    rng, pheno = np.random.default_rng(1), pd.read_table(f"{prefix}.pheno")
    ids, variants = pheno[["FID", "IID"]], pd.read_table(f"{prefix}.bim", header=None)[1]
    noise = pd.DataFrame(rng.normal(size=(len(ids), n_traits)).round(3)).add_prefix("t")
    tables = {
        "more": ids.assign(time=rng.exponential(np.exp(-pheno.quant)), event=rng.integers(2, size=len(ids))),
        "many": ids.join(noise),
        "groups": pd.DataFrame({"ID": variants, "GROUP": variants.index // 10}),
    }
    for suffix, table in tables.items():
        table.to_csv(f"{prefix}.{suffix}", sep="\t", index=False)
    Path(f"{prefix}.half").write_text("\n".join(variants[::2]))
    Path(f"{prefix}.focus").write_text("\n".join(variants[:32]))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tall", default="100000,1000", metavar="SAMPLES,VARIANTS")
    parser.add_argument("--wide", default="400,250000", metavar="SAMPLES,VARIANTS")
    parser.add_argument("--traits", type=int, default=8, help="traits of the run with several")
    parser.add_argument("--only", nargs="+", choices=RUNS, default=list(RUNS), metavar="NAME")
    flags, n_over = parser.parse_args(), 0
    for shape in filter(None, (flags.tall, flags.wide)):
        with tempfile.TemporaryDirectory() as folder:
            (n, p), prefix = shape.split(","), Path(folder, "g")
            needed = ["simulate", *["lasso"] * any("--model" in RUNS[name] for name in flags.only)]
            for name in dict.fromkeys([*needed, *flags.only]):
                words = shlex.split(RUNS[name].format(g=prefix, n=n, p=p))
                budget, usage = at_least_budget(
                    words if "--out" in words else [*words, "--out", f"{folder}/{name}"]
                )
                verdict = usage.failure or ("OVER" if usage.peak > budget << 20 else "")
                n_over += bool(verdict)
                print(
                    f"{shape:>14} {name:<19}{budget:>6}{usage.peak >> 20:>6}{usage.user:>7.1f} s  {verdict}",
                    flush=True,
                )
                if name == "simulate":
                    write_further_inputs(prefix, flags.traits)
    return int(n_over > 0)


if __name__ == "__main__":
    sys.exit(main())
