"""Traits, covariates and weights: read for all samples of the file, then selected for the analysed ones."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gwsel.caching import cached_property
from gwsel.cohort.coding import Codes, case_status, covariate_values, distinct, trait_values, two_classes
from gwsel.cohort.covariates import Covariate, design
from gwsel.cohort.model import Trait
from gwsel.errors import InputError
from gwsel.io.sample_ids import Ids, genotype_source
from gwsel.io.sample_tables import SampleTable, read_sample_table
from gwsel.io.tables import Keep, frame_table, is_path, listing, positions
from gwsel.runtime.options.registry import FAMILIES
from gwsel.runtime.options.trait import TraitOptions

log = logging.getLogger(__name__)

# A table with more columns has several traits, which need not be read to say so.
_FEW_COLUMNS = 30
Names = str | Sequence[str] | None
Column = tuple[SampleTable, str]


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
    _said: set[str] = field(default_factory=set)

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

    @property
    def is_quantitative(self) -> bool:
        """A faulty trait counts as such, since it will never be fitted."""
        with suppress(InputError):
            return self._trait.kind == "quantitative"
        return True

    def select(self, analysed: np.ndarray) -> tuple[Trait, pd.DataFrame, np.ndarray]:
        """Trait, covariate terms and weights of `analysed`: indices of samples that are not `missing`."""
        whole = self._trait
        if not len(analysed):
            raise InputError(f"no sample with a value of {self.name} is left after the sample filters")
        event = None if whole.event is None else whole.event[analysed]
        trait = replace(whole, values=whole.values[analysed], event=event)
        self._require_variation(trait)
        terms, notes = design(self.covariates, analysed, trait)
        for note in (note for note in notes if note not in self._said):
            log.warning("In the samples of %s, %s", self.name, note)
        self._said.update(notes)
        if self.options.inverse_normal and trait.kind == "quantitative":
            trait = replace(trait, values=inverse_normal(trait.values))
        weights = self.weights[analysed]
        return trait, terms, weights / weights.mean()

    @cached_property
    def _trait(self) -> Trait:
        """The coding is judged on the whole column, so that it does not change with the samples analysed."""
        table, family, event = self.traits.table, self.options.family, None
        codes = Codes.of(vars(self.options))
        values = trait_values(table, self.name, codes)
        if self.options.pheno is None and family is None and distinct(values) == {0, 1, 2}:
            family = "binomial"  # In a .fam or .psam, 0 beside controls and cases is missing.
        may_be_binary = family is None or FAMILIES[family].kind == "binary"
        if self.options.event_name:
            table.refuse(values < 0, self.name, "but a time to event cannot be negative")
            event = two_classes(trait_values(table, self.options.event_name, codes))
            if event is None:
                raise InputError(
                    f"{table.source}: {self.options.event_name} must be 0/1 or 1/2, the higher for an event"
                )
            event = self.traits.by_sample(event)
        elif may_be_binary and (status := case_status(table, self.name, values, family)) is not None:
            values, family = status, family or "binomial"
        return Trait(self.name, family or "gaussian", self.traits.by_sample(values), event)

    def _require_variation(self, trait: Trait) -> None:
        where, among = self.traits.table.source, f"among the {len(trait.values)} analysed samples"
        if trait.event is not None and not trait.event.any():
            raise InputError(f"{where}: {self.options.event_name} has no event {among}")
        if trait.values.min() == trait.values.max():
            fault = "is constant" + ", with only one class," * (trait.kind == "binary")
            raise InputError(f"{where}: the trait {self.name} {fault} {among}")

    def describe(self, trait: Trait) -> str:
        n, family = len(trait.values), trait.family + ("" if self.options.family else " (from its values)")
        if trait.event is not None:
            return f"{family}, {trait.event.sum():.0f} events in {n} samples"
        if trait.kind == "quantitative":
            return f"{family}, {n} samples" + (
                ", inverse-normal transformed" if self.options.inverse_normal else ""
            )
        return f"{family}, {trait.values.sum():.0f} cases and {n - trait.values.sum():.0f} controls"


def read_phenotypes(samples: pd.DataFrame, options: TraitOptions) -> list[Phenotypes]:
    """One `Phenotypes` for each trait that `options` names. `samples` is the genotype file's table."""
    traits, tables = _read_tables(samples, options)
    if real := Codes.of(vars(options)).real_columns:
        find_columns([traits, *tables], real)
    is_default = as_names(options.covar_name) in ([], ["all"])
    named = [] if is_default else find_columns(tables, options.covar_name)
    declared = find_columns(tables, options.categorical)
    if as_names(options.categorical) != ["all"]:
        named += declared
    events = [name for _, name in find_columns([traits], options.event_name)]
    names = _trait_names(traits, options, events + [name for table, name in named if table is traits])
    outcomes = {name.casefold() for name in names + events}
    for name in (name for _, name in named if name.casefold() in outcomes):
        raise InputError(f"{name} cannot be both the trait and a covariate")
    if is_default and (several(options.covar) or options.covar_name):
        named = [*_default_covariates(tables, traits, outcomes), *named]
    for table in tables:
        if not any(table is used for used, _ in named):
            raise InputError(
                f"{table.table.source} gives no covariate; name one of its columns in --covar-name, or drop it"
            )
    covariates = _read_covariates(named, declared, Codes.of(vars(options)))
    weights, gaps = np.ones(len(samples)), {}
    if options.sample_weights is not None:
        weights = _read_weights(options.sample_weights, samples)
        gaps = {"missing weight": np.isnan(weights), "zero weight": weights == 0}
    ids, common, phenotypes = _output_ids(samples, traits), _gaps(tables, covariates) | gaps, []
    for name in names:
        own = [c for c in covariates if c.name.casefold() not in map(str.casefold, [name, *events])]
        own_gaps = common
        if len(own) < len(covariates):
            log.info("%s is not among its own covariates", name)
            own_gaps = _gaps(tables, own) | gaps
        phenotypes.append(Phenotypes(name, ids, options, traits, own, weights, own_gaps))
    return phenotypes


