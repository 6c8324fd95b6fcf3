"""--sumstats and --ld: the tables of each GWAS, read and matched to their panel, and fitted there."""

import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator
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
# Missing calls weaken a variant's LD. In a panel that is merged from two chips, they would make false signals.
_MOST_MISSING = 0.1
# Bytes: of a row and of a panel's variant while they are matched, of a row after that, and of a variant in a result.
_A_ROW, _A_LISTED, _A_MATCHED, _A_FITTED = 400, 100, 48, 200
# No row takes less of a plain file, or of a compressed one.
_SHORTEST_ROW = (16, 6)
_ENDINGS = re.compile(
    r"(\.(b?gz|zst|tsv|txt|csv|xlsx|tbl|ma|sumstats|regenie|fastGWA|glm\.\w+|scan))+$", re.I
)
_CHROMOSOME = re.compile(r"[._-]?(chr(om)?_?)?\{\d+(:|\.\.)\d+\}|[._-]?chr(om)?_?(\d+|XY?|Y|MT?)", re.I)
_NUMBER = re.compile(r"(?:[._-]c?)?0?(\d+|X)", re.I)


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


def open_references(
    options: FitOptions, subsets: SubsetOptions, family: str | None = None
) -> list[Reference]:
    """One for each panel. All tables are read and checked before any genotypes are.

    The `family` of them all replaces what their columns show.
    """
    given, sizes = as_list(options.gwas.sumstats), options.gwas.sizes
    subsets = subsets if subsets.geno is not None else replace(subsets, geno=_MOST_MISSING)
    studies = _open_panels(options, subsets, len(given) > 1)
    references, names = [Reference(each, _budget(each, given), []) for each in studies], list[str]()
    for number, (name, table) in enumerate(_read_tables(given, studies)):
        _require_count(number + 1, len(studies), len(sizes), is_all=False)
        while name in names:
            name += f"_{number + 1}"
        names.append(name)
        reference, size = references[number % len(studies)], sizes[number % len(sizes)] if sizes else None
        panel = Target(reference.study.source, reference.study.listed.kept, {})
        reference.tables.append(
            matched := match_gwas(name, replace(table, family=family or table.family), panel, size)
        )
        log_exclusions("rows", matched.excluded)
    _require_count(len(names), len(studies), len(sizes), is_all=True)
    return references


def _budget(study: Study, given: list[Any]) -> Budget:
    """Refuse too small a one before any table is read. Its `spare` is the least that a fit needs."""
    n_listed, shape = len(study.source.variants), study.shape()
    rows = [min(_most_rows(item), n_listed) for item in given]
    n_fitted = min(shape.n_variants, sum(rows))
    matching = _A_ROW * min(sum(rows), n_listed) + _A_LISTED * n_listed
    work = max(matching, (spare := gwas_memory(n_fitted)) + _A_FITTED * n_fitted)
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
    studies = ((each, opened([each])) for each in as_list(options.gwas.ld))
    groups = _genomes(((each, study), study.source.variants, {""}) for each, study in studies)
    return [group[0][1] if len(group) == 1 else opened([each for each, _ in group]) for _, group in groups]


def _read_tables(given: list[Any], studies: list[Study]) -> Iterator[tuple[str, GwasTable]]:
    """Each GWAS, and a name for its trait."""
    sieves = [sieve_of(study.source.variants) for study in studies]

    def read(item: Any) -> tuple[GwasTable, pd.DataFrame, set[str]]:
        if not is_path(item) and not isinstance(item, pd.DataFrame):
            raise InputError(f"--sumstats takes files or DataFrames, not {type(item).__name__}")
        table = read_gwas(
            expand(item) if is_path(item) else item,
            lambda *names: np.any([sieve(*names) for sieve in sieves], axis=0),
        )
        return (
            table,
            table.rows,
            _stems(os.fspath(item), _chromosomes(table.rows)) if is_path(item) else set(),
        )

    for stem, group in _genomes(map(read, given)):
        table = joined(group)
        group.clear()
        yield _ENDINGS.sub("", os.path.basename(stem)).strip("._-") or "trait", table  # noqa: PTH119


def _chromosomes(variants: pd.DataFrame) -> set[str]:
    return set(ALL_NUMBERS_AUTOSOMES.names(variants.CHROM.unique())) - {"0"}


def _stems(path: str, chromosomes: set[str]) -> set[str]:
    """What the path may be without its chromosome. A bare number is that only if the file holds no other."""
    stem, own = _CHROMOSOME.sub("", path), chromosomes | ({"X", "23"} if chromosomes & {"X", "23"} else set())
    numbers = [each for each in _NUMBER.finditer(stem) if each[1].upper() in own and len(chromosomes) == 1]
    return {stem, *(stem[: each.start()] + stem[each.end() :] for each in numbers)}


def _genomes(items: Iterable[tuple[Item, pd.DataFrame, set[str]]]) -> Iterator[tuple[str, list[Item]]]:
    """Each item has its variants and its `_stems`. Those in a row that share a stem and no chromosome are parts of one
    whole, as a shell lists them for `chr*`. It has that stem.
    """
    group, seen, shared = list[Item](), set[str](), set[str]()
    for item, variants, stems in items:
        if group and (_chromosomes(variants) & seen or not stems & shared):
            yield max(sorted(shared), key=len, default=""), group
            group, seen = [], set()
        shared = stems & shared if group else stems
        group.append(item)
        seen |= _chromosomes(variants)
    yield max(sorted(shared), key=len, default=""), group
