"""Time gwsel epistasis beside plink1.9 --fast-epistasis. See README.md in this folder."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import open_bed
from contenders import CPUS, Row
from measure import measure
from peers import show

import gwsel


def write_traits(prefix: Path) -> list[str]:
    """PREFIX.traits has `additive`, and `planted` with a pair beside the same effects. Returns that pair."""
    bed = open_bed(f"{prefix}.bed")
    copies = bed.read(np.s_[:, (some := np.linspace(0, bed.sid_count - 1, 40).astype(int))])
    common = np.flatnonzero(np.abs(np.nanmean(copies, axis=0) - 1) < 0.6)[[0, -1]]
    one, other = np.nan_to_num((copies - np.nanmean(copies, axis=0)) / np.nanstd(copies, axis=0))[:, common].T
    table = pd.read_csv(f"{prefix}.pheno", sep="\t")
    liability = table.quant / table.quant.std()
    traits = {"additive": liability, "planted": liability + 14 / np.sqrt(len(table)) * one * other}
    status = {name: 1 + (values > values.median()) for name, values in traits.items()}
    table[["FID", "IID"]].assign(**status).to_csv(f"{prefix}.traits", sep="\t", index=False)
    return bed.sid[some[common]].tolist()


def time_gwsel(prefix: Path, trait: str, cpu: str, threads: int, pair: list[str]) -> Row:
    command = [sys.executable, "-m", "gwsel", "epistasis", "--bfile", prefix, "--pheno", f"{prefix}.traits"]
    command += ["--pheno-name", trait, "--threads", threads, "--out", prefix]
    # A small run compiles the kernels.
    measure([*command, "--chr", "1", "--gap", "0"], None, CPUS[cpu])
    if (usage := measure(command, None, CPUS[cpu])).failure:
        sys.exit(f"gwsel epistasis {usage.failure}")
    summary = json.loads(Path(f"{prefix}.epistasis.summary.json").read_text())
    table = pd.read_csv(f"{prefix}.epistasis.tsv", sep="\t")
    best, planted = table.iloc[0], table.P[table.ID1.isin(pair) & table.ID2.isin(pair)]
    note = "{n_significant} of {n_pairs:,} pairs significant, {n_tested:,} tested exactly".format_map(summary)
    note += "".join(f"; the planted pair has P = {p:.2g}" for p in planted)
    return Row(f"gwsel ({cpu})", usage, note=f"{note}; strongest {best.ID1} {best.ID2}, P = {best.P:.2g}")


def time_plink(prefix: Path, threads: int) -> Row:
    command = ["plink1.9", "--bfile", prefix, "--pheno", f"{prefix}.traits", "--pheno-name", "planted"]
    usage = measure([*command, "--allow-no-sex", "--fast-epistasis", "--threads", threads, "--out", prefix])
    if usage.failure:
        return Row("plink1.9", usage)
    best = pd.read_csv(f"{prefix}.epi.cc", sep=r"\s+").sort_values("P").iloc[0]
    return Row("plink1.9", usage, note=f"strongest {best.SNP1} {best.SNP2}, P = {best.P:.2g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    for name, default in {"samples": 2000, "variants": 6000, "threads": 2, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default, help="default: %(default)s")
    parser.add_argument("--cpu", choices=CPUS, default="native", help="avx2 also times gwsel without AVX-512")
    parser.add_argument("--no-plink", action="store_true", help="run only gwsel")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder) / "cohort"
        gwsel.simulate(out=prefix, samples=flags.samples, variants=flags.variants, causal=20, seed=flags.seed)
        print("Planted pair:", *(pair := write_traits(prefix)))
        rows = [
            time_gwsel(prefix, "planted", cpu, flags.threads, pair)
            for cpu in dict.fromkeys(["native", flags.cpu])
        ]
        show("Pair scan", rows + ([] if flags.no_plink else [time_plink(prefix, flags.threads)]), "", None)
        print("Additive trait:", time_gwsel(prefix, "additive", "native", flags.threads, pair).note)


if __name__ == "__main__":
    main()
