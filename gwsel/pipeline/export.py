"""`gwsel.export`: a model as a PGS Catalog scoring file."""

import logging

from gwsel.results.files import Prefix
from gwsel.results.fit import FitResult, load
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
        fit.export(out, genome_build=genome_build, name=name, trait=trait)
        log.info("Wrote %s variants to %s", f"{len(fit.weights):,}", out)
