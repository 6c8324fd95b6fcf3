"""Time each feature through the command and through Python: python benchmarks/features.py PREFIX

PREFIX is as from `gwsel simulate`. Python's time is that of a call in a process that has made it before, so it has no
imports and no loading of kernels.
"""

import sys
import tempfile
import time
from pathlib import Path

from large import GWSEL
from measure import measure

import gwsel
from gwsel.options.base import flag

FEATURES = [
    ("fit", {}),
    ("fit", {"pheno_name": "case"}),
    ("fit", {"l1_ratio": 0.5}),
    ("fit", {"l1_ratio": 0}),
    ("fit", {"method": "relaxed"}),
    ("fit", {"method": "adaptive"}),
    ("fit", {"method": "forward", "max_size": 100}),
    ("fit", {"screen_top": 1000}),
    ("fit", {"dominance": True}),
    ("fit", {"pcs": 10}),
    ("fit", {"stability": 100}),
    ("scan", {}),
    ("scan", {"pheno_name": "case"}),
    ("assess", {"scheme": "split"}),
    ("plan", {}),
]


def words(options: dict[str, object]) -> list[str]:
    return [
        word
        for name, value in options.items()
        for word in [flag(name), str(value)][: 1 if value is True else 2]
    ]


def main(cohort: str, folder: Path) -> None:
    inputs = {"bfile": cohort, "pheno": f"{cohort}.pheno", "pheno_name": "quant", "covar": f"{cohort}.covar"}
    print("| Feature | Command, s | Python, s |\n|---|---|---|")
    for task, own in FEATURES:
        options = inputs | own | {"out": folder / "o"}
        for _ in range(2):
            start = time.perf_counter()
            getattr(gwsel, task)(**options)
            seconds = time.perf_counter() - start
        usage = measure([*GWSEL, task, *words(options)])
        print(
            f"| `{' '.join([task, *words(own)])}` | {usage.failure or f'{usage.wall:.1f}'} | {seconds:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
