"""How often credible sets hold a causal variant, and how they compare with susieR's. See README.md in this folder."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from bed_reader import open_bed, to_bed
from make_human import HERITABILITY, draw_effects, pedigree

import gwsel
from gwsel.association.marginal import NullModel
from gwsel.finemapping.region import Regions
from gwsel.pipeline import analysis
from gwsel.solvers.adjustment import Gram
from gwsel.stats.significance import normal_deviate

KINDS = ("sparse", "mixed", "case", "skewed", "survival")
FULL_SAMPLES, FLANK, SIGNIFICANT = 20_000, 500_000, 5e-8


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
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The columns of a trait as make_human.py draws it, and its causal IDs.

    These are fewer in proportion to the samples, so that each has the power that it has in the whole cohort.
    """
    n, source = bed.iid_count, "mixed" if kind in ("mixed", "case") else "sparse"
    effects = draw_effects(rng, frequency, FULL_SAMPLES / n)[list(HERITABILITY).index(source)]
    causal, share = np.flatnonzero(effects), HERITABILITY[source]
    genetic = np.nan_to_num(bed.read(np.s_[:, causal]) - 2 * frequency[causal]) @ effects[causal]
    (minority, sibling), noise = pedigree(n, confounded), rng.normal(size=n)
    noise = np.where(sibling, 0.3 * np.roll(noise, 1) + np.sqrt(1 - 0.3**2) * noise, noise)
    values = genetic * np.sqrt(share) / genetic.std() + noise * np.sqrt(1 - share) + 0.5 * minority
    end = np.quantile(onset := np.exp(-values), 0.3)
    columns = {
        "case": {"trait": (values > np.quantile(values, 0.9)).astype(float)},
        "skewed": {"trait": np.exp(0.7 * values)},
        "survival": {"trait": np.minimum(onset, end), "event": (onset < end).astype(float)},
    }
    return columns.get(kind, {"trait": values}), bed.sid[causal]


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
            columns, causal = draw_trait(rng, bed, frequency, kind, args.confounded)
            names = {"pheno_name": "trait", "event_name": "event" if "event" in columns else None}
            result = gwsel.fit(
                folder / "subset", pd.DataFrame(columns, samples), folds=args.folds, threads=1, **names
            )
            tables.append(
                result.credible.assign(
                    SET=result.credible.SET + n_sets, CAUSAL=result.credible.ID.isin(causal)
                )
            )
            n_sets += result.summary["fine_mapping"]["n_sets"]
        print(f"{kind}, {len(tables)} traits: {figures(pd.concat(tables))}", flush=True)


def run_susie(rscript: str, folder: Path, cohort, variants: np.ndarray, null: NullModel, mode: str) -> tuple:
    """susieR's probabilities, sets and CPU seconds, on what the `null` model's covariates leave."""
    own, matrix = null.adjustment, cohort.matrix.take(variants)
    n, y = matrix.n_samples, own.residual / own.curvature
    if mode == "samples":
        own.projected(cohort.matrix.decode(variants)).tofile(folder / "x")
        y.tofile(folder / "y")
    else:
        loadings = matrix.tdot(own.bent, dtype=np.float64)
        (cohort.matrix.gram(variants) - n * loadings.T @ loadings).tofile(folder / "gram")
        np.append(n * Gram(cohort.matrix, variants, own).score(), y @ y).tofile(folder / "products")
    driver = Path(__file__).with_name("susie_driver.R")
    subprocess.run([rscript, driver, folder, mode, str(n), str(len(variants))], check=True)
    return np.loadtxt(folder / "pip"), pd.read_table(folder / "sets"), float(np.loadtxt(folder / "seconds"))


def significant_regions(cohort, null: NullModel) -> list[np.ndarray]:
    """`FLANK` either side of the best hit of a plain scan, and so on while a hit is in no region."""
    log_p, regions = np.nan_to_num(null.test(cohort.matrix)[2]), []
    chromosomes, positions = cohort.variants.CHROM.to_numpy(), cohort.variants.POS.to_numpy()
    while log_p[best := log_p.argmin()] < np.log(SIGNIFICANT):
        regions.append(
            np.flatnonzero((chromosomes == chromosomes[best]) & (abs(positions - positions[best]) <= FLANK))
        )
        log_p[regions[-1]] = 0
    return regions


