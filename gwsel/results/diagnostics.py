"""The result of `gwsel.diagnose`."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from gwsel.results.base import RECORDS, Result, drawn
from gwsel.results.report import page
from gwsel.results.report.figure import Figure
from gwsel.results.report.fit_plots import LAMBDA_AXIS, LOSSES, sizes_above
from gwsel.results.report.genome_plots import manhattan, manhattan_data
from gwsel.results.report.marks import BLUE, GREEN, GREY, INK, ORANGE, Axis, Mark, Rule, estimates
from gwsel.results.tsv import FEW_DIGITS, table_text


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics(Result):
    """The tables of `gwsel.diagnose`, as in OUT.diagnose.*.

    path:            the losses, degrees of freedom and shrinkage at each λ.
    irrepresentable: each variant's value in the irrepresentable condition.
    bias_variance:   the parts of the error on simulated traits, at each λ.
    """

    _STEM = "diagnose"
    _FILES: ClassVar = {
        "path.tsv": "path",
        "irrepresentable.tsv": "_irrepresentable_text",
        "bias_variance.tsv": "bias_variance",
        "report.html": "_page",
        **RECORDS,
    }
    _HEADLINE = "{trait}: {n_selected} variants at λ = {lambda:.4g}"
    _TITLE = "{trait} · gwsel diagnose"

    path: pd.DataFrame
    irrepresentable: pd.DataFrame | None = None
    bias_variance: pd.DataFrame | None = None

    @property
    def _irrepresentable_text(self) -> Any:
        return None if self.irrepresentable is None else table_text(self.irrepresentable, FEW_DIGITS)

    def _parts(self) -> list[str]:
        along = {"CV_LOSS": self.plot_errors, "DF": self.plot_freedom, "SHRINKAGE": self.plot_shrinkage}
        figures = [plot() for column, plot in along.items() if self.path[column].notna().any()]
        figures += [] if self.bias_variance is None else [self.plot_bias_variance()]
        figures += [] if self.irrepresentable is None else [self.plot_irrepresentable()]
        title = f"Diagnostics of {self.summary['trait']}"
        return [page.heading(title, " ".join(self.findings())), page.gallery(*figures)]

    def findings(self) -> list[str]:
        """The main results, as sentences."""
        summary = self.summary
        freedom = " and {df:,.1f} degrees of freedom" * ("df" in summary)
        model = "At λ = {lambda:.4g} the model has {n_selected:,} variants" + freedom
        lines = [
            (model + ". Its loss is {training_loss:.4g} in training and {cv_loss:.4g} held out.").format_map(
                summary
            )
        ]
        if not summary["l1_ratio"]:
            lines.append(
                "Shrinkage, bias and variance are computed for the lasso and the elastic net, not for ridge."
            )
        if condition := summary.get("irrepresentable"):
            verdict = "fails at {n_violating:,} other variants" if condition["n_violating"] else "holds"
            text = (
                "For {n_support:,} variants the irrepresentable condition "
                + verdict
                + "; the most is {largest:.3f}."
            )
            lines.append(text.format_map(condition))
        if parts := summary.get("bias_variance"):
            lines.append(
                "On simulated traits the least error is {total:.3f}: noise {noise:.3f}, bias² {bias_squared:.3f} "
                "and variance {variance:.3f}.".format_map(parts)
            )
        return lines

    def _along_path(self, title: str, caption: str, axis: Axis, marks: list[Mark]) -> Figure:
        chosen = Rule("x", self.summary["lambda"], ORANGE, "chosen λ")
        return Figure(title, caption, LAMBDA_AXIS, axis, marks, [chosen], above=sizes_above(self.path))

    def plot_freedom(self) -> Figure:
        """The degrees of freedom along the path."""
        path = self.path
        marks = [Mark("line", path["LAMBDA"], path["DF"], BLUE, 2.2, "degrees of freedom")]
        if self.summary["l1_ratio"]:
            marks.insert(
                0, Mark("points", path["LAMBDA"], path["N_SELECTED"], GREY, 5, "variants in the model")
            )
        caption = "How many parameters the fit spends on the variants, in effect. Copies and a ridge penalty lower it."
        return replace(self._along_path("Degrees of freedom", caption, Axis("Count"), marks), above=None)

    def plot_shrinkage(self) -> Figure:
        """How much of the effects the penalty takes, along the path."""
        shares = self.path["SHRINKAGE"]
        return self._along_path(
            "Shrinkage",
            "The share of the standardised effects that the penalty takes away, against a refit of the same variants.",
            Axis("Share taken by the penalty", limits=(min(shares.fillna(0).min(), 0), 1.02)),
            [Mark("line", self.path["LAMBDA"], shares, BLUE, 2.2)],
        )

    def plot_errors(self) -> Figure:
        """The training loss beside the held-out loss."""
        path = self.path
        marks = [
            Mark("line", path["LAMBDA"], path["TRAINING_LOSS"], GREEN, 2.2, "training samples"),
            *estimates(path["LAMBDA"], path["CV_LOSS"], path["CV_SE"], name="held-out samples"),
        ]
        caption = "The training loss always falls. The widening gap to the held-out loss is overfitting."
        loss = Axis(LOSSES.get(self.summary["family"], "Loss"))
        return self._along_path("Training and held-out error", caption, loss, marks)

    def plot_irrepresentable(self) -> Figure:
        """Each variant's value in the irrepresentable condition."""
        table = drawn(self.irrepresentable, "support for the irrepresentable condition")
        values, violators = table["VALUE"].to_numpy(), np.flatnonzero(table["VIOLATES"])
        figure = manhattan(
            manhattan_data(table, values, {"confident": violators}),
            "The irrepresentable condition",
            f"How strongly the {self.summary['irrepresentable']['n_support']:,} variants of the support pull in each "
            "other variant. Unless all stay below 1, the lasso cannot be relied on to select just the support.",
            [Rule("y", 1.0, ORANGE, "limit")],
            {"confident": "violates the condition"},
            table["ID"].take(violators).tolist(),
        )
        return replace(figure, y=replace(figure.y, label="Pull of the support"))

    def plot_bias_variance(self) -> Figure:
        """Bias, variance and noise along the path."""
        table = drawn(self.bias_variance, "simulated traits")
        settings, lambdas = self.summary["bias_variance"], table["LAMBDA"]
        return Figure(
            "Bias and variance",
            f"Predictions of held-out samples, over {settings['replicates']} simulated traits with heritability "
            f"{settings['heritability']:g}. The total is the sum of the other three.",
            LAMBDA_AXIS,
            Axis("Squared error (the trait's variance is 1)"),
            [
                Mark("line", lambdas, table["TOTAL"], INK, 2.2, "total"),
                Mark("line", lambdas, table["BIAS_SQUARED"], BLUE, 2.2, "bias²"),
                Mark("line", lambdas, table["VARIANCE"], GREEN, 2.2, "variance"),
                Mark("dashes", lambdas, table["NOISE"], GREY, 1.4, "noise"),
            ],
            [Rule("x", settings["lambda"], ORANGE, "least total")],
        )
