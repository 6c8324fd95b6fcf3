"""OUT.report.html, and the shorter view of a fit in a notebook."""

import base64
import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gwsel.report import plots, prose
from gwsel.report.figure import Figure
from gwsel.report.loci_table import loci_html
from gwsel.report.plots import Fit
from gwsel.report.text import escaped, note, signed

# Every confident locus is listed up to the first limit, and others only up to the second.
_MOST_ROWS, _USUAL_ROWS, _NOTEBOOK_ROWS = 3000, 300, 10


def _asset(suffix: str) -> str:
    return Path(__file__).with_suffix(suffix).read_text(encoding="utf-8")


def _container(parts: Iterable[str]) -> str:
    # The last two classes keep a notebook from reading dollars as formulas.
    return f'<div class="gwsel tex2jax_ignore mathjax_ignore">\n{chr(10).join(parts)}\n</div>'


def document(title: str, parts: Iterable[str]) -> str:
    """A whole page. Its policy lets a browser run the page's own script, and fetch nothing."""
    script = _asset(".js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return (
        f'<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f'<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escaped(title)}</title>\n<style>{_asset('.css')}</style>\n</head>\n"
        f"<body>\n{_container(parts)}\n<script>{script}</script>\n</body>\n</html>\n"
    )


def fragment(parts: Iterable[str]) -> str:
    """For a notebook's output cell. The style touches nothing outside it."""
    return f"<style>{_asset('.css')}</style>{_container(parts)}"


def heading(title: str, line: str) -> str:
    return f"<h1>{escaped(title)}</h1>{note(line)}"


def cards(numbers: dict[str, str]) -> str:
    """Headline figures, by what they are."""
    items = (f"<div><b>{escaped(signed(value))}</b>{escaped(name)}</div>" for name, value in numbers.items())
    return f'<div class="cards">{"".join(items)}</div>'


def gallery(*figures: Figure | None) -> str:
    items = (
        f'<figure class="{"wide" if figure.size[0] > 800 else "half"}">{figure.svg()}'
        f"<figcaption>{escaped(figure.caption)}</figcaption></figure>"
        for figure in figures
        if figure is not None
    )
    return f'<div class="gallery">{"".join(items)}</div>'


def fit_page(fit: Fit) -> str:
    """It names no file and no sample."""
    summary = fit.summary
    n_rows = min(max(summary["loci"]["n_confident"], _USUAL_ROWS), _MOST_ROWS)
    return document(
        f"{summary['trait']} · gwsel",
        [
            *_opening(fit),
            gallery(plots.manhattan_figure(fit)),
            "<h2>Loci</h2>",
            loci_html(fit, n_rows, is_sortable=True),
            "<h2>The model and its prediction</h2>",
            gallery(
                plots.cv_figure(fit),
                plots.paths_figure(fit),
                plots.deciles_figure(fit),
                plots.roc_figure(fit),
                plots.qq_figure(fit),
            ),
            "<h2>Exclusions</h2>",
            _exclusions(summary),
            "<h2>Methods</h2>",
            f'<p class="methods">{escaped(prose.methods(fit))}</p>',
        ],
    )


def notebook_view(fit: Fit) -> str:
    figures = gallery(plots.manhattan_figure(fit), plots.cv_figure(fit), plots.deciles_figure(fit))
    return fragment(
        [
            *_opening(fit),
            figures,
            loci_html(fit, _NOTEBOOK_ROWS, is_sortable=False),
        ]
    )


def _opening(fit: Fit) -> list[str]:
    summary, provenance = fit.summary, fit.summary["provenance"]
    numbers = {
        "samples": f"{summary['n_samples']:,}",
        "variants": f"{summary['n_variants']:,}",
        "in the model": f"{summary['n_selected']:,}",
        "confident loci": f"{summary['loci']['n_confident']:,}",
        f"out-of-fold {prose.metric_name(summary)}": f"{summary['out_of_fold']['model']:.3f}",
    }
    line = f"Genome-wide model with {prose.method_name(summary)} · gwsel {provenance['version']}"
    return [
        heading(summary["trait"], f"{line} · {provenance['date'][:10]}"),
        cards(numbers),
        f"<p>{escaped(prose.findings(fit))}</p>",
    ]


def _exclusions(summary: dict[str, Any]) -> str:
    tables = []
    for noun, reasons in summary["exclusions"].items():
        kept = summary[f"n_{noun}"]
        rows = {f"{noun.capitalize()} in the genotypes": kept + sum(reasons.values())}
        rows |= {f"− {reason}": count for reason, count in reasons.items()} | {"Analysed": kept}
        cells = (f'<tr><td class="text">{escaped(name)}<td>{count:,}' for name, count in rows.items())
        tables.append(f'<table class="counts">{"".join(cells)}</table>')
    return f'<div class="gallery">{"".join(tables)}</div>'
