"""`gwsel report`: pages and figures from saved results."""

import logging

from gwsel.errors import InputError
from gwsel.pipeline.overview import save_pages, saved_outcomes
from gwsel.results.files import Prefix, path_of
from gwsel.results.fit import load
from gwsel.results.overview import STEM, Overview
from gwsel.runtime.ledger import will_read
from gwsel.runtime.run import running

log = logging.getLogger(__name__)


def report(model: Prefix, out: Prefix, verbose: bool) -> None:
    """The page of the fit that is saved as `model`, and the overview of a run of several traits there."""
    is_fit = path_of(model, "summary.json").exists()
    if is_fit:
        with running(verbose):
            fit = load(model)
            will_read(path_of(model, suffix) for suffix in fit.suffixes())
            fit.save_report(out)
            log.info("Wrote %s", path_of(out, "report.html"))
    if not is_fit or path_of(model, f"{STEM}.tsv").exists():
        with running(verbose):
            _overview(model, out)


def _overview(model: Prefix, out: Prefix) -> None:
    if not (outcomes := saved_outcomes(model)):
        raise InputError(
            f"there is no {path_of(model, 'summary.json')}, and no trait is saved as {model}.NAME"
        )
    save_pages(Overview.of(outcomes), out, model)
