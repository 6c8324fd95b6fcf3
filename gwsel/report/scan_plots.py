"""The plots of a scan, from its table."""

import numpy as np
import pandas as pd

from gwsel.report.figure import Figure
from gwsel.report.genome_data import manhattan_data, qq_data
from gwsel.report.genome_plots import manhattan, qq
from gwsel.report.marks import COLOURS, Rule
from gwsel.report.text import p_value

_CAPTION = "Each variant alone, adjusted for the covariates."


def manhattan_figure(table: pd.DataFrame, trait: str, level: float) -> Figure:
    strength, threshold = table["NEG_LOG10_P"].to_numpy(), -np.log10(level)
    passing = table.reset_index(drop=True)[strength > threshold]
    peaks = passing.groupby("CHROM")["NEG_LOG10_P"].idxmax().to_numpy(np.int64)
    return manhattan(
        manhattan_data(table, strength, {"confident": peaks}),
        f"Genome-wide association with {trait}",
        _CAPTION,
        [Rule("y", threshold, COLOURS[1], f"P = {p_value(threshold)}")],
        {"confident": "strongest on its chromosome"},
        table["ID"].take(peaks).tolist(),
    )


def qq_figure(table: pd.DataFrame, inflation: float) -> Figure:
    return qq({"test": (qq_data(table["NEG_LOG10_P"].to_numpy()), inflation)}, _CAPTION)
