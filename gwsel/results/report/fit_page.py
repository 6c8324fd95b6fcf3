"""OUT.report.html, and the shorter view of a fit in a notebook."""

import math

import numpy as np

from gwsel.results.report import fit_plots, page, prose, table
from gwsel.results.report.figure import Figure
from gwsel.results.report.fit_plots import Reported, manhattan_figure, qq_figure
from gwsel.results.report.region_plots import regions_html
from gwsel.results.report.sample_plots import density_figures
from gwsel.results.report.text import counted, metric_name, note, p_value, paragraph

# Loci that are not confident are listed only up to this many rows.
_USUAL_ROWS = 300
_MOST_PAIRS = 3
_SOMETIMES = ["NEAREST_GENE", "STABILITY", "JOINT_NEG_LOG10_P"]


def fit_page(fit: Reported) -> str:
    """It names no file and no sample."""
    summary = fit.summary
    n_rows = min(max(summary["loci"]["n_confident"], _USUAL_ROWS), table.MOST_ROWS)
    checks = [qq_figure(fit), *([] if fit.pcs is None else density_figures(fit.pcs, _MOST_PAIRS))]
    model = [
        _cv_figure(fit),
        fit_plots.paths_figure(fit),
        fit_plots.deciles_figure(fit),
        fit_plots.roc_figure(fit),
    ]
    advice = prose.meaning_of_sets(summary)
    dialog, plotted = regions_html(fit.plot_data.get("regions", [])[: table.MOST_ROWS], fit.credible, advice)
    return page.document(
        f"{summary['trait']} · gwsel",
        [
            *_opening(fit),
            page.gallery(manhattan_figure(fit)),
            "<h2>Loci</h2>",
            _loci_html(fit, n_rows, plotted),
            ("<h2>Credible sets</h2>" + paragraph(f"{prose.sets_found(summary)} {advice}")) * bool(advice),
            dialog,
            f"<h2>Calibration{' and ancestry' * (len(checks) > 1)}</h2>" * any(checks),
            page.gallery(*checks),
            "<h2>The model and its prediction</h2>" * any(model),
            page.gallery(*model),
            *page.closing(summary, prose.methods(fit)),
        ],
    )


def notebook_view(fit: Reported) -> str:
    figures = page.gallery(manhattan_figure(fit), _cv_figure(fit), fit_plots.deciles_figure(fit))
    return page.fragment([*_opening(fit), figures, _loci_html(fit, table.NOTEBOOK_ROWS, None)])


def _cv_figure(fit: Reported) -> Figure | None:
    """A method that fits one model has no curve."""
    return fit_plots.cv_figure(fit) if len(fit.cv) > 1 else None


def _opening(fit: Reported) -> list[str]:
    summary, performance = fit.summary, fit.summary["out_of_fold"]
    numbers = {"samples": f"{summary['n_samples']:,}", "variants": f"{summary['n_variants']:,}"}
    if "heritability" not in summary:
        numbers["in the model"] = f"{summary['n_selected']:,}"
    numbers["confident loci"] = f"{summary['loci']['n_confident']:,}"
    if "heritability" in summary:
        numbers["heritability" + prose.interval(summary, "heritability")] = f"{summary['heritability']:.3f}"
    if performance["model"] is not None:
        name = f"out-of-fold {metric_name(performance['metric'])}{prose.interval(performance, 'model')}"
        numbers[name] = f"{performance['model']:.3f}"
    return [
        page.heading(
            summary["trait"], page.byline(f"Genome-wide model with {prose.method_name(summary)}", summary)
        ),
        page.cards(numbers),
        paragraph(prose.findings(fit)),
    ]


def _probability(value: float) -> str:
    return p_value(-math.log10(value)) if value > 0 else "< 10⁻³⁰⁰"


def _loci_html(fit: Reported, most: int, plotted: set[int] | None) -> str:
    """Up to `most` loci, the surest first. The table sorts and opens the `plotted` loci, unless that is None."""
    if fit.loci.empty:
        return note("The model has no loci.")
    loci = fit.loci.sort_values("Q_VALUE", kind="stable").head(most)
    loci = loci.reindex(columns=loci.columns.union(_SOMETIMES))
    leads = fit.members[fit.members["ROLE"] == "lead"].set_index("LOCUS").reindex(loci["LOCUS"])
    is_confident = loci["CONFIDENT"] == 1
    columns = [
        table.numbers("#", loci["LOCUS"], "{:.0f}".format),
        table.lead_column(loci["LOCUS"], loci["LEAD_ID"], plotted or set()),
        table.texts("Nearest gene", loci["NEAREST_GENE"]),
        *table.variant_columns(leads),
        *table.effect_columns(loci["JOINT_BETA"], loci["JOINT_SE"], fit.summary["family"]),
        table.p_values("P", loci["JOINT_NEG_LOG10_P"].fillna(loci["CALIBRATED_NEG_LOG10_P"])),
        table.numbers("q-value", loci["Q_VALUE"], _probability),
        table.numbers("Confident", loci["CONFIDENT"], lambda value: "yes" if value else "no"),
        table.numbers("Signals", loci["N_SIGNALS"]),
        table.set_sizes(fit.credible, loci["LOCUS"]),
        table.numbers("Variance", loci["VARIANCE_EXPLAINED"], "{:.2%}".format),
        table.p_values("Marginal P", loci["NEG_LOG10_P"]),
        table.numbers("Stability", loci["STABILITY"], "{:.2f}".format),
    ]
    text = (
        "The frequency and the effect are those of the first allele. An effect is per copy, given the "
        "chromosome's other signals, and selection inflates it. P is the calibrated test of that effect. The "
        "q-value is the whole locus's, and the marginal P is that of a plain test."
    )
    if len(loci) < len(fit.loci):
        text += f" These are {len(loci):,} of {counted(len(fit.loci), 'locus', 'loci')}; the table of loci has all."
    if plotted is not None:
        text += " Click a heading to sort" + ", or a lead for its regional plot" * bool(plotted) + "."
    styles = np.where(is_confident, "confident", "doubtful")
    return note(text) + table.table_html(columns, plotted is not None, styles)
