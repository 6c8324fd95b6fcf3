"""What every page is made of."""

import base64
import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gwsel.results.report.figure import Figure
from gwsel.results.report.text import escaped, note, paragraph, signed


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _container(parts: Iterable[str]) -> str:
    # The last two classes keep a notebook from reading dollars as formulas.
    return f'<div class="gwsel tex2jax_ignore mathjax_ignore">\n{chr(10).join(parts)}\n</div>'


def document(title: str, parts: Iterable[str]) -> str:
    """A whole page. Its policy lets a browser run the page's own script, and fetch nothing."""
    script = _asset("tables.js") + _asset("regions.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return (
        f'<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f'<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escaped(title)}</title>\n<style>{_asset('page.css')}</style>\n</head>\n"
        f"<body>\n{_container(parts)}\n<script>{script}</script>\n</body>\n</html>\n"
    )


def fragment(parts: Iterable[str]) -> str:
    """For a notebook's output cell. The style touches nothing outside it."""
    return f"<style>{_asset('page.css')}</style>{_container(parts)}"


def heading(title: str, line: str) -> str:
    return f"<h1>{escaped(title)}</h1>{note(line)}"


def cards(numbers: dict[str, str]) -> str:
    """Headline figures, by what they are."""
    items = (f"<div><b>{escaped(signed(value))}</b>{escaped(name)}</div>" for name, value in numbers.items())
    return f'<div class="cards">{"".join(items)}</div>'


def gallery(*figures: Figure | None) -> str:
    items = (
        f'<figure class="{"wide" if figure.size[0] > 800 else "half"}"><div>{figure.svg()}</div>'
        f"<figcaption>{escaped(figure.caption)}</figcaption></figure>"
        for figure in figures
        if figure is not None
    )
    return f'<div class="gallery">{"".join(items)}</div>'


def byline(what: str, summary: dict[str, Any]) -> str:
    build, provenance = summary.get("genome_build") or "not stated", summary["provenance"]
    return f"{what} · genome build {build} · gwsel {provenance['version']} · {provenance['date'][:10]}"


def labelled_rows(rows: dict[str, list[str]]) -> str:
    """Those of a table that does not sort."""
    return "".join(
        f'<tr><td class="text">{escaped(name)}' + "".join(f"<td>{escaped(cell)}" for cell in cells)
        for name, cells in rows.items()
    )


def exclusions(summary: dict[str, Any]) -> str:
    tables = []
    for noun, reasons in summary["exclusions"].items():
        kept = summary[f"n_{noun}"]
        counts = {
            f"{noun.capitalize()} in the {'table' if noun == 'rows' else 'genotypes'}": kept
            + sum(reasons.values())
        }
        counts |= {f"− {reason}": count for reason, count in reasons.items()} | {"Analysed": kept}
        rows = labelled_rows({name: [f"{count:,}"] for name, count in counts.items()})
        tables.append(f'<table class="counts">{rows}</table>')
    return f'<div class="gallery">{"".join(tables)}</div>'


def closing(summary: dict[str, Any], methods: str) -> list[str]:
    """How the page of a fit or of a scan ends."""
    return ["<h2>Exclusions</h2>", exclusions(summary), "<h2>Methods</h2>", paragraph(methods, "methods")]
