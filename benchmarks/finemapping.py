"""How often credible sets hold a causal variant, and how they compare with susieR's. See README.md in this folder."""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from bed_reader import open_bed, to_bed
from make_human import HERITABILITY, draw_effects, pedigree

import gwsel
from gwsel.association.marginal import NullModel
from gwsel.loci import find
from gwsel.loci.credible import RegionMapper
from gwsel.models.adjustment import Gram
from gwsel.stats import normal_deviate

KINDS = ("sparse", "mixed", "case", "skewed", "survival")
FULL_SAMPLES, FLANK, SIGNIFICANT = 20_000, 500_000, 5e-8
AT_ONCE = 4


def figures(credible: pd.DataFrame) -> str:
    """Of a table with SET, PIP and CAUSAL."""
    sets, sure = credible.groupby("SET").CAUSAL, credible.CAUSAL[credible.PIP >= 0.95]
    return (
        f"{sets.ngroups} sets, {sets.any().sum()} with a causal variant ({sets.any().mean():.1%}), median size "
        f"{sets.size().median():g}; {len(sure)} variants at PIP ≥ 0.95, {sure.sum()} causal ({sure.mean():.1%})"
    )


def write_subset(args: argparse.Namespace, prefix: Path) -> open_bed:
    """The first samples and chromosomes."""
    bed = open_bed(f"{args.prefix}.bed")
    kept = np.isin(bed.chromosome, pd.unique(bed.chromosome)[: args.chromosomes])
    properties = {name: bed.properties[name][kept] for name in ("chromosome", "sid", "bp_position")}
    copies = bed.read(np.s_[: args.samples, kept], "int8")
    to_bed(f"{prefix}.bed", copies, properties | {"iid": np.arange(len(copies)).astype(str)})
    return open_bed(f"{prefix}.bed")


def draw_trait(
    rng: np.random.Generator, bed: open_bed, frequency: np.ndarray, kind: str, confounded: bool
) -> tuple[np.ndarray, np.ndarray]:
    """A trait as make_human.py draws it, and its causal IDs. The latest time of survival is a censoring.

    The causal variants are fewer in proportion to the samples, so that each has the power that it has among all.
    """
    n, source = bed.iid_count, "mixed" if kind in ("mixed", "case") else "sparse"
    effects = draw_effects(rng, frequency, FULL_SAMPLES / n)[list(HERITABILITY).index(source)]
    causal, share = np.flatnonzero(effects), HERITABILITY[source]
    genetic = np.nan_to_num(bed.read(np.s_[:, causal]) - 2 * frequency[causal]) @ effects[causal]
    (minority, sibling), noise = pedigree(n, confounded), rng.normal(size=n)
    noise = np.where(sibling, 0.3 * np.roll(noise, 1) + np.sqrt(1 - 0.3**2) * noise, noise)
    values = genetic * np.sqrt(share) / genetic.std() + noise * np.sqrt(1 - share) + 0.5 * minority
    traits = {
        "case": (values > np.quantile(values, 0.9)).astype(float),
        "skewed": np.exp(0.7 * values),
        "survival": np.exp(-np.maximum(values, np.quantile(values, 0.7))),
    }
    return traits.get(kind, values), bed.sid[causal]


