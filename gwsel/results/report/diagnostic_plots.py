"""The plots of the diagnostics, from their tables."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gwsel.results.report.figure import Figure
from gwsel.results.report.genome_data import manhattan_data
from gwsel.results.report.genome_plots import manhattan
from gwsel.results.report.marks import COLOURS, GREY, INK, Axis, Mark, Rule, estimates
from gwsel.results.report.plots import LAMBDA_AXIS, LOSSES, sizes_above

_BLUE, _ORANGE, _GREEN = COLOURS[:3]


def _chosen(summary: dict[str, Any]) -> list[Rule]:
    return [Rule("x", summary["lambda"], _ORANGE, "chosen λ")]


def freedom_figure(path: pd.DataFrame, summary: dict[str, Any]) -> Figure:
    marks = [Mark("line", path["LAMBDA"], path["DF"], _BLUE, 2.2, "degrees of freedom")]
    if summary["l1_ratio"]:
        marks.insert(0, Mark("points", path["LAMBDA"], path["N_SELECTED"], GREY, 5, "variants in the model"))
    caption = (
        "How many parameters the fit spends on the variants, in effect. Copies and a ridge penalty lower it."
    )
    return Figure("Degrees of freedom", caption, LAMBDA_AXIS, Axis("Count"), marks, _chosen(summary))


def shrinkage_figure(path: pd.DataFrame, summary: dict[str, Any]) -> Figure:
    return Figure(
        "Shrinkage",
        "The share of the standardised effects that the penalty takes away, against a refit of the same variants.",
        LAMBDA_AXIS,
        Axis("Share taken by the penalty", limits=(min(path["SHRINKAGE"].fillna(0).min(), 0), 1.02)),
        [Mark("line", path["LAMBDA"], path["SHRINKAGE"], _BLUE, 2.2)],
        _chosen(summary),
        above=sizes_above(path),
    )


def errors_figure(path: pd.DataFrame, summary: dict[str, Any]) -> Figure:
    marks = [
        Mark("line", path["LAMBDA"], path["TRAINING_LOSS"], _GREEN, 2.2, "training samples"),
        *estimates(path["LAMBDA"], path["CV_LOSS"], path["CV_SE"], name="held-out samples"),
    ]
    caption = "The training loss always falls. The widening gap to the held-out loss is overfitting."
    loss = Axis(LOSSES.get(summary["family"], "Loss"))
    return Figure(
        "Training and held-out error",
        caption,
        LAMBDA_AXIS,
        loss,
        marks,
        _chosen(summary),
        above=sizes_above(path),
    )


def bias_variance_figure(table: pd.DataFrame, summary: dict[str, Any]) -> Figure:
    settings, lambdas = summary["bias_variance"], table["LAMBDA"]
    return Figure(
        "Bias and variance",
        f"Predictions of held-out samples, over {settings['replicates']} simulated traits with heritability "
        f"{settings['heritability']:g}. The total is the sum of the other three.",
        LAMBDA_AXIS,
        Axis("Squared error (the trait's variance is 1)"),
        [
            Mark("line", lambdas, table["TOTAL"], INK, 2.2, "total"),
            Mark("line", lambdas, table["BIAS_SQUARED"], _BLUE, 2.2, "bias²"),
            Mark("line", lambdas, table["VARIANCE"], _GREEN, 2.2, "variance"),
            Mark("dashes", lambdas, table["NOISE"], GREY, 1.4, "noise"),
        ],
        [Rule("x", settings["lambda"], _ORANGE, "least total")],
    )


def irrepresentable_figure(table: pd.DataFrame, summary: dict[str, Any]) -> Figure:
    values, violators = table["VALUE"].to_numpy(), np.flatnonzero(table["VIOLATES"])
    figure = manhattan(
        manhattan_data(table, values, {"confident": violators}),
        "The irrepresentable condition",
        f"How strongly the {summary['irrepresentable']['n_support']:,} variants of the support pull in each other "
        "variant. Unless all stay below 1, the lasso cannot be relied on to select just the support.",
        [Rule("y", 1.0, _ORANGE, "limit")],
        {"confident": "violates the condition"},
        table["ID"].take(violators).tolist(),
    )
    return replace(figure, y=replace(figure.y, label="Pull of the support"))
