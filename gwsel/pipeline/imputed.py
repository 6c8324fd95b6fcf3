"""`gwsel.scan` with a model: from its inputs to each job's progress, and from those to the results."""

import itertools
import logging
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np

from gwsel import __version__
from gwsel.association.table import trait_counts
from gwsel.cohort.load import describe_inputs
from gwsel.cohort.subsets import EXCLUDED, VariantFilter, listed_samples, log_exclusions, nothing_left
from gwsel.errors import InputError
from gwsel.io.chromosomes import ChromosomeSet
from gwsel.io.formats import open_genotypes
from gwsel.io.formats.stream import files_of
from gwsel.io.tables import listing
from gwsel.pipeline.backgrounds import open_fits, whole_tables
from gwsel.pipeline.streaming.budget import divide
from gwsel.pipeline.streaming.digest import Digest
from gwsel.pipeline.streaming.job import StreamJob
from gwsel.pipeline.streaming.models import Model
from gwsel.pipeline.streaming.progress import Progress, has_finished
from gwsel.pipeline.streaming.reading import Reading
from gwsel.pipeline.streaming.regions import region_tables
from gwsel.pipeline.streaming.testing import UNPLACED
from gwsel.results.files import Prefix, check_writable, path_of, trait_prefix
from gwsel.results.fit import FORMAT_VERSION
from gwsel.results.lock import locked
from gwsel.results.report.genome_data import ranked_qq_data
from gwsel.results.scan import ScanResult
from gwsel.results.streamed import StreamedScan
from gwsel.runtime.budget import held_already
from gwsel.runtime.options.base import require
from gwsel.runtime.options.scan import ScanOptions
from gwsel.runtime.resources import granted
from gwsel.runtime.run import provenance, running

log = logging.getLogger(__name__)


def open_stream(genotypes: Any, options: ScanOptions) -> StreamJob:
    """Read and check all but the genotypes themselves."""
    fits, subsets = open_fits(options), options.subsets
    if not (source := open_genotypes(genotypes, options.genotypes)).paths:
        raise InputError("a scan with a model streams genotype files, and takes no array")
    lists, listed = VariantFilter(subsets), listed_samples(source, subsets)
    sizes = [
        (fit.summary["n_samples"], fit.n_columns, len(fit.summary["background"]["covariates"]))
        for fit in fits
    ]
    budget = divide(max(len(each.samples) for each in files_of(source)), sizes, held_already())
    species = {ChromosomeSet(fit.summary["background"]["chr_set"]) for fit in fits}
    if len(species) > 1 and not source.declared:
        raise InputError("the fits of --model differ in their species' chromosomes; give --chr-set")
    models = [
        Model.matched(fit.name, table, fit.summary, source.samples, listed)
        for fit, table in zip(fits, whole_tables(fits, options.trait), strict=True)
    ]
    samples = np.flatnonzero(np.bincount(np.concatenate([model.samples.kept for model in models])))
    reading = Reading(source, source.declared or species.pop(), samples, subsets, lists, budget.piece)
    job = StreamJob(models, reading, budget, options.fine_mapping)
    job.check_parts(options.stream.numbers[1], "batch", options.stream.batch)
    return job


