"""Time and peak memory of `gwsel score` on a wide and a tall cohort, at the least budget that it accepts.

    python benchmarks/scoring.py FOLDER [--threads N]

The cohorts are random bytes, written to FOLDER once (330 MB). The exit status is 1 if a run is over its budget.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

TRAIT = "--pheno tall.pheno --pheno-name Y --covar-name " + ",".join(f"C{j}" for j in range(10))
RUNS = {
    "a million weights, 2 million variants": "--model wide.txt --bfile wide",
    "1,000 weights, 2 million variants": "--model few.txt --bfile wide",
    "500,000 samples": "--model tall.txt --bfile tall",
    "500,000 samples, --remove": "--model tall.txt --bfile tall --remove tall.remove",
    "500,000 samples, evaluated": f"--model tall.txt --bfile tall {TRAIT}",
}


def write_cohort(prefix: Path, n: int, p: int, rng: np.random.Generator) -> pd.DataFrame:
    """Returns a scoring file's table with a weight for every variant."""
    alleles = np.array([(a, b) for a in "ACGT" for b in "ACGT" if a != b])[rng.integers(0, 12, p)]
    bim = pd.DataFrame(
        {"chr_name": 1 + np.arange(p) * 22 // p, "rsID": [f"rs{j}" for j in range(p)], "CM": 0}
    )
    bim = bim.assign(
        chr_position=1 + 50 * np.arange(p), effect_allele=alleles[:, 0], other_allele=alleles[:, 1]
    )
    bim.to_csv(f"{prefix}.bim", sep="\t", header=False, index=False)
    Path(f"{prefix}.fam").write_text("".join(f"fam{i} ind{i} 0 0 1 -9\n" for i in range(n)))
    Path(f"{prefix}.bed").write_bytes(b"\x6c\x1b\x01" + rng.bytes(p * n // 4))
    weights = {"effect_weight": rng.normal(size=p).round(7), "allelefrequency_effect": rng.random(p).round(4)}
    return bim.drop(columns="CM").assign(**weights)


def write_inputs(folder: Path) -> None:
    rng, n = np.random.default_rng(0), 500_000
    wide, tall = (
        write_cohort(folder / "wide", 400, 2_000_000, rng),
        write_cohort(folder / "tall", n, 1000, rng),
    )
    for name, table in (("wide", wide[::2]), ("few", wide[::2000]), ("tall", tall)):
        table.to_csv(folder / f"{name}.txt", sep="\t", index=False)
    traits = pd.DataFrame(rng.normal(size=(n, 10)).round(3)).add_prefix("C").assign(Y=rng.integers(0, 2, n))
    traits.insert(0, "IID", [f"ind{i}" for i in range(n)])
    traits.to_csv(folder / "tall.pheno", sep="\t", index=False)
    (folder / "tall.remove").write_text("fam7 ind7\n")


def score(folder: Path, flags: str) -> str:
    """The output, whose last line has the wall, user and system seconds and the peak in KiB."""
    command = [
        "time",
        "-f",
        "%e %U %S %M",
        sys.executable,
        "-m",
        "gwsel",
        "score",
        "--out",
        "out",
        *flags.split(),
    ]
    return subprocess.run(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ).stdout


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    arguments, is_over = parser.parse_args(), False
    if not (arguments.folder / "tall.remove").exists():
        arguments.folder.mkdir(exist_ok=True)
        write_inputs(arguments.folder)
    for name, flags in RUNS.items():
        flags += f" --threads {arguments.threads} --memory"
        least = int(re.findall(r"works is --memory (\d+)", score(arguments.folder, f"{flags} 1"))[0])
        output = score(arguments.folder, f"{flags} {least}")
        if "Scored" not in output or "non-zero status" in output:
            sys.exit(output)
        wall, user, system, peak = map(float, output.splitlines()[-1].split())
        print(
            f"{name}: {wall:.1f} s, {user + system:.1f} s of CPU, {peak / 1024:.0f} of {least} MiB",
            flush=True,
        )
        is_over |= peak / 1024 > least
    return int(is_over)


if __name__ == "__main__":
    sys.exit(main())
