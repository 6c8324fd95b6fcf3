"""Genotypes in linkage disequilibrium, a few variants at a time.

Within a block of variants each haplotype is a point on a circle, and an allele is an arc: the haplotypes on
the arc carry it. Its length is the allele's frequency. Arcs that start together nest, as the branches of a
genealogy do, and give strong LD. From one block to the next, half of the haplotypes move to a new point.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gwsel.genotypes.encode import batch_size, batches
from gwsel.runtime.options.simulate import PopulationOptions

SPACING = 5000  # base pairs between variants
_CROSSOVER_RATE = 1e-8  # for each base pair and meiosis
_BLOCK_VARIANTS = (10, 40)
_CLADES = 4
_CIRCLE = 1 << 16


@dataclass(frozen=True)
class Pedigree:
    """Each sample's `family` (n,), counted from 0. Samples from `boundary` on are the second population."""

    family: np.ndarray
    boundary: int

    @classmethod
    def of(cls, options: PopulationOptions) -> "Pedigree":
        family = np.arange(options.samples) // options.siblings
        return cls(family, int(np.searchsorted(family, (family[-1] + 1) // 2)))


@dataclass(frozen=True)
class Batch:
    """The true `copies` (k, n) int8 of the variants in `span`, and the ancestral `frequencies` (k,)."""

    span: slice
    copies: np.ndarray
    frequencies: np.ndarray


def chromosome(
    span: slice, pedigree: Pedigree, options: PopulationOptions, rng: np.random.Generator
) -> Iterator[Batch]:
    """The variants in `span`, in order."""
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
            yield Batch(slice(start + part.start, start + part.stop), copies, frequencies[part])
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
