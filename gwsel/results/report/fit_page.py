"""OUT.report.html, and the shorter view of a fit in a notebook."""

from gwsel.results.report import page, plots, prose
from gwsel.results.report.figure import Figure
from gwsel.results.report.genome_plots import manhattan_figure, qq_figure
from gwsel.results.report.loci_table import MOST_ROWS, loci_html
from gwsel.results.report.plots import Fit
from gwsel.results.report.region_plots import regions_html
from gwsel.results.report.sample_plots import density_figures
from gwsel.results.report.text import metric_name, paragraph

# Loci that are not confident are listed only up to this many rows.
_USUAL_ROWS, _NOTEBOOK_ROWS = 300, 10
_MOST_PAIRS = 3


def fit_page(fit: Fit) -> str:
    """It names no file and no sample."""
    summary = fit.summary
    n_rows = min(max(summary["loci"]["n_confident"], _USUAL_ROWS), MOST_ROWS)
    checks = [qq_figure(fit), *([] if fit.pcs is None else density_figures(fit.pcs, _MOST_PAIRS))]
    advice = prose.meaning_of_sets(summary)
    dialog, plotted = regions_html(fit.plot_data.get("regions", [])[:MOST_ROWS], fit.credible, advice)
    return page.document(
        f"{summary['trait']} · gwsel",
        [
            *_opening(fit),
            page.gallery(manhattan_figure(fit)),
            "<h2>Loci</h2>",
            loci_html(fit, n_rows, plotted),
            ("<h2>Credible sets</h2>" + paragraph(f"{prose.sets_found(summary)} {advice}")) * bool(advice),
            dialog,
            f"<h2>Calibration{' and ancestry' * (len(checks) > 1)}</h2>" * any(checks),
            page.gallery(*checks),
            "<h2>The model and its prediction</h2>",
            page.gallery(
                _cv_figure(fit), plots.paths_figure(fit), plots.deciles_figure(fit), plots.roc_figure(fit)
            ),
            *page.closing(summary, prose.methods(fit)),
        ],
    )


def notebook_view(fit: Fit) -> str:
    figures = page.gallery(manhattan_figure(fit), _cv_figure(fit), plots.deciles_figure(fit))
    return page.fragment([*_opening(fit), figures, loci_html(fit, _NOTEBOOK_ROWS, None)])


def _cv_figure(fit: Fit) -> Figure | None:
    """A method that fits one model has no curve."""
    return plots.cv_figure(fit) if len(fit.cv) > 1 else None


def _opening(fit: Fit) -> list[str]:
    summary, performance = fit.summary, fit.summary["out_of_fold"]
    numbers = {"samples": f"{summary['n_samples']:,}", "variants": f"{summary['n_variants']:,}"}
    if "heritability" not in summary:
        numbers["in the model"] = f"{summary['n_selected']:,}"
    numbers["confident loci"] = f"{summary['loci']['n_confident']:,}"
    if "heritability" in summary:
        numbers["heritability" + prose.interval(summary, "heritability")] = f"{summary['heritability']:.3f}"
    name = f"out-of-fold {metric_name(performance['metric'])}{prose.interval(performance, 'model')}"
    return [
        page.heading(
            summary["trait"], page.byline(f"Genome-wide model with {prose.method_name(summary)}", summary)
        ),
        page.cards(numbers | {name: f"{performance['model']:.3f}"}),
        paragraph(prose.findings(fit)),
    ]
