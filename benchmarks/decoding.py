"""Time the decoding of imputed BGEN files beside plink2's, and measure the memory that variants take.

    python benchmarks/decoding.py FOLDER [--threads N]

The files are made in FOLDER, and are used again. They hold 8-bit probabilities, as UK Biobank's do. gwsel streams
each file and sums every variant's dosages and their squares. plink2 finds the same with --freq, for which it first
converts the file, as it does for any command. Both are timed as whole processes. Needs plink2 and the bgen package.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from measure import measure

OPEN = """
import sys
import numpy as np
from gwsel.genotypes.counts import tally
from gwsel.io.formats import open_genotypes
from gwsel.io.formats.joined import stream
from gwsel.runtime.resources import Resources, using
source = open_genotypes(sys.argv[1])
"""
STREAM = f"""{OPEN}
n = len(source.samples)
with using(Resources(int(sys.argv[2]), 1 << 30)):
    for table, read in stream(source, (1 << 26) // n):
        tally(read(np.arange(len(table))), np.arange(n))
"""
LIST = OPEN + "source.variants"
_DISTINCT = 200


def write_bgen(path: Path, n: int, p: int, compression: str) -> None:
    """Frequencies from 0.1% to 50%. At each variant, from 1% to 50% of the genotypes are uncertain.

    Sites are compressed one by one, so repeating a few hundred of them makes the decoding no easier.
    """
    import bgen

    rng, first = np.random.default_rng(1), path.with_suffix(".first")
    with bgen.BgenWriter(first, n, [f"s{i}" for i in range(n)], compression=compression) as writer:
        for site in range(_DISTINCT):
            frequency, share = np.exp(rng.uniform(np.log([0.001, 0.01]), np.log(0.5)))
            alleles = rng.random((2, n)) < frequency
            a, b = np.abs(alleles - (rng.random(n) < share) * rng.beta(0.5, 8, (2, n)))
            probabilities = np.c_[(1 - a) * (1 - b), a + b - 2 * a * b, a * b]
            writer.add_variant("v", f"rs{10**7 + site}", "1", 1 + site, ["A", "G"], probabilities)
    data = first.read_bytes()
    start = 4 + int.from_bytes(data[:4], "little")
    with path.open("wb") as file:
        file.write(data[:8] + p.to_bytes(4, "little") + data[12:start])
        for _ in range(p // _DISTINCT):
            file.write(data[start:])


def show(name: str, command: list[object], runs: int) -> None:
    usage = min((measure(command) for _ in range(runs)), key=lambda usage: usage.wall)
    figures = f"{usage.wall:.2f} s, {usage.user + usage.system:.2f} s of CPU, {usage.peak >> 20} MiB"
    print(f"{name}: {usage.failure or figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--samples", type=int, default=50_000)
    parser.add_argument("--variants", type=int, default=20_000)
    parser.add_argument(
        "--many", type=int, default=5_000_000, help="the variants of the file that tests memory"
    )
    parser.add_argument("--runs", type=int, default=3)
    flags = parser.parse_args()
    flags.folder.mkdir(exist_ok=True)

    def made(n: int, p: int, compression: str) -> Path:
        if not (path := flags.folder / f"{compression}-{n}-{p}.bgen").exists():
            write_bgen(path, n, p, compression)
        return path

    for compression in ("zlib", "zstd"):
        path = made(flags.samples, flags.variants, compression)
        show(f"gwsel, {path.name}", [sys.executable, "-c", STREAM, path, flags.threads], flags.runs)
        plink2 = ["plink2", "--bgen", path, "ref-first", "--freq", "cols=+machr2", "--threads", flags.threads]
        show(f"plink2, {path.name}", [*plink2, "--memory", 2000, "--out", flags.folder / "plink"], flags.runs)
    for p in (_DISTINCT, flags.many):
        path = made(8, p, "zlib")
        show(f"listing {p:,} variants", [sys.executable, "-c", LIST, path], 1)
        show(f"streaming {p:,} variants", [sys.executable, "-c", STREAM, path, 1], 1)


if __name__ == "__main__":
    main()
