"""Time each feature through the command and through Python, beside its fastest peer. See README.md in this folder."""

import argparse
import os
import re
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import rivals
from bench import Bench
from large import GWSEL
from measure import measure
from prepare import words
from rivals import Peer, Race, shown

import gwsel

CASE, TOP = {"pheno_name": "case"}, {"screen_top": 1000}
SIZE, GWAS = {"max_size": 100}, {"sumstats": "GWAS.tsv", "ld": "PANEL"}
# A command, its own options, and its peers, the likeliest winner first. Bench makes the files that are in capitals.
FEATURES: list[tuple] = [
    ("fit", {}, *rivals.paths()),
    ("fit", CASE, *rivals.paths()),
    ("fit", CASE | {"family": "hinge"}, rivals.HINGE),
    ("fit", {"pheno": "SURVIVAL", "pheno_name": "time", "event_name": "event"}, *rivals.exact_paths()),
    ("fit", {"l1_ratio": 0.5}, *rivals.paths(0.5)),
    ("fit", {"method": "ridge"}, rivals.RIDGE),
    ("fit", CASE | {"method": "ridge"}, *rivals.LOGISTIC_RIDGE),
    ("fit", {"penalty": "mcp"}, rivals.MCP),
    ("fit", {"penalty": "group", "groups": "GROUPS"}, *rivals.GROUPS),
    ("fit", {"method": "bayes"}, rivals.BAYES),
    ("fit", {"method": "relaxed"}, rivals.RELAXED),
    ("fit", {"method": "adaptive"}, *rivals.lasso_alone("the first lasso alone")),
    ("fit", {"method": "forward", "no_early_stop": True} | SIZE, rivals.PURSUIT),
    ("fit", {"method": "stepwise", "no_early_stop": True} | SIZE, rivals.PURSUIT),
    ("fit", {"method": "l0", "no_early_stop": True} | SIZE, *rivals.L0),
    ("fit", {"method": "backward", "screen_top": 200}, rivals.subsets("backward", 200)),
    ("fit", {"method": "best-subset", "screen_top": 25}, rivals.subsets("exhaustive", 25)),
    ("fit", {"method": "ols", "screen_top": 200}, *rivals.MARGINAL),
    ("fit", TOP, *rivals.MARGINAL),
    ("fit", {"filter": "f-score"} | TOP, rivals.F_SCORE),
    ("fit", CASE | {"filter": "mutual-information"} | TOP, rivals.INFORMATION),
    ("fit", {"filter": "iterated"} | TOP),
    ("fit", {"filter": "forest", "screen_top": 100}, rivals.FOREST),
    ("fit", {"filter": "pcs", "screen_top": 10}, rivals.COMPONENTS),
    ("fit", {"dominance": True}),
    ("fit", {"interactions": 30}),
    ("fit", {"pcs": 10}, *rivals.lasso_alone("without components")),
    ("fit", {"stability": 100}, rivals.HALVES),
    ("fit", GWAS, rivals.LASSOSUM),
    ("fit", GWAS | {"method": "bayes"}, rivals.LDPRED),
    ("reselect", {"model": "MODEL", "fdr": 0.01, "no_fine_mapping": True}, rivals.CLUMP),
    ("reselect", {"model": "MODEL", "credible_level": 0.9}, rivals.SUSIE),
    ("reselect", {"model": "MODEL", "select": "1se"}),
    ("assess", {}, *rivals.lasso_alone("× 10 outer folds", 10)),
    ("assess", {"scheme": "split"}, *(peer.but("one fold's path × 2", 2) for peer in rivals.exact_paths())),
    ("diagnose", {}),
    ("scan", {}, *rivals.MIXED),
    ("scan", CASE, rivals.MIXED[0]),
    ("scan", {"test": "plain"}, rivals.GLM),
    ("scan", CASE | {"test": "plain"}, rivals.GLM),
    ("cis", {"vcf": "GENES.vcf.gz", "pheno": "GENES.bed.gz"}, rivals.CIS),
    ("epistasis", CASE | {"extract": "PAIRED"}, rivals.PAIRS),
    ("pca", {}, *rivals.PCA),
    ("score", {"model": "MODEL"}, rivals.SCORE),
    ("transfer", {"model": "MODEL", "onto": "HALF"}),
    ("export", {"model": "MODEL", "genome_build": "GRCh38"}),
    ("sumstats", {"scan": "SCAN", "genome_build": "GRCh38"}),
    ("report", {"model": "MODEL"}),
    ("plan", {}),
    ("simulate", {}),
]
# A Python call that is shorter than this is made again, since the first one imports and loads kernels.
SHORT = 3
# These rows' peers follow the λ of the default fit, since the row writes none of its own or those of a later stage.
ON_THE_DEFAULT_GRID = re.compile("assess|adaptive")


