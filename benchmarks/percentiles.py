"""The share of new samples outside the percentiles 5 to 95 in each ancestry, which should be 10%.

python benchmarks/percentiles.py [--method lasso] [--causal 30] [--cohorts 3]

Three populations (Fst 0.1) have LD between neighbouring variants. Each cohort trains on 3,000 samples and scores 3,000.
"""

import argparse
import logging

import numpy as np
import pandas as pd

import gwsel

N_SAMPLES, N_VARIANTS, N_POPULATIONS, FST, RUN = 3000, 3000, 3, 0.1, 5


def genotypes(rng: np.random.Generator, frequencies: np.ndarray) -> pd.DataFrame:
    """The samples take the populations in turn. Within a run of variants, an allele mostly shares the first's draw."""
    own, copies = (
        frequencies[np.arange(N_SAMPLES) % N_POPULATIONS],
        np.zeros((N_SAMPLES, N_VARIANTS), np.float32),
    )
    for _ in range(2):
        draws, links = rng.random((2, *own.shape), np.float32)
        copies += np.where(links < 0.9, draws[:, ::RUN].repeat(RUN, axis=1), draws) < own
    return pd.DataFrame(copies).add_prefix("rs")


def outside(arguments: argparse.Namespace, rng: np.random.Generator) -> pd.DataFrame:
    shape = rng.uniform(0.1, 0.5, N_VARIANTS // RUN)
    frequencies = rng.beta(*np.array([shape, 1 - shape]) * (1 / FST - 1), (N_POPULATIONS, len(shape))).repeat(
        RUN, 1
    )
    old, new = genotypes(rng, frequencies), genotypes(rng, frequencies)
    genetic = old.to_numpy() @ (
        rng.normal(size=N_VARIANTS) * (rng.permutation(N_VARIANTS) < arguments.causal)
    )
    population = np.arange(N_SAMPLES) % N_POPULATIONS
    trait = genetic / genetic.std() + rng.normal(size=N_SAMPLES) + population / 2
    fit = gwsel.fit(old, trait, method=arguments.method, no_fine_mapping=True, threads=1)
    cases = {
        "whole": new,
        "a fifth absent": new.loc[:, rng.random(N_VARIANTS) > 0.2],
        "a fifth absent, in one stretch": new.iloc[:, N_VARIANTS // 5 :],
        "half of the calls missing": new.mask(rng.random(new.shape) < 0.5),
    }
    shares = {}
    for name, copies in cases.items():
        ranks = gwsel.score(fit, copies, min_matched=0.25, threads=1).scores.PERCENTILE
        shares[name] = (abs(ranks - 50) > 45)[ranks.notna()].groupby(population[ranks.notna()]).mean()
    return 100 * pd.DataFrame(shares)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--method", default="lasso")
    for name, default in {"causal": 30, "cohorts": 3, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    arguments, _ = parser.parse_args(), logging.disable()
    rng = np.random.default_rng(arguments.seed)
    table = pd.concat([outside(arguments, rng) for _ in range(arguments.cohorts)])
    print(table.agg(["mean", "min", "max"]).T.round(1))


if __name__ == "__main__":
    main()
