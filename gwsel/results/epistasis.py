"""The result of `gwsel.epistasis`."""

from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from gwsel.results.base import RECORDS, Result


@dataclass(frozen=True, eq=False, repr=False)
class EpistasisResult(Result):
    """The result of `gwsel.epistasis`, as in OUT.epistasis.*.

    table: the pairs that had the exact test, the strongest first.
    """

    _STEM = "epistasis"
    _FILES: ClassVar = {"tsv": "table", **RECORDS}
    _HEADLINE = "{trait} ({family}): {n_significant} of {n_pairs} pairs significant"

    table: pd.DataFrame
