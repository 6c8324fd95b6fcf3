"""--sumstats and --ld: the tables of each GWAS, read and matched to their panel, and fitted there."""

import logging
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from gwsel.cohort.load import Study, open_study
from gwsel.cohort.model import Genotyped
from gwsel.cohort.subsets import log_exclusions
from gwsel.errors import InputError
from gwsel.io.chromosomes import ALL_NUMBERS_AUTOSOMES
from gwsel.io.formats import expand
from gwsel.io.gwas_tables import GwasTable, joined, read_gwas
from gwsel.io.tables import is_path
from gwsel.io.variant_tables import sieve_of
from gwsel.ld.panel import Panel
from gwsel.runtime.budget import Need, divide
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.genotypes import GenotypeOptions, SubsetOptions, as_list
from gwsel.runtime.resources import Budget, grant
from gwsel.scoring.gwas import MatchedGwas, match_gwas
from gwsel.scoring.target import Target
from gwsel.selection.from_gwas import gwas_memory

log = logging.getLogger(__name__)

Item = TypeVar("Item")

NOT_IN_GWAS = "not in the GWAS"
_LEAST_SAMPLES = 50
# Bytes: of a row and of a panel's variant while they are matched, of a row after that, and of a variant in a result.
_A_ROW, _A_LISTED, _A_MATCHED, _A_FITTED = 400, 100, 48, 200
# No row takes less of a plain file, or of a compressed one.
_SHORTEST_ROW = (16, 6)
_ENDINGS = re.compile(
    r"(\.(b?gz|zst|tsv|txt|csv|xlsx|tbl|ma|sumstats|regenie|fastGWA|glm\.\w+|scan))+$", re.I
)
_CHROMOSOME = re.compile(r"[._-]?(chr)?\{\d+(:|\.\.)\d+\}", re.I)
_CHROMOSOME_NUMBER = re.compile(r"[._-]?chr(\d+|X)|[._-]\d+$", re.I)


