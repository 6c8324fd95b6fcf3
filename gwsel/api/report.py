"""`gwsel report`: the page of a saved fit."""

from pathlib import Path

from gwsel.api.result import load
from gwsel.report.files import Prefix, path_of


def report(model: Prefix, out: Prefix | None = None) -> Path:
    """Write OUT.report.html from the files of the fit `model`, which is also the default `out`."""
    prefix = model if out is None else out
    load(model).save_report(prefix)
    return path_of(prefix, "report.html")
