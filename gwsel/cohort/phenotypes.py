"""Traits, covariates and weights: read for all samples of the file, then selected for the analysed ones."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gwsel.cohort.coding import case_status, covariate_values, trait_values, two_classes
from gwsel.cohort.covariates import Covariate, design, require_full_rank
from gwsel.cohort.model import Trait
from gwsel.errors import InputError
from gwsel.io.sample_ids import Ids, genotype_source
from gwsel.io.sample_tables import SampleTable, read_sample_table
from gwsel.io.tables import frame_table, is_path, listing, positions
from gwsel.options.trait import TraitOptions

log = logging.getLogger(__name__)

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Phenotypes:
    """One trait with its covariates and weights, over all samples of the genotype file.

    `samples` has FID and IID as outputs should spell them. The trait's column is first read by `missing`
    or `select`, so that a fault in it spares the other traits.
    """

    name: str
    samples: pd.DataFrame
    options: TraitOptions
    traits: SampleTable
    covariates: list[Covariate]
    weights: np.ndarray
    gaps: dict[str, np.ndarray]

    @cached_property
    def missing(self) -> dict[str, np.ndarray]:
        """{reason: mask of samples that cannot be analysed}; each has only the first reason that applies."""
        trait = self._trait
        reasons = {
            "not in the phenotype table": self.traits.rows < 0,
            "missing trait": np.isnan(trait.values),
        }
        if trait.event is not None:
            reasons["missing event"] = np.isnan(trait.event)
        left, missing = np.ones(len(self.samples), bool), {}
        for reason, mask in (reasons | self.gaps).items():
            missing[reason] = mask & left
            left &= ~mask
        if not left.any():
            counts = ", ".join(f"{reason}: {mask.sum()}" for reason, mask in missing.items() if mask.any())
            raise InputError(
                f"{self.traits.table.source}: no sample can be analysed for {self.name} ({counts})"
            )
        return missing

    def select(self, analysed: np.ndarray) -> tuple[Trait, pd.DataFrame, np.ndarray]:
        """Trait, covariate terms and weights of `analysed`: indices of samples that are not `missing`."""
        whole = self._trait
        if not len(analysed):
            raise InputError(f"no sample with a value of {self.name} is left after the sample filters")
        event = None if whole.event is None else whole.event[analysed]
        trait = replace(whole, values=whole.values[analysed], event=event)
        self._require_variation(trait)
        terms = design(self.covariates, analysed)
        if self.covariates:
            require_full_rank(terms, self.covariates[0].source, self.name, trait.values)
        if self.options.inverse_normal and trait.family == "gaussian":
            trait = replace(trait, values=inverse_normal(trait.values))
        weights = self.weights[analysed]
        return trait, terms, weights / weights.mean()

    @cached_property
    def _trait(self) -> Trait:
        """The coding is judged on the whole column, so that it does not change with the samples analysed."""
        table, family, event = self.traits.table, self.options.family, None
        minus_nine = not self.options.no_input_missing_phenotype
        values = trait_values(table, self.name, minus_nine)
        if self.options.event_name:
            table.refuse(values < 0, self.name, "but a time to event cannot be negative")
            event = two_classes(trait_values(table, self.options.event_name, minus_nine))
            if event is None:
                raise InputError(
                    f"{table.source}: {self.options.event_name} must be 0/1 or 1/2, the higher for an event"
                )
            event = self.traits.by_sample(event)
        elif family != "gaussian" and (status := case_status(table, self.name, values, family)) is not None:
            values, family = status, family or "binomial"
        return Trait(self.name, family or "gaussian", self.traits.by_sample(values), event)

    def _require_variation(self, trait: Trait) -> None:
        where, among = self.traits.table.source, f"among the {len(trait.values)} analysed samples"
        if trait.event is not None and not trait.event.any():
            raise InputError(f"{where}: {self.options.event_name} has no event {among}")
        if trait.values.min() == trait.values.max():
            fault = "is constant" + (
                ", with only one class," if trait.family in ("binomial", "hinge") else ""
            )
            raise InputError(f"{where}: the trait {self.name} {fault} {among}")

    def describe(self, trait: Trait) -> str:
        n, family = len(trait.values), trait.family + ("" if self.options.family else " (from its values)")
        if trait.event is not None:
            return f"{family}, {trait.event.sum():.0f} events in {n} samples"
        if trait.family == "gaussian":
            return f"{family}, {n} samples" + (
                ", inverse-normal transformed" if self.options.inverse_normal else ""
            )
        return f"{family}, {trait.values.sum():.0f} cases and {n - trait.values.sum():.0f} controls"


def read_phenotypes(samples: pd.DataFrame, options: TraitOptions) -> list[Phenotypes]:
    """One `Phenotypes` for each trait that `options` names. `samples` is the genotype file's table."""
    traits, covar = _read_tables(samples, options)
    covar_names = _columns(covar, options.covar_name) if covar and options.covar_name else []
    reserved = _columns(traits, options.event_name) if options.event_name else []
    names = _trait_names(traits, options.pheno_name, reserved + (covar_names if covar is traits else []))
    outcomes = {name.casefold() for name in names + reserved}
    for name in (name for name in covar_names if name.casefold() in outcomes):
        raise InputError(f"{name} cannot be both the trait and a covariate")
    if covar and not options.covar_name:
        covar_names = [name for name in covar.names if name.casefold() not in outcomes]
        if not covar_names:
            raise InputError(f"{covar.table.source} has no covariate beside the traits; give --covar-name")
    covariates, gaps = _read_covariates(covar, covar_names, options)
    weights = np.ones(len(samples))
    if options.sample_weights is not None:
        weights = _read_weights(options.sample_weights, samples)
        gaps |= {"missing weight": np.isnan(weights), "zero weight": weights == 0}
    ids = _output_ids(samples, traits)
    return [Phenotypes(name, ids, options, traits, covariates, weights, gaps) for name in names]


