"""The result of `gwsel.diagnose`."""

from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd

from gwsel.results.base import RECORDS, Result
from gwsel.results.fit import drawn
from gwsel.results.long_tables import long_text
from gwsel.results.report import diagnostic_plots as plots
from gwsel.results.report import page
from gwsel.results.report.figure import Figure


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

    path: pd.DataFrame
    irrepresentable: pd.DataFrame | None = None
    bias_variance: pd.DataFrame | None = None

    @property
    def _irrepresentable_text(self) -> Any:
        return None if self.irrepresentable is None else long_text(self.irrepresentable)

    @property
    def _page(self) -> str:
        return page.document(f"{self.summary['trait']} · gwsel diagnose", self._parts())

    def _repr_html_(self) -> str:
        return page.fragment(self._parts())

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

    def plot_freedom(self) -> Figure:
        """The degrees of freedom along the path."""
        return plots.freedom_figure(self.path, self.summary)

    def plot_shrinkage(self) -> Figure:
        """How much of the effects the penalty takes, along the path."""
        return plots.shrinkage_figure(self.path, self.summary)

    def plot_errors(self) -> Figure:
        """The training loss beside the held-out loss."""
        return plots.errors_figure(self.path, self.summary)

    def plot_irrepresentable(self) -> Figure:
        """Each variant's value in the irrepresentable condition."""
        table = drawn(self.irrepresentable, "support for the irrepresentable condition")
        return plots.irrepresentable_figure(table, self.summary)

    def plot_bias_variance(self) -> Figure:
        """Bias, variance and noise along the path."""
        return plots.bias_variance_figure(drawn(self.bias_variance, "simulated traits"), self.summary)
