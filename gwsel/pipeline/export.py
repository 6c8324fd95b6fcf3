"""`gwsel.export`: a model as a PGS Catalog scoring file."""

import logging
import os

from gwsel.io.paths import user_path
from gwsel.results.files import Prefix
from gwsel.results.fit import FitResult, load
from gwsel.runtime.ledger import check_inputs, will_write
from gwsel.runtime.run import running

log = logging.getLogger(__name__)


def export(
    model: FitResult | Prefix,
    out: Prefix,
    genome_build: str | None,
    name: str | None,
    trait: str | None,
    verbose: bool,
) -> None:
    with running(verbose):
        fit = model if isinstance(model, FitResult) else load(model)
        # A folder is refused when it is written to, and need not be searched.
        will_write(filter(os.path.isfile, [user_path(out)]))
        check_inputs()
        fit.export(out, genome_build=genome_build, name=name, trait=trait)
        log.info("Wrote %s variants to %s", f"{len(fit.weights):,}", out)
