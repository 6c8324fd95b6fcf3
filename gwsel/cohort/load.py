"""From files and options to a `Cohort`, in two steps: cheap checks, then one read for all traits."""

import dataclasses
import logging
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gwsel.caching import cached_property
from gwsel.cohort.conditions import conditioned
from gwsel.cohort.model import Cohort, Genotyped
from gwsel.cohort.phenotypes import Phenotypes, read_phenotypes
from gwsel.cohort.ploidy import Ploidy
from gwsel.cohort.qc import VariantControl, mind_failures, rows_and_calls, uncalled_counts
from gwsel.cohort.subsets import CHOSEN, REGIONAL, Survivors, VariantFilter, listed_samples
from gwsel.errors import InputError
from gwsel.genotypes.counts import checksums_of
from gwsel.genotypes.encode import with_remainders
from gwsel.genotypes.matrix import DenseMatrix, Matrix, Submatrix
from gwsel.genotypes.rows import Rows, settle, with_room
from gwsel.io.formats import ArraySource, GenotypeSource, MatrixSource, open_genotypes
from gwsel.io.paths import user_path
from gwsel.kernels.encoding import Encoding
from gwsel.runtime.budget import Shape
from gwsel.runtime.options.base import flag
from gwsel.runtime.options.genotypes import GenotypeOptions, SubsetOptions, as_list
from gwsel.runtime.options.trait import TraitOptions
from gwsel.runtime.resources import granted

log = logging.getLogger(__name__)

_LEAST_SHARE_OF_POOL = 0.85
# To tell of ancestry and kinship takes so many autosomal variants, in a quarter of so many stretches of the files.
_FEWEST_OF_A_GENOME, _STRETCHES = 2000, 200
# Else ten further variants for each sample join them, within these bounds.
_FURTHER = 2000, 50_000
# A variance under this share of the mean square is rounding error.
_NO_VARIANCE = 1e-10