def inverse_normal(values: np.ndarray) -> np.ndarray:
    """Normal quantiles of (rank - 1/2) / n, ties at their mean rank, as `plink2 --quantile-normalize`."""
    from scipy.special import ndtri

    return ndtri((pd.Series(values).rank().to_numpy() - 0.5) / len(values))


def _read_tables(samples: pd.DataFrame, options: TraitOptions) -> tuple[SampleTable, list[SampleTable]]:
    """The table of traits, and those of covariates, which may include it."""
    pheno, sources = options.pheno, several(options.covar)
    wanted = as_names(options.covar_name or ("all" if sources else None)) + as_names(options.categorical)
    if wanted and not sources:
        if pheno is None:
            raise InputError("--covar-name and --categorical need a table of covariates; give --covar")
        # As in PLINK 2, --covar-name without --covar looks in the table of traits.
        sources = [pheno]
    own = as_names(options.pheno_name) + as_names(options.event_name)
    own += wanted * any(is_same(pheno, source) for source in sources)

    def keep(columns: list[str]) -> list[str]:
        named = expand(own, columns)
        return named if options.pheno_name else named + columns[: len(named) + _FEW_COLUMNS]

    traits = (
        _genotype_file_trait(samples) if pheno is None else read_sample_table(pheno, samples, "pheno", keep)
    )
    return traits, [
        traits
        if is_same(pheno, source)
        else read_covariate_table(source, i, samples, partial(expand, wanted))
        for i, source in enumerate(sources)
    ]


def _genotype_file_trait(samples: pd.DataFrame) -> SampleTable:
    source = genotype_source(samples)
    if "PHENO" not in samples or samples["PHENO"].isin(["-9", "0", "NA", ""]).all():
        raise InputError(f"there is no trait in {source}; give --pheno")
    rows = np.arange(len(samples))
    table = replace(frame_table(samples[["PHENO"]], source), lines=rows + 1, line_word="sample")
    return SampleTable(table, ["PHENO"], Ids.of(samples), rows)


def _trait_names(traits: SampleTable, options: TraitOptions, reserved: list[str]) -> list[str]:
    wanted = as_names(options.pheno_name)
    names = [name for _, name in find_columns([traits], wanted or "all")]
    if wanted in ([], ["all"]):
        names = [name for name in names if name not in reserved and traits.types.get(name, "P") in "PB"]
    if not names:
        raise InputError(f"{traits.table.source} has no trait column")
    if not wanted and len(names) > 1:
        raise InputError(
            f"{traits.table.source} has {len(names)} traits ({listing(names)}); "
            "choose with --pheno-name NAME or all"
        )
    return names


