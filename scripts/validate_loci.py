#!/usr/bin/env python3
"""Draw traits with known causal variants on any PLINK 1 cohort, fit each by default, and count false loci.

    validate_loci.py --bfile cohort --covar cohort.covar --traits 20 --causal 100 --h2 0.25 --plink2

A confident locus is true if its lead is within --window of a causal variant, or with --block in the same block
as one. docs/validation.md has the results.
"""

import argparse
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import open_bed

import gwsel
from gwsel.ld.genome import Genome

GENOME_WIDE = 5e-8
TRAITS_AT_ONCE = 10
# From a liability of variance 1 to a trait.
SHAPES = {
    "normal": lambda liability, rng: liability,
    "log-normal": lambda liability, rng: np.exp(liability),
    "counts": lambda liability, rng: rng.poisson(np.exp(liability)).astype(float),
    "mostly-zero": lambda liability, rng: np.where(liability > np.quantile(liability, 0.95), liability, 0),
}


@dataclass(frozen=True)
class Panel:
    """The genotypes that traits are drawn on. `sibships` (n,) numbers the samples with the same parents,
    and `second` (n,) marks those of the second population.
    """

    bed: open_bed
    samples: pd.DataFrame
    sibships: np.ndarray
    second: np.ndarray
    ids: pd.Index
    genome: Genome

    @classmethod
    def open(cls, args: argparse.Namespace) -> "Panel":
        prefix = args.bfile
        fam, bim = (
            pd.read_csv(f"{prefix}.{suffix}", sep=r"\s+", header=None, dtype=str, na_filter=False)
            for suffix in ("fam", "bim")
        )
        if not bim[1].is_unique:
            raise SystemExit(f"{prefix}.bim repeats an ID, so leads cannot be matched to it")
        bed = open_bed(f"{prefix}.bed", iid_count=len(fam), sid_count=len(bim), num_threads=1)
        fam = fam[: args.samples]
        index = np.arange(len(fam))
        return cls(
            bed,
            pd.DataFrame({"FID": fam[0], "IID": fam[1]}),
            index - (index % 4 == 1) if args.confounded else fam.groupby([0, 2, 3]).ngroup().to_numpy(),
            index // 2 % 5 == 0 if args.confounded else index >= len(index) // 2,
            pd.Index(bim[1]),
            Genome.of(pd.DataFrame({"CHROM": bim[0], "POS": bim[3].astype(int)})),
        )

    def near(self, ids: pd.Series, causal: np.ndarray, args: argparse.Namespace) -> np.ndarray:
        """(ids, causal): which are close enough. An unplaced variant is where its neighbour in the file is."""
        places, window = self.genome.coordinates, args.window
        if args.block:
            places, window = places - (self.genome.anchors - 1) % args.block, 0
        return np.abs(places[self.ids.get_indexer(ids), None] - places[causal]) <= window


