"""How often the 95% intervals of a scan hold the true odds or hazard ratio, alone and in a meta-analysis with plink2.

    python benchmarks/effects.py --replicates 20

Each trait has one large effect, three small ones, a covariate and a polygenic background. A variant's true effect is
what regression on it and the covariate finds in a population of 400,000. It needs plink2 and bed-reader.
"""

import argparse
import subprocess
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import to_bed
from scipy.special import expit

import gwsel

N_VARIANTS, N_BACKGROUND, POPULATION, MISSING, VISITS = 440, 30, 400_000, 0.02, 365
# The ratios given all else, which are further from 1 than the marginal ones, and the large one's allele frequency.
SMALL = (1.13, 1.3, 1.6)
DESIGNS = [(2.4, 0.3), (5, 0.02), (6, 0.3), (0.15, 0.3), (14, 0.1), (40, 0.02), (45, 0.1), (0.03, 0.1)]
# The frequency of all but the large one, and those that the variants take in turn.
COMMON, FREQUENCIES = 0.3, (0.3, 0.3, 0.3, 0.1, 0.3, 0.02)
BANDS = [1, 1.3, 2, 5, 10, np.inf]


def outcomes(rng, copies, age, ratio):
    """Cases, and times with events. `copies` has the large, the small and the background variants."""
    effects = np.r_[np.log([ratio, *SMALL]), np.resize([1, -1], N_BACKGROUND) / (0.42 * N_BACKGROUND) ** 0.5]
    risk = copies[:, 0] * effects[0] + (copies[:, 1:] - 2 * COMMON) @ effects[1:] + 0.5 * age
    onset = rng.exponential(size=len(age)) * np.exp(-risk)
    case = rng.random(len(age)) < expit(risk - (2.5 if ratio > 1 else 0))
    return 1 * case, np.minimum(onset, 0.5), 1 * (onset < 0.5)


def logistic(x, age, case):
    design, beta = np.c_[x, age, np.ones(len(x))], np.zeros(3)
    for _ in range(8):
        mean = expit(design @ beta)
        beta += np.linalg.solve(design.T * (mean * (1 - mean)) @ design, design.T @ (case - mean))
    return beta[0]


def cox(x, age, event):
    """The samples are in order of falling time, and no two events are tied."""
    design, beta = np.array([x, age]), np.zeros(2)
    for _ in range(10):
        at_risk = np.cumsum(risks := np.exp(beta @ design))
        means = (np.cumsum(design * risks, axis=1) / at_risk)[:, event == 1]
        expected = risks * np.cumsum((event / at_risk)[::-1])[::-1]
        step = np.linalg.solve(design * expected @ design.T - means @ means.T, design @ (event - expected))
        beta += step / max(1, np.abs(step).max())
    return beta[0]


def true_effects(rng, ratio, frequency):
    """By family, those of the large variant and of the small ones."""
    frequencies = [frequency] + [COMMON] * (len(SMALL) + N_BACKGROUND)
    copies = rng.binomial(2, frequencies, (POPULATION, len(frequencies)))
    case, time, event = outcomes(rng, copies, age := rng.normal(size=POPULATION), ratio)
    order, counted = np.lexsort((event, -time)), copies.T[: 1 + len(SMALL)]
    return {
        "odds": [logistic(x, age, case) for x in counted],
        "hazard": [cox(x[order], age[order], event[order]) for x in counted],
    }


def write_cohort(rng, prefix, n, traits):
    """Events are seen at the next of some visits, so that their times are tied."""
    copies = rng.binomial(2, np.resize(FREQUENCIES, N_VARIANTS), (n, N_VARIANTS)).astype(np.float32)
    ids = [f"s{i}" for i in range(n)]
    table = {"FID": ids, "IID": ids, "age": rng.normal(size=n)}
    for number, (ratio, _, causal) in enumerate(traits):
        case, time, event = outcomes(rng, copies[:, causal], table["age"], ratio)
        table |= {
            f"case{number}": 1 + case,
            f"time{number}": np.ceil(2 * VISITS * time),
            f"event{number}": event,
        }
    pd.DataFrame(table).to_csv(f"{prefix}.tsv", sep="\t", index=False)
    copies[rng.random(copies.shape) < MISSING] = np.nan
    places = np.arange(N_VARIANTS)
    sites = {
        "sid": [f"v{j}" for j in places],
        "chromosome": 1 + places // 20,
        "bp_position": 10**6 * (1 + places),
    }
    to_bed(f"{prefix}.bed", copies, {"fid": ids, "iid": ids, **sites})


