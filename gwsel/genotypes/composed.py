"""A matrix whose columns come from several others."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gwsel.genotypes.matrix import Matrix, Sketch, Terms


@dataclass(frozen=True, eq=False)
class ComposedMatrix(Matrix):
    """Column j is the next one of `parts[owners[j]]`."""

    parts: list[Matrix]
    owners: np.ndarray
    terms: Terms | None = None
    holds_genotypes = False

    @cached_property
    def _columns(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.owners == owner) for owner in range(len(self.parts))]

    def _split(self, variants: np.ndarray) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
        """Each part that has some of `variants`, their places among those, and their numbers in the part."""
        owners = self.owners[variants]
        for owner, (part, columns) in enumerate(zip(self.parts, self._columns, strict=True)):
            if len(places := np.flatnonzero(owners == owner)):
                yield part, places, columns.searchsorted(variants[places])

    def _join(self, compute: Callable[[Any], Any], *shape: int, dtype: type = np.float64) -> np.ndarray:
        """(*shape, p), from what `compute` gives for each part."""
        out: np.ndarray = np.empty((*shape, self.n_variants), dtype)
        for part, columns in zip(self.parts, self._columns, strict=True):
            if len(columns):
                out[..., columns] = compute(part)
        return out

    @property
    def n_samples(self) -> int:
        return self.parts[0].n_samples

    @property
    def n_variants(self) -> int:
        return len(self.owners)

    @property
    def is_resident(self) -> bool:
        return self.parts[0].is_resident

    @cached_property
    def means(self) -> np.ndarray:
        return self._join(lambda part: part.means)

    @cached_property
    def sketch_error(self) -> np.ndarray:
        return self._join(lambda part: part.sketch_error, dtype=np.float32)

    def checksums(self) -> np.ndarray:
        """Those of the first part, which the others are derived from."""
        return self.parts[0].checksums()

    def hold(self, variants: np.ndarray) -> bool:
        fits = [part.hold(own) for part, _, own in self._split(variants)]
        return all(fits)

    def gather_cost(self, sets: Sequence[np.ndarray]) -> float:
        return sum(part.gather_cost([own]) for part, _, own in self._split(np.concatenate(sets)))

    def sketch_cost(self, n_vectors: int) -> float:
        return sum(part.sketch_cost(n_vectors) for part in self.parts)

    def take(self, variants: np.ndarray) -> "ComposedMatrix":
        owners = self.owners[variants]
        own = [columns.searchsorted(variants[owners == owner]) for owner, columns in enumerate(self._columns)]
        return ComposedMatrix([part.take(kept) for part, kept in zip(self.parts, own, strict=True)], owners)

    def tdot(self, vectors: np.ndarray, power: int = 1, dtype: type = np.float32) -> np.ndarray:
        return self._join(lambda part: part.tdot(vectors, power, dtype), len(vectors))

    def moments(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first, second = self._join(lambda part: part.moments(weights), 2, len(weights))
        return first, second

    def dot(self, coefficients: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        total = np.zeros((len(coefficients), self.n_samples))
        for part, places, _ in self._split(np.arange(self.n_variants)):
            total += part.dot(coefficients[:, places], dtype)
        return total

    def rounded(self, vectors: np.ndarray) -> np.ndarray:
        return self.parts[0].rounded(vectors)

    def sketch(self, vectors: np.ndarray) -> Sketch:
        """All parts get the first one's rounded vectors, which rounding leaves as they are."""
        first = self.parts[0]
        lead = first.sketch(vectors) if first.n_variants else Sketch(first.rounded(vectors), vectors[:, :0])

        def products(part: Matrix) -> np.ndarray:
            return (lead if part is first else part.sketch(lead.vectors)).products

        return Sketch(lead.vectors, self._join(products, len(vectors), dtype=np.float32))

    def gather(self, variants: np.ndarray, dtype: type = np.float32) -> "ComposedColumns":
        held = [(part.gather(own, dtype), places) for part, places, own in self._split(variants)]
        return ComposedColumns(self, variants, held)

    def decode(self, variants: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        out: np.ndarray = np.empty((len(variants), self.n_samples), dtype)
        for part, places, own in self._split(variants):
            out[places] = part.decode(own, dtype)
        return out


@dataclass(frozen=True)
class ComposedColumns:
    """`held` has each part's columns, and their places among `variants`."""

    matrix: ComposedMatrix
    variants: np.ndarray
    held: list[tuple[Any, np.ndarray]]

    def tdot(self, vector: np.ndarray, power: int = 1) -> np.ndarray:
        out = np.empty(len(self.variants))
        for columns, places in self.held:
            out[places] = columns.tdot(vector, power)
        return out

    def dot(self, coefficients: np.ndarray) -> np.ndarray:
        total = np.zeros(self.matrix.n_samples)
        for columns, places in self.held:
            total += columns.dot(coefficients[places])
        return total

    def neighbour_products(self, windows: np.ndarray) -> np.ndarray:
        return products_by_row(self.matrix, self.variants, windows)


def products_by_row(matrix: Matrix, variants: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """`Columns.neighbour_products` of some variants, with one of them decoded at a time."""
    out = np.zeros((len(windows), (windows[:, 2] - windows[:, 1]).max(initial=0)))
    for products, (row, start, stop) in zip(out, windows, strict=True):
        (values,) = matrix.decode(variants[row : row + 1])
        products[: stop - start] = matrix.gather(variants[start:stop]).tdot(values)
    return out
