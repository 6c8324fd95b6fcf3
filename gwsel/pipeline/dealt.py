"""Whole traits on the workers of a cluster. That divides all of the work, whereas shared passes divide only a part.

A worker takes part if it sees the .bed files and the output folder, and holds the genotypes in its own memory.
"""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gwsel.caching import cached_property
from gwsel.errors import InputError
from gwsel.genotypes.cluster.remote import RemoteSweep
from gwsel.io.formats import Plink1Source
from gwsel.io.formats.joined import files_of
from gwsel.pipeline.job import Job
from gwsel.pipeline.memory import fit_need
from gwsel.runtime.budget import grant_with_pcs
from gwsel.runtime.identity import Identity, stamp
from gwsel.runtime.ledger import inherit, noted_inputs
from gwsel.runtime.log import transcript_lines
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.registry import FAMILIES, METHODS, PENALTIES
from gwsel.runtime.options.resources import ResourceOptions
from gwsel.runtime.options.structure import AUTO
from gwsel.runtime.resources import Resources, granted, using
from gwsel.runtime.run import COMMAND, running

# Dask pauses a worker that has filled this share of its memory.
_WORKER_FILL = 0.8
# What pickle raises if an option was given as something that cannot travel, such as a generator.
CANNOT_TRAVEL = (TypeError, AttributeError, pickle.PicklingError)


@dataclass(frozen=True)
class _Order:
    """What every worker is told. Of the run's `inputs`, it must see those that are `needed`."""

    job: Job
    attempt: Callable[[Job, int], Any]
    inputs: Identity
    needed: list[str]
    lines: list[str]
    command: list[str] | None


@dataclass(frozen=True, eq=False)
class _Desk:
    """A worker's own copy of the job, which keeps its genotypes, relatives and components from trait to trait."""

    packed: bytes
    threads: int
    memory: int

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return _Desk, (self.packed, self.threads, self.memory)

    @cached_property
    def _opened(self) -> tuple[_Order, Resources]:
        order: _Order = pickle.loads(self.packed)
        seen: Identity = {path: mark for path, mark in order.inputs.items() if stamp([Path(path)]) == mark}
        if not all(path in seen and Path(path).exists() for path in order.needed):
            raise InputError("it does not see the genotype files or the output folder")
        options, shape = order.job.options, replace(order.job.shape, n_traits=1, n_kept=0)
        with using(Resources(self.threads, int(_WORKER_FILL * self.memory), is_a_worker=True)):
            grant_with_pcs(shape, lambda each: fit_need(each, options), options.structure.pcs == AUTO)
            if granted().budget.is_streamed:
                raise InputError("the genotypes do not fit in its memory")
            return replace(order, inputs=seen), granted()

    def objection(self) -> str | None:
        try:
            _ = self._opened
        except InputError as error:
            return str(error)
        return None

    def run(self, trait: int) -> Any:
        order, resources = self._opened
        token = COMMAND.set(order.command)
        try:
            with running(False) as lines, using(resources):
                inherit(order.inputs)
                lines[:] = order.lines
                return order.attempt(order.job, trait)
        finally:
            COMMAND.reset(token)


@contextmanager
def _sign_in(folder: Path | None) -> Iterator[Path | None]:
    with ExitStack() as stack:
        yield folder and Path(
            stack.enter_context(tempfile.NamedTemporaryFile(prefix=".gwsel-", dir=folder)).name
        )


def has_no_foreign_class(options: FitOptions) -> bool:
    """A user's own method, penalty or family may not exist on a worker."""
    kinds = [METHODS[options.method.method], PENALTIES[options.penalty.penalty]]
    kinds += (
        [FAMILIES[options.trait.family]] if options.trait.family and options.trait.family in FAMILIES else []
    )
    return all(kind.__module__.startswith("gwsel.") for kind in kinds)


def _can_travel(job: Job) -> bool:
    """Other formats would be decoded by every worker."""
    is_plink = all(isinstance(each, Plink1Source) for each in files_of(job.study.source))
    return is_plink and has_no_foreign_class(job.options)


def dealt(job: Job, attempt: Callable[[Job, int], Any], folder: Path | None) -> Iterator[tuple[int, Any]]:
    """Each trait that a worker has made its `attempt` at, with the result. The genotypes must not have been read.

    The workers write in the absolute `folder`, if there is one.
    """
    if not isinstance(remote := granted().sweep, RemoteSweep) or len(job.traits) < 2 or not _can_travel(job):
        return
    recipe, own = replace(job.recipe, options=replace(job.options, resources=ResourceOptions())), copy(job)
    vars(own).update(call=job.call, genotypes=None, recipe=recipe)
    with _sign_in(folder) as sign:
        # The sign counts as an input. It goes when this run ends, and then a worker that is still busy saves nothing.
        needed = [each.bed for each in files_of(job.study.source) if isinstance(each, Plink1Source)]
        needed += [sign] if sign else []
        inputs = {str(path): stamp([path]) for path in needed} | noted_inputs()
        order = _Order(own, attempt, inputs, list(map(str, needed)), transcript_lines(), COMMAND.get())
        try:
            packed = pickle.dumps(order, pickle.HIGHEST_PROTOCOL)
        except CANNOT_TRAVEL:
            return
        yield from remote.deal(_Desk, packed, job.traits)
