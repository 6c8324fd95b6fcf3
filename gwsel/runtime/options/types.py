"""What may stand for a file in Python. Each type carries its name, which `help` shows in its place."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Union

if TYPE_CHECKING:
    from dask.array import Array
    from distributed import Client
    from numpy import ndarray
    from pandas import DataFrame, Index, Series

    from gwsel import FitResult, FitResults, Genotypes, Matrix

FilePath = Annotated[str | os.PathLike[str], "FilePath", "a path, as text or as a `Path`"]
FilePaths = Annotated[FilePath | Sequence[FilePath], "FilePaths", "one path, or a list of them"]
Table = Annotated[
    Union[FilePath, "DataFrame", "Series", "ndarray", Sequence[Any]],
    "Table",
    "a path, a DataFrame or Series indexed by sample or by variant, or an array in the order of the genotypes",
]
Tables = Annotated[Table | Sequence[Table], "Tables", "one table, or a list of them"]
IdList = Annotated[
    Union[FilePaths, "DataFrame", "Series", "Index", "ndarray", Sequence[Any]],
    "IdList",
    "one path or several, or the IDs themselves in a list or a table, or a boolean mask",
]
AnyGenotypes = Annotated[
    Union[FilePaths, "Genotypes", "ndarray", "Array", "DataFrame", "Matrix"],
    "AnyGenotypes",
    "one path or prefix or several, `Genotypes`, or samples × variants as a NumPy or Dask array or a DataFrame",
]
Fits = Annotated[
    Union[FilePaths, "FitResult", "FitResults", Sequence["FitResult"]],
    "Fits",
    "what `fit` returned or the prefix that it was saved under, or a list of either",
]
Model = Union[FilePath, "FitResult", "DataFrame"]
Models = Annotated[
    Model | Sequence[Model] | Mapping[str, Model],
    "Models",
    "a fit, its prefix, a scoring file or a DataFrame of weights; or several in a list, or by name in a dict",
]
Scheduler = Annotated[
    Union[FilePath, "Client"], "Scheduler", "the address of a Dask scheduler, its file, or a `Client` of it"
]
