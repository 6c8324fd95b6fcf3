#!/usr/bin/env python3
"""Error rates and power of the mixed test, in `gwsel fit` and `gwsel scan`, on traits whose even chromosomes are null.

    calibration.py FOLDER breed grid path/to/mice

A name is a population of make_untidy.py, and a path is the prefix of real genotypes. Those get 20 traits of the same
kinds, in which the samples of one FID share an environment. Half of all false loci are expected on the even
chromosomes, so those count twice. The peer is an exact linear mixed model on all the other chromosomes' variants, as
`gemma -gk 1` and `gemma -lmm 1` fit it. It is kept in FOLDER with the cohorts.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import make_untidy
import numpy as np
import pandas as pd
from bed_reader import open_bed
from scipy.optimize import minimize_scalar
from scipy.stats import chi2

import gwsel

# Causal variants, and the share of the variance that they explain.
KINDS = {"sparse": (30, 0.3), "major": (30, 0.3), "poly": (1000, 0.5), "null": (0, 0.0)}
REPLICATES = 4


def centred(prefix: str) -> tuple[np.ndarray, open_bed]:
    bed = open_bed(f"{prefix}.bed", num_threads=1)
    values = bed.read(dtype="float32")
    return np.nan_to_num(values - np.nanmean(values, axis=0)), bed


def draw_traits(genotypes: str, out: Path, seed: int, shared: float) -> None:
    """OUT.pheno and OUT.truth, as make_untidy.py writes them."""
    (values, bed), rng, traits, truth = centred(genotypes), np.random.default_rng(seed), {}, []
    spreads, families = values.std(axis=0), pd.factorize(bed.fid)[0]
    allowed = np.flatnonzero((bed.chromosome.astype(int) % 2 == 1) & (bed.bp_position > 0) & (spreads > 0.2))
    for name in (f"{kind}{k}" for k in range(1, REPLICATES + 1) for kind in KINDS):
        count, h2 = KINDS[name[:-1]]
        causal = rng.choice(allowed, count, replace=False)
        genetic = values[:, causal] @ (rng.normal(size=count) / spreads[causal] ** 0.5)
        trait = (
            genetic * h2**0.5 / (genetic.std() or 1) + shared**0.5 * rng.normal(size=len(values))[families]
        )
        if name.startswith("major"):
            causal = np.append(causal, rng.choice(allowed[spreads[allowed] > 0.5]))
            trait, h2 = trait + 0.15**0.5 * values[:, causal[-1]] / spreads[causal[-1]], h2 + 0.15
        traits[name] = trait + (1 - h2) ** 0.5 * rng.normal(size=len(values))
        truth += [(name, each) for each in bed.sid[causal]]
    for k in range(1, REPLICATES + 1):
        traits[f"case{k}"] = 1 + (traits[f"major{k}"] > np.quantile(traits[f"major{k}"], 0.9))
        truth += [(f"case{k}", each) for name, each in truth if name == f"major{k}"]
    pd.DataFrame({"FID": bed.fid, "IID": bed.iid} | traits).to_csv(f"{out}.pheno", sep="\t", index=False)
    pd.DataFrame(truth, columns=["TRAIT", "ID"]).to_csv(f"{out}.truth", sep="\t", index=False)


def exact_mixed_model(genotypes: str, traits: pd.DataFrame, covariates: np.ndarray) -> pd.DataFrame:
    """Wald's χ² of each variant for each trait, with the null model's shares by restricted maximum likelihood."""
    values, bed = centred(genotypes)
    whole, found = values @ values.T, np.empty((values.shape[1], traits.shape[1]))
    design, freedom = np.c_[np.ones(len(values)), covariates], len(values) - covariates.shape[1] - 1
    for chromosome in np.unique(bed.chromosome):
        own = values[:, bed.chromosome == chromosome]
        spectrum, vectors = np.linalg.eigh(whole - own @ own.T)
        spectrum, fixed, tested = spectrum.clip(0) / spectrum.mean(), vectors.T @ design, vectors.T @ own

        def whitened(columns: np.ndarray, share: float) -> tuple[np.ndarray, float]:
            roots = (share * spectrum + 1 - share)[:, None] ** -0.5  # noqa: B023
            basis, triangle = np.linalg.qr(roots * fixed)  # noqa: B023
            log_determinant = 2 * (np.log(np.abs(triangle.diagonal())).sum() - np.log(roots).sum())
            return roots * columns - basis @ (basis.T @ (roots * columns)), log_determinant

        def deviance(share: float, trait: np.ndarray) -> float:
            left, log_determinant = whitened(trait, share)
            return freedom * np.log(np.vdot(left, left)) + log_determinant

        for place, trait in enumerate((vectors.T @ traits.to_numpy(float)).T[..., None]):
            share = minimize_scalar(deviance, bounds=(0, 0.999), args=(trait,)).x
            x, y = whitened(tested, share)[0], whitened(trait, share)[0][:, 0]
            r2 = (y @ x) ** 2 / np.maximum(np.vecdot(x.T, x.T), 1e-9) / (y @ y)
            found[bed.chromosome == chromosome, place] = (freedom - 1) * r2 / (1 - r2)
    return pd.DataFrame(found, bed.sid, traits.columns)


def squares(table: pd.DataFrame) -> pd.Series:
    """From P where it does not underflow."""
    values = np.where(table.P > 1e-300, chi2.isf(table.P, 1), (table.BETA / table.SE) ** 2)
    return pd.Series(values, table.ID)


def is_even(table: pd.DataFrame) -> pd.Series:
    return table.CHROM.astype(int) % 2 == 0


def measure(name: str, args: argparse.Namespace) -> pd.DataFrame:
    """One row a trait."""
    out = Path(args.folder, f"{Path(name).name}-{args.seed}")
    genotypes, covar = (name, None) if "/" in name else (str(out), f"{out}.covar")
    if not Path(f"{out}.pheno").exists():
        if covar:
            make_untidy.main(
                f"{out} --population {name} --held-out 0 --seed {args.seed} {args.sizes}".split()
            )
        else:
            draw_traits(genotypes, out, args.seed, args.shared)
    traits, truth = pd.read_table(f"{out}.pheno").iloc[:, 2:], pd.read_table(f"{out}.truth")
    if not Path(f"{out}.peer.pkl").exists():
        covariates = pd.read_table(covar).iloc[:, 2:].to_numpy(float) if covar else np.zeros((len(traits), 0))
        exact_mixed_model(genotypes, traits, covariates).to_pickle(f"{out}.peer.pkl")
    names = [each for each in traits if each.startswith(tuple(args.kinds.split(",")))]
    given = {"bfile": genotypes, "pheno": f"{out}.pheno", "covar": covar, "pheno_name": names, "threads": 1}
    peer, rows = pd.read_pickle(f"{out}.peer.pkl"), defaultdict(dict)
    plain = gwsel.scan(**given, test="plain", no_fine_mapping=True)
    for command in args.commands.split(","):
        for trait, result in getattr(gwsel, command)(**given).items():
            causal, sets = truth.ID[trait == truth.TRAIT], result.credible
            if command == "scan":
                tests, loci = result.table, result.regions
            else:
                tests = gwsel.scan(model=result, bfile=genotypes, threads=1, no_fine_mapping=True).table
                loci = result.loci.query("CONFIDENT == 1")
            others = {"plain": squares(plain[trait].table), "peer": peer[trait]}
            for test, values in ({command: squares(tests)} | others).items():
                rows[trait][f"{test} null"] = values[tests.ID[is_even(tests)]].mean()
                rows[trait][f"{test} causal"] = values[tests.ID[tests.ID.isin(causal)]].mean()
            holds = sets.ID.isin(causal).groupby(sets.SET).any()
            counts = {
                "loci": len(loci),
                "false": 2 * is_even(loci).sum(),
                "sets": len(holds),
                "true": holds.sum(),
            }
            rows[trait] |= {f"{command} {what}": count for what, count in counts.items()}
    return pd.DataFrame.from_dict(rows, orient="index").sort_index(axis=1)


def line(name: str, rows: pd.DataFrame, commands: list[str]) -> str:
    """Power is the mean over traits of the ratio of the causal variants' χ²."""
    total, cells = rows.sum(), [name]
    for each in commands:
        cells += [
            f"{each}: χ² {rows[f'{each} null'].mean():.3f} ± {rows[f'{each} null'].sem():.3f}",
            f"false {total[f'{each} false']:.0f} of {total[f'{each} loci']:.0f}",
            f"sets {total[f'{each} true'] / max(total[f'{each} sets'], 1):.1%} of {total[f'{each} sets']:.0f}",
        ]
    for peer in ("peer", "plain"):
        power = (rows[f"{commands[0]} causal"] / rows[f"{peer} causal"]).mean()
        cells.append(f"power {power:.2f} of {peer}, whose χ² is {rows[f'{peer} null'].mean():.2f}")
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder")
    parser.add_argument("cohorts", nargs="+")
    parser.add_argument(
        "--sizes", default="--samples 3000 --variants 6000 --chromosomes 10", help="for make_untidy.py"
    )
    parser.add_argument("--commands", default="scan,fit")
    parser.add_argument("--kinds", default="sparse,major,poly,null,case")
    parser.add_argument(
        "--shared", type=float, default=0.15, help="a family's environment, on real genotypes"
    )
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    Path(args.folder).mkdir(exist_ok=True)
    for name in args.cohorts:
        rows = measure(name, args)
        rows.to_csv(Path(args.folder, f"{Path(name).name}-{args.seed}.tsv"), sep="\t")
        print(line(Path(name).name, rows, args.commands.split(",")), flush=True)


if __name__ == "__main__":
    main()