def inverse_normal(values: np.ndarray) -> np.ndarray:
    """Normal quantiles of (rank - 1/2) / n, ties at their mean rank, as `plink2 --quantile-normalize`."""
    from scipy.special import ndtri

    return ndtri((pd.Series(values).rank().to_numpy() - 0.5) / len(values))


def _read_tables(samples: pd.DataFrame, options: TraitOptions) -> tuple[SampleTable, SampleTable | None]:
    """The tables of traits and of covariates, which may be one object."""
    pheno, covar = options.pheno, options.covar
    same = pheno is covar or (is_path(pheno) and is_path(covar) and Path(pheno) == Path(covar))
    # As in PLINK 2, --covar-name without --covar looks in the table of traits.
    shared = pheno is not None and (same or (covar is None and bool(options.covar_name)))

    def read(source: Any, what: str, *wanted: Names) -> SampleTable:
        if not all(wanted) or any(map(_is_all, wanted)):
            return read_sample_table(source, samples, what)
        return read_sample_table(
            source, samples, what, lambda columns: [n for names in wanted for n in _expand(names, columns)]
        )

    if pheno is None:
        traits = _genotype_file_trait(samples)
    else:
        event = [options.event_name] if options.event_name else []
        traits = read(pheno, "pheno", options.pheno_name, *event, *([options.covar_name] if shared else []))
    if covar is None and not shared:
        if options.covar_name or options.categorical:
            raise InputError("--covar-name and --categorical need a table of covariates; give --covar")
        return traits, None
    return traits, traits if shared else read(covar, "covar", options.covar_name)


def _genotype_file_trait(samples: pd.DataFrame) -> SampleTable:
    source = genotype_source(samples)
    if "PHENO" not in samples or samples["PHENO"].isin(["-9", "0", "NA", ""]).all():
        raise InputError(f"there is no trait in {source}; give --pheno")
    rows = np.arange(len(samples))
    table = replace(frame_table(samples[["PHENO"]], source), lines=rows + 1, line_word="sample")
    return SampleTable(table, ["PHENO"], Ids.of(samples), rows)


