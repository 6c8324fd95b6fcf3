"""The figures of docs/validation.md, on a cohort of make_human.py. See README.md in this folder."""

import argparse
import sys
from itertools import product
from pathlib import Path

import judge
import numpy as np
import pandas as pd
from bed_reader import open_bed, to_bed
from measure import measure

import gwsel

KINDS = {"sparse": 0.25, "mixed": 0.5, "poly": 0.5}


def compare(arguments: argparse.Namespace) -> None:
    """Each method's accuracy and CPU time, as whole commands with no flag but the method.

    `plain` is 200 sweeps of plain_sampler.py, which starts from an earlier `lasso` in the same work folder.
    """
    cohort = arguments.cohort
    bim = pd.read_table(f"{cohort}.bim", names=["CHROM", "ID", "CM", "POS", "A1", "A2"], index_col="ID")
    for trait, method in product(arguments.traits.split(","), arguments.methods.split(",")):
        stem = arguments.work / f"{cohort.name}.{trait}"
        weights = f"{stem}.{method}.weights.tsv"
        if method == "plain":
            command = [Path(__file__).with_name("plain_sampler.py"), cohort, trait, "gibbs", 200]
            command += [weights, f"{stem}.lasso.weights.tsv"]
        else:
            command = ["-m", "gwsel", "fit", "--bfile", cohort, "--pheno", f"{cohort}.pheno"]
            command += ["--pheno-name", trait, "--covar", f"{cohort}.covar", "--method", method]
            command += ["--threads", 1, "--out", f"{stem}.{method}"]
        usage = measure([sys.executable, *command])
        if usage.failure:
            sys.exit(usage.failure)
        table = pd.read_table(weights).rename(columns={"ALLELE": "EFFECT_ALLELE"})
        found = judge.accuracy(cohort, "mixed" if trait == "case" else trait, bim, None, table)
        seconds = usage.user + usage.system
        print(f"{cohort.name} {trait} {method}: accuracy {found['accuracy']}, {seconds:.1f} s", flush=True)


class Subset:
    """A cohort's first samples at evenly spaced variants. Traits drawn on it have all their causes typed."""

    def __init__(self, arguments: argparse.Namespace, n_samples: int) -> None:
        bed, self.prefix = open_bed(f"{arguments.cohort}.bed"), arguments.work / "subset"
        kept = np.arange(0, bed.sid_count, arguments.every)[: arguments.variants]
        copies = bed.read(np.s_[:n_samples, kept], num_threads=1)
        properties = {name: getattr(bed, name)[:n_samples] for name in ("fid", "iid")}
        properties |= {
            name: getattr(bed, name)[kept]
            for name in ("chromosome", "sid", "bp_position", "allele_1", "allele_2")
        }
        to_bed(f"{self.prefix}.bed", copies, properties, num_threads=1)
        self.ids, self.samples = bed.sid[kept], pd.Index(bed.iid[:n_samples], name="IID")
        copies -= np.nanmean(copies, axis=0)
        self.values = np.nan_to_num(copies, copy=False)
        self.deviations = np.sqrt(np.einsum("ij,ij->j", self.values, self.values) / n_samples)

    def effects(self, kind: str, rng: np.random.Generator, odds: np.ndarray | float = 1.0) -> np.ndarray:
        """As in make_human.py, for a genome of this many variants. `odds` (p,) favour some as causes."""
        chances = (self.deviations > 0.1) * odds
        count = len(chances) // {"sparse": 880, "mixed": 88, "poly": 8}[kind]
        causal = rng.choice(len(chances), count, replace=False, p=chances / chances.sum())
        sizes = rng.choice([1, 10**0.5, 10], count, p=[0.85, 0.13, 0.02]) if kind == "mixed" else 1
        effects = np.zeros(len(chances), np.float32)
        effects[causal] = sizes * rng.normal(size=count) / np.sqrt(self.deviations[causal])
        return effects

    def fit(self, traits: dict[str, np.ndarray], **options: object) -> object:
        pheno = pd.DataFrame(traits, self.samples)
        return gwsel.fit(
            self.prefix, pheno, pheno_name=",".join(traits), method="bayes", threads=1, **options
        )


