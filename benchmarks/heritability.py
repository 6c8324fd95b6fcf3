"""How often the interval of `--method bayes` holds the true heritability, on small cohorts of each kind.

python benchmarks/heritability.py [KIND ...] [--traits 40] [--seed 1]

Each trait has a new cohort. The traits take turns to have 10, 100 and all variants causal.
"""

import argparse
import logging
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

import gwsel

N_CHROMOSOMES, SIBSHIP, HOUSEHOLD = 10, 4, 0.2
OPTIONS = {"method": "bayes", "max_sweeps": 36, "pcs": 0, "folds": 2, "no_fine_mapping": True, "threads": 1}


class Kind(NamedTuple):
    """`outcome` is quantitative, binary or survival. A prevalence under 0.1 is sampled with half cases."""

    outcome: str = "quantitative"
    heritability: float = 0.4
    n_samples: int = 1000
    n_variants: int = 1000
    prevalence: float | None = None
    in_sibships: bool = False


KINDS = {
    "quantitative": Kind(),
    "small": Kind(n_samples=300, n_variants=3000),
    "null": Kind(heritability=0),
    "small-null": Kind(heritability=0, n_samples=300, n_variants=3000),
    "sibships": Kind(in_sibships=True),
    "ascertained": Kind("binary", prevalence=0.01),
    "binary-null": Kind("binary", 0, prevalence=0.3),
    "binary-sibships": Kind("binary", prevalence=0.3, in_sibships=True),
    "survival": Kind("survival"),
    "survival-sibships": Kind("survival", in_sibships=True),
}


def haplotypes(
    rng: np.random.Generator, count: int, frequencies: np.ndarray, links: np.ndarray
) -> np.ndarray:
    """(count, chromosomes, variants of each). An allele has the chance `links` of sharing its neighbour's draw."""
    draws, kept = rng.random((2, *frequencies.T.shape, count), np.float32)
    for place in range(1, len(draws)):
        draws[place] = np.where(kept[place] < links[:, place, None], draws[place - 1], draws[place])
    return (frequencies > draws.T).astype(np.int8)


def study(kind: Kind, n_causal: int, rng: np.random.Generator) -> dict[str, Any]:
    """The arguments of a fit."""
    n, shape, homes = (
        kind.n_samples,
        (N_CHROMOSOMES, kind.n_variants // N_CHROMOSOMES),
        np.arange(kind.n_samples) // SIBSHIP,
    )
    pool = haplotypes(rng, 8 * n, rng.uniform(0.1, 0.5, shape), rng.random(shape) ** 0.3)
    effects = (rng.normal(size=kind.n_variants) * (rng.permutation(kind.n_variants) < n_causal)).reshape(
        shape
    )
    parts = np.einsum("hcv,cv->hc", pool, effects)
    parts = (parts - parts.mean(axis=0)) * np.sqrt(kind.heritability / 2 / parts.var(axis=0).sum())
    # Whole chromosomes are dealt from the pool, to a population that has enough cases.
    size = n if (kind.prevalence or 1) >= 0.1 else int(n / 2 / kind.prevalence)
    dealt, chromosomes = rng.integers(len(pool), size=(size, 2, N_CHROMOSOMES)), np.arange(N_CHROMOSOMES)
    shared = HOUSEHOLD * kind.in_sibships
    options: dict[str, Any] = {"prevalence": kind.prevalence, "ignore_relatives": not kind.in_sibships}
    if kind.in_sibships:
        dealt = 4 * homes[:, None, None] + [[0], [2]] + rng.integers(2, size=dealt.shape)
        pairs = np.argwhere(np.triu(homes[:, None] == homes, 1))
        options["kinship"] = pd.DataFrame(pairs, columns=["IID1", "IID2"]).assign(KINSHIP=0.25)
    noise = rng.gumbel(size=size) * 6**0.5 / np.pi if kind.outcome == "survival" else rng.normal(size=size)
    values = parts[dealt, chromosomes].sum(axis=(1, 2)) + np.sqrt(1 - kind.heritability - shared) * noise
    values[:n] += np.sqrt(shared) * rng.normal(size=n)[homes]
    trait = pd.DataFrame({"Y": values})
    if kind.outcome == "survival":
        ends = rng.normal(0, 0.5, size)
        trait = pd.DataFrame({"Y": np.exp(-np.maximum(values, ends)), "EVENT": 1 * (values > ends)})
        options["event_name"] = "EVENT"
    elif kind.prevalence:
        trait["Y"] = 1 * (values > -ndtri(kind.prevalence))
    taken = np.argsort(-trait.Y.to_numpy(), kind="stable")[:n] if size > n else np.arange(n)
    copies = pool[dealt[taken], chromosomes].sum(axis=1).reshape(n, -1)
    return {
        "genotypes": copies,
        "pheno": trait.take(taken).reset_index(drop=True),
        "pheno_name": "Y",
        **options,
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kinds", nargs="*", default=list(KINDS), metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("--traits", type=int, default=40)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    logging.disable()
    for name in arguments.kinds:
        kind, rows = KINDS[name], []
        for number in range(arguments.traits):
            rng = np.random.default_rng([arguments.seed, list(KINDS).index(name), number])
            given = study(kind, (10, 100, kind.n_variants)[number % 3], rng)
            summary = gwsel.fit(**given, **OPTIONS).summary
            rows.append([summary["heritability"], *summary["heritability_interval"]])
        estimates, lows, highs = np.array(rows).T
        held = np.sum((lows <= kind.heritability) & (kind.heritability <= highs))
        print(
            f"{name}: {held} of {len(rows)} hold {kind.heritability}; mean {estimates.mean():.3f}, "
            f"SD {estimates.std():.3f}, mean width {np.mean(highs - lows):.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
