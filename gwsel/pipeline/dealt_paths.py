"""The paths of one trait on the workers of a cluster, if each of those can hold all the genotypes.

Paths need each other only to share passes, and to know when to stop. So a worker moves its own on by itself, and this
machine keeps every path's latest solutions. From those it can deal them again, or go on alone.
"""

import io
import logging
import pickle
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from gwsel.genotypes.cluster.remote import RemoteSweep, deal
from gwsel.genotypes.encode import no_rows
from gwsel.genotypes.encoded import EncodedMatrix
from gwsel.genotypes.store import Store
from gwsel.ld.neighbours import Neighbours
from gwsel.models.path import Path
from gwsel.models.path_solver import PathSolver
from gwsel.models.problem import Solution
from gwsel.pipeline.dealt import CANNOT_TRAVEL
from gwsel.runtime.resources import granted

log = logging.getLogger(__name__)


class _Hand:
    """A worker's paths. They travel as their problems and their proved solutions, and their matrix without its store.

    If Dask spills it, its paths start again from those solutions, which costs only time. `rows` are the matrix's.
    """

    def __init__(self, packed: bytes, rows: np.ndarray) -> None:
        self.packed, self.rows, self.paths = packed, rows, list[Path]()

    def __reduce__(self) -> tuple[type, tuple[bytes, np.ndarray]]:
        return _Hand, (self.packed, self.rows)

    @staticmethod
    def pack(paths: Sequence[Path], matrix: EncodedMatrix) -> bytes:
        class Pickler(pickle.Pickler):
            def persistent_id(self, value: object) -> str | None:
                return "matrix" if value is matrix else None

        # A new matrix has nothing that was laid out for this CPU.
        bare = replace(matrix, rows=replace(matrix.rows, store=no_rows(matrix.rows.n_samples).store))
        pickle.dump(bare, file := io.BytesIO())
        Pickler(file, pickle.HIGHEST_PROTOCOL).dump([(path.problem, path.proved) for path in paths])
        return file.getvalue()

    def _open(self, store: Store) -> None:
        bare = pickle.load(file := io.BytesIO(self.packed))
        neighbours = Neighbours(replace(bare, rows=replace(bare.rows, store=store)))

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, _: object) -> object:
                return neighbours.matrix

        for problem, proved in Unpickler(file).load():
            self.paths.append(path := Path(problem, neighbours))
            path.accept(proved, path.known)

    def __call__(self, store: Store, moves: dict[int, Sequence[float]]) -> tuple[Any, Counter[str]]:
        """The solutions of the paths at these places, and the work that they took."""
        if not self.paths:
            self._open(store)
        solver = PathSolver()
        return solver.advance([self.paths[place] for place in moves], list(moves.values())), solver.work


@dataclass
class DealingSolver(PathSolver):
    """It deals the paths while the workers that would get any have more threads than this machine.

    A worker must have `path_bytes` to spare. `_seats` are the address and the place in a hand of each dealt path.
    """

    path_bytes: int = 0
    _workers: dict[str, int] = field(default_factory=dict)
    _hands: dict[str, Any] = field(default_factory=dict)
    _seats: WeakKeyDictionary[Path, tuple[str, int]] = field(default_factory=WeakKeyDictionary)

    def advance(self, paths: Sequence[Path], lambdas: Sequence[Sequence[float]]) -> list[list[Solution]]:
        remote, matrix, solved = granted().sweep, paths[0].matrix, dict[Path, list[Solution]]()
        # A curved penalty has many optima, and which one a path reaches would depend on the workers.
        may_go = all(path.problem.penalty.is_linear and not path.compiled for path in paths)
        if isinstance(remote, RemoteSweep) and isinstance(matrix, EncodedMatrix) and may_go:
            with self.stopwatch("workers"):
                self._deal(remote, matrix, paths)
                solved = self._consult(remote, matrix, dict(zip(paths, lambdas, strict=True)))
        if left := {path: own for path, own in zip(paths, lambdas, strict=True) if path not in solved}:
            self._seats.clear()
            solved.update(zip(left, super().advance(list(left), list(left.values())), strict=True))
        return [solved[path] for path in paths]

    def _deal(self, remote: RemoteSweep, matrix: EncodedMatrix, paths: Sequence[Path]) -> None:
        """Again whenever a path is new, or a worker has come or gone."""
        able = remote.holders(matrix.rows, self.path_bytes)
        if able == self._workers and all(path in self._seats for path in paths):
            return
        self._workers, self._hands = able, {}
        self._seats.clear()
        chosen = sorted(able, key=lambda address: -able[address])[: len(paths)]
        if sum(able[address] for address in chosen) <= granted().threads:
            return
        weights = {number: able[address] for number, address in enumerate(chosen)}
        deal(owners := np.full(len(paths), -1), np.arange(len(paths)), weights)
        for number in np.unique(owners):
            own, address = list(compress(paths, owners == number)), chosen[number]
            try:
                self._hands[address] = remote.keep(address, _Hand, _Hand.pack(own, matrix), matrix.rows.index)
            except CANNOT_TRAVEL:
                return
            self._seats.update({path: (address, place) for place, path in enumerate(own)})
        log.info("The paths of %d fits go to %d workers", len(paths), len(self._hands))

    def _consult(
        self, remote: RemoteSweep, matrix: EncodedMatrix, moves: dict[Path, Sequence[float]]
    ) -> dict[Path, list[Solution]]:
        """The solutions of the paths whose workers answer."""
        held, solved = dict[str, list[Path]](), {}
        for path in filter(self._seats.__contains__, moves):
            held.setdefault(self._seats[path][0], []).append(path)
        requests: dict[str, tuple[Any, int, object]] = {}
        for address, own in held.items():
            question = {self._seats[path][1]: moves[path] for path in own}
            requests[address] = self._hands[address], self._workers[address], question
        for address, (found, work) in remote.consult(matrix.rows, requests).items():
            self.work.update(work)
            for path, solutions in zip(held[address], found, strict=True):
                path.accept(solutions, path.known)
                solved[path] = solutions
        return solved
