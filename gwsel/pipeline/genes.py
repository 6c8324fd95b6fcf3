"""The test, the model and the credible sets of each gene. A block of genes carries all it needs to any process."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from gwsel.association.window import WindowTest, excess_of_relatives, window_test
from gwsel.caching import cached_property
from gwsel.cohort.model import Cohort, Trait
from gwsel.cohort.phenotypes import inverse_normal
from gwsel.errors import ConvergenceError, InputError
from gwsel.genotypes.encoded import EncodedMatrix
from gwsel.genotypes.passes import Pass
from gwsel.genotypes.rows import Rows
from gwsel.genotypes.segments import MemorySegment
from gwsel.io.predixcan import covariance_rows
from gwsel.kernels.encoding import Encoding
from gwsel.loci.credible import RegionMapper
from gwsel.models.adjustment import Adjustment
from gwsel.models.path_solver import PathSolver
from gwsel.models.problem import Training
from gwsel.runtime.log import muted
from gwsel.runtime.resources import Resources, using
from gwsel.runtime.state import Arrays, pack_json
from gwsel.selection.choice import Choice, Validation
from gwsel.selection.folds import Folds
from gwsel.selection.method import Recipe, Task
from gwsel.selection.tune import check_size, search

# A gene with more weights than this gets no covariances, whose rows grow with the square.
MOST_COVARIED = 1000
# Only a gene of a smaller p-value is fine-mapped.
_MAPPED = np.log(0.05)
# Beyond its covariates, a gene needs this many samples, and this share of its variance.
_FEWEST_FREE, _LEAST_LEFT = 10, 1e-12


@dataclass(frozen=True)
class Gene:
    """`values` cover the cohort's samples, with NaN for missing. `window` is a span of its block's variants."""

    name: str
    values: np.ndarray
    window: slice


@dataclass(frozen=True)
class Settings:
    """What all genes share. `folds` (n,) has each sample's fold, and `level` is that of the credible sets.

    The last `n_markers` variants of each block are the same ones, from all over the genome.
    """

    recipe: Recipe
    folds: np.ndarray
    n_markers: int
    level: float | None
    mac: float
    inverse_normal: bool
    resources: Resources


@dataclass(frozen=True)
class Block:
    """Neighbouring `genes`, and the `cohort` of their variants, whose `source_variants` are their places in the study.

    Its matrix travels as the `packed` rows of `n_stored` samples, of which it has those at `samples`.
    """

    genes: list[Gene]
    cohort: Cohort
    packed: np.ndarray
    encoding: Encoding
    n_stored: int
    samples: np.ndarray
    settings: Settings

    @cached_property
    def rows(self) -> Rows:
        (segment := MemorySegment(*self.packed.shape)).write(0, self.packed)
        return Rows.of(self.encoding, self.n_stored, segment)


def analyse_block(block: Block) -> Arrays:
    """JSON with the `warnings` and a record for each of the `genes`, and the gzipped rows of their `covariances`."""
    records: list[dict[str, Any]] = [{} for _ in block.genes]
    alike, covariances = defaultdict[bytes, list[int]](list), [b""] * len(records)
    for place, gene in enumerate(block.genes):
        alike[np.isnan(gene.values).tobytes()].append(place)
    with (
        threadpool_limits(1),
        using(replace(block.settings.resources, sweep=_sweep_at_once)),
        muted() as warnings,
    ):
        for places in alike.values():
            samples = _Samples(block, np.flatnonzero(~np.isnan(block.genes[places[0]].values)))
            for place in places:
                try:
                    covariances[place] = samples.analyse(block.genes[place], records[place])
                except MemoryError:
                    raise
                except Exception as error:
                    is_plain = isinstance(error, InputError | ConvergenceError)
                    records[place]["NOTE"] = str(error) if is_plain else repr(error)
    text = np.frombuffer(b"".join(covariances), np.uint8)
    return {"genes": pack_json(records), "warnings": pack_json(warnings), "covariances": text}


def _sweep_at_once(passes: Sequence[Pass]) -> list[np.ndarray]:
    """A window is in memory, and its pass takes less time than a graph of tasks does."""
    return [each.task(each.rows.fetch(slice(None)).addresses, *each.per_variant) for each in passes]


class _Samples:
    """A block among the samples that are `present` for some of its genes, which share the work on the covariates."""

    def __init__(self, block: Block, present: np.ndarray) -> None:
        self.block, self.present, self.settings = block, present, block.settings

    @cached_property
    def cohort(self) -> Cohort:
        whole, present = self.block.cohort, self.present
        matrix = EncodedMatrix.of(self.block.rows, self.block.samples[present])
        return replace(
            whole,
            matrix=matrix,
            samples=whole.samples.take(present),
            source_samples=whole.source_samples[present],
            sex=whole.sex[present],
            trait=replace(whole.trait, values=whole.trait.values[present]),
            covariates=whole.covariates.take(present),
            weights=whole.weights[present],
            relatives=whole.relatives and whole.relatives.among(present),
        )

    @cached_property
    def validation(self) -> Validation:
        labels, folds = np.unique(self.settings.folds[self.present], return_inverse=True)
        if len(labels) < 2:
            raise InputError("all its samples are in one fold")
        return Validation.of(self.cohort, Folds.of(folds))

    @cached_property
    def information(self) -> np.ndarray:
        """NaN for a variant that the covariates explain, or that is too rare among these samples."""
        full, matrix = self.validation.full, self.cohort.matrix
        minor = np.minimum(matrix.means, 2 - matrix.means) * (matrix.n_samples - matrix.n_missing)
        information = Adjustment.at(full.fixed, full.null).scores(matrix).information
        return np.where((minor.round(6) >= self.settings.mac) & (full.deviations > 0), information, np.nan)

    def _excess(self, full: Training, window: pd.DataFrame) -> float:
        """The factor by which kinship raises the variance of a score. Wide kinship shows in markers far away."""
        excess, whole = excess_of_relatives(full.null.residual, self.cohort.relatives), self.cohort.variants
        if not (count := self.settings.n_markers):
            return excess
        markers = len(whole) - count + np.flatnonzero(~np.isnan(self.information[-count:]))
        is_far = whole.CHROM.to_numpy()[markers] != window.CHROM.iloc[0]
        markers = markers[is_far if is_far.any() else ~whole.index[markers].isin(window.index)]
        (score,) = self.cohort.matrix.take(markers).tdot(full.null.residual[None])
        shares = score**2 / self.information[markers] / (2 * full.null.loss)
        return max(excess, full.freedom * shares.sum() / max(len(markers), 1))

    def analyse(self, gene: Gene, record: dict[str, Any]) -> bytes:
        """Fill the `record` step by step, so that a failure spares what came before. Returns the covariances."""
        settings, values = self.settings, gene.values[self.present]
        record["N"] = len(values)
        if len(values) <= self.block.cohort.covariates.shape[1] + _FEWEST_FREE:
            raise InputError("too few samples have a value")
        if not np.ptp(values):
            raise InputError("the trait is constant")
        variants = gene.window.start + np.flatnonzero(~np.isnan(self.information[gene.window]))
        record["N_VARIANTS"] = len(variants)
        if not len(variants):
            raise InputError("no variant in its window")
        trait = Trait(gene.name, "gaussian", inverse_normal(values) if settings.inverse_normal else values)
        matrix, whole = self.cohort.matrix.take(variants), self.cohort
        places, table = whole.source_variants[variants], whole.variants.take(variants)
        cohort = replace(whole, matrix=matrix, variants=table, source_variants=places, trait=trait)
        trainings = [each.part(variants, matrix, trait) for each in self.validation.trainings]
        if (full := trainings[-1]).null.loss < _LEAST_LEFT * full.unit**2:
            raise InputError("the covariates explain the trait")

        (score,) = matrix.tdot(full.null.residual[None])
        slopes, per_copy = score / self.information[variants], cohort.per_copy(slice(None))
        shares = score * slopes / (2 * full.null.loss) / self._excess(full, table)
        seeds = [settings.recipe.options.tuning.seed, zlib.crc32(ascii(gene.name).encode())]
        assert isinstance(matrix, EncodedMatrix)
        test = window_test(full, shares, matrix.distinct.variants, np.random.default_rng(seeds))
        record.update(log_p=test.log_p, lead=places[test.lead], LEAD_BETA=(slopes * per_copy)[test.lead])
        if settings.level is not None and test.log_p < _MAPPED:
            record["sets"] = _sets(full, test, settings.level, places)

        check_size(settings.recipe.options, cohort)
        validation, factors = replace(self.validation, trainings=trainings), [np.ones(len(variants))]
        choice = search(Task(cohort, validation, factors * len(trainings), {}, settings.recipe, PathSolver()))
        model, loss = choice.solution.estimate(), validation.average(choice.step.losses)[0]
        record.update(R2=_honest_r2(choice), N_SELECTED=len(model.beta), LAMBDA=choice.step.lam, CV_LOSS=loss)
        record.update(weighted=places[model.variants], beta=model.beta * per_copy[model.variants])
        if not 0 < len(model.beta) <= MOST_COVARIED:
            return b""
        copies = matrix.decode(model.variants, np.float32) / per_copy[model.variants][:, None]
        names = table.NAME.to_numpy()[model.variants]
        return covariance_rows(gene.name, names, copies @ copies.T / (len(values) - 1))


def _sets(full: Training, test: WindowTest, level: float, places: np.ndarray) -> list[list[Any]]:
    """For each variant of each credible set: its set, its place in the study, its PIP, and the set's figures."""
    mapper = RegionMapper(full.matrix, Adjustment.at(full.fixed, full.null), test.z, np.array([test.lead]))
    found = mapper.map(np.arange(len(places)), 1 / len(places), level)
    return [
        [number, places[variant], found.pip[variant], len(each.variants), each.purity, each.coverage]
        for number, each in enumerate(found.sets)
        for variant in each.variants
    ]


def _honest_r2(choice: Choice) -> float:
    """The share of the covariates' held-out loss that the model saves, each fold at the step that the others choose."""
    validation, losses = choice.validation, choice.step.losses
    if choice.curve.rule == "min":
        steps = np.array([step.losses for curve in choice.curves for step in curve.steps])
        votes = np.vstack([curve.votes() for curve in choice.curves])
        losses = steps[validation.chosen_by_others(votes)[:-1], np.arange(len(losses))]
    alone = validation.losses([training.null.eta for training in validation.trainings])
    return float(1 - losses @ validation.sizes / (alone @ validation.sizes))
