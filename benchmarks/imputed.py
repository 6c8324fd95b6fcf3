"""Time `gwsel scan --model` on a BGEN, beside its decoding alone and plink2 --glm, and measure its memory.

    python benchmarks/imputed.py FOLDER [--threads N] [--only speed|memory]

The files are made in FOLDER, and are used again. The BGEN is that of decoding.py. The fits are of simulated array
genotypes with a quantitative and a binary trait, and all tests have 10 covariates. Every figure is of a whole process.
plink2 runs a linear regression, and for the binary trait its default logistic regression on a tenth of the variants.
Needs plink2 and the bgen package.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from decoding import OPEN, show, write_bgen

GWSEL = [sys.executable, "-m", "gwsel"]
DECODE = f"""{OPEN}
threads = int(sys.argv[2])
with using(Resources(threads, 1 << 30)):
    for table, read in stream(source, threads * min((1 << 27) // len(source.samples), 8192)):
        read(np.arange(len(table)))
"""
_COVARIATES = 10


def fitted(folder: Path, n: int) -> Path:
    """The prefix of the fits. Their samples have the names of those in the BGEN."""
    prefix = folder / f"array-{n}"
    if not Path(f"{prefix}.case.background.tsv").exists():
        subprocess.run(
            [*GWSEL, "simulate", f"--samples={n}", "--variants=2200", f"--out={prefix}"], check=True
        )
        ids = {"FID": "0", "IID": [f"s{i}" for i in range(n)]}
        fam = pd.read_csv(f"{prefix}.fam", sep=r"\s+", header=None, names=[*ids, *"abcd"]).assign(**ids)
        fam.to_csv(f"{prefix}.fam", sep="\t", header=False, index=False)
        traits = pd.read_table(f"{prefix}.pheno").assign(**ids).drop(columns="FID")
        traits.assign(case=traits.case - traits.case.min() + 1).to_csv(
            f"{prefix}.pheno", sep="\t", index=False
        )
        covariates = pd.DataFrame(np.random.default_rng(1).normal(size=(n, _COVARIATES)).round(4), ids["IID"])
        covariates.add_prefix("C").to_csv(f"{prefix}.covar", sep="\t", index_label="IID")
        inputs = [
            f"--bfile={prefix}",
            f"--pheno={prefix}.pheno",
            f"--covar={prefix}.covar",
            "--pheno-name=all",
        ]
        subprocess.run([*GWSEL, "fit", *inputs, "--n-lambda=20", "--folds=3", f"--out={prefix}"], check=True)
    return prefix


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--samples", type=int, default=50_000)
    parser.add_argument("--variants", type=int, default=50_000)
    parser.add_argument(
        "--many", type=int, default=10_000_000, help="the variants of the file that tests memory"
    )
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--only", choices=("speed", "memory"))
    flags = parser.parse_args()
    flags.folder.mkdir(exist_ok=True)
    common = ["--threads", flags.threads, "--out", flags.folder / "out"]

    def made(n: int, p: int) -> Path:
        if not (path := flags.folder / f"zlib-{n}-{p}.bgen").exists():
            write_bgen(path, n, p, "zlib")
        return path

    def scan(name: str, model: object, path: Path, runs: int) -> None:
        show(f"gwsel, {name}", [*GWSEL, "scan", "--model", model, "--bgen", path, "--mac", 0, *common], runs)

    if flags.only != "memory":
        prefix, path = fitted(flags.folder, flags.samples), made(flags.samples, flags.variants)
        show("decoding alone", [sys.executable, "-c", DECODE, path, flags.threads], flags.runs)
        for trait in ("quant", "case"):
            scan(trait, f"{prefix}.{trait}", path, flags.runs)
        scan("both traits", prefix, path, flags.runs)
        tables = ["--pheno", f"{prefix}.pheno", "--covar", f"{prefix}.covar", "--memory", 4000, *common]
        for trait, p in (("quant", flags.variants), ("case", flags.variants // 10)):
            glm = ["--glm", "hide-covar", "--pheno-name", trait, *tables]
            plink2 = ["plink2", "--bgen", made(flags.samples, p), "ref-first", *glm]
            show(f"plink2, {trait}, {p:,} variants", plink2, flags.runs)
    if flags.only != "speed":
        prefix = fitted(flags.folder, 100)
        for p in (flags.many // 100, flags.many):
            scan(f"{p:,} variants of 100 samples", f"{prefix}.quant", made(100, p), 1)


if __name__ == "__main__":
    main()