@dataclass(frozen=True, eq=False)
class Study:
    """Genotypes that are open, and traits that are read. `listed` is what --keep and --remove leave.

    `unwanted` has, by reason, masks of further variants of the files to leave out.
    One region tells nothing of ancestry, relatives or the rest of the genome. So if the study `is_wide`, the variants
    outside the regions of --from-bp, --to-bp and --extract range are read too, though no `cohort` has them. So are
    some of the others, if --chr and --extract leave too little of the genome.
    """

    source: GenotypeSource
    phenotypes: list[Phenotypes]
    listed: Survivors
    subsets: SubsetOptions
    inputs: dict[str, object]
    unwanted: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    is_wide: bool = False

    @cached_property
    def traits(self) -> list[str]:
        return [phenotypes.name for phenotypes in self.phenotypes]

    def candidates(self, trait: int) -> Survivors:
        """The listed samples that have the trait and its covariates. Only --mind drops more."""
        missing = self.phenotypes[trait].missing
        return self.listed.without({reason: mask[self.listed.kept] for reason, mask in missing.items()})

    def pool(self, trait: int) -> Survivors:
        """The samples in which a trait's relatives and ancestry are found.

        These are all samples with the covariates, provided that most of them have the trait. Traits can then share
        the work, and yet no trait's result depends on which others are in the run.
        """
        gaps, own = self.phenotypes[trait].gaps, self.candidates(trait)
        pool = self.listed.without({reason: mask[self.listed.kept] for reason, mask in gaps.items()})
        return pool if len(own.kept) >= _LEAST_SHARE_OF_POOL * len(pool.kept) else own

    @cached_property
    def _variants(self) -> tuple[Survivors, Survivors]:
        table = self.source.variants
        failures = VariantFilter(self.subsets, table).failures(table, self.source.chromosome_set)
        failures |= self.unwanted
        every = Survivors("variants", np.arange(len(table)), {})
        listed = every.without(failures, by_lists=True)
        general = {reason: fails for reason, fails in failures.items() if reason not in REGIONAL}
        if not self.is_wide or self.holds_predictors or not failures.keys() & {*REGIONAL, *CHOSEN}:
            return listed, listed
        genome = every.without(general, by_lists=True)
        allowed = every.without({key: general[key] for key in general if key not in CHOSEN}, by_lists=True)
        kept = np.union1d(genome.kept, self._further(genome.kept, allowed.kept))
        return listed, dataclasses.replace(genome, kept=kept) if len(kept) > len(listed.kept) else listed

    def _further(self, chosen: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """Evenly spaced autosomal ones of the `allowed` variants, if the `chosen` are too small a part of those."""
        codes, names = pd.factorize(self.source.variants.CHROM)
        is_autosome = self.source.chromosome_set.are_autosomes(names)[codes]
        chosen, allowed = chosen[is_autosome[chosen]], allowed[is_autosome[allowed]]
        stretches = np.unique(allowed.searchsorted(chosen) * _STRETCHES // max(len(allowed), 1))
        if len(chosen) >= _FEWEST_OF_A_GENOME and 4 * len(stretches) >= _STRETCHES:
            is_whole = np.ptp(codes[chosen]) or not np.ptp(codes[allowed])
            allowed = allowed[: 0 if is_whole else None]
        return allowed[:: 1 + len(allowed) // np.clip(10 * len(self.listed.kept), *_FURTHER)]

    @property
    def variants(self) -> Survivors:
        """What the lists, --chr and the ranges leave. For a VCF, finding out takes a full read."""
        return self._variants[0]

    @property
    def _genome(self) -> Survivors:
        """The variants that are read."""
        return self._variants[1]

    @property
    def further_chromosomes(self) -> list[str]:
        """Those of the variants that are read, if those are more than a cohort has."""
        is_wider = self._genome is not self.variants
        return list(self.source.variants.CHROM.take(self._genome.kept).unique()) if is_wider else []

    @property
    def holds_predictors(self) -> bool:
        source = self.source
        return isinstance(source, MatrixSource) or (
            isinstance(source, ArraySource) and not source.holds_genotypes
        )

    def genotype_bytes(self) -> int:
        """The most memory that the listed variants can take."""
        if isinstance(self.source, MatrixSource):
            return 0
        n = len(self.source.samples)
        return len(self._genome.kept) * (
            24 * n if self.holds_predictors else self.source.encoding.row_bytes(n)
        )

    def shape(self, **sizes: Any) -> Shape:
        """`sizes` add to those of the study. Its covariates are counted in the first trait that is sound."""
        own: dict[str, Any] = {"n_traits": len(self.traits)}
        own["is_quantitative"] = all(each.is_quantitative for each in self.phenotypes)
        for trait, phenotypes in enumerate(self.phenotypes if "n_covariates" not in sizes else ()):
            with suppress(InputError):
                own["n_covariates"] = phenotypes.select(self.candidates(trait).kept)[1].shape[1]
                break
        return Shape(len(self.source.samples), len(self._genome.kept), self.genotype_bytes(), **own | sizes)

    def require_one_trait(self, command: str) -> None:
        if len(self.traits) > 1:
            raise InputError(f"{command} takes one trait, but --pheno-name gives {len(self.traits)}")

    def read(self) -> None:
        """Read the genotypes that all traits need, now and not on first use."""
        if not self.holds_predictors:
            _ = self._stored if self.subsets.mind is None else self._uncalled

    def passes_made(self) -> float:
        """How often the genotypes have been swept so far, for all traits."""
        if self.holds_predictors:
            return 0.0
        rows = self._stored.rows
        return granted().work["genotype bytes swept"] / (len(rows) * rows.row_bytes)

    @cached_property
    def checksums(self) -> np.ndarray | None:
        """Those of the stored genotypes, which serve all traits. Predictors of other kinds have none."""
        return None if self.holds_predictors else checksums_of(self._stored.rows)

    def cohort(self, trait: int = 0) -> Cohort:
        """Check one trait and its covariates, read the genotypes unless that is done, and apply the QC."""
        phenotypes, candidates = self.phenotypes[trait], self.candidates(trait)
        values, covariates, weights = phenotypes.select(candidates.kept)
        genotyped = self.genotyped(candidates, self.variants)
        if len(genotyped.samples) < len(candidates.kept):
            values, covariates, weights = phenotypes.select(genotyped.source_samples)
        log.info("Trait %s: %s", values.name, phenotypes.describe(values))
        genotyped.report()
        return Cohort(**vars(genotyped), trait=values, covariates=covariates, weights=weights)

    def widened(self, cohort: Cohort) -> Cohort:
        """The cohort with the variants outside its regions too."""
        if self._genome is self.variants:
            return cohort
        wide = self.genotyped(self.candidates(self.traits.index(cohort.trait.name)))
        return dataclasses.replace(cohort, **vars(wide))

    def genotyped(self, samples: Survivors, variants: Survivors | None = None) -> Genotyped:
        """Apply --mind and the QC of some or all `variants` to some of the samples that the traits need. No log."""
        variants = variants or self._genome
        if self.holds_predictors:
            matrix, variants = _select_predictors(self.source, samples.kept, variants, self.subsets)
            columns = {"FREQ": matrix.means / 2, "INFO": np.full(matrix.n_variants, np.nan)}
        else:
            group = self._groups.get(samples.kept.tobytes())
            if self.subsets.mind is not None:
                counts = self._uncalled[:, self._rows_of(samples.kept)]
                samples = samples.without(mind_failures(counts, self.subsets.mind))
            matrix, variants, columns = self._genotypes(self._rows_of(samples.kept), group, variants)
        source = self.source
        table = source.variants.take(variants.kept).reset_index(drop=True)
        named = self.phenotypes[0].samples if self.phenotypes else source.samples
        return Genotyped(
            named[["FID", "IID"]].take(samples.kept).reset_index(drop=True),
            table.assign(**columns, PLOIDY=source.chromosome_set.ploidies(table.CHROM)),
            matrix,
            exclusions={"samples": samples.excluded, "variants": variants.excluded},
            inputs=self.inputs,
            source_samples=samples.kept,
            source_variants=variants.kept,
            sex=source.sex[samples.kept],
            chromosome_set=source.chromosome_set,
            dropped={
                "dropped_samples": samples.dropped_of(named),
                "dropped_variants": variants.dropped_of(source.variants),
            },
        )

    @cached_property
    def _stored_samples(self) -> np.ndarray:
        """The increasing positions in the source of the samples that the stored rows hold."""
        needed = np.zeros(len(self.source.samples), bool)
        needed[self.listed.kept] = not self.phenotypes
        for trait in range(len(self.phenotypes)):
            # A faulty trait fails when its own turn comes.
            with suppress(InputError):
                needed[self.pool(trait).kept] = True
        # A pass spends as long on unused samples as on the others. So it pays to copy out the needed ones: almost any
        # subset if it fits in memory, and a small one if it goes to disk.
        most = 0.95 if self.genotype_bytes() <= granted().room else 0.5
        repack = needed.mean() < most and not granted().is_remote
        return np.flatnonzero(needed) if repack else np.arange(len(needed))

    @cached_property
    def _groups(self) -> dict[bytes, int]:
        """A number for each set of samples in which dosages are summed before they are rounded, by its positions."""
        if self.source.encoding is Encoding.CALLS:
            return {}
        keys = set() if self.phenotypes else {self.listed.kept.tobytes()}
        for trait in range(len(self.phenotypes)):
            with suppress(InputError):
                keys |= {self.candidates(trait).kept.tobytes(), self.pool(trait).kept.tobytes()}
        return {key: number for number, key in enumerate(keys)}

    @cached_property
    def _stored(self) -> VariantControl:
        """The variants that are read, over all the stored samples."""
        source, samples, variants = self.source, self._stored_samples, self._genome.kept
        groups = np.zeros((len(self._groups), len(samples)), bool)
        for key, number in self._groups.items():
            groups[number, self._rows_of(np.frombuffer(key, np.int64))] = True

        def read(chosen: np.ndarray, calls: bool = False) -> Rows:
            with with_remainders(groups):
                rows = source.read(chosen, samples if len(samples) < len(source.samples) else None, calls)
            return settle(ploidy().of_carriers(rows))

        @cache
        def ploidy() -> Ploidy:
            """Only after the read, which may show the sexes."""
            return Ploidy.of(
                source.variants[["CHROM", "POS"]].take(variants), source.chromosome_set, source.sex, samples
            )

        with with_room(max(0, granted().room - 8 * len(groups) * len(variants))):
            rows, calls = rows_and_calls(source, read, variants, self.subsets)
        return VariantControl(rows, calls, np.arange(len(samples)), ploidy())

    def _rows_of(self, samples: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._stored_samples, samples)

    def _stored_of(self, listed: Survivors) -> VariantControl:
        if listed is self._genome:
            return self._stored
        return self._stored.take(np.searchsorted(self._genome.kept, listed.kept))

    @cached_property
    def _uncalled(self) -> np.ndarray:
        own = self._stored_of(self.variants)
        return uncalled_counts(own.rows, own.calls, own.ploidy)

    def _genotypes(
        self, samples: np.ndarray, group: int | None, listed: Survivors
    ) -> tuple[Matrix, Survivors, dict[str, np.ndarray]]:
        """The `listed` variants that pass, and their FREQ and INFO. `samples` are positions in the stored rows."""
        control = dataclasses.replace(self._stored_of(listed), samples=samples, group=group)
        tally, failures = control.run(self.subsets)
        variants = listed.without(failures)
        kept = np.searchsorted(listed.kept, variants.kept)
        return (
            control.matrix(tally, kept),
            variants,
            {name: column[kept] for name, column in control.columns(tally).items()},
        )


def _select_predictors(
    source: GenotypeSource, samples: np.ndarray, listed: Survivors, subsets: SubsetOptions
) -> tuple[Matrix, Survivors]:
    """The `listed` columns that vary among `samples`, which are increasing positions.

    Predictors are used as they are: an array that holds more than calls, or a `Matrix`.
    """
    cause = (
        "the array holds more than 0, 1, 2 and NaN"
        if isinstance(source, ArraySource)
        else "a Matrix is used as it is"
    )
    for name in ("mind", "geno", "hwe", "mach_r2_filter", "maf"):
        if getattr(subsets, name) is not None:
            raise InputError(f"{flag(name)} needs genotypes, but {cause}")
    if isinstance(source, MatrixSource):
        return _of_matrix(source.matrix, samples, listed)
    assert isinstance(source, ArraySource)
    values = _subset(source.values, samples, listed.kept)
    lowest, highest = _column_ranges(values)
    for column in listed.kept[np.isinf(lowest) | np.isinf(highest)][:1]:
        raise InputError(f"column {source.variants.ID[column]} of the array holds an infinite value")
    varies = lowest < highest
    variants = listed.without({"does not vary": ~varies})
    values = _subset(values, np.arange(len(samples)), np.flatnonzero(varies))
    return DenseMatrix.of(values), variants


def _of_matrix(whole: Matrix, samples: np.ndarray, listed: Survivors) -> tuple[Matrix, Survivors]:
    weights = np.zeros((1, whole.n_samples))
    weights[0, samples] = 1 / len(samples)
    shifts, squares = (whole.tdot(weights, power, np.float64)[0] for power in (1, 2))
    varies = squares - shifts**2 > _NO_VARIANCE * squares
    variants = listed.without({"does not vary": ~varies[listed.kept]})
    kept = variants.kept
    if len(samples) < whole.n_samples:
        return Submatrix(whole, kept, samples, (whole.means + shifts)[kept]), variants
    return whole if len(kept) == whole.n_variants else whole.take(kept), variants


def _subset(values: Any, rows: np.ndarray, columns: np.ndarray) -> Any:
    """Index a NumPy or Dask array by increasing positions, without a copy where they are all."""
    values = values if len(columns) == values.shape[1] else values[:, columns]
    return values if len(rows) == values.shape[0] else values[rows]


def _column_ranges(values: Any) -> np.ndarray:
    """(2, p): the least and the greatest of each column, or NaN where all are missing."""

    def ranges(block: np.ndarray) -> np.ndarray:
        return np.array([np.fmin.reduce(block), np.fmax.reduce(block)], float)

    if isinstance(values, np.ndarray):
        return ranges(values)
    blocks = values.map_blocks(ranges, chunks=((2,) * values.numblocks[0], values.chunks[1]), dtype=float)
    return ranges(blocks.compute())


def open_study(
    genotypes: Any,
    formats: GenotypeOptions,
    traits: TraitOptions | None,
    subsets: SubsetOptions,
) -> Study:
    """Read and check all but the genotypes themselves. `genotypes` is as for `open_genotypes`."""
    source = open_genotypes(genotypes, formats)
    phenotypes = read_phenotypes(source.samples, traits) if traits else []
    # These are read later, which for a VCF is after the long work.
    lists = subsets.extract, subsets.exclude, subsets.extract_range, subsets.exclude_range
    for path in (path for each in lists for path in as_list(each)):
        if isinstance(path, Path) and not path.exists():
            raise InputError(f"{path}: No such file or directory")
    inputs = describe_inputs(genotypes, formats, [traits, subsets] if traits else [subsets])
    listed = listed_samples(source, subsets)
    return Study(source, conditioned(phenotypes, source), listed, subsets, inputs, is_wide=bool(phenotypes))


def describe_inputs(genotypes: Any, formats: GenotypeOptions, groups: list[Any]) -> dict[str, object]:
    """The inputs, for the summary. Data given in place of a file is only described, since it can hold samples' IDs."""
    given = {"genotypes": genotypes} | vars(formats)
    inputs = {name: _describe(value) for name, value in given.items() if value is not None}
    for group in groups:
        for field in dataclasses.fields(group):
            if (value := getattr(group, field.name)) is not None:
                is_data = field.metadata.get("metavar") == "FILE" and not all(map(_is_path, as_list(value)))
                inputs[field.name] = _kind_and_size(value) if is_data else _describe(value)
    return inputs


def _is_path(value: Any) -> bool:
    return isinstance(value, os.PathLike) or (isinstance(value, str) and os.path.exists(user_path(value)))  # noqa: PTH110


def _describe(value: Any) -> object:
    """Paths, numbers and short lists as they are, and anything else by its type and size."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, list | tuple | range) and len(value) <= 100:
        return [_describe(item) for item in value]
    return _kind_and_size(value)


def _kind_and_size(value: Any) -> str:
    shape = getattr(value, "shape", (len(value),) if hasattr(value, "__len__") else ())
    return f"{type(value).__name__} of shape {tuple(shape)}"
