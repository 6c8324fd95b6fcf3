"""A simulated cohort: its .bed, the tables of its samples and variants, and how a fit compares with its truth.

Within a block of variants each haplotype is a point on a circle, and an allele is an arc: the haplotypes on
the arc carry it. Its length is the allele's frequency. Arcs that start together nest, as the branches of a
genealogy do, and give strong LD. From one block to the next, half of the haplotypes move to a new point.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import pandas as pd

from gwsel.genotypes.encode import BATCH_GENOTYPES, batch_size, batches, encode_batch
from gwsel.io.formats.plink1 import VARIANT_MAJOR
from gwsel.kernels.encoding import Encoding
from gwsel.runtime.options.simulate import ArchitectureOptions, PopulationOptions, SimulateOptions
from gwsel.runtime.resources import granted, parallel

_CHROMOSOMES = 22
SPACING = 5000  # base pairs between variants
_CROSSOVER_RATE = 1e-8  # for each base pair and meiosis
_BLOCK_VARIANTS = (10, 40)
_CLADES = 4
_CIRCLE = 1 << 16
# A locus finds a causal variant if its lead is within this many base pairs.
WINDOW = 250_000


@dataclass(frozen=True)
class Tables:
    """variants: CHROM, POS, ID, EFFECT_ALLELE, OTHER_ALLELE.
    truth:    those columns for the causal variants, and BETA, the effect of one copy on `quant`.
    samples:  FID, IID, POPULATION (1 or 2), GENETIC (Σ BETA · copies, centred), age, sex, quant, case.
    """

    variants: pd.DataFrame
    truth: pd.DataFrame
    samples: pd.DataFrame


@dataclass(frozen=True)
class Pedigree:
    """Each sample's `family` (n,), counted from 0. Samples from `boundary` on are the second population."""

    family: np.ndarray
    boundary: int

    @classmethod
    def of(cls, options: PopulationOptions) -> "Pedigree":
        family = np.arange(options.samples) // options.siblings
        return cls(family, int(np.searchsorted(family, (family[-1] + 1) // 2)))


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
        for span, copies, frequencies in _chromosome(
            slice(*edges[index : index + 2]), pedigree, population, alleles
        ):
            # Rarer alleles have larger effects, but still explain less.
            effects[span] *= (frequencies * (1 - frequencies)) ** -0.25
            for row in np.flatnonzero(effects[span]):
                genetic += effects[span][row] * copies[row]
            _write_at(bed, bed_bytes(n, span.start), _calls(copies, population.missing, gaps))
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


def _chromosome(
    span: slice, pedigree: Pedigree, options: PopulationOptions, rng: np.random.Generator
) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """The variants in `span`, k at a time: their span, true copies (k, n) int8, and ancestral frequencies (k,)."""
    n, start = len(pedigree.family), span.start
    parental = _points(4 * (pedigree.family[-1] + 1), rng)
    # A family's parents have four haplotypes. Each child takes one of the first two and one of the last two.
    inherited = (4 * pedigree.family + np.array([[0], [2]]) + rng.integers(2, size=(2, n))).ravel()
    while start < span.stop:
        size = min(int(rng.integers(*_BLOCK_VARIANTS)), span.stop - start)
        origins, frequencies = _arcs(size, options.rare, rng)
        lengths = (_drift(frequencies, options.fst, rng) * (_CIRCLE - 1)).round().astype(np.uint16)
        haplotypes = parental.take(inherited).reshape(2, n)
        for part in batches(slice(0, size), max(1, batch_size(n) // 4)):
            copies = _copies(haplotypes, origins[part], lengths[:, part], pedigree.boundary)
            yield slice(start + part.start, start + part.stop), copies, frequencies[part]
        start += size
        parental += _points(len(parental), rng) * (_points(len(parental), rng) & 1)
        inherited[rng.integers(2 * n, size=rng.poisson(2 * n * size * SPACING * _CROSSOVER_RATE))] ^= 1


def _points(count: int, rng: np.random.Generator) -> np.ndarray:
    """Uniform on the circle. `count` is a multiple of 4."""
    return rng.integers(1 << 64, size=count // 4, dtype=np.uint64).view(np.uint16)


def _arcs(size: int, rare: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Where each variant's arc starts, and its frequency."""
    clade = rng.integers(_CLADES, size=size)
    common = 0.5 * rng.uniform(0.2, 1, _CLADES)[clade] ** 2 * rng.uniform(0.5, 1, size)
    origins, is_rare = _points(_CLADES, rng)[clade], rng.random(size) < rare
    # A rare allele is a recent one, which arose anywhere.
    origins[is_rare] = rng.integers(_CIRCLE, size=is_rare.sum())
    return origins, np.where(is_rare, 10 ** rng.uniform(-3, -2, size), common)


def _drift(frequencies: np.ndarray, fst: float, rng: np.random.Generator) -> np.ndarray:
    """(2, k): the frequencies in each population, after Balding and Nichols."""
    both = np.array([frequencies, frequencies])
    return rng.beta(both * (1 / fst - 1), (1 - both) * (1 / fst - 1)) if fst > 1e-12 else both


def _copies(haplotypes: np.ndarray, origins: np.ndarray, lengths: np.ndarray, boundary: int) -> np.ndarray:
    copies = np.zeros((len(origins), haplotypes.shape[1]), np.int8)
    for samples, length in zip((slice(boundary), slice(boundary, None)), lengths, strict=True):
        for points in haplotypes[:, samples]:
            # Unsigned subtraction wraps, as the circle does.
            copies[:, samples] += (points - origins[:, None] < length[:, None]).view(np.int8)
    return copies


def match_loci(truth: pd.DataFrame, loci: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """For each causal variant, the row of the first locus that finds it, or -1; and which loci find any."""
    causal = truth[["CHROM", "POS"]].astype({"CHROM": str}).assign(variant=np.arange(len(truth)))
    leads = loci[["CHROM", "LEAD_POS"]].astype({"CHROM": str}).assign(locus=np.arange(len(loci)))
    pairs = causal.merge(leads, on="CHROM")
    pairs = pairs[(pairs.POS - pairs.LEAD_POS).abs() <= WINDOW]
    first = pairs.groupby("variant").locus.min().reindex(causal.variant, fill_value=-1)
    return first.to_numpy(), np.isin(leads.locus, pairs.locus)