@dataclass(frozen=True, eq=False)
class Reference:
    """A panel that is open, and the `tables` that it serves."""

    study: Study
    budget: Budget
    tables: list[MatchedGwas]

    def among(self, reason: str, wanted: np.ndarray) -> "Reference":
        """With only the variants of the files that are in the mask `wanted`."""
        return replace(self, study=replace(self.study, unwanted=self.study.unwanted | {reason: ~wanted}))

    def read(self) -> tuple[Genotyped, Panel]:
        """The variants that any of the tables has. The budget is in force from here on."""
        listed = np.zeros(len(self.study.source.variants), bool)
        for table in self.tables:
            listed[table.numbers.index] = True
        study = self.among(NOT_IN_GWAS, listed).study
        # Genotypes are read again far faster than their LD is found again.
        room = min(self.budget.room // 4, 2 * study.genotype_bytes())
        grant(replace(self.budget, room=room, spare=self.budget.spare + self.budget.room - room))
        genotyped = study.genotyped(study.listed)
        for noun, excluded in genotyped.exclusions.items():
            log_exclusions(f"panel's {noun}", excluded)
        log.info(
            "LD from %s samples, for %s variants",
            f"{len(genotyped.samples):,}",
            f"{len(genotyped.variants):,}",
        )
        return genotyped, Panel(genotyped.matrix, genotyped.variants)


def open_references(options: FitOptions, subsets: SubsetOptions) -> list[Reference]:
    """One for each panel. All tables are read and checked before any genotypes are."""
    given, sizes = as_list(options.gwas.sumstats), options.gwas.sizes
    studies = _open_panels(options, subsets, len(given) > 1)
    references, names = [Reference(each, _budget(each, given, options), []) for each in studies], list[str]()
    for number, (name, table) in enumerate(_read_tables(given, studies)):
        _require_count(number + 1, len(studies), len(sizes), is_all=False)
        while name in names:
            name += f"_{number + 1}"
        names.append(name)
        reference, size = references[number % len(studies)], sizes[number % len(sizes)] if sizes else None
        panel = Target(reference.study.source, reference.study.listed.kept, {})
        reference.tables.append(matched := match_gwas(name, table, panel, size))
        log_exclusions("rows", matched.excluded)
    _require_count(len(names), len(studies), len(sizes), is_all=True)
    return references


def _budget(study: Study, given: list[Any], options: FitOptions) -> Budget:
    """Refuse too small a one before any table is read. Its `spare` is the least that a fit needs."""
    n_listed, shape = len(study.source.variants), study.shape()
    rows = [min(_most_rows(item), n_listed) for item in given]
    n_fitted = min(shape.n_variants, sum(rows))
    matching = _A_ROW * min(sum(rows), n_listed) + _A_LISTED * n_listed
    work = max(matching, (spare := gwas_memory(n_fitted, options)) + _A_FITTED * n_fitted)
    budget = divide(shape, Need(work + _A_MATCHED * sum(rows)))
    return replace(budget, spare=max(spare, work - _A_FITTED * n_fitted))


def _most_rows(item: Any) -> int:
    if not is_path(item):
        return len(item) if isinstance(item, pd.DataFrame) else 0
    return sum(
        path.stat().st_size // _SHORTEST_ROW[path.suffix.lower() in (".gz", ".bgz", ".zst")]
        if path.is_file()
        else sys.maxsize
        for path in expand(item)
    )


def _require_count(n_tables: int, n_panels: int, n_sizes: int, is_all: bool) -> None:
    for name, count in (("--ld", n_panels), ("--n", n_sizes)):
        if count > 1 and (n_tables > count or (is_all and n_tables < count)):
            raise InputError(f"give one {name} for all tables of --sumstats or one for each, and not {count}")


def _open_panels(options: FitOptions, subsets: SubsetOptions, may_be_several: bool) -> list[Study]:
    formats = GenotypeOptions(vcf_field=options.genotypes.vcf_field, chr_set=options.genotypes.chr_set)

    def opened(given: list[Any]) -> Study:
        study = open_study(given[0] if len(given) == 1 else given, formats, None, subsets)
        name, count = study.source.samples.attrs.get("source", "the panel"), len(study.listed.kept)
        if study.holds_predictors or count < _LEAST_SAMPLES:
            raise InputError(
                f"--ld needs the genotypes of at least {_LEAST_SAMPLES} samples, and {name} has {count}"
            )
        return study

    if not may_be_several:
        return [opened(as_list(options.gwas.ld))]
    groups = _genomes(
        ((each, opened([each])) for each in as_list(options.gwas.ld)), lambda each: each[1].source.variants
    )
    return [group[0][1] if len(group) == 1 else opened([each for each, _ in group]) for group in groups]


def _read_tables(given: list[Any], studies: list[Study]) -> Iterator[tuple[str, GwasTable]]:
    """Each GWAS, and a name for its trait."""
    sieves = [sieve_of(study.source.variants) for study in studies]

    def read(item: Any) -> tuple[str, GwasTable]:
        if not is_path(item) and not isinstance(item, pd.DataFrame):
            raise InputError(f"--sumstats takes files or DataFrames, not {type(item).__name__}")
        table = read_gwas(
            expand(item) if is_path(item) else item,
            lambda *names: np.any([sieve(*names) for sieve in sieves], axis=0),
        )
        return _CHROMOSOME.sub("", _ENDINGS.sub("", os.path.basename(item))) if is_path(item) else "", table  # noqa: PTH119

    for group in _genomes(map(read, given), lambda each: each[1].rows):
        names = [name for name, _ in group]
        name = names[0] if len(names) == 1 else _CHROMOSOME_NUMBER.sub("", names[0])
        table = joined([table for _, table in group])
        group.clear()
        yield name.strip("._-") or "trait", table


def _genomes(items: Iterable[Item], variants_of: Callable[[Item], pd.DataFrame]) -> Iterator[list[Item]]:
    """Files in a row that share no chromosome are parts of one whole, as a shell lists them for `chr*`."""
    group, seen = list[Item](), set[str]()
    for item in items:
        own = set(ALL_NUMBERS_AUTOSOMES.names(variants_of(item).CHROM.unique()))
        if own & seen:
            yield group
            group, seen = [], set()
        group.append(item)
        seen |= own
    yield group
