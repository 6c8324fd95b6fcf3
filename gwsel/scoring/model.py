"""All that scoring takes from a fit or a scoring file."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from gwsel.io.weights import Weights, read_weights
from gwsel.scoring.distribution import Distribution


@dataclass(frozen=True)
class Model:
    """Beside its weights, a fit may have these.

    training:  FID and IID of its samples, and `n_columns`, how many variants those had.
    loadings:  as in OUT.loadings.tsv. `pcs` are the training samples' own components.
    inputs:    the options that named its data.
    """

    weights: Weights
    training: pd.DataFrame | None = None
    n_columns: int | None = None
    loadings: pd.DataFrame | None = None
    pcs: pd.DataFrame | None = None
    distribution: Distribution | None = None
    inputs: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of_fit(
        cls,
        weights: pd.DataFrame,
        oof: pd.DataFrame | None,
        summary: dict[str, Any],
        loadings: pd.DataFrame | None = None,
        pcs: pd.DataFrame | None = None,
    ) -> "Model":
        n_columns = summary["n_variants"] + sum(summary["exclusions"]["variants"].values())
        saved = summary.get("score_distribution")
        distribution = saved and Distribution.from_json(saved)
        return cls(
            read_weights(weights),
            oof,
            n_columns,
            loadings,
            pcs,
            distribution,
            summary["provenance"]["inputs"],
        )

    @property
    def pc_names(self) -> list[str]:
        """They follow FREQ."""
        columns = [] if self.loadings is None else list(self.loadings.columns)
        return columns and columns[columns.index("FREQ") + 1 :]