def options_of(task: str, own: dict, bench: Bench) -> dict:
    """With the inputs that the command takes."""
    if task in ("pca", "score"):
        own = {"bfile": bench.cohort} | own
    elif task == "simulate":
        own = dict(zip(("samples", "variants"), bench.bed.shape, strict=True))
    elif task in ("fit", "assess", "diagnose", "scan", "epistasis", "plan") and "sumstats" not in own:
        own = bench.inputs | own
    threads = {} if task in ("export", "report") else {"threads": 1}
    return own | threads | {"out": "OUT.tsv" if task in ("export", "sumstats") else "OUT"}


def python_seconds(task: str, options: dict) -> float:
    for _ in range(2):
        start = time.process_time()
        getattr(gwsel, task)(**options)
        if (seconds := time.process_time() - start) > SHORT:
            break
    return seconds


def cells(
    name: str, task: str, own: dict, peers: tuple[Peer, ...], race: Race, has_python: bool
) -> list[str]:
    bench = race.bench
    bench.make([*own.values(), "MODEL" * bool(ON_THE_DEFAULT_GRID.search(name))])
    options = options_of(task, own, bench)
    usage = measure([*GWSEL, task, *words(options)], None, rivals.ONE_THREAD)
    if usage.failure:
        return [usage.failure, *[""] * 6]
    python = f"{python_seconds(task, options):.1f}" if has_python and task != "report" else ""
    if not peers or not race.limit:
        return [f"{usage.cpu:.1f}", python, "" if peers else "no peer", *[""] * 4]
    inputs = bench.inputs | {key: own[key] for key in ("pheno", "pheno_name", "event_name") if key in own}
    lambdas = rivals.lambdas_of("MODEL" if ON_THE_DEFAULT_GRID.search(name) else "OUT")
    best, *others = race.run(peers, inputs, lambdas)
    ratio = "" if best.note else "> " * best.was_stopped + shown(best.seconds / usage.cpu)
    slower = "; ".join(f"{each.peer.name} {each}" for each in others)
    return [f"{usage.cpu:.1f}", python, best.peer.name, str(best), ratio, best.peer.covers, slower]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add, work = parser.add_argument, Path(__file__).resolve().with_name("work")
    add(
        "cohort",
        type=Path,
        metavar="PREFIX",
        help="PLINK 1 files, with a .covar, and a .pheno that has `case`",
    )
    add("--trait", default="quant", help="the quantitative trait (default: quant)")
    add("--rows", default="", metavar="REGEX", help="only the rows whose name has a match")
    add("--peer-timeout", type=float, default=300, metavar="S", help="default: 300; 0 runs no peer")
    memory = 0.8 * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
    add(
        "--peer-memory",
        type=float,
        default=memory,
        metavar="GB",
        help="default: four fifths of the machine's",
    )
    add("--no-python", action="store_true", help="time only the command")
    add("--envs", type=Path, default=work, help="where the peers are, or will be (default: benchmarks/work)")
    flags = parser.parse_args()
    bench, start = Bench(str(flags.cohort.resolve()), flags.trait), time.perf_counter()
    race = Race(bench, flags.envs.resolve(), flags.peer_timeout, 1e9 * flags.peer_memory)
    if failure := measure([*GWSEL, "compile"]).failure:
        sys.exit(f"gwsel compile {failure}")
    print("{:,} samples × {:,} variants, in CPU seconds on one thread\n".format(*bench.bed.shape))
    columns = (
        "Feature",
        "Command",
        "Python",
        "Fastest peer",
        "Peer",
        "Peer / command",
        "Its time covers",
        "Others",
    )
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for task, own, *peers in FEATURES:
            if re.search(flags.rows, name := " ".join([task, *words(own)])):
                row = cells(name, task, own, tuple(peers), race, not flags.no_python)
                print(f"| `{name}` |", " | ".join(row), "|", flush=True)
    print(f"\nThe run took {(time.perf_counter() - start) / 60:.0f} minutes.")


if __name__ == "__main__":
    main()
