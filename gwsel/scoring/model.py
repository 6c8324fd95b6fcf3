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
    gains:     its out-of-fold gain, by the names of its trait and of the metric.
    """

    weights: Weights
    training: pd.DataFrame | None = None
    n_columns: int | None = None
    loadings: pd.DataFrame | None = None
    pcs: pd.DataFrame | None = None
    distribution: Distribution | None = None
    inputs: dict[str, Any] = field(default_factory=dict)
    gains: dict[tuple[str, str], float] = field(default_factory=dict)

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
        inputs, performance = summary["provenance"]["inputs"], summary["out_of_fold"]
        gains = {(summary["trait"], performance["metric"]): performance["gain"]}
        return cls(read_weights(weights), oof, n_columns, loadings, pcs, distribution, inputs, gains)

    @property
    def pc_names(self) -> list[str]:
        """They follow FREQ."""
        columns = [] if self.loadings is None else list(self.loadings.columns)
        return columns and columns[columns.index("FREQ") + 1 :]
