"""`gwsel.pca`: the principal components alone."""

import logging
from typing import Any

import numpy as np

from gwsel.cohort.load import open_study
from gwsel.cohort.model import Genotyped
from gwsel.cohort.relatives import Relatives, read_relatives
from gwsel.cohort.structure.king import find_relatives
from gwsel.cohort.structure.pcs import Axes, ancestry_axes, first_axes, loadings_table, structure_bytes
from gwsel.genotypes.cluster.connect import connected
from gwsel.results.files import Prefix, path_of
from gwsel.results.pca import PcaResult, finding
from gwsel.results.saved import FORMAT_VERSION
from gwsel.runtime.budget import FEW_KERNELS, Need, divide
from gwsel.runtime.options.structure import AUTO, USUAL_COUNT, ComponentOptions, PcaOptions
from gwsel.runtime.resources import grant
from gwsel.runtime.run import provenance, running

log = logging.getLogger(__name__)


def pca(genotypes: Any, options: PcaOptions, out: Prefix | None, verbose: bool) -> PcaResult:
    own = options.components
    with running(verbose, options) as lines, PcaResult.reserve(out):
        study = open_study(genotypes, options.genotypes, None, options.subsets)
        listed = read_relatives(own.structure, study.source.samples)
        shape = study.shape()
        grant(divide(shape, Need(structure_bytes(shape, own.structure.most_pcs), program=FEW_KERNELS)))
        with connected(options.resources):
            cohort = study.genotyped(study.listed)
            cohort.report()
            axes, n_ancestry = _find(cohort, own, listed)
        columns = {f"PC{number + 1}": number for number in range(len(axes.scores))}
        summary = {
            "format_version": FORMAT_VERSION,
            "n_samples": len(cohort.samples),
            "n_markers": len(axes.markers),
            "n_pcs": len(columns),
            "n_ancestry": n_ancestry,
            "variances": axes.variances.tolist(),
            "exclusions": cohort.exclusions,
            "provenance": provenance("pca", cohort.inputs) | {"seed": own.seed},
        }
        log.info("%s", finding(summary))
        pcs = cohort.samples.assign(**dict(zip(columns, axes.scores, strict=True)))
        result = PcaResult(
            pcs, loadings_table(axes, columns, study.source.variants), summary=summary, log=lines
        )
        if out is not None:
            log.info("Writing %s and %s.*", path_of(out, "pcs.tsv"), path_of(out, "pca"))
            result.save(out)
    return result


def _find(cohort: Genotyped, options: ComponentOptions, listed: Relatives | None) -> tuple[Axes, int | None]:
    """The components, and how many are ancestry if that was asked."""
    structure, seed, (n, p) = options.structure, options.seed, (len(cohort.samples), len(cohort.variants))
    if structure.pcs != AUTO:
        return first_axes(cohort, int(structure.pcs), seed), None

    def relatives() -> Relatives | None:
        if listed is None:
            return find_relatives(cohort, structure.kinship_cutoff, seed)
        return listed.among(cohort.source_samples)

    least = max(1, min(USUAL_COUNT, n - 1, p // 2))
    axes = ancestry_axes(cohort, np.zeros((0, n)), relatives, seed, least)
    return axes if axes.n_ancestry else first_axes(cohort, least, seed), axes.n_ancestry
