"""Samples × variants as a NumPy array, a Dask array or a DataFrame, or as a `Matrix`."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from gwsel.caching import cached_property
from gwsel.errors import InputError
from gwsel.genotypes.encode import batch_size, batches, decode_rows, recode_rows
from gwsel.genotypes.matrix import Matrix
from gwsel.genotypes.rows import Rows
from gwsel.io.formats.source import IndexedSource, sample_table, variant_table
from gwsel.kernels.encoding import DOSAGE_UNIT, Encoding

NAME = "the genotype array"


def _are_calls(values: Any) -> Any:
    return (values == 0) | (values == 1) | (values == 2) | (values != values)


def _are_dosages(values: Any) -> Any:
    """Whether each is exactly what a stored dosage decodes to, so that storing it again loses nothing."""
    nearest = np.rint(values.clip(0, 2).astype(np.float32) * DOSAGE_UNIT) / DOSAGE_UNIT
    return (values == nearest) | (values != values)


def _everywhere(test: Callable[[Any], Any], values: Any) -> bool:
    n, p = values.shape
    if not isinstance(values, np.ndarray):
        return bool(test(values).all())
    return all(test(values[span]).all() for span in batches(slice(0, n), batch_size(p)))


def refuse_missing_codes(values: Any, codes: tuple[int, ...] = (-127, -9)) -> None:
    """Refuse allele counts (n, p) with a reader's code for a missing call, which would pass as a number."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        least = float(np.nanmin(values))
    if least not in codes or not _everywhere(lambda x: (x == least) | ~((x < 0) | (x > 2)), values):
        return
    # -1, 0 and 1 are centred counts.
    if least != -1 or np.nanmax(values) > 1:
        raise InputError(
            f"{NAME} holds allele counts and {least:g}; write missing calls as NaN, or mask them with "
            f"numpy.ma.masked_equal(genotypes, {least:g})"
        )


def _named(columns: Iterable[object]) -> tuple[pd.DataFrame, np.ndarray]:
    names = list(map(str, columns))
    return variant_table(NAME, "0", names, ".", ".", np.zeros(len(names))), np.arange(len(names))


class ArraySource(IndexedSource):
    """`values` (n, p) is a NumPy or Dask array with NaN for missing.

    Samples and variants are named by a DataFrame's index and columns, or else by their positions from 0.
    """

    def __init__(self, data: Any) -> None:
        if data.ndim != 2 or not data.shape[1] > 0 or not data.shape[0] > 0:
            raise InputError(f"{NAME} must be samples × variants, but its shape is {data.shape}")
        index, columns = pd.RangeIndex(data.shape[0]), pd.RangeIndex(data.shape[1])
        self.values, self.paths = data, []
        if isinstance(data, pd.DataFrame):
            for name, dtype in data.dtypes.items():
                if dtype.kind not in "biuf":
                    raise InputError(f"{NAME}: column {name!r} is not numeric")
            index, columns, self.values = data.index, data.columns, data.to_numpy()
            if self.values.dtype == object:
                self.values = data.to_numpy(float, na_value=np.nan)
        elif data.dtype.kind not in "biuf":
            raise InputError(f"{NAME} must be numeric, not {data.dtype}")
        elif isinstance(data, np.ma.MaskedArray):
            self.values = np.ma.filled(data.astype(float), np.nan)
        if index.nlevels > 2:
            raise InputError(f"{NAME}: the index must be IID, or FID and IID")
        fid = index.get_level_values(0).astype(str) if index.nlevels == 2 else ""
        self.samples = sample_table(NAME, fid, index.get_level_values(-1).astype(str))
        self.samples.attrs["numbered"] = index.name is None and index.equals(pd.RangeIndex(len(index)))
        self._columns = columns

    def _list(self) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
        yield _named(self._columns)

    @cached_property
    def encoding(self) -> Encoding:
        return Encoding.CALLS if _everywhere(_are_calls, self.values) else Encoding.DOSAGES

    @cached_property
    def holds_genotypes(self) -> bool:
        """Whether all values are calls, or dosages as `read_genotypes` gives them, and not general predictors."""
        if self.encoding is Encoding.CALLS or _everywhere(_are_dosages, self.values):
            return True
        refuse_missing_codes(self.values, (-127, -9, -1))
        return False

    def _read(
        self, places: np.ndarray, alt_index: np.ndarray, samples: np.ndarray | None, calls: bool
    ) -> Rows:
        n = len(self.samples)
        in_memory = isinstance(self.values, np.ndarray)

        def decode(span: slice) -> np.ndarray:
            columns = self.values[:, places[span]]
            copies = np.array(
                (columns if in_memory else columns.compute(scheduler="sync")).T, np.float32, order="C"
            )
            if ((copies < 0) | (copies > 2)).any():
                raise InputError(f"{NAME} holds values outside 0 to 2, so they are not allele counts")
            return copies

        # Each batch computes whole Dask chunks, so batches are large.
        size = 0 if in_memory else min(self.values.chunksize[1], 16 * batch_size(n))
        return decode_rows(decode, (len(places), n), samples, size)


class MatrixSource(IndexedSource):
    """A fit uses the `matrix` as it is. Samples and variants are named by their positions from 0."""

    encoding = Encoding.DOSAGES

    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self.paths = matrix, []
        self.samples = sample_table(NAME, "", np.arange(matrix.n_samples).astype(str))
        self.samples.attrs["numbered"] = True

    def _list(self) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
        yield _named(range(self.matrix.n_variants))

    def _read(
        self, places: np.ndarray, alt_index: np.ndarray, samples: np.ndarray | None, calls: bool
    ) -> Rows:
        if not self.matrix.holds_genotypes:
            raise InputError("this Matrix does not hold genotypes; give its values as an array")
        rows, own = self.matrix.take(places).packed()
        return recode_rows(rows, own if samples is None else own[samples])
