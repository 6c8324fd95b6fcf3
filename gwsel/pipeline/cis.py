"""`gwsel.cis`: many molecular traits, each on the variants around its gene."""

import logging
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gwsel import __version__
from gwsel.association.background import Background
from gwsel.association.covariance import covariance_bytes
from gwsel.association.kinship import Kinship, marker_count
from gwsel.association.window import permutation_bytes
from gwsel.cohort.load import Study, describe_inputs
from gwsel.cohort.model import Cohort
from gwsel.cohort.molecular import read_molecular
from gwsel.cohort.phenotypes import read_phenotypes
from gwsel.cohort.relatives import Relatives
from gwsel.cohort.structure.pcs import structure_bytes
from gwsel.cohort.structure.shared import Structure
from gwsel.cohort.subsets import listed_samples
from gwsel.errors import InputError
from gwsel.genotypes.cluster.connect import connected
from gwsel.genotypes.cluster.remote import RemoteSweep
from gwsel.io.formats import open_genotypes
from gwsel.io.predixcan import COVARIANCE_HEADER, variant_names
from gwsel.io.sample_tables import read_folds
from gwsel.io.variant_tables import read_lambdas
from gwsel.ld.genome import Genome
from gwsel.pipeline.genes import MOST_COVARIED, Block, Gene, Settings, analyse_block
from gwsel.pipeline.memory import lasso_bytes
from gwsel.results.cis import CisResult, finding, tables_of
from gwsel.results.files import Prefix, check_writable, locked, path_of
from gwsel.results.saved import FORMAT_VERSION
from gwsel.results.summary import page_line
from gwsel.runtime.allocation import MIB
from gwsel.runtime.budget import ALL_KERNELS, Need, Shape, divide, selection_bound
from gwsel.runtime.identity import Identity, fingerprint, probe
from gwsel.runtime.options.cis import CisOptions
from gwsel.runtime.processes import as_finished, process_pool
from gwsel.runtime.resources import Budget, Resources, grant, granted
from gwsel.runtime.run import provenance, running
from gwsel.runtime.state import Arrays, State, unpack_json
from gwsel.selection.folds import random_folds
from gwsel.selection.method import Recipe
from gwsel.selection.tune import check_options, methods_of

log = logging.getLogger(__name__)

# A block has up to so many genes, and so many times the variants of its first one.
_BLOCK_GENES, _BLOCK_WIDTH = 12, 1.5
# The results take this much for each weight, of which a sparse model has about so many.
_WEIGHT_BYTES, _USUAL_WEIGHTS = 500, 80
_PATH_BYTES, _LOOKAHEAD = 3 * MIB, 4


def cis(genotypes: Any, options: CisOptions, out: Prefix | None, verbose: bool) -> CisResult | None:
    """A job of several gives None, unless it is the last to end."""
    part, parts = options.batch.numbers
    if parts > 1 and out is None:
        raise InputError("the jobs of --batch need an out to share")
    with running(verbose, options) as lines, CisResult.reserve(out, lock=parts == 1):
        run = Run(genotypes, options)
        with connected(options.resources):
            work = run.prepare()
            state = _state(work.identity, out)
            done = work.finish(state, range(part - 1, len(work.blocks), parts))
        if out is None:
            return work.result(done, state, lines)
        with locked(path_of(out, "checkpoint.lock"), wait=True):
            if parts > 1 and not all(state.has(f"block-{block}") for block in range(len(work.blocks))):
                log.info("Part %d is done. The last of the %d jobs to end writes the results", part, parts)
                return None
            result = work.result(done, state, lines)
            log.info("%s", page_line(str(out)))
            result.save(out)
            state.remove()
    return result


def _state(identity: Identity, out: Prefix | None) -> State:
    """The jobs of an array share one, since a block's result does not depend on who makes it."""
    if out is None:
        return State(identity)
    check_writable(out, ["checkpoint"])
    with locked(path_of(out, "checkpoint.lock"), wait=True):
        (state := State(identity, path_of(out, "checkpoint"))).write("begun", {})
    return state