def coverage(args: argparse.Namespace, folder: Path) -> None:
    """Fit new traits until there are enough sets."""
    bed = write_subset(args, folder / "subset")
    copies = bed.read(dtype="int8")
    frequency = (copies.mean(axis=0, where=copies >= 0) / 2).clip(1e-6, 1 - 1e-6)
    samples = pd.Index(bed.iid, name="IID")
    print(f"{bed.iid_count:,} samples, {bed.sid_count:,} variants")
    for kind in args.kinds:
        rng, tables, n_sets = np.random.default_rng([args.seed, KINDS.index(kind)]), [], 0
        while n_sets < args.sets:
            # Traits of one run share its search for structure, but a run has only one column of events.
            drawn = [
                draw_trait(rng, bed, frequency, kind, args.confounded)
                for _ in range(1 if kind == "survival" else AT_ONCE)
            ]
            traits = pd.DataFrame({f"t{index}": each[0] for index, each in enumerate(drawn)}, samples)
            names = {"pheno_name": list(traits), "event_name": "event" if kind == "survival" else None}
            if kind == "survival":
                traits["event"] = 1.0 * (traits.t0 < traits.t0.max())
            results = gwsel.fit(folder / "subset", traits, folds=args.folds, threads=1, **names)
            for result, (_, causal) in zip(
                [results] if kind == "survival" else results.values(), drawn, strict=True
            ):
                sets = result.credible
                tables.append(sets.assign(SET=sets.SET + n_sets, CAUSAL=sets.ID.isin(causal)))
                n_sets += result.summary["fine_mapping"]["n_sets"]
        print(f"{kind}, {len(tables)} traits: {figures(pd.concat(tables))}", flush=True)


def run_susie(rscript: str, folder: Path, tested, variants: np.ndarray, null: NullModel, mode: str) -> tuple:
    """susieR's probabilities, sets and CPU seconds, on what the `null` model's covariates leave."""
    own, matrix = null.adjustment, tested.matrix.take(variants)
    n, y = matrix.n_samples, own.residual / own.curvature
    if mode == "samples":
        own.projected(tested.matrix.decode(variants)).tofile(folder / "x")
        y.tofile(folder / "y")
    else:
        loadings = matrix.tdot(own.bend(own.basis), dtype=np.float64)
        (tested.matrix.gram(variants) - n * loadings.T @ loadings).tofile(folder / "gram")
        np.append(n * Gram(tested.matrix, variants, own).score(), y @ y).tofile(folder / "products")
    driver = Path(__file__).with_name("susie_driver.R")
    subprocess.run([rscript, driver, folder, mode, str(n), str(len(variants))], check=True)
    return np.loadtxt(folder / "pip"), pd.read_table(folder / "sets"), float(np.loadtxt(folder / "seconds"))


def significant_regions(tested, null: NullModel) -> list[np.ndarray]:
    """`FLANK` either side of the best hit of a plain scan, and so on while a hit is in no region."""
    log_p, regions = np.nan_to_num(null.test(tested.matrix)[2]), []
    chromosomes, positions = tested.variants.CHROM.to_numpy(), tested.variants.POS.to_numpy()
    while log_p[best := log_p.argmin()] < np.log(SIGNIFICANT):
        regions.append(
            np.flatnonzero((chromosomes == chromosomes[best]) & (abs(positions - positions[best]) <= FLANK))
        )
        log_p[regions[-1]] = 0
    return regions


def fit_and_keep(args: argparse.Namespace) -> tuple:
    """The default fit's result, and the tests and CPU seconds of its fine-mapping."""
    original, kept = find.fine_map, []

    def timed(tested, *others):
        start, found = time.process_time(), original(tested, *others)
        kept.extend([tested, time.process_time() - start])
        return found

    with patch.object(find, "fine_map", timed):
        start, tables = time.process_time(), {name: f"{args.prefix}.{name}" for name in ("pheno", "covar")}
        result = gwsel.fit(args.prefix, pheno_name=args.trait, threads=1, **tables)
    rest = time.process_time() - start - kept[1]
    print(f"Fine-mapping: {kept[1]:.2f} CPU s, {kept[1] / rest:.1%} of the rest of the fit ({rest:.1f} s)")
    return result, *kept


