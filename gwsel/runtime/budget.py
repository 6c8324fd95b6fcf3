"""The one memory budget. A command states its `Need` from its `Shape`, and `divide` shares out `--memory`.

The sizes are fitted to measured peaks, here and wherever a stage states its need. benchmarks/memory.py checks them.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import NamedTuple

from gwsel.errors import InputError
from gwsel.runtime.allocation import MIB, resident
from gwsel.runtime.resources import Budget, grant, granted

_THREAD = 6 * MIB
_LEAST_ROOM = 16 * MIB
# A process's size differs a little from run to run, and that must not change how it is run.
_SESSION_STEP, _TABLE_STEP = 112 * MIB, 16 * MIB
# A thread's piece has about this many genotypes, within a range of variants. A tight budget makes it smaller.
_PIECE_GENOTYPES, _USUAL_PIECES = 1 << 27, (256, 8192)
_LEAST_GENOTYPES, _LEAST_PIECE = 1 << 18, 16
# More traits than this gain little more from sharing a pass, and wait longer for their results.
_MOST_TRAITS_AT_ONCE = 32
# A path's residuals that one reading of the file multiplies: at most, and in all as a rule.
_MOST_KNOTS, _USUAL_KNOTS = 12, 30
# So many take the memory of looking one more λ ahead.
_KNOTS_OF_A_STEP = 5
# With --pcs auto the least budget holds this many components, or as many as have so many values in all.
_USUAL_PCS, _PC_VALUES = 6, 120_000
# The passes of a fit beside those of its paths: QC, the folds' moments, the mixed test and the loci.
OTHER_PASSES = 6


class Program(NamedTuple):
    """The bytes of Python, the libraries and a command's kernels once they are `loaded`, and what `compiling` adds.

    Any run may meet a kernel that is not cached, so a budget always sets both aside.
    """

    loaded: int
    compiling: int


# For the commands that solve models, and for those that only count or multiply genotypes.
ALL_KERNELS, FEW_KERNELS = Program(212 * MIB, 152 * MIB), Program(180 * MIB, 88 * MIB)


@dataclass(frozen=True)
class Shape:
    """The sizes of a run, on which its memory and its time depend.

    `n_variants` counts those whose table is held, and `genotype_bytes` is the most that it could fill with genotypes.
    `n_pcs` is the most components that a trait may get, and `n_kept` the finished results that stay in memory.
    It `is_quantitative` if all its traits are.

    The rest describe a fit. `n_fits` is the folds plus one, and `n_paths` that times the α. `n_steps` is the length
    of a path that does not stop early.
    """

    n_samples: int
    n_variants: int
    genotype_bytes: int = 0
    n_covariates: int = 0
    _: KW_ONLY
    n_traits: int = 1
    n_pcs: int = 0
    n_kept: int = 0
    is_quantitative: bool = True
    n_fits: int = 1
    n_paths: int = 1
    most_selected: int = 0
    n_unpenalised: int = 0
    n_feature_values: int = 0
    n_steps: int = 0


def selection_bound(n_samples: int, *l1_ratios: float) -> int:
    """A lasso selects fewer variants than there are samples, and the CV minimum comes far earlier. Ridge has none."""
    return int(n_samples / 2 / max(min(filter(None, l1_ratios), default=1), 1e-3))


# The bytes of one trait's fit, from its lookahead and its knots (see `Budget`).
TraitBytes = Callable[[int, int], int]


@dataclass(frozen=True)
class Need:
    """What a command holds beside its `program` and the open tables of samples and variants, in bytes.

    work:   the largest of its stages, and whatever it keeps through them.
    room:   the fewest genotypes that it must hold at once.
    piece:  what one thread holds for each variant of the piece that it works on.
    trait:  what a lasso holds for each of the traits that are fitted at once.
    method: the least that each of them holds beyond that.
    waiting: what a lasso with so many knots usually holds while it waits for a pass over a file.
    """

    work: int = 0
    room: int = _LEAST_ROOM
    piece: int = 0
    trait: TraitBytes | None = None
    method: int = 0
    program: Program = ALL_KERNELS
    waiting: Callable[[int], int] | None = None


def mebibytes(size: int) -> int:
    return -(-size // MIB)


def divide(shape: Shape, need: Need) -> Budget:
    """Refuse a budget that is too small, or else share its rest between pieces, traits and genotypes."""
    resources, (own, slack) = granted(), _own_share(shape, need.program)
    by_piece, least_room = resources.threads * need.piece, min(need.room, shape.genotype_bytes)
    usual = min(max(_PIECE_GENOTYPES // shape.n_samples, _USUAL_PIECES[0]), _USUAL_PIECES[1])
    piece = min(max(_LEAST_GENOTYPES // shape.n_samples, _LEAST_PIECE), usual)
    fixed = own + need.work + piece * by_piece
    least = fixed + least_room + (need.trait(1, 1) + need.method if need.trait else 0)
    if resources.memory < least - slack:
        sizes = f"{shape.n_samples:,} samples" + f" and {shape.n_variants:,} variants" * (
            shape.n_variants > 0
        )
        raise InputError(
            f"{resources.memory // MIB:,} MiB of memory is too little for {sizes}; "
            f"the least that works is --memory {mebibytes(least)}"
        )
    memory = max(resources.memory, least)
    more = min(usual - piece, (memory - least) // 2 // max(by_piece, 1))
    fixed += more * by_piece
    free = memory - fixed
    if need.trait is None:
        budget = Budget(free, is_streamed=free < shape.genotype_bytes, peak=min(free, shape.genotype_bytes))
    else:
        budget = _for_traits(free, shape, need.trait, need.method, least_room)
    peak = fixed + budget.peak
    if need.method:
        # Other methods than the lasso hold more, up to what is spare.
        peak = min(memory, peak + max(peak, shape.genotype_bytes))
    return replace(budget, least=least, peak=peak, piece=piece + more)


def grant_with_pcs(shape: Shape, need_of: Callable[[Shape], Need], are_auto: bool) -> Shape:
    """Grant a budget to a run that takes components as covariates. Returns the shape that it serves.

    If they `are_auto`, their number is not yet known, and to count on the most would double the least budget of
    a large cohort. So a tight budget holds as many as it can, and `require_pcs` refuses a cohort that has more.
    """
    fewest, refusals = max(_USUAL_PCS, _PC_VALUES // shape.n_samples), dict[int, str]()
    while True:
        try:
            grant(replace(divide(shape, need_of(shape)), refusals=refusals))
            return shape
        except InputError as error:
            if not are_auto or shape.n_pcs <= fewest:
                raise
            refusals[shape.n_pcs], shape = str(error), replace(shape, n_pcs=shape.n_pcs - 1)


def require_pcs(count: int) -> None:
    if refusal := granted().budget.refusals.get(count):
        raise InputError(f"with the {count} components of ancestry that were found, {refusal}")


def _own_share(shape: Shape, program: Program) -> tuple[int, int]:
    """The bytes of the program with its open tables, and how far they may differ between runs.

    A budget that is short by no more than that is accepted, so that the one that a run names serves the next.
    """
    resources = granted()
    opened = program.loaded + _table_bytes(shape)
    session = _rounded_up(resources.held - program.loaded, _SESSION_STEP)
    # The files may list far more samples and variants than are analysed.
    listed = _rounded_up(resident() - session - opened, _TABLE_STEP)
    own = (
        opened
        + listed
        + program.compiling
        + resources.threads * _THREAD
        + session * (not resources.is_for_a_job)
    )
    return own, min(listed, _TABLE_STEP)


def _table_bytes(shape: Shape) -> int:
    by_sample = 400 + 70 * (shape.n_covariates + shape.n_pcs) + 60 * shape.n_traits
    return by_sample * shape.n_samples + 350 * shape.n_variants


def _rounded_up(size: int, step: int) -> int:
    return max(0, -(-size // step) * step)


def _for_traits(free: int, shape: Shape, lasso: TraitBytes, method: int, least_room: int) -> Budget:
    """Share `free` bytes between the genotypes and the traits' fits.

    A method that needs more than the lasso also gets up to half of the room that the genotypes could have had.
    """

    def trait(lookahead: int, knots: int) -> int:
        return lasso(lookahead, knots) + method

    budget = _for_lassos(free, shape, trait, may_regroup=not method)
    if method:
        taken = min(max(0, budget.room - least_room) // 2, granted().memory // 4)
        budget = _for_lassos(free - taken, shape, trait, may_regroup=False)
    surplus = (free - budget.peak) // budget.traits_at_once
    return replace(budget, spare=method + surplus, surplus=surplus)


def _for_lassos(free: int, shape: Shape, trait: TraitBytes, may_regroup: bool) -> Budget:
    for lookahead in (2, 1):
        each = trait(lookahead, 1)
        if (able := (free - shape.genotype_bytes) // each) >= 1:
            at_once = min(shape.n_traits, _MOST_TRAITS_AT_ONCE, able)
            peak = at_once * each + shape.genotype_bytes
            return Budget(free - at_once * each, peak=peak, traits_at_once=at_once, lookahead=lookahead)

    # The rest is for the working sets, which are read again and again if they are not held.
    most = max(min(free - _LEAST_ROOM, free // 2 if shape.n_traits == 1 else 4 * free // 5), trait(1, 1))
    at_once, knots = _groups(shape.n_traits, lambda knots: most // trait(1, knots))
    may_regroup &= not granted().is_remote
    working = most if may_regroup and at_once < shape.n_traits else at_once * trait(1, knots)
    return Budget(
        free - working,
        peak=free,
        is_streamed=True,
        traits_at_once=at_once,
        for_groups=working * may_regroup,
        lookahead=1 + (knots > _KNOTS_OF_A_STEP),
        # On a cluster a pass is cheap beside the work that this machine would do to save it.
        knots=0 if granted().is_remote else knots,
    )


def _groups(n_traits: int, able: Callable[[int], int]) -> tuple[int, int]:
    """The traits at once, and the knots, that read the file least often. So many are `able` to have so many knots."""
    traits = min(n_traits, _MOST_TRAITS_AT_ONCE)
    choices = [(min(traits, able(knots)), knots) for knots in range(1, _MOST_KNOTS + 1) if able(knots) > 0]
    return min(
        choices,
        key=lambda each: -(-traits // each[0]) * (OTHER_PASSES + _USUAL_KNOTS / each[1]),
        default=(1, 1),
    )


def regrouped(
    budget: Budget, shape: Shape, need_of: Callable[[Shape], Need], n_traits: int, n_pcs: int
) -> Budget:
    """The `budget` of a `shape`, for `n_traits` with `n_pcs` components, of which one at a time has all its need."""
    own = replace(shape, n_pcs=n_pcs)
    need = need_of(own)
    if not (budget.for_groups and (trait := need.trait) and (waiting := need.waiting)):
        return budget
    size = budget.for_groups + need_of(shape).work - need.work + _table_bytes(shape) - _table_bytes(own)

    def able(knots: int) -> int:
        left = size - trait(1, knots)
        return max(1, left // waiting(knots)) if left >= 0 else 0

    at_once, knots = _groups(n_traits, able)
    # The results that are kept will be measured with all else.
    turn = need.program.compiling + need_of(replace(own, n_kept=1)).work + trait(1, knots)
    return replace(budget, traits_at_once=at_once, knots=knots, lookahead=1, ceiling=budget.peak - turn)
