"""How a run divides its memory budget. The sizes are fitted to measured peaks; benchmarks/memory.py checks them."""

from dataclasses import dataclass, replace

import psutil

from gwsel.errors import InputError
from gwsel.runtime.resources import granted

MIB = 1 << 20
# Python, the libraries and the compiled kernels.
_PROGRAM = 224 * MIB
# What compiling kernels adds. Any run may meet one that is not cached, so a budget always sets it aside.
COMPILER = 144 * MIB
_THREAD = 6 * MIB
_CHROMOSOMES = 24
_LEAST_ROOM = 16 * MIB
_PLOTS = 2 * MIB
# A process's size differs a little from run to run, and that must not change how it is run.
_SIZE_STEP, _TABLE_STEP = 112 * MIB, 16 * MIB
# More traits than this gain little more from sharing a pass, and wait longer for their results.
_MOST_TRAITS_AT_ONCE = 32
# A path's residuals that one reading of the file multiplies: at most, and in all as a rule. The passes beside those.
_MOST_KNOTS, _USUAL_KNOTS, _OTHER_PASSES = 12, 30, 6
# So many take the memory of looking one more λ ahead.
_KNOTS_OF_A_STEP = 5


def opened_bytes(n_samples: int, n_variants: int, n_covariates: int = 0, n_traits: int = 1) -> int:
    """The program, and the tables of a study that is open."""
    return _PROGRAM + COMPILER + 200 * n_variants + (700 + 170 * n_covariates + 60 * n_traits) * n_samples


def structure_bytes(n_samples: int, n_variants: int, n_pcs: int) -> int:
    """What the search for relatives holds, and after it the iteration for components."""
    width = n_pcs and n_pcs + 12
    return max(3000, 2200 + 120 * width) * n_samples + (100 + 40 * width) * min(n_variants, 200_000)