def scan_with_model(
    genotypes: Any, options: ScanOptions, out: Prefix | None, verbose: bool
) -> ScanResult | dict[str, ScanResult]:
    """A job of several gives an empty dict, unless it is the last to end."""
    (part, parts), scratch = options.stream.numbers, None
    require(parts == 1 or out is not None, "batch", options.stream.batch, "1/1 unless there is an out")
    if out is None:
        scratch = tempfile.TemporaryDirectory(prefix="gwsel-", ignore_cleanup_errors=True)
        out = Path(scratch.name, "scan")
    with running(verbose, options) as lines, ExitStack() as stack:
        check_writable(out, [f"scan.checkpoint/{part}-of-{parts}"])
        log.info("gwsel %s, %d threads", __version__, granted().threads)
        job = open_stream(genotypes, options)
        names = [model.name for model in job.models]
        prefixes = [trait_prefix(out, names, trait) for trait in range(len(names))]
        for prefix in prefixes:
            stack.enter_context(ScanResult.reserve(prefix, lock=parts == 1))
        stack.enter_context(locked(path_of(out, f"scan.{part}-of-{parts}.lock")))
        folder, key = path_of(out, "scan.checkpoint"), job.key([__version__, options.genotypes.vcf_field])
        folders = [folder / f"{each + 1}-of-{parts}" for each in range(parts)]
        job.run(Progress(folders[part - 1], key, job.reaches), part - 1, parts)

        stack.enter_context(locked(path_of(out, "scan.checkpoint.lock"), wait=True))
        if not all(has_finished(each, key) for each in folders):
            log.info("Part %d is done. The last of the %d jobs to end writes the results", part, parts)
            return {}
        jobs, results, faults = (
            [Progress(each, key, job.reaches) for each in folders],
            dict[str, ScanResult](),
            [],
        )
        if damaged := [each.checkpoint.folder for each in jobs if not each.checkpoint.is_finished]:
            raise OSError(f"{damaged[0]} has lost some of its rows; run that part again")
        inputs = describe_inputs(genotypes, options.genotypes, [options.subsets, options.stream])
        for trait, (model, prefix) in enumerate(zip(job.models, prefixes, strict=True)):
            start, digest = len(lines), Digest.joined([each.digests[trait] for each in jobs])
            try:
                described = _described(model, digest, options, inputs)
            except InputError as error:
                faults.append(f"{model.name}: {error}" if len(names) > 1 else str(error))
                continue
            text = itertools.chain(["\t".join(digest.columns) + "\n"], *(each.rows(trait) for each in jobs))
            results[model.name] = StreamedScan.written(prefix, text, scratch, log=lines.copy(), **described)
            log.info("Wrote %s", path_of(prefix, "scan.tsv"))
            del lines[start:]
        for each in jobs:
            each.checkpoint.remove()
        with suppress(OSError):
            folder.rmdir()
    if faults:
        raise InputError("; ".join(faults))
    return results if len(names) > 1 else results[names[0]]


def _described(
    model: Model, digest: Digest, options: ScanOptions, inputs: dict[str, object]
) -> dict[str, Any]:
    """All of one trait's result but its table and its log."""
    trait, fit, counts = model.background.trait, model.summary, digest.counts
    excluded = dict(+digest.excluded)
    if not counts["n_variants"]:
        raise nothing_left("variants", excluded)
    if not counts["n_tested"]:
        raise InputError(f"the covariates explain every variant, so none can be tested for {trait.name}")
    log_exclusions("variants", excluded)
    if UNPLACED in excluded:
        known = listing([name for name in model.background.blocks if name != "X"], 5)
        log.warning("variants are tested only if their chromosomes are named like the fit's: %s", known)
    if options.subsets.exclude is not None and EXCLUDED not in excluded:
        log.warning("--exclude has dropped none of the variants")
    regions, credible = region_tables(digest)
    is_mapped = not options.fine_mapping.no_fine_mapping
    summary = {
        "format_version": FORMAT_VERSION,
        "trait": trait.name,
        "family": trait.family,
        "genome_build": options.genotypes.genome_build,
        "test": "mixed",
        **trait_counts(trait),
        **{name: counts[name] for name in ("n_variants", "n_tested", "n_genome_wide")},
        "dosages": counts["n_dosages"] > 0,
        "covariates": fit["background"]["covariates"],
        "n_pcs": fit["n_pcs"],
        "genomic_inflation": digest.inflation,
        "plain_inflation": None,
        **{name: fit["loci"][name] for name in ("correction", "kinship_model")},
        "n_regions": len(regions),
        "n_credible_sets": int(regions.N_SETS.sum()) if is_mapped else None,
        "credible_level": options.fine_mapping.credible_level if is_mapped else None,
        "exclusions": {"samples": model.samples.excluded, "variants": excluded},
        "provenance": provenance("scan", inputs) | {"fit": fit["provenance"]},
    }
    template = (
        "{trait}: of {n_tested:,} variants, {n_genome_wide:,} have P < 5e-8. Regions: {n_regions:,}"
        + "; credible sets: {n_credible_sets:,}" * is_mapped
        + ". Genomic inflation: {genomic_inflation:.3f}"
    )
    log.info("%s", template.format_map(summary))
    plots = {
        "thinned": digest.thinned(),
        "plot_data": {"qq": ranked_qq_data(counts["n_tested"], digest.ranked)},
    }
    return {"summary": summary, "regions": regions, "credible": credible if is_mapped else None, **plots}
