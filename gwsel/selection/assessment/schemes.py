"""Which samples each trial tunes on, and which it is tested on. Relatives are never on both sides."""

from dataclasses import dataclass, replace

import numpy as np

from gwsel.cohort.model import Trait
from gwsel.cohort.relatives import Relatives
from gwsel.errors import InputError
from gwsel.runtime.options.assess import AssessmentOptions
from gwsel.runtime.options.model import TuningOptions
from gwsel.selection.folds import Folds, check_folds, partitions, random_folds, strata_of

# Each that is left out costs a whole cross-validated fit.
MOST_LEFT_OUT = 1000
ROLES = ["train", "validation", "test"]
_TEST_BLOCKS = 10


@dataclass(frozen=True)
class Draw:
    """One repeat. Each fold of `tests` is predicted by a model that is tuned on `inner` without it.

    For plain CV, `inner` is None: one tuning on `tests` itself gives all the models. Losses are taken on
    the `blocks` of each test, whose spread gives the standard error.
    """

    tests: Folds
    inner: Folds | None
    blocks: list[list[np.ndarray]]
    leaves_one_out: bool = False

    @classmethod
    def of(cls, tests: Folds, inner: Folds | None) -> "Draw":
        return cls(tests, inner, [[samples] for samples in tests.held_out])


def make_draws(
    trait: Trait,
    options: AssessmentOptions,
    tuning: TuningOptions,
    relatives: Relatives | None,
    first: Folds,
) -> list[Draw]:
    """The `first` repeat of CV has the folds of `fit` at the same seed, or the user's own."""
    given = None if tuning.fold_file is None else first
    if given is not None and options.repeats > 1:
        raise InputError("--repeats draws new folds, and --fold-file fixes them; leave one out")
    seeds, draws = range(tuning.seed, tuning.seed + int(options.repeats)), []
    for seed in seeds:
        if options.scheme == "split":
            draws.append(_split(trait, options.parts, np.random.default_rng(seed), relatives, given))
            continue
        folds = random_folds(trait, tuning.n_folds, seed, relatives) if draws else first
        if options.scheme == "nested" and len(folds) < 3:
            raise InputError("nested CV tunes on the other folds, so it needs at least 3 folds")
        if options.scheme == "loo":
            draws.append(
                replace(Draw.of(_families(len(trait.values), relatives), folds), leaves_one_out=True)
            )
        else:
            draws.append(Draw.of(folds, None if options.scheme == "cv" else folds))
    return draws


def check_draw(draw: Draw, trait: Trait) -> None:
    """Every fit within every trial needs a trait that varies."""
    if draw.inner is None:
        return check_folds(draw.tests, trait)
    if len(draw.tests) > MOST_LEFT_OUT:
        raise InputError(
            f"this would tune the method {len(draw.tests):,} times, and the limit is {MOST_LEFT_OUT:,}; "
            "use --scheme nested with fewer folds, or for ridge the LOO column of gwsel fit"
        )
    for label, test in zip(draw.tests.labels, draw.tests.held_out, strict=True):
        labels = [f"{inner} and {label}" for inner in draw.inner.labels]
        check_folds(Folds(labels, [np.union1d(samples, test) for samples in draw.inner.held_out]), trait)


def _families(n_samples: int, relatives: Relatives | None) -> Folds:
    """Where relatives chain through much of the cohort, their weakest links are cut."""
    groups = np.arange(n_samples) if relatives is None else relatives.groups(max(1, n_samples // 10))
    members = np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum()[:-1])
    return Folds([str(number + 1) for number in range(len(members))], members)


def _split(
    trait: Trait, parts: list[int], rng: np.random.Generator, relatives: Relatives | None, given: Folds | None
) -> Draw:
    strata = strata_of(trait)
    if given is None:
        if np.bincount(strata).min() < sum(parts):
            raise InputError(f"trait {trait.name} has too few samples of a class for the --split {parts}")
        given = Folds.of(
            np.repeat(range(3), parts)[next(partitions(strata, sum(parts), rng, relatives))], ROLES
        )
    roles = {label.lower(): samples for label, samples in zip(given.labels, given.held_out, strict=True)}
    if len(given) != 3 or set(roles) != set(ROLES):
        raise InputError("for --scheme split, each FOLD of --fold-file must be train, validation or test")
    test = roles["test"]
    among = None if relatives is None else relatives.among(test)
    blocks = next(partitions(np.unique(strata[test], return_inverse=True)[1], _TEST_BLOCKS, rng, among))
    draw = Draw.of(Folds(["test"], [test]), Folds(["validation"], [roles["validation"]]))
    return replace(draw, blocks=[[test[blocks == block] for block in np.unique(blocks)]])