def draw_trait(
    panel: Panel, args: argparse.Namespace, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The trait (n,) and its causal variants. Rarer alleles have larger effects, but still explain less."""
    n, trait = len(panel.samples), np.zeros(len(panel.samples))
    causal: list[int] = []
    allowed = panel.genome.placed & ((panel.genome.chromosomes % 2 == 0) | (not args.odd))
    allowed &= panel.genome.chromosomes < (args.chromosomes or np.inf)
    candidates = iter(rng.permutation(np.flatnonzero(allowed)))
    while len(causal) < args.causal:
        variant = next(candidates)
        copies = panel.bed.read(np.s_[:n, [variant]], dtype="float64")[:, 0]
        mean = np.nanmean(copies)
        if min(mean, 2 - mean) * n >= 10:
            causal.append(variant)
            trait += np.nan_to_num(copies - mean) * rng.normal() / (mean * (2 - mean)) ** 0.25
    h2 = args.h2 if causal else 0.0
    trait *= np.sqrt(h2) / (trait.std() or 1)
    trait += np.sqrt(args.sibship) * rng.normal(size=n)[panel.sibships]
    trait += np.sqrt(1 - h2 - args.sibship) * rng.normal(size=n) + args.shift * panel.second
    if args.prevalence:
        return 1 + (trait > np.quantile(trait, 1 - args.prevalence)), np.array(causal, int)
    return SHAPES[args.shape](trait, rng), np.array(causal, int)


def fit_traits(traits: pd.DataFrame, args: argparse.Namespace) -> dict[str, "gwsel.FitResult"]:
    names = list(traits.columns[2:])
    results: dict[str, gwsel.FitResult] = {}
    for start in range(0, len(names), TRAITS_AT_ONCE):
        batch = names[start : start + TRAITS_AT_ONCE]
        given = {"bfile": args.bfile, "covar": args.covar, "threads": args.threads}
        given["chr"] = args.chromosomes and f"1-{args.chromosomes}"
        fitted = gwsel.fit(**given, pheno=traits, pheno_name=batch, keep=traits[["FID", "IID"]])
        if len(batch) > 1 and fitted.failures:
            raise SystemExit(f"not fitted: {fitted.failures}")
        results |= fitted if len(batch) > 1 else {batch[0]: fitted}
    return results


def plink2_hits(traits: pd.DataFrame, args: argparse.Namespace) -> dict[str, pd.Series]:
    """The IDs that reach genome-wide significance, for each trait."""
    with tempfile.TemporaryDirectory() as folder:
        traits.to_csv(f"{folder}/traits", sep="\t", index=False)
        covariates = (
            ["--covar", args.covar, "--covar-variance-standardize"] if args.covar else ["allow-no-covars"]
        )
        command = ["plink2", "--bfile", args.bfile, "--pheno", f"{folder}/traits", "--glm", "hide-covar"]
        command += ["--chr", f"1-{args.chromosomes}"] if args.chromosomes else []
        command += [*covariates, "--pfilter", str(GENOME_WIDE), "--out", f"{folder}/scan"]
        subprocess.run(
            command + ["--threads", str(args.threads)] * bool(args.threads), check=True, capture_output=True
        )
        paths = Path(folder).glob("scan.*.glm.*")
        return {path.name.split(".")[1]: pd.read_table(path, dtype=str)["ID"] for path in paths}


def validate(args: argparse.Namespace) -> pd.DataFrame:
    """One row a trait."""
    panel, streams = Panel.open(args), np.random.default_rng(args.seed).spawn(args.traits)
    drawn = {f"trait{number}": draw_trait(panel, args, rng) for number, rng in enumerate(streams, 1)}
    traits = panel.samples.join(pd.DataFrame({name: values for name, (values, _) in drawn.items()}))
    hits, rows = plink2_hits(traits, args) if args.plink2 else {}, {}
    for name, result in fit_traits(traits, args).items():
        causal = drawn[name][1]
        near = panel.near(result.loci["LEAD_ID"][result.loci["CONFIDENT"] == 1], causal, args)
        rows[name] = {
            "confident": len(near),
            "false": np.count_nonzero(~near.any(axis=1)),
            "found": np.count_nonzero(near.any(axis=0)),
            "inflation": result.summary["loci"]["inflation"],
        }
        if args.plink2:
            # Any significant variant counts, so no clumping of plink2's results could find more.
            rows[name]["found_by_plink2"] = np.count_nonzero(panel.near(hits[name], causal, args).any(axis=0))
    return pd.DataFrame.from_dict(rows, orient="index")


def report(rows: pd.DataFrame) -> str:
    shares, totals = rows["false"] / rows["confident"].clip(lower=1), rows.drop(columns="inflation").sum()
    lines = [
        rows.to_string(float_format="{:.3f}".format),
        f"False confident loci: {totals['false']} of {totals['confident']}",
        f"Mean share of false loci: {shares.mean():.3f} (SE {shares.sem():.3f})",
        f"Traits with a false locus: {(rows['false'] > 0).sum()} of {len(rows)}",
        f"Mean inflation: {rows['inflation'].astype(float).mean():.2f}",
        f"Causal variants found: {totals['found']}",
    ]
    if others := totals.get("found_by_plink2"):
        lines.append(
            f"By plink2 --glm at {GENOME_WIDE:g}: {others}; gwsel finds {totals['found'] / others - 1:+.1%}"
        )
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--bfile", required=True, metavar="PREFIX")
    add("--covar", metavar="FILE")
    add("--samples", type=int, metavar="N", help="use the first N samples only")
    add("--chromosomes", type=int, metavar="N", help="use chromosomes 1 to N only, which must come first")
    add("--traits", type=int, default=20, help="number of traits (default: 20)")
    add("--causal", type=int, default=100, help="causal variants of each; 0 for null traits (default: 100)")
    add("--h2", type=float, default=0.25, help="share of the variance that they explain (default: 0.25)")
    add(
        "--sibship",
        type=float,
        default=0.0,
        help="share from an environment that full siblings have in common",
    )
    add("--shift", type=float, default=0.0, help="SDs added to the second half of the samples")
    add(
        "--confounded",
        action="store_true",
        help="take siblings and populations as make_human.py lays them out",
    )
    add(
        "--odd",
        action="store_true",
        help="put causal variants on every other chromosome only, from the first",
    )
    add("--shape", choices=SHAPES, default="normal", help="the trait's distribution (default: normal)")
    add("--prevalence", type=float, help="make the trait binary, with this share of cases")
    add("--window", type=int, default=250_000, help="base pairs from a true lead (default: 250000)")
    add("--block", type=int, help="base pairs of the blocks that no LD crosses, in place of --window")
    add("--plink2", action="store_true", help="also count what plink2 --glm finds")
    add("--seed", type=int, default=1)
    add("--threads", type=int)
    print(report(validate(parser.parse_args())))


if __name__ == "__main__":
    main()
