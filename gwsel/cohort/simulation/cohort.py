"""A simulated cohort: its .bed, and the tables of its samples and variants."""

import os
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import pandas as pd

from gwsel.cohort.simulation.genomes import SPACING, Pedigree, chromosome
from gwsel.genotypes.encode import BATCH_GENOTYPES, encode_batch
from gwsel.io.formats.plink1 import VARIANT_MAJOR
from gwsel.kernels.encoding import Encoding
from gwsel.runtime.options.simulate import ArchitectureOptions, SimulateOptions
from gwsel.runtime.resources import granted, parallel

_CHROMOSOMES = 22


@dataclass(frozen=True)
class Tables:
    """variants: CHROM, POS, ID, EFFECT_ALLELE, OTHER_ALLELE.
    truth:    those columns for the causal variants, and BETA, the effect of one copy on `quant`.
    samples:  FID, IID, POPULATION (1 or 2), GENETIC (Σ BETA · copies, centred), age, sex, quant, case.
    """

    variants: pd.DataFrame
    truth: pd.DataFrame
    samples: pd.DataFrame


def bed_bytes(n_samples: int, n_variants: int) -> int:
    return len(VARIANT_MAJOR) + n_variants * Encoding.CALLS.row_bytes(n_samples)


def simulation_bytes(n_samples: int, n_variants: int) -> int:
    """The bytes of the tables' text, and of each thread's batch of haplotypes."""
    return 400 * n_variants + 340 * n_samples + granted().threads * (32 * BATCH_GENOTYPES + 100 * n_samples)


def simulate_cohort(bed: BinaryIO, options: SimulateOptions) -> Tables:
    """Write the genotypes to `bed`. Each chromosome has its own random stream, so threads change nothing."""
    population, architecture = options.population, options.architecture
    n, p, pedigree = population.samples, population.variants, Pedigree.of(population)
    rng = np.random.default_rng(population.seed)
    edges, streams = np.arange(_CHROMOSOMES + 1) * p // _CHROMOSOMES, rng.spawn(_CHROMOSOMES)
    causal, effects = np.sort(rng.choice(p, architecture.causal, replace=False)), np.zeros(p)
    effects[causal] = rng.normal(size=len(causal))

    def task(index: int) -> np.ndarray:
        genetic, (alleles, gaps) = np.zeros(n), streams[index].spawn(2)
        for batch in chromosome(slice(*edges[index : index + 2]), pedigree, population, alleles):
            # Rarer alleles have larger effects, but still explain less.
            effects[batch.span] *= (batch.frequencies * (1 - batch.frequencies)) ** -0.25
            for row in np.flatnonzero(effects[batch.span]):
                genetic += effects[batch.span][row] * batch.copies[row]
            _write_at(bed, bed_bytes(n, batch.span.start), _calls(batch.copies, population.missing, gaps))
        return genetic

    _write_at(bed, 0, VARIANT_MAJOR)
    genetic = np.sum(parallel(task, range(_CHROMOSOMES)), axis=0)
    scale = np.sqrt(architecture.h2) / genetic.std() if np.ptp(genetic) else 0.0
    variants = _variants(edges)
    truth = variants.take(causal).assign(BETA=scale * effects[causal]).query("BETA != 0")
    samples = _samples(pedigree, scale * (genetic - genetic.mean()), architecture, rng)
    return Tables(variants, truth.reset_index(drop=True), samples)


def _write_at(file: BinaryIO, position: int, data: bytes) -> None:
    while data:
        written = os.pwrite(file.fileno(), data, position)
        data, position = data[written:], position + written


def _calls(copies: np.ndarray, missing: float, rng: np.random.Generator) -> bytes:
    """Rows of a .bed, in which each call is missing with probability `missing`. This overwrites `copies`."""
    n = copies.shape[1]
    copies.put(rng.integers(copies.size, size=rng.poisson(-np.log1p(-missing) * copies.size)), -9)
    # PLINK pads a row with zero bits, which are the code of two copies.
    padded = np.pad(copies, ((0, 0), (0, -n % 4)), constant_values=2) if n % 4 else copies
    calls = encode_batch(padded, n, Encoding.CALLS)
    assert calls is not None
    return calls.tobytes()


def _variants(edges: np.ndarray) -> pd.DataFrame:
    index, chromosomes = np.arange(edges[-1]), np.repeat(np.arange(_CHROMOSOMES), np.diff(edges))
    return pd.DataFrame(
        {
            "CHROM": (chromosomes + 1).astype(str),
            "POS": SPACING * (index - edges[chromosomes] + 1),
            "ID": [f"v{number}" for number in range(1, len(index) + 1)],
            "EFFECT_ALLELE": "A",
            "OTHER_ALLELE": "C",
        }
    )


def _samples(
    pedigree: Pedigree, genetic: np.ndarray, options: ArchitectureOptions, rng: np.random.Generator
) -> pd.DataFrame:
    n = len(genetic)
    age, sex, second = rng.integers(30, 71, n), rng.integers(1, 3, n), np.arange(n) >= pedigree.boundary
    noise = rng.normal(size=n) * np.sqrt(max(0, 1 - genetic.var()))
    quant = genetic + noise + 0.015 * (age - 50) + 0.4 * (sex - 1.5) + options.shift * second
    case = np.ones(n, int)
    case[np.argsort(-quant)[: np.clip(round(options.prevalence * n), 1, n - 1)]] = 2
    return pd.DataFrame(
        {
            "FID": [f"f{family + 1}" for family in pedigree.family],
            "IID": [f"s{number}" for number in range(1, n + 1)],
            "POPULATION": 1 + second,
            "GENETIC": genetic,
            "age": age,
            "sex": sex,
            "quant": quant,
            "case": case,
        }
    )