def by_plink(prefix, trait, variants):
    """(2, k): effects and errors."""
    flags = (
        f"--bfile {prefix} --pheno {prefix}.tsv --pheno-name {trait} --covar {prefix}.tsv --covar-name age"
    )
    flags += f" --snps {','.join(f'v{j}' for j in variants)} --glm firth omit-ref hide-covar --threads 1"
    subprocess.run(["plink2", *flags.split(), "--out", prefix], check=True, capture_output=True)
    rows = pd.read_table(f"{prefix}.{trait}.glm.firth").set_index("ID").loc[[f"v{j}" for j in variants]]
    return np.array([np.log(rows.OR), rows["LOG(OR)_SE"]])


def estimates(folder, number, variants):
    """Each family and analysis, with its effects and errors (2, k)."""
    own, table = str(folder / "own"), str(folder / "own.tsv")
    inputs = {"bfile": own, "pheno": table, "covar": table, "covar_name": "age", "threads": 1}
    names = {"odds": {"pheno_name": f"case{number}"}}
    names["hazard"] = {"pheno_name": f"time{number}", "event_name": f"event{number}"}
    other = by_plink(str(folder / "other"), f"case{number}", variants)
    for family, test in product(names, ("plain", "mixed")):
        scan = gwsel.scan(**inputs, **names[family], test=test, no_fine_mapping=True)
        found = scan.table.set_index("ID").loc[[f"v{j}" for j in variants], ["BETA", "SE"]].to_numpy().T
        yield family, test, found
        if family == "odds":
            weights = np.array([found[1], other[1]]) ** -2
            pooled = np.average([found[0], other[0]], axis=0, weights=weights), weights.sum(axis=0) ** -0.5
            yield family, f"{test} and plink2", np.array(pooled)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name, default in {"replicates": 20, "samples": 4000, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    rng, frequencies, rows = np.random.default_rng(args.seed), np.resize(FREQUENCIES, N_VARIANTS), []
    truths = [true_effects(rng, *design) for design in DESIGNS]
    for _ in range(args.replicates):
        traits = []
        for ratio, frequency in DESIGNS:
            large = rng.choice(np.flatnonzero(frequencies == frequency))
            others = rng.permutation(np.setdiff1d(np.flatnonzero(frequencies == COMMON), large))
            traits.append((ratio, frequency, np.r_[large, others[: len(SMALL) + N_BACKGROUND]]))
        with tempfile.TemporaryDirectory() as folder:
            for name in ("own", "other"):
                write_cohort(rng, Path(folder, name), args.samples, traits)
            for number, ((_, _, causal), truth) in enumerate(zip(traits, truths, strict=True)):
                for family, analysis, (beta, error) in estimates(
                    Path(folder), number, causal[: 1 + len(SMALL)]
                ):
                    misses = (beta - truth[family]) / error
                    rows += [(family, analysis, *each) for each in zip(truth[family], misses, strict=True)]
    table = pd.DataFrame(rows, columns=["family", "analysis", "truth", "miss"])
    table = table.assign(ratio=np.exp(table.truth.abs()), covered=100 * (table.miss.abs() < 1.96))
    table = table.assign(band=pd.cut(table.ratio, BANDS), bias=table.miss * np.sign(table.truth))
    print(table.groupby("family").ratio.agg(["min", "max"]).round(2), end="\n\n")
    for name, how in (("covered", "count"), ("covered", "mean"), ("bias", "mean")):
        pivot = table.pivot_table(name, ["family", "analysis"], "band", how, margins=True, observed=True)
        print(f"{name}, {how}", pivot.round(2).to_string(), sep="\n", end="\n\n")


if __name__ == "__main__":
    main()
