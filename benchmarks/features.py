"""Time each feature through the command and through Python, beside its plan: python benchmarks/features.py PREFIX

PREFIX is as from `gwsel simulate`. Python's time is that of a call in a process that has made it before, so it has no
imports and no loading of kernels. `--no-python` leaves that out, and needs kernels that an earlier run has compiled.
"""

import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from large import GWSEL
from measure import measure
from prepare import words

import gwsel

FEATURES = [
    ("fit", {}),
    ("score", {"model": "OUT"}),
    ("fit", {"pheno_name": "case"}),
    ("fit", {"pheno_name": "case", "family": "hinge"}),
    ("fit", {"l1_ratio": 0.5}),
    ("fit", {"l1_ratio": 0}),
    ("fit", {"penalty": "mcp"}),
    ("fit", {"method": "bayes"}),
    ("fit", {"method": "relaxed"}),
    ("fit", {"method": "adaptive"}),
    ("fit", {"method": "forward", "max_size": 100, "no_early_stop": True}),
    ("fit", {"method": "stepwise", "max_size": 100}),
    ("fit", {"method": "l0", "max_size": 100}),
    ("fit", {"screen_top": 1000}),
    ("fit", {"filter": "mutual-information", "screen_top": 1000}),
    ("fit", {"filter": "iterated", "screen_top": 1000}),
    ("fit", {"filter": "forest", "screen_top": 100}),
    ("fit", {"filter": "pcs", "screen_top": 10}),
    ("fit", {"dominance": True}),
    ("fit", {"pcs": 10}),
    ("fit", {"stability": 100}),
    ("scan", {}),
    ("scan", {"test": "plain"}),
    ("scan", {"pheno_name": "case"}),
    ("assess", {"scheme": "split"}),
    ("diagnose", {}),
    ("plan", {}),
]


def main(cohort: str, has_python: bool) -> None:
    inputs = {"bfile": cohort, "pheno": f"{cohort}.pheno", "pheno_name": "quant", "covar": f"{cohort}.covar"}
    print("| Feature | Command, s | Python, s | Plan, s |\n|---|---|---|---|")
    for task, own in FEATURES:
        options, seconds = inputs | own | {"out": "OUT"}, ""
        for _ in range(2 * has_python):
            start = time.perf_counter()
            getattr(gwsel, task)(**options)
            seconds = f"{time.perf_counter() - start:.1f}"
        usage = measure([*GWSEL, task, *words(options)])
        planned = f"{gwsel.plan(**options).seconds:.1f}" if task == "fit" else ""
        name = " ".join([task, *words(own)])
        print(f"| `{name}` | {usage.failure or f'{usage.wall:.1f}'} | {seconds} | {planned} |", flush=True)


if __name__ == "__main__":
    prefix = str(Path(sys.argv[1]).resolve())
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        main(prefix, "--no-python" not in sys.argv)
