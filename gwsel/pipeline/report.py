"""`gwsel report`: pages and figures from saved results."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from gwsel.errors import InputError
from gwsel.pipeline.overview import save_pages
from gwsel.results.files import SUMMARY, Prefix, check_writable, path_of
from gwsel.results.fit import load
from gwsel.results.overview import STEM, Overview
from gwsel.results.report.figure import Figure
from gwsel.results.traits import is_run, saved_outcomes
from gwsel.runtime.run import running

log = logging.getLogger(__name__)

_PLOTS = ("manhattan", "qq", "components", "cv", "paths", "deciles", "roc")


def report(model: Prefix, out: Prefix, kind: str | None, loci: Sequence[int], verbose: bool) -> None:
    """The page of the fit that is saved as `model`, and the overview of a run of several traits there.

    Their figures are also saved as files of this `kind`, with the regional plots of the `loci`.
    """
    is_fit = not is_run(model)
    if loci and not (kind and is_fit):
        raise InputError("--locus needs --figures, and the fit of one trait as --model")
    if is_fit:
        with running(verbose):
            _report_fit(model, out, kind, loci)
    if not is_fit or path_of(model, f"{STEM}.tsv").exists():
        with running(verbose):
            _report_traits(model, out, kind)


def _report_fit(model: Prefix, out: Prefix, kind: str | None, loci: Sequence[int]) -> None:
    fit = load(model)
    try:
        figures = {f"locus-{locus}": fit.plot_locus(locus) for locus in loci}
        fit.save_report(out)
    except InputError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        # A stranger's model may hold anything, whatever its digests say.
        names = " or ".join(str(path_of(model, suffix)) for suffix in ("plots.json", SUMMARY))
        raise InputError(f"cannot draw the page: {names} is not as gwsel wrote it ({error!r})") from None
    for name in _PLOTS if kind else ():
        # Not every fit has every plot.
        with suppress(InputError):
            figures[name] = getattr(fit, f"plot_{name}")()
    log.info("Wrote %s", path_of(out, "report.html"))
    _save_figures(figures, out, kind)


def _report_traits(model: Prefix, out: Prefix, kind: str | None) -> None:
    save_pages(overview := Overview.of(saved_outcomes(model, unlisted=True)), out, model)
    if kind and len(overview.loci):
        _save_figures({STEM: overview.plot_loci()}, out, kind)


def _save_figures(figures: dict[str, Figure], out: Prefix, kind: str | None) -> None:
    check_writable(out, (f"{name}.{kind}" for name in figures))
    for name, figure in figures.items():
        figure.save(path := path_of(out, f"{name}.{kind}"))
        log.info("Wrote %s", path)