def compare_sets(
    run: Callable[..., tuple], tested, plain: NullModel, regions: list[np.ndarray], ours: pd.DataFrame
) -> None:
    """susieR's sets in all `regions`, from their Gram matrices, beside `ours`."""
    ids, tables, seconds = tested.variants.ID.to_numpy(), [], 0.0
    for index, variants in enumerate(regions):
        _, sets, used = run(variants, plain, "statistics")
        table = pd.DataFrame({"SET": 100 * index + sets.SET, "ID": ids[variants[sets.VARIANT.to_numpy(int)]]})
        # Regions overlap, so a signal may be found again.
        seen = table.ID.isin([each for earlier in tables for each in earlier.ID])
        tables.append(table[~seen.groupby(table.SET).transform("any").astype(bool)])
        seconds += used
    theirs = pd.concat(tables)
    theirs["THEIR_SIZE"] = theirs.groupby("SET").ID.transform("size")
    both = ours[ours.CAUSAL].merge(theirs[["ID", "THEIR_SIZE"]], on="ID").drop_duplicates("SET")
    print(f"susieR, given the Gram matrices of {len(regions)} regions: {seconds:.0f} CPU s")
    print(
        f"On {len(both)} signals of both, median size {both.SET_SIZE.median():g} against {both.THEIR_SIZE.median():g}"
    )


def compare_probabilities(run: Callable[..., tuple], tested, regions: list[np.ndarray], odds: float) -> None:
    """Both programs on the same variants and the residual of the mixed test."""
    for variants in regions:
        null, matrix = tested.background.null(tested.blocks[variants[0]]), tested.matrix.take(variants)
        z = normal_deviate(null.test(matrix)[2])
        ours = RegionMapper(matrix, null.adjustment, z, np.array([np.nanargmax(z)])).map(
            np.arange(len(z)), odds, 0.95
        )
        gap = np.abs(ours.pip - run(variants, null, "statistics")[0]).max()
        print(f"A region with {len(ours.sets)} sets: the greatest difference in PIP is {gap:.4f}", flush=True)


def compare(args: argparse.Namespace, folder: Path) -> None:
    result, tested, seconds = fit_and_keep(args)
    truth = pd.read_table(f"{args.prefix}.truth")
    if "TRAIT" in truth:
        truth = truth[truth.TRAIT.eq("mixed" if args.trait == "case" else args.trait)]
    ours = result.credible.assign(CAUSAL=result.credible.ID.isin(truth.ID))
    print("gwsel:", figures(ours), flush=True)
    if args.rscript is None:
        return
    run = partial(run_susie, args.rscript, folder, tested)
    plain = tested.background.plain
    regions = significant_regions(tested, plain)
    sample = [regions[index] for index in np.linspace(0, len(regions) - 1, args.sample).astype(int)]
    each = np.mean([run(variants, plain, "samples")[2] for variants in sample])
    print(
        f"susieR: {each:.1f} CPU s a region over {len(sample)}, so {each * len(regions):.0f} s for all {len(regions)}"
    )
    print(f"That is {each * len(regions) / seconds:.0f} times gwsel's fine-mapping", flush=True)
    if not args.only_time:
        compare_probabilities(run, tested, sample, result.summary["fine_mapping"]["prior_odds"])
        compare_sets(run, tested, plain, regions, ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    new, own = commands.add_parser("coverage"), commands.add_parser("compare")
    for command, function in ((new, coverage), (own, compare)):
        command.add_argument("prefix")
        command.set_defaults(run=function)
    new.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    new.add_argument("--confounded", action="store_true", help="the cohort was made with this flag")
    for name, default in {"samples": 4000, "chromosomes": 4, "sets": 300, "folds": 3, "seed": 1}.items():
        new.add_argument(f"--{name}", type=int, default=default)
    own.add_argument("--trait", default="sparse")
    own.add_argument(
        "--rscript", help="an Rscript that has susieR, to compare with it on a quantitative trait"
    )
    own.add_argument("--sample", type=int, default=8, help="regions on which susieR is timed")
    own.add_argument("--only-time", action="store_true", help="do not compare the sets and probabilities")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        args.run(args, Path(folder))


if __name__ == "__main__":
    main()
