"""From the columns of --variant-features to the terms that a prior leans on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri


@dataclass(frozen=True)
class Features:
    """Standardised `values` (F, p), and the column and the kind of each.

    `steps` (F,) is what an enrichment compares: a mark with none, or else one standard deviation.
    """

    labels: list[tuple[str, str]]
    values: np.ndarray
    steps: np.ndarray

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Features":
        """`table` has a row for each variant, with NaN for missing. Terms that say nothing new are left out."""
        labels, rows, steps = [], list[np.ndarray](), []
        for name, column in table.items():
            for kind, term in _terms(column):
                if not (spread := term.std()):
                    continue
                row = ((term - term.mean()) / spread).astype(np.float32)
                if not any(np.array_equal(row, other) for other in rows):
                    labels.append((str(name), kind))
                    rows.append(row)
                    steps.append(1 / spread if term.dtype == bool else 1.0)
        return cls(labels, np.array(rows, np.float32).reshape(len(rows), len(table)), np.array(steps))


def _terms(column: pd.Series) -> Iterator[tuple[str, np.ndarray]]:
    """Only ranks count, so that a p-value serves as well as its logarithm, and an outlier does no harm.

    A signed statistic says most at both of its ends. Whether a value is given at all can say something too.
    """
    count = column.nunique()
    if count == 2:
        yield "marked", (column == column.max()).to_numpy()
    elif count > 2:
        scores = ndtri((column.rank().to_numpy() - 0.5) / column.count())
        yield "high", np.nan_to_num(scores)
        yield "extreme", np.nan_to_num(scores**2, nan=np.nanmean(scores**2))
    yield "given", column.notna().to_numpy()