@dataclass(frozen=True)
class Shape:
    """What a fit's memory depends on. `n_fits` is the folds plus one, and `n_paths` that times the α.

    `method_bytes` is the least that one trait needs beyond what the lasso would. `n_kept` is the number of finished
    results that stay in memory, and `kinship_bytes` is what the mixed test's kinship model would take. `n_steps`
    is the length of a path that does not stop early.
    """

    n_samples: int
    n_variants: int
    genotype_bytes: int
    n_covariates: int
    n_fits: int
    n_paths: int
    n_traits: int
    most_selected: int
    n_unpenalised: int = 0
    n_kept: int = 0
    method_bytes: int = 0
    n_pcs: int = 0
    n_feature_values: int = 0
    kinship_bytes: int = 0
    n_steps: int = 0

    def shared_bytes(self, threads: int) -> int:
        working = threads * (700 * self.most_selected + 100 * self.n_samples)
        # Later each thread has the null model of a chromosome, partly in the room that the paths have left.
        nulls = min(threads, _CHROMOSOMES) * (200 + 48 * (self.n_covariates + self.n_pcs)) * self.n_samples
        kept = self.n_kept * (
            _PLOTS + (600 + 8 * (self.n_covariates + self.n_pcs)) * self.n_samples + 400 * self.most_selected
        )
        return (
            opened_bytes(self.n_samples, self.n_variants, self.n_covariates, self.n_traits)
            + kept
            + threads * _THREAD
            + max(working, nulls - self.trait_bytes(1) // 2)
        )

    def trait_bytes(self, lookahead: int, knots: int = 1) -> int:
        # The folds' moments are found before the paths begin.
        by_path = 12 + 14 * lookahead + 4 * (knots - 1)
        by_variant = 60 + max(48 * min(self.n_fits, 12), by_path * self.n_paths + 8 * self.n_fits)
        by_sample = (40 + 8 * self.n_covariates) * self.n_fits + (
            60 + 95 * lookahead + 22 * (knots - 1)
        ) * self.n_paths
        by_sample += (24 + 8 * self.n_fits) * self.n_pcs
        by_selected = 1000 + 200 * self.n_paths
        lasso = by_variant * self.n_variants + by_sample * self.n_samples + by_selected * self.most_selected
        # The structure is found before the paths, and the mixed test is made after them, beside the folds' fits.
        before, after = (
            structure_bytes(self.n_samples, self.n_variants, self.n_pcs),
            lasso // 2 + self.kinship_bytes,
        )
        return max(before, lasso, after) + self.method_bytes


@dataclass(frozen=True)
class Budget:
    """Genotypes may fill `room` bytes. Each pass checks `lookahead` values of λ for `traits_at_once` traits.

    If it reads the file, it checks as many as need no more than `knots` residuals of each path.

    `least` is the smallest budget that works. Each trait may hold `spare` bytes more than a lasso does.
    """

    room: int
    traits_at_once: int
    lookahead: int
    peak: int
    is_streamed: bool
    knots: int = 0
    least: int = 0
    spare: int = 0


def mebibytes(size: int) -> int:
    return -(-size // MIB)


def held_already(counted: int = _PROGRAM, step: int = _SIZE_STEP) -> int:
    """What the process holds beyond the bytes that are `counted`, such as the other data of a Python session."""
    return max(0, -(-(psutil.Process().memory_info().rss - counted) // step) * step)


def require_memory(least: int, job: str, slack: int = 0) -> int:
    """Refuse a budget under `least` bytes, or else say how many are left.

    `slack` is how far `least` may differ between runs, so that the budget that one run names serves the next.
    """
    if (memory := granted().memory) < least - slack:
        raise InputError(
            f"{memory // MIB:,} MiB of memory is too little for {job}; "
            f"the least that works is --memory {mebibytes(least)}"
        )
    return max(0, memory - least)


def divide(shape: Shape, held: int) -> Budget:
    """Share the memory between the genotypes and the traits' fits. `held` is from `held_already`, before any reading.

    A method that needs more than the lasso also gets up to half of the room that the genotypes could have had.
    """
    # The files may list far more samples and variants than are analysed.
    opened = opened_bytes(shape.n_samples, shape.n_variants, shape.n_covariates, shape.n_traits)
    listed = held_already(opened - COMPILER + held, _TABLE_STEP)
    shared = shape.shared_bytes(granted().threads) + held + listed
    least_room = min(_LEAST_ROOM, shape.genotype_bytes)
    least = shared + shape.trait_bytes(1) + least_room
    job = f"{shape.n_samples:,} samples and {shape.n_variants:,} variants"
    memory = least + require_memory(least, job, slack=min(listed, _TABLE_STEP))
    budget = _divide(memory, shared, shape)
    if shape.method_bytes:
        budget = _divide(memory - min(max(0, budget.room - least_room) // 2, memory // 4), shared, shape)
    return replace(
        budget, least=least, spare=shape.method_bytes + (memory - budget.peak) // budget.traits_at_once
    )


def _divide(memory: int, shared: int, shape: Shape) -> Budget:
    free, traits = memory - shared, min(shape.n_traits, _MOST_TRAITS_AT_ONCE)
    for lookahead in (2, 1):
        if (resident := (free - shape.genotype_bytes) // shape.trait_bytes(lookahead)) >= 1:
            working = min(traits, resident) * shape.trait_bytes(lookahead)
            peak = shared + working + shape.genotype_bytes
            return Budget(free - working, min(traits, resident), lookahead, peak, is_streamed=False)

    # The rest is for the working sets, which are read again and again if they are not held.
    most = min(free - _LEAST_ROOM, free // 2 if traits == 1 else 4 * free // 5)
    at_once, knots = _groups(shape, max(most, shape.trait_bytes(1)))
    room, lookahead = free - at_once * shape.trait_bytes(1, knots), 1 + (knots > _KNOTS_OF_A_STEP)
    # On a cluster a pass is cheap beside the work that this machine would do to save it.
    return Budget(room, at_once, lookahead, memory, True, 0 if granted().is_remote else knots)


def _groups(shape: Shape, size: int) -> tuple[int, int]:
    """The traits at once, and the knots, that read the file least often within `size` bytes."""
    traits = min(shape.n_traits, _MOST_TRAITS_AT_ONCE)
    sizes = {knots: shape.trait_bytes(1, knots) for knots in range(1, _MOST_KNOTS + 1)}
    able = [(min(traits, size // each), knots) for knots, each in sizes.items() if each <= size]
    return min(able, key=lambda each: -(-traits // each[0]) * (_OTHER_PASSES + _USUAL_KNOTS / each[1]))


def regrouped(budget: Budget, shape: Shape, smaller: Shape) -> Budget:
    """The `budget` for a `shape`, once the traits that are left turn out to be `smaller`."""
    if not budget.knots or shape.method_bytes or smaller == shape:
        return budget
    at_once, knots = _groups(smaller, budget.traits_at_once * shape.trait_bytes(1, budget.knots))
    return replace(budget, traits_at_once=at_once, knots=knots, lookahead=1)