def _default_covariates(tables: list[SampleTable], traits: SampleTable, outcomes: set[str]) -> list[Column]:
    """All columns but the traits, which are those being analysed and those that an Oxford file marks."""
    return [
        (table, name)
        for table, name in find_columns(tables, "all")
        if table.types.get(name, "C") in "CD" and not (table is traits and name.casefold() in outcomes)
    ]


def _read_covariates(columns: list[Column], declared: list[Column], codes: Codes) -> list[Covariate]:
    """A covariate that several tables hold counts once, if they agree."""
    covariates: dict[str, Covariate] = {}
    for (_, name), covar in {(id(covar), name): covar for covar, name in columns}.items():
        table = covar.table
        is_declared = name in covar.categories or any(t is covar and n == name for t, n in declared)
        values, levels = covariate_values(table, name, is_declared, codes)
        if np.isnan(values).all():
            raise InputError(
                f"{table.source}: covariate {name} has no values; leave it out with --covar-name"
            )
        new = Covariate(name, table.source, covar.by_sample(values), levels)
        first = covariates.setdefault(name, new)
        if first.levels != levels or (np.abs(first.values - new.values) > 0).any():
            raise InputError(
                f"{first.source} and {new.source} have different columns named {name}; rename one"
            )
    if covariates:
        labels = [name + " (categorical)" * bool(c.levels) for name, c in covariates.items()]
        log.info("Covariates: %s", listing(labels))
    return list(covariates.values())


def _gaps(tables: list[SampleTable], covariates: list[Covariate]) -> dict[str, np.ndarray]:
    """The samples that lack a covariate, by reason."""
    absent = [table.rows < 0 for table in tables]
    masks = {
        "not in the covariate table": absent,
        "missing covariate": [np.isnan(c.values) for c in covariates],
    }
    return {reason: np.any(each, axis=0) for reason, each in masks.items() if each}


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


def several(covar: Any) -> list[Any]:
    """The tables of --covar. A list of numbers, of rows or of much repeated words is one table."""
    if isinstance(covar, list | tuple) and all(
        is_path(each) or isinstance(each, pd.DataFrame | pd.Series) for each in covar
    ):
        is_words = all(isinstance(each, str) for each in covar) and len(set(covar)) < len(covar) / 2
        return [covar] if is_words else list(covar)
    return [] if covar is None else [covar]


def is_same(one: Any, other: Any) -> bool:
    return one is other or (is_path(one) and is_path(other) and Path(one) == Path(other))


def read_covariate_table(source: Any, place: int, samples: pd.DataFrame, keep: Keep) -> SampleTable:
    """Unnamed columns are COVAR1, COVAR2, ... in the first table, and COVAR2_1, ... in the second."""
    return read_sample_table(source, samples, f"covar{place + 1}_" if place else "covar", keep)


def as_names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else [] if names is None else list(map(str, names))


def expand(names: Names, columns: list[str]) -> list[str]:
    """Those of `columns` that names, lists (A,B), ranges (PC1-PC10) and `all` stand for."""
    return [column for word in _words(names, columns) for column in _meaning(word, columns)]


def find_columns(tables: Sequence[SampleTable], names: Names) -> list[Column]:
    """Each named column once, in its table's own spelling. A name that no table has is refused."""
    columns, found = [column for table in tables for column in table.table.columns], {}
    for word in _words(names, columns):
        is_all = word == "all" and word not in columns
        meant = [
            (t, name) for t in tables for name in (t.names if is_all else _meaning(word, t.table.columns))
        ]
        if not meant and len(tables) > 1:
            sources, known = [t.table.source for t in tables], [name for t in tables for name in t.names]
            raise InputError(f"none of {listing(sources)} has a column {word}; they have {listing(known)}")
        for table, name in meant or [(tables[0], word)]:
            found[id(table), table.table.position(name)] = table, name
    return list(found.values())


def _words(names: Names, columns: list[str]) -> list[str]:
    lists = ([item] if positions(columns, item) else item.split(",") for item in as_names(names))
    return [word.strip() for words in lists for word in words if word.strip()]


def _meaning(word: str, columns: list[str]) -> list[str]:
    if word == "all" and word not in columns:
        return columns
    if found := positions(columns, word):
        return [columns[i] for i in found]
    # The names may hold hyphens themselves, as UK Biobank's 22009-0.1 does.
    for cut in (i for i, mark in enumerate(word) if mark == "-"):
        first, last = positions(columns, word[:cut]), positions(columns, word[cut + 1 :])
        if first and last:
            return columns[first[0] : last[0] + 1]
    return []