def _windows(variants: pd.DataFrame, run: "Run") -> tuple[np.ndarray, np.ndarray]:
    """The order of the variants by place, and each gene's span (genes, 2) of that order."""
    genes, species, reach = run.traits.genes, run.study.source.chromosome_set, run.options.traits.window
    codes, names = pd.factorize(species.names(variants.CHROM))
    # No position reaches the next chromosome's, and those that are unknown are in no window.
    stride = 2 * int(max(variants.POS.max(), genes.END.max()) + reach + 1)
    places = np.where(variants.POS > 0, codes * stride + variants.POS.to_numpy(np.int64), -2 * stride)
    order = np.argsort(places, kind="stable")
    homes = pd.Index(names).get_indexer(species.names(genes.CHROM.fillna("")))
    ends = genes[["POS", "END"]].fillna(0).to_numpy(np.int64) + np.array([-reach, reach + 1])
    return order, np.searchsorted(places[order], homes[:, None] * stride + ends)


class Run:
    """The inputs, checked, with the memory divided. The genotypes of a VCF have been read, and no others."""

    def __init__(self, genotypes: Any, options: CisOptions) -> None:
        check_options(fit := options.of_a_fit)
        self.options, source = options, open_genotypes(genotypes, options.genotypes)
        self.traits = read_molecular(source.samples, options.traits)
        # Samples, covariates, relatives and components are settled once, for a trait that all listed samples have.
        anyone = np.full(len(source.samples), np.nan)
        anyone[self.traits.listed] = probe(len(self.traits.listed))
        trait = source.samples[["FID", "IID"]].assign(**{"the molecular traits": anyone}).dropna()
        phenotypes = read_phenotypes(source.samples, options.traits.beside(trait))
        inputs = describe_inputs(genotypes, options.genotypes, [options.traits, options.subsets])
        self.study = Study(
            source, phenotypes, listed_samples(source, options.subsets), options.subsets, inputs, is_wide=True
        )
        if self.study.holds_predictors:
            raise InputError("a window needs genotypes with their positions, so give them as files")
        lambdas = None if options.grid.lambdas is None else read_lambdas(options.grid.lambdas)
        self.recipe = Recipe(fit, lambdas=lambdas, is_one_of_many=True)
        self.structure = Structure(self.study, options.structure, options.tuning.seed)
        self._divide_memory()

    def _divide_memory(self) -> None:
        """Each process holds a program and a block. If memory is short, there are fewer of them."""
        options, fit, shape = self.options, self.recipe.options, self.study.shape()
        sizes = np.diff(_windows(self.study.source.variants.take(self.study.variants.kept), self)[1])
        n, n_fits, n_pcs = shape.n_samples, options.tuning.n_folds + 1, options.structure.most_pcs
        widest, n_fixed = int(_BLOCK_WIDTH * sizes.max()) + marker_count(n), shape.n_covariates + n_pcs
        ratios = fit.penalty.l1_ratios
        one = Shape(n, widest, 0, n_fixed, n_fits=n_fits, n_paths=n_fits * len(ratios))
        one = replace(one, most_selected=min(widest, selection_bound(n, *ratios)))
        travelling = widest * self.study.source.encoding.row_bytes(n) + 8 * n * (n_fixed + 40)
        method = max(each.memory(one, fit) for each in methods_of(fit)) + 64 * MIB
        block = lasso_bytes(one, _LOOKAHEAD) + one.n_paths * (_PATH_BYTES + 4 * n * n_fixed)
        block += method + permutation_bytes(n, widest) + 3 * travelling
        is_dense = 0 in ratios or fit.method.method in ("bayes", "ols")
        results = _WEIGHT_BYTES * int((sizes if is_dense else sizes.clip(0, _USUAL_WEIGHTS)).sum())
        own = max(results + block, structure_bytes(shape, n_pcs), covariance_bytes(n, shape.n_variants))
        spare = granted().memory - divide(shape, Need(own)).least
        by_process = sum(ALL_KERNELS) + block + 4 * travelling
        self.processes = max(1, min(granted().threads, (spare + block) // by_process))
        if self.processes < granted().threads:
            log.info("That memory holds %d of the processes among which the genes divide", self.processes)
        grant(divide(shape, Need(own + (self.processes > 1) * (self.processes * by_process - block))))
        self.of_a_block = Resources(1, block, divided=Budget(method, spare=method, lookahead=_LOOKAHEAD))

    def prepare(self) -> "Work":
        """Read the genotypes, and find the relatives, the components and the folds."""
        study, options, tuning = self.study, self.options, self.options.tuning
        candidates = study.candidates(0)
        genotyped = study.genotyped(candidates, study.variants)
        genotyped.report()
        trait, covariates, weights = study.phenotypes[0].select(genotyped.source_samples)
        cohort = Cohort(**vars(genotyped), trait=trait, covariates=covariates, weights=weights)
        cohort = self.structure.with_pcs(self.structure.with_relatives(cohort))
        if tuning.fold_file is None:
            folds = random_folds(trait, tuning.n_folds, tuning.seed, cohort.relatives).held_out
            homes = np.repeat(range(len(folds)), list(map(len, folds)))[np.concatenate(folds).argsort()]
        else:
            homes = read_folds(tuning.fold_file, study.source.samples, cohort.source_samples)[0]
        order, spans = _windows(cohort.variants, self)
        if not np.diff(spans).any():
            raise InputError(
                f"no gene of {self.traits.source} has a variant within {options.traits.window:,} bases; "
                "are the chromosomes named alike, and the positions of one genome build?"
            )
        wide = study.widened(cohort)
        order = wide.source_variants.searchsorted(cohort.source_variants)[order]
        adjustment = Background.of_covariates(wide).adjustment
        relatives = cohort.relatives or Relatives.none(len(weights))
        markers = Kinship.of(wide, relatives, Genome.of(wide.variants).blocks, adjustment, tuning.seed).places
        if len(markers):
            log.info(
                "The samples share ancestry beyond their families, so each gene is judged beside other markers"
            )
        wide = replace(wide, variants=wide.variants.assign(NAME=variant_names(wide.variants)))
        rules = options.fine_mapping.level, options.subsets.mac, options.traits.inverse_normal
        settings = Settings(self.recipe, homes, len(markers), *rules, self.of_a_block)
        return Work(self, wide, settings, order, spans, _blocks(spans), markers)


def _blocks(spans: np.ndarray) -> list[list[int]]:
    """The genes that have variants, in groups whose windows mostly overlap."""
    blocks, reach = list[list[int]](), 0.0
    for gene in np.lexsort(spans.T[::-1]).tolist():
        if (start := spans[gene, 0]) == (stop := spans[gene, 1]):
            continue
        if stop > reach or len(blocks[-1]) == _BLOCK_GENES:
            blocks.append([])
            reach = start + _BLOCK_WIDTH * (stop - start)
        blocks[-1].append(gene)
    return blocks


@dataclass(frozen=True)
class Work:
    """The `blocks` of genes, each of which has its span of `spans` in the `order` of the cohort's variants.

    The `markers` are those of `Kinship`.
    """

    run: Run
    cohort: Cohort
    settings: Settings
    order: np.ndarray
    spans: np.ndarray
    blocks: list[list[int]]
    markers: np.ndarray

    @property
    def identity(self) -> Identity:
        cohort, traits = self.cohort, self.run.traits
        return {
            "version": __version__,
            "samples": fingerprint([cohort.samples, cohort.relatives]),
            "genotypes": fingerprint(
                [cohort.variants.drop(columns=["FREQ", "INFO"]), cohort.matrix.checksums()]
            ),
            "traits or their windows": fingerprint([traits.genes, traits.values, traits.listed, self.spans]),
            "covariates": fingerprint([cohort.given_covariates, cohort.n_pcs]),
            "options": fingerprint(replace(self.settings, resources=Resources(1, 0))),
        }

    def _block(self, number: int) -> Block:
        cohort, traits, genes = self.cohort, self.run.traits, self.blocks[number]
        first, (rows, samples) = self.spans[genes, 0].min(), cohort.matrix.packed()
        variants = np.append(self.order[first : self.spans[genes, 1].max()], self.markers)
        present = traits.listed.searchsorted(cohort.source_samples)
        own = [
            Gene(traits.genes.GENE[each], traits.values[each][present], slice(*self.spans[each] - first))
            for each in genes
        ]
        left_out: dict[str, Any] = {"matrix": None, "loadings": None, "dropped": {}}
        part = replace(cohort, variants=cohort.variants.take(variants), source_variants=variants, **left_out)
        packed = rows.store.copy(rows.index[variants])
        return Block(own, part, packed, rows.encoding, rows.n_samples, samples, self.settings)

    def _analysed(self, numbers: list[int]) -> Iterator[tuple[int, Arrays]]:
        blocks = ((number, self._block(number)) for number in numbers)
        count = min(self.run.processes, len(numbers))
        if isinstance(remote := granted().sweep, RemoteSweep):
            client = remote.client
            with client.get_executor(pure=False) as executor:
                yield from as_finished(
                    executor, analyse_block, blocks, lambda: 2 + sum(client.nthreads().values())
                )
        elif count > 1:
            with process_pool(count) as executor:
                yield from as_finished(executor, analyse_block, blocks, lambda: 1 + count)
        else:
            yield from ((number, analyse_block(block)) for number, block in blocks)

    def finish(self, state: State, numbers: range) -> dict[int, Arrays]:
        """Analyse those of the blocks that the state lacks. Unless it has a folder, their results are returned."""
        due = [number for number in numbers if state.read(f"block-{number}") is None]
        kept = dict[int, Arrays]()
        total = sum(len(self.blocks[number]) for number in numbers)
        if count := total - sum(len(self.blocks[number]) for number in due):
            log.info("Resuming after %s genes", f"{count:,}")
        for number, arrays in self._analysed(due):
            state.write(f"block-{number}", arrays)
            kept |= {} if state.folder else {number: arrays}
            before, count = count, count + len(self.blocks[number])
            if 20 * count // total > 20 * before // total:
                log.info(
                    "Analysed %s of %s genes", f"{count:,}", f"{total:,}", extra={"progress": (count, total)}
                )
        return kept

    def result(self, done: dict[int, Arrays], state: State, lines: list[str]) -> CisResult:
        cohort, genes, options = self.cohort, self.run.traits.genes, self.run.options
        notes = np.where(genes.CHROM.isna(), "no position in --genes", "no variant in its window")
        records, warnings = [{"N_VARIANTS": 0, "NOTE": note} for note in notes.tolist()], Counter[str]()
        (covariances := tempfile.SpooledTemporaryFile(16 * MIB)).write(COVARIANCE_HEADER)  # noqa: SIM115 (the result's)
        for number, block in enumerate(self.blocks):
            # A block of another job may have been damaged since.
            arrays = (
                done.pop(number, None) or state.read(f"block-{number}") or analyse_block(self._block(number))
            )
            covariances.write(arrays["covariances"].data)
            warnings.update(unpack_json(arrays["warnings"]))
            for gene, record in zip(block, unpack_json(arrays["genes"]), strict=True):
                records[gene] = record
        table, weights, credible, names = tables_of(genes, cohort.variants, records)
        if table.R2.isna().all():
            state.remove()
            raise InputError(
                f"no gene could be analysed; of {table.GENE[(gene := self.blocks[0][0])]}: {table.NOTE[gene]}"
            )
        for note, own in table.groupby("NOTE").GENE:
            warnings[
                f"No model for {own.iloc[0]}" + f" and {len(own) - 1:,} more" * (len(own) > 1) + f": {note}"
            ] = 1
        if n_dense := int((table.N_SELECTED > MOST_COVARIED).sum()):
            warnings[f"{n_dense:,} genes have over {MOST_COVARIED:,} weights, and so no covariances"] = 1
        for warning, _ in warnings.most_common(20):
            log.warning("%s", warning)
        fit = self.settings.recipe.options
        summary = {
            "format_version": FORMAT_VERSION,
            "n_samples": len(cohort.samples),
            "n_variants": len(cohort.variants),
            "n_genes": len(table),
            "n_tested": int(table.P.count()),
            "n_significant": int((table.Q_VALUE <= 0.05).sum()),
            "n_models": int((table.N_SELECTED > 0).sum()),
            "mean_r2": float(table.R2.mean()),
            "n_sets": int(table.N_SETS.sum()),
            "window": options.traits.window,
            "method": options.model.method,
            "l1_ratios": fit.penalty.l1_ratios,
            "n_folds": int(self.settings.folds.max()) + 1,
            "credible_level": self.settings.level,
            "covariates": list(cohort.covariates),
            "n_pcs": cohort.n_pcs,
            "n_related_pairs": cohort.relatives and len(cohort.relatives.pairs),
            "genome_build": options.genotypes.genome_build,
            "exclusions": cohort.exclusions,
            "provenance": provenance("cis", cohort.inputs) | {"seed": options.tuning.seed},
        }
        log.info("%s", finding(summary))
        folds = cohort.samples.assign(FOLD=self.settings.folds + 1)
        return CisResult(table, weights, credible, folds, names, covariances, summary=summary, log=lines)
