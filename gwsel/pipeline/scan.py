"""`gwsel.scan`: a test of every variant, and the regions and credible sets of those that are significant."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gwsel.association.background import FIRST_BLOCK, X_BLOCK, testing_bytes
from gwsel.association.covariance import covariance_bytes
from gwsel.association.mixed import MixedModel, sample_background, sampled_bytes
from gwsel.association.table import scan_rows
from gwsel.cohort.load import open_study
from gwsel.cohort.model import Cohort
from gwsel.cohort.structure.pcs import structure_bytes
from gwsel.cohort.structure.shared import Structure
from gwsel.cohort.subsets import narrowed
from gwsel.errors import ConvergenceError, InputError
from gwsel.genotypes.cluster.connect import connected
from gwsel.io.chromosomes import HUMAN
from gwsel.io.genes import Genes, read_genes
from gwsel.ld.genome import Genome
from gwsel.ld.linkage import Linkage
from gwsel.ld.scaffolds import linked_blocks
from gwsel.loci.discoveries import GENOME_WIDE
from gwsel.loci.tested import Tested
from gwsel.pipeline.families import is_bred, with_families
from gwsel.pipeline.findings import PLOT_BYTES, Findings, described, peaks_among
from gwsel.pipeline.imputed import StreamedFiles
from gwsel.results.files import Prefix, path_of, trait_prefixes
from gwsel.results.scan import SavedScan, ScanResult
from gwsel.results.summary import page_line
from gwsel.results.traits import list_traits
from gwsel.runtime.budget import Need, Shape, grant_with_pcs
from gwsel.runtime.ledger import keeping_ledger
from gwsel.runtime.options.base import require
from gwsel.runtime.options.scan import ScanOptions
from gwsel.runtime.options.structure import AUTO
from gwsel.runtime.resources import granted
from gwsel.runtime.run import provenance, running

log = logging.getLogger(__name__)

# For each variant: what making a table and its regions takes, and what a finished table keeps.
_TABLE_BYTES, _KEPT_BYTES = 270, 130
# The variants that are decoded at once for their tails. In a fit, the paths have left room for them.
_TAILS_BYTES = 24 << 20


def scan(
    genotypes: Any, options: ScanOptions, out: Prefix | None, verbose: bool
) -> ScanResult | dict[str, ScanResult]:
    """A job of several gives an empty dict, unless it is the last to end."""
    is_alone, is_streamed, scratch = options.stream.numbers[1] == 1, options.stream.model is not None, None
    require(is_alone or out is not None, "batch", options.stream.batch, "1/1 unless there is an out")
    if is_streamed and out is None:
        scratch = tempfile.TemporaryDirectory(prefix="gwsel-", ignore_cleanup_errors=True)
        out = Path(scratch.name, "scan")
    results, faults = {}, []
    with running(verbose, options) as lines, ExitStack() as stack:
        stack.enter_context(ScanResult.reserve(out, lock=is_alone))
        genes = None if options.regions.genes is None else read_genes(options.regions.genes)
        source = (StreamedFiles if is_streamed else HeldCohort)(genotypes, options, genes)
        names = source.traits
        prefixes: list[Any] = [None] * len(names) if out is None else trait_prefixes(out, names)
        # Each trait's lock is an open file, so it is held only in the trait's own turn.
        for prefix in prefixes:
            with ScanResult.reserve(prefix, lock=is_alone):
                pass
        if not stack.enter_context(source.ready(out)):
            return {}
        opening = lines.copy()
        for trait, (name, prefix) in enumerate(zip(names, prefixes, strict=True)):
            start = len(lines)
            with ScanResult.reserve(prefix), ExitStack() as own:
                try:
                    result = own.enter_context(described(source.findings(trait), options, genes))
                except (InputError, ConvergenceError) as error:
                    faults.append(error.with_traceback(None))
                    continue
                # A table that was never in memory, or that would pile up with others, is left in its file.
                is_kept = prefix is None or not (is_streamed or len(names) > 1)
                if is_kept:
                    result = replace(
                        result, source=list(result.source), dropped_source=list(result.dropped_source)
                    )
                result = replace(result, log=opening + lines[start:])
                if prefix is not None:
                    log.info("%s", page_line(f"{prefix}.scan"))
                    result.save(prefix)
            if not is_kept:
                # What this run wrote is no input of it.
                with keeping_ledger():
                    saved = partial(SavedScan, Path(prefix).absolute(), scratch)
                    result = replace(result, source=saved(), dropped_source=saved("dropped_variants.tsv"))
            results[name] = result
        if out is not None and results and len(names) > 1:
            list_traits(path_of(out, "scan"), names)
    if faults:
        raise faults[0] if len(names) == 1 else InputError("; ".join(dict.fromkeys(map(str, faults))))
    return results if len(names) > 1 else results[names[0]]


class HeldCohort:
    """Genotypes that can be gone through again and again. Each trait gets its background from them."""

    def __init__(self, genotypes: Any, options: ScanOptions, genes: Genes | None) -> None:
        self.study = open_study(genotypes, options.genotypes, options.trait, options.subsets)
        if options.association.is_plain and not options.structure.pcs:
            self.study = replace(self.study, is_wide=False)
            narrowed(genotypes, self.study.source, options.subsets, self.study.source.declared or HUMAN)
        self.options, self.genes, self.traits = options, genes, self.study.traits
        self.structure = Structure(self.study, options.structure, options.association.seed)

    @contextmanager
    def ready(self, out: Prefix | None) -> Iterator[bool]:
        """The genotypes get the memory that the scan leaves."""
        structure = self.options.structure
        shape = self.study.shape(n_pcs=structure.most_pcs)
        grant_with_pcs(shape, partial(self._need, is_kept=out is None), structure.pcs == AUTO)
        with connected(self.options.resources):
            yield True

    def _need(self, shape: Shape, is_kept: bool) -> Need:
        """The stages follow each other, so the largest counts."""
        n, p, n_fixed = shape.n_samples, shape.n_variants, shape.n_covariates + shape.n_pcs
        stages = [testing_bytes(shape, granted().threads) + _TABLE_BYTES * p + _TAILS_BYTES]
        stages.append(structure_bytes(shape, self.options.structure.most_pcs))
        if not self.options.association.is_plain:
            stages.append(sampled_bytes(n, p, n_fixed) + covariance_bytes(n, p))
        return Need(max(stages) + shape.n_traits * (PLOT_BYTES + _KEPT_BYTES * p * is_kept))

    def findings(self, trait: int) -> Findings:
        cohort, seed = self.study.cohort(trait), self.options.association.seed
        if is_plain := self.options.association.is_plain:
            cohort = self.structure.with_pcs(cohort)
            model = MixedModel.of_covariates(cohort, is_plain=True)
            tests, z = model.background.test(cohort.matrix, model.blocks), np.zeros(0)
        else:
            cohort = self.structure.with_pcs(self.structure.with_relatives(cohort), unless=is_bred)
            # Relatives in other folds would put their noise into a sample's background, which deflates the test.
            model = sample_background(with_families(self.study.widened(cohort), seed), seed, cohort)
            tests, z = model.background.test_with_plain(cohort.matrix, model.blocks)
        rows, peaks = scan_rows(cohort.variants, cohort.matrix, cohort.trait, tests), []
        if (rows.P < GENOME_WIDE).any():
            tested = _tested(cohort, model, tests[0], rows.NEG_LOG10_P.to_numpy())
            peaks = peaks_among(tested, rows, self.options.regions.level, cohort.chromosome_set, self.genes)
        summary = {
            "n_variants": len(rows),
            "dosages": cohort.matrix.holds_dosages,
            "covariates": list(cohort.covariates),
            "n_pcs": cohort.n_pcs,
            **({} if is_plain else model.background.covariance_summary()),
            "exclusions": cohort.exclusions,
            "provenance": provenance("scan", cohort.inputs) | {"seed": seed},
        }
        plain = z if len(z) else None
        dropped = cohort.dropped["dropped_samples"], [cohort.dropped["dropped_variants"]]
        return Findings(
            cohort.trait, cohort.chromosome_set, lambda _: [rows], peaks, summary, *dropped, plain
        )


def _tested(cohort: Cohort, model: MixedModel, beta: np.ndarray, strength: np.ndarray) -> Tested:
    background, blocks, genome = model.background, model.blocks, Genome.of(cohort.variants)
    if len(background.scores) == FIRST_BLOCK:
        # Without scores all autosomes were tested as one block, but signals are told apart within each.
        linked = linked_blocks(
            cohort.matrix, genome, np.where(strength > -np.log10(GENOME_WIDE), strength, 0)
        )
        blocks = np.where(blocks == X_BLOCK, X_BLOCK, FIRST_BLOCK + linked)
        background = background.with_blocks(blocks.max() + 1)
    linkage = Linkage.of(cohort.matrix, genome)
    return Tested(cohort.variants, cohort.matrix, beta, strength, background, blocks, linkage)