def fit_and_keep(args: argparse.Namespace) -> tuple:
    """The default fit's result, and the cohort, loci and CPU seconds of its fine-mapping."""
    original, kept = analysis.map_confident_loci, []

    def timed(cohort, loci, level):
        start, found = time.process_time(), original(cohort, loci, level)
        kept.extend([cohort, loci, time.process_time() - start])
        return found

    with patch.object(analysis, "map_confident_loci", timed):
        start, tables = time.process_time(), {name: f"{args.prefix}.{name}" for name in ("pheno", "covar")}
        result = gwsel.fit(args.prefix, pheno_name=args.trait, threads=1, **tables)
    rest = time.process_time() - start - kept[2]
    print(f"Fine-mapping: {kept[2]:.2f} CPU s, {kept[2] / rest:.1%} of the rest of the fit ({rest:.1f} s)")
    return result, *kept


def compare(args: argparse.Namespace, folder: Path) -> None:
    result, cohort, loci, seconds = fit_and_keep(args)
    truth = pd.read_table(f"{args.prefix}.truth")
    if "TRAIT" in truth:
        truth = truth[truth.TRAIT.eq("mixed" if args.trait == "case" else args.trait)]
    ours = result.credible.assign(CAUSAL=result.credible.ID.isin(truth.ID))
    print("gwsel:", figures(ours), flush=True)
    if args.rscript is None:
        return
    plain, ids = NullModel.of(cohort, None), cohort.variants.ID.to_numpy()
    regions, tables, on_statistics = significant_regions(cohort, plain), [], 0.0
    for index, variants in enumerate(regions):
        pip, sets, used = run_susie(args.rscript, folder, cohort, variants, plain, "statistics")
        places, on_statistics = sets.VARIANT.to_numpy(int), on_statistics + used
        table = pd.DataFrame({"SET": 100 * index + sets.SET, "ID": ids[variants[places]], "PIP": pip[places]})
        # Regions overlap, so a signal may be found again.
        seen = table.ID.isin([each for earlier in tables for each in earlier.ID])
        tables.append(table[~seen.groupby(table.SET).transform("any").astype(bool)])
    theirs = pd.concat(tables).assign(CAUSAL=lambda table: table.ID.isin(truth.ID))
    print(f"susieR, {len(regions)} regions: {figures(theirs)}")
    theirs["SET_SIZE"] = theirs.groupby("SET").ID.transform("size")
    both = ours[ours.CAUSAL].merge(theirs, on="ID").drop_duplicates("SET_x")
    sizes = both[["SET_SIZE_x", "SET_SIZE_y"]].median()
    print(f"On the {len(both)} signals of both, median size {sizes.iloc[0]:g} against {sizes.iloc[1]:g}")
    print(f"susieR given each region's Gram matrix: {on_statistics:.0f} CPU s", flush=True)

    sample, gaps = [regions[index] for index in np.linspace(0, len(regions) - 1, args.sample).astype(int)], []
    for variants in sample:
        null, matrix = (
            loci.model.background.null(loci.model.blocks[variants[0]]),
            cohort.matrix.take(variants),
        )
        z, odds = normal_deviate(null.test(matrix)[2]), result.summary["fine_mapping"]["prior_odds"]
        mapping = Regions(matrix, null.adjustment, z, np.array([np.nanargmax(z)])).map(
            np.arange(len(z)), odds, 0.95
        )
        pip = run_susie(args.rscript, folder, cohort, variants, null, "statistics")[0]
        gaps.append(f"{np.abs(mapping.pip - pip).max():.4f} ({len(mapping.sets)} sets)")
    print("Greatest difference in PIP on the same residual, by region:", ", ".join(gaps), flush=True)
    times = [run_susie(args.rscript, folder, cohort, variants, plain, "samples")[2] for variants in sample]
    total = np.mean(times) * len(regions)
    print(f"susieR on the samples: {sum(times):.0f} CPU s for {len(times)} regions, so {total:.0f} s for all")
    print(f"That is {total / seconds:.0f} times gwsel's fine-mapping")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    new, own = commands.add_parser("coverage"), commands.add_parser("compare")
    for command, function in ((new, coverage), (own, compare)):
        command.add_argument("prefix")
        command.set_defaults(run=function)
    new.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    new.add_argument("--confounded", action="store_true", help="the cohort was made with this flag")
    for name, default in {"samples": 5000, "chromosomes": 6, "sets": 300, "folds": 3, "seed": 1}.items():
        new.add_argument(f"--{name}", type=int, default=default)
    own.add_argument("--trait", default="sparse")
    own.add_argument(
        "--rscript", help="an Rscript that has susieR, to compare with it on a quantitative trait"
    )
    own.add_argument("--sample", type=int, default=8, help="regions on which susieR is timed")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        args.run(args, Path(folder))


if __name__ == "__main__":
    main()
