"""`gwsel report`: the page of a saved fit."""

from pathlib import Path

from gwsel.results.files import Prefix, path_of
from gwsel.results.fit import load


def report(model: Prefix, out: Prefix | None = None) -> Path:
    """Write OUT.report.html from the files of the fit `model`, which is also the default `out`."""
    prefix = model if out is None else out
    load(model).save_report(prefix)
    return path_of(prefix, "report.html")
