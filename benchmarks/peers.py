"""Time gwsel beside adelie, bigstatsr and plink2 --glm. See README.md in this folder."""

import argparse
import math
import os
import re
import tempfile
from pathlib import Path

from contenders import CPUS, Contest, Row
from prepare import WORKLOADS, make_job, make_workload, peer_program, survival_inputs

from gwsel.errors import InputError
from gwsel.kernels.isa import ISA

PEERS = ("adelie", "bigstatsr", "plink2")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add(
        "--workload",
        default="S",
        help=f"{', '.join(WORKLOADS)}, or the generator's flags in quotes (default: S)",
    )
    add("--seed", type=int, default=1, help="of the workload and of the held-out samples (default: 1)")
    add("--generator", type=Path, help="a script to run as SCRIPT PREFIX FLAGS (default: gwsel simulate)")
    add("--cohort", metavar="PREFIX", help="existing PLINK 1 files, in place of a workload")
    add("--pheno", metavar="FILE", help="default: PREFIX.pheno")
    add("--covar", metavar="FILE", help="default: PREFIX.covar if there is one")
    add("--trait", default="quant", metavar="A,B", help="default: quant; survival is a Cox model")
    add("--peers", default=",".join(PEERS), metavar="A,B", help="default: %(default)s; may be empty")
    add("--lambda-min-ratio", type=float, default=0.1, metavar="R", help="where the grid ends (default: 0.1)")
    add("--peer-timeout", type=float, metavar="S", help="stop a peer's fit after this many seconds")
    add("--cpu", choices=CPUS, default="native", help="avx2 also times gwsel without AVX-512")
    add("--threads", type=int, default=2, help="default: 2")
    add(
        "--held-out", type=float, default=0, metavar="SHARE", help="hold out this share, and compare defaults"
    )
    add("--work", type=Path, default=Path(__file__).with_name("work"), help="default: benchmarks/work")
    add("--envs", type=Path, help="where the peers are installed, or will be (default: the work folder)")
    return parser


def show(title: str, rows: list[Row], quality: str, timeout: float | None) -> None:
    """A Markdown table. The speed-up is each row's wall time over the first's."""
    table = [[title, "Wall, s", "User, s", "System, s", "Peak, GB", quality, "Speed-up"], ["---"] * 7]
    for row in rows:
        usage, bound = row.usage, "> " if row.usage.timed_out else ""
        wall = timeout if timeout and usage.timed_out else usage.wall
        cells = [f"{bound}{wall:.2f}", f"{usage.user:.2f}", f"{usage.system:.2f}", f"{usage.peak / 1e9:.2f}"]
        cells += ["" if math.isnan(row.quality) else f"{row.quality:.6f}"]
        cells += ["" if row.name.startswith("gwsel") else f"{bound}{wall / rows[0].usage.wall:.1f}×"]
        table.append([row.name, *(["failed", *[""] * 5] if usage.failure else cells)])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    print("", *("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in table), "", sep="\n")
    for row in rows:
        if remarks := "; ".join(filter(None, [row.usage.failure, row.note])):
            print(f"- {row.name}: {remarks}")
    print(end="", flush=True)


def compare(contest: Contest, flags: argparse.Namespace) -> None:
    cohort, cpus = contest.job.cohort, list(dict.fromkeys(["native", flags.cpu]))
    shape = f"{len(cohort.samples):,} samples × {len(cohort.variants):,} variants"
    print(
        f"\n## {cohort.trait.name} ({cohort.trait.family}), {shape}, {cohort.covariates.shape[1]} covariates"
    )
    if flags.held_out:
        quality = "Held-out R²" if cohort.trait.family == "gaussian" else "Held-out AUC"
        return show("Default fit", contest.predictions(), quality, contest.timeout)
    if set(contest.programs) != {"plink2"}:
        show("Timed job", contest.fits(cpus, flags.lambda_min_ratio), "CV loss", contest.timeout)
    if "plink2" in contest.programs:
        show("Scan", contest.scans(cpus), "", contest.timeout)


def main() -> None:
    parser = build_parser()
    flags = parser.parse_args()
    peers = [peer for peer in flags.peers.split(",") if peer]
    if not set(peers) <= set(PEERS):
        parser.error(f"--peers takes {', '.join(PEERS)}")
    if flags.held_out and "survival" in flags.trait.split(","):
        parser.error("--held-out compares with bigstatsr, which has no Cox model")
    work = flags.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    needed = [peer for peer in peers if peer == "bigstatsr" or not flags.held_out]
    programs = {peer: peer_program(peer, (flags.envs or work).resolve()) for peer in needed}
    prefix = flags.cohort or make_workload(flags.workload, flags.seed, flags.generator, work)
    if not Path(f"{prefix}.bed").exists():
        parser.error(f"there is no {prefix}.bed; --workload makes a cohort")
    inputs = {"bfile": str(prefix), "pheno": flags.pheno or f"{prefix}.pheno"}
    if flags.covar or Path(f"{prefix}.covar").exists():
        inputs["covar"] = flags.covar or f"{prefix}.covar"
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"CPU: {cpu[1] if cpu else os.uname().machine}, {ISA.name} kernels, {flags.threads} threads")
    print(f"Cohort: {prefix}, .bed of {Path(f'{prefix}.bed').stat().st_size / 1e9:.3f} GB", flush=True)
    for trait in flags.trait.split(","):
        with tempfile.TemporaryDirectory(prefix="job-", dir=work) as folder:
            own, able = inputs | {"pheno_name": trait}, programs
            if trait == "survival":
                own = survival_inputs(inputs, Path(folder), flags.seed)
                able = {peer: program for peer, program in programs.items() if peer == "adelie"}
            try:
                job = make_job(own, Path(folder), flags.seed, flags.held_out)
            except InputError as error:
                parser.error(str(error))
            compare(Contest(job, able, flags.threads, flags.peer_timeout), flags)


if __name__ == "__main__":
    main()
