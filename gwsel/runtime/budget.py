"""How a fit divides its memory budget. The sizes here are fitted to measured peaks; benchmarks/large.py checks them."""

from dataclasses import dataclass

from gwsel.errors import InputError

MIB = 1 << 20
# Python, the libraries and the compiled kernels.
_PROGRAM = 224 * MIB
# What compiling kernels adds. Any run may meet one that is not cached, so a budget always sets it aside.
COMPILER = 144 * MIB
_THREAD = 6 * MIB
_LEAST_ROOM = 16 * MIB
# More traits than this gain little more from sharing a pass, and wait longer for their results.
_MOST_TRAITS_AT_ONCE = 32


@dataclass(frozen=True)
class Shape:
    """What a fit's memory depends on. `n_fits` is the folds plus one, and `n_paths` that times the α.

    `method_bytes` is the least that the method holds for one trait, beside what the lasso does.
    """

    n_samples: int
    n_variants: int
    genotype_bytes: int
    n_covariates: int
    n_fits: int
    n_paths: int
    n_traits: int
    most_selected: int
    method_bytes: int = 0

    def shared_bytes(self, threads: int) -> int:
        tables = 200 * self.n_variants + (700 + 170 * self.n_covariates + 60 * self.n_traits) * self.n_samples
        by_thread = _THREAD + 700 * self.most_selected + 100 * self.n_samples
        return _PROGRAM + COMPILER + tables + threads * by_thread

    def trait_bytes(self, lookahead: int) -> int:
        # The folds' moments are found before the paths begin.
        by_variant = 60 + max(
            48 * min(self.n_fits, 12), (12 + 14 * lookahead) * self.n_paths + 8 * self.n_fits
        )
        by_sample = (40 + 8 * self.n_covariates) * self.n_fits + (60 + 95 * lookahead) * self.n_paths
        by_selected = 1000 + 200 * self.n_paths
        lasso = by_variant * self.n_variants + by_sample * self.n_samples + by_selected * self.most_selected
        return lasso + self.method_bytes


@dataclass(frozen=True)
class Budget:
    """Genotypes may fill `room` bytes. Each pass checks `lookahead` values of λ for `traits_at_once` traits."""

    room: int
    traits_at_once: int
    lookahead: int
    peak: int
    is_streamed: bool


def mebibytes(size: int) -> int:
    return -(-size // MIB)


def least_memory(threads: int, shape: Shape) -> int:
    return shape.shared_bytes(threads) + shape.trait_bytes(1) + min(_LEAST_ROOM, shape.genotype_bytes)


def divide(memory: int, threads: int, shape: Shape, in_use: int = 0) -> Budget:
    """`in_use` is what the process held before the fit, if that is more than the program itself."""
    extra = max(0, in_use - _PROGRAM)
    if memory < (least := least_memory(threads, shape) + extra):
        raise InputError(
            f"{memory // MIB:,} MiB of memory is too little for {shape.n_samples:,} samples and "
            f"{shape.n_variants:,} variants; the least that works is --memory {mebibytes(least)}"
        )
    shared = shape.shared_bytes(threads) + extra
    free, traits = memory - shared, min(shape.n_traits, _MOST_TRAITS_AT_ONCE)
    for lookahead in (2, 1):
        if (resident := (free - shape.genotype_bytes) // shape.trait_bytes(lookahead)) >= 1:
            working = min(traits, resident) * shape.trait_bytes(lookahead)
            peak = shared + working + shape.genotype_bytes
            return Budget(free - working, min(traits, resident), lookahead, peak, is_streamed=False)
    for lookahead in (3, 2, 1):
        # The rest is for the working sets, which are read again and again if they are not held.
        if lookahead == 1 or shape.trait_bytes(lookahead) + max(_LEAST_ROOM, free // 4) <= free:
            break
    traits = max(1, min(traits, 2 * free // (3 * shape.trait_bytes(lookahead))))
    return Budget(free - traits * shape.trait_bytes(lookahead), traits, lookahead, memory, is_streamed=True)