def _is_all(names: Names) -> bool:
    return names is not None and ([names] if isinstance(names, str) else list(names)) == ["all"]


def _expand(names: Names, columns: list[str]) -> list[str]:
    """Spell out lists (A,B) and ranges of columns (PC1-PC10), except where a column has that very name."""
    expanded = []
    for item in [names] if isinstance(names, str) else map(str, names or ()):
        for name in [item] if positions(columns, item) else filter(None, map(str.strip, item.split(","))):
            first, last = (positions(columns, end) for end in name.partition("-")[::2])
            is_range = not positions(columns, name) and "-" in name and first and last and first <= last
            expanded += columns[first[0] : last[0] + 1] if is_range else [name]
    return expanded


def _columns(table: SampleTable, names: Names) -> list[str]:
    """The table's own spelling of `names`, each once."""
    if _is_all(names) and "all" not in table.names:
        return table.names
    columns = table.table.columns
    return list(dict.fromkeys(columns[table.table.position(name)] for name in _expand(names, columns)))


def _trait_names(traits: SampleTable, wanted: Names, reserved: list[str]) -> list[str]:
    names = _columns(traits, wanted or "all")
    if not wanted or _is_all(wanted):
        names = [name for name in names if name not in reserved]
    if not names:
        raise InputError(f"{traits.table.source} has no trait column")
    if not wanted and len(names) > 1:
        raise InputError(
            f"{traits.table.source} has {len(names)} traits ({listing(names)}); "
            "choose with --pheno-name NAME or all"
        )
    return names


def _read_covariates(
    covar: SampleTable | None, names: list[str], options: TraitOptions
) -> tuple[list[Covariate], dict[str, np.ndarray]]:
    if covar is None:
        return [], {}
    table = covar.table
    declared = _columns(covar, options.categorical)
    if isinstance(frame := options.pheno if options.covar is None else options.covar, pd.DataFrame):
        declared = [*declared, *map(str, frame.select_dtypes("category").columns)]
    covariates, incomplete = [], np.zeros(len(covar.rows), bool)
    for name in names:
        values, levels = covariate_values(
            table, name, name in declared, not options.no_input_missing_phenotype
        )
        if np.isnan(values).all():
            raise InputError(
                f"{table.source}: covariate {name} has no values; leave it out with --covar-name"
            )
        covariates.append(Covariate(name, table.source, covar.by_sample(values), levels))
        incomplete |= np.isnan(covariates[-1].values)
    log.info("Covariates: %s", listing([c.name + (" (categorical)" if c.levels else "") for c in covariates]))
    return covariates, {"not in the covariate table": covar.rows < 0, "missing covariate": incomplete}


def _read_weights(source: Any, samples: pd.DataFrame) -> np.ndarray:
    table = read_sample_table(source, samples, "weight")
    name = table.value_column("WEIGHT")
    weights = table.table.numbers(name)
    weights[weights == -9] = np.nan
    table.table.refuse(weights < 0, name, "but a weight cannot be negative")
    return table.by_sample(weights)


def _output_ids(samples: pd.DataFrame, traits: SampleTable) -> pd.DataFrame:
    """A genotype file without family IDs takes the table's FID and IID, and FID 0 where it gives none."""
    ids = Ids.of(samples)
    fid, iid = np.full(len(samples), "0", object) if ids.fid is None else ids.fid, ids.iid
    if ids.fid is None and traits.ids.fid is not None:
        fid = np.where(traits.rows >= 0, traits.ids.fid[traits.rows], fid)
        iid = np.where(traits.rows >= 0, traits.ids.iid[traits.rows], iid)
    return samples.assign(FID=fid, IID=iid)
