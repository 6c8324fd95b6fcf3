"""Time one cohort's fit from .bed, .pgen and a dosage .pgen; its scoring; and its search for relatives.

    python benchmarks/formats.py PREFIX FOLDER

PREFIX is as from `gwsel simulate`. The converted files go to FOLDER, and are used again. Needs plink2.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pgenlib
from bed_reader import open_bed
from contenders import TIMED_JOB
from large import GWSEL, inputs
from measure import measure


def write_dosages(cohort: str, path: Path) -> None:
    """Every call that is not missing, moved by noise as after imputation."""
    bed, rng = open_bed(f"{cohort}.bed"), np.random.default_rng(1)
    n, p = bed.shape
    noise = rng.normal(0, 0.1, (2000, n)).astype(np.float32)
    with pgenlib.PgenWriter(bytes(path), n, variant_ct=p, nonref_flags=False, dosage_present=True) as writer:
        for start in range(0, p, 500):
            calls = bed.read(np.s_[:, start : start + 500]).T
            moved = np.abs(calls + noise[rng.choice(len(noise), len(calls), replace=False)])
            writer.append_dosages_batch(np.nan_to_num(np.minimum(moved, 4 - moved), nan=-9))


def show(name: str, command: list[object], runs: int = 3) -> None:
    usage = min((measure(command) for _ in range(runs)), key=lambda usage: usage.wall)
    print(f"{name}: {usage.failure or f'{usage.wall:.2f} s, {usage.peak >> 20} MiB'}", flush=True)


def main(cohort: str, folder: Path) -> None:
    plink2, out = ["plink2", "--threads", "2", "--bfile", cohort], folder / "fit"
    folder.mkdir(exist_ok=True)
    if not (folder / "dosages.psam").exists():
        subprocess.run(
            [*plink2, "--make-pgen", "--freq", "--out", folder / "calls"], check=True, capture_output=True
        )
        write_dosages(cohort, folder / "dosages.pgen")
        for suffix in ("pvar", "psam"):
            shutil.copy(folder / f"calls.{suffix}", folder / f"dosages.{suffix}")
    files, tables = (flags := inputs(cohort, "quant", folder, given_folds=True))[:2], flags[2:]
    for given in (["--pfile", folder / "dosages"], ["--pfile", folder / "calls"], files):
        show(f"fit {given[1]}", [*GWSEL, "fit", *given, *tables, *TIMED_JOB.split(), "--out", out])
    show("gwsel score", [*GWSEL, "score", "--model", out, *files, "--out", folder / "score"])
    scoring = [
        *plink2,
        "--score",
        f"{out}.weights.tsv",
        "header",
        "cols=+scoresums",
        "--out",
        folder / "plink",
    ]
    show("plink2 --score", scoring)
    show("plink2 --score --read-freq", [*scoring, "--read-freq", folder / "calls.afreq"])
    show("default fit", [*GWSEL, "fit", *inputs(cohort, "quant", folder), "--out", out])
    print("  seconds by phase:", json.loads(Path(f"{out}.summary.json").read_text())["seconds"])
    king = [*plink2, "--make-king-table", "--king-table-filter", "0.0884", "--out", folder / "plink"]
    usage = measure(king, timeout=20)
    print("plink2 --make-king-table:", usage.failure or f"{'> ' * usage.timed_out}{usage.wall:.1f} s")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