def heritability(arguments: argparse.Namespace) -> None:
    """How often the intervals hold the truth. With two populations, that is the heritability within them."""
    subset, rng = Subset(arguments, arguments.samples), np.random.default_rng(arguments.seed)
    # Where make_human.py --confounded puts its second population and its siblings.
    index = np.arange(arguments.samples)
    minority, sibling = np.array([index // 2 % 5 == 0, index % 4 == 1]) & arguments.confounded
    traits, truths = {}, {}
    for number in range(arguments.traits):
        kind = list(KINDS)[number % len(KINDS)]
        effects, share = subset.effects(kind, rng), KINDS[kind]
        genetic, noise = subset.values @ effects, rng.normal(size=arguments.samples)
        within = genetic - pd.Series(genetic).groupby(minority).transform("mean")
        noise = np.where(sibling, 0.3 * np.roll(noise, 1) + np.sqrt(1 - 0.3**2) * noise, noise)
        values = np.sqrt(share) * genetic / within.std() + np.sqrt(1 - share) * noise + 0.5 * minority
        if arguments.prevalence:
            values = (values > np.quantile(values, 1 - arguments.prevalence)).astype(int)
        held = np.cumsum(np.sort((effects * subset.deviations) ** 2)[::-1])
        traits[f"{kind}{number}"] = values
        truths[f"{kind}{number}"] = {
            "heritability": share,
            "polygenicity": held.searchsorted(0.9 * held[-1]) + 1,
        }
    covered = dict.fromkeys(("heritability", "polygenicity"), 0)
    for name, result in subset.fit(traits, prevalence=arguments.prevalence).items():
        figures = [f"{name}: {result.summary['sampler']['sweeps']} sweeps"]
        for figure, truth in truths[name].items():
            low, high = result.summary[f"{figure}_interval"]
            covered[figure] += low <= truth <= high
            figures.append(
                f"{figure} {truth:g}, found {result.summary[figure]:.4g} ({low:.4g} to {high:.4g})"
            )
        print("; ".join(figures))
    print(", ".join(f"{figure} covered in {count} of {len(traits)}" for figure, count in covered.items()))


def features(arguments: argparse.Namespace) -> None:
    """A mark on a tenth of the variants, in runs of 20, which hold half of the causes; and ten random features."""
    subset, rng = Subset(arguments, arguments.samples * 3 // 2), np.random.default_rng(arguments.seed)
    p, is_held_out = len(subset.ids), np.arange(len(subset.samples)) >= arguments.samples
    marked = rng.permutation(np.arange(-(-p // 20)) % 10 == 0).repeat(20)[:p]
    genetics = {kind: subset.values @ subset.effects(kind, rng, np.where(marked, 9, 1)) for kind in KINDS}
    traits = {
        kind: genetic / genetic.std() + rng.normal(0, np.sqrt(1 / KINDS[kind] - 1), len(genetic))
        for kind, genetic in genetics.items()
    }
    traits = {kind: np.where(is_held_out, np.nan, values) for kind, values in traits.items()}
    tables = {"none": None, "the mark": marked, "ten random": rng.normal(size=(p, 10))}
    for name, values in tables.items():
        table = None if values is None else pd.DataFrame(values, subset.ids)
        figures = []
        for kind, result in subset.fit(traits, variant_features=table).items():
            weights = (
                result.weights.set_index("ID").BETA.reindex(subset.ids, fill_value=0).to_numpy(np.float32)
            )
            score = (subset.values @ weights)[is_held_out]
            figures.append(f"{kind} {np.corrcoef(score, genetics[kind][is_held_out])[0, 1] ** 2:.4f}")
        print(f"{name}: " + ", ".join(figures), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands, parsers = parser.add_subparsers(required=True), {}
    for run in (compare, heritability, features):
        parsers[run] = each = commands.add_parser(run.__name__, help=run.__doc__)
        each.set_defaults(run=run)
        each.add_argument("cohort", type=Path, help="the prefix of make_human.py's files")
        each.add_argument("--work", type=Path, default=Path(__file__).with_name("work") / "accuracy")
    parsers[compare].add_argument("--traits", default="sparse,mixed,poly,case")
    parsers[compare].add_argument("--methods", default="bayes,lasso,adaptive,ridge,plain")
    for each in (parsers[heritability], parsers[features]):
        each.add_argument("--samples", type=int, default=5000)
        each.add_argument("--variants", type=int, default=20_000, help="the most that are kept")
        each.add_argument("--every", type=int, default=1, help="keep one variant in so many")
        each.add_argument("--seed", type=int, default=1)
    parsers[heritability].add_argument("--traits", type=int, default=20)
    parsers[heritability].add_argument("--confounded", action="store_true", help="as the cohort was made")
    parsers[heritability].add_argument("--prevalence", type=float, help="make the traits binary")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    arguments.run(arguments)


if __name__ == "__main__":
    main()
