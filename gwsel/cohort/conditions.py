"""The variants of --condition and --condition-list, as covariates."""

import logging
from collections.abc import Container, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from gwsel.cohort.covariates import Covariate, first_collinear
from gwsel.cohort.phenotypes import Phenotypes, as_names
from gwsel.cohort.ploidy import Ploidy
from gwsel.errors import InputError
from gwsel.genotypes.encode import recode_rows
from gwsel.genotypes.rows import Rows
from gwsel.io.chromosomes import ChromosomeSet
from gwsel.io.formats.source import GenotypeSource, Reader
from gwsel.io.tables import listing
from gwsel.io.variant_tables import listed_ids
from gwsel.kernels.encoding import DOSAGE_MISSING, DOSAGE_UNIT, Encoding
from gwsel.runtime.options.trait import TraitOptions

log = logging.getLogger(__name__)

UNCALLED = "no call at a variant of --condition"
MOST_CONDITIONS = 500


def condition_ids(options: TraitOptions) -> list[str]:
    ids = as_names(options.condition)
    if options.condition_list is not None:
        if not (in_list := listed_ids(options.condition_list)):
            raise InputError("--condition-list names no variant")
        ids += in_list
    return list(dict.fromkeys(ids))


def conditioned(phenotypes: list[Phenotypes], source: GenotypeSource) -> list[Phenotypes]:
    """The traits, which share their options, with the conditions of those. As in plink2, a sample needs every call."""
    if not phenotypes or not (ids := condition_ids(phenotypes[0].options)):
        return phenotypes
    species = source.chromosome_set

    def read(chosen: np.ndarray) -> Rows:
        rows = source.read(chosen)
        return Ploidy.of(source.variants.take(chosen), species, source.sex, slice(None)).of_carriers(rows)

    values = read_conditions(ids, [(source.variants, read)], species)
    covariates = [Covariate(name, "--condition", values[name].to_numpy(), None) for name in values]
    gaps = {UNCALLED: values.isna().any(axis=1).to_numpy()}
    return [
        replace(each, covariates=each.covariates + covariates, gaps=each.gaps | gaps) for each in phenotypes
    ]


def read_conditions(
    ids: list[str], blocks: Iterable[tuple[pd.DataFrame, Reader]], species: ChromosomeSet
) -> pd.DataFrame:
    """A column of copies, or NaN, for each variant of the `blocks` that has one of the `ids` and adds to the others."""
    wanted = {*ids, *(part for word in ids for part in word.split(","))}
    tables = []
    columns = list[np.ndarray]()
    found = set[str]()
    for table, read in blocks:
        chosen = np.flatnonzero(table.ID.isin(wanted))
        if len(columns) + len(chosen) > MOST_CONDITIONS:
            raise InputError(f"--condition and --condition-list take at most {MOST_CONDITIONS} variants")
        if len(chosen):
            tables.append(table := table.take(chosen))
            columns.extend(_copies(read(chosen)) * species.ploidies(table.CHROM)[:, None] / 2)
            found.update(table.ID)
        # The alleles of one site may straddle two blocks, so the search goes on to a block that has none.
        elif not _absent(ids, found):
            break
    if absent := _absent(ids, found):
        raise InputError(f"the genotypes have no variant {listing(absent, 5)} to condition on")
    variants = pd.concat(tables)
    names = variants.ID.mask(variants.ID.duplicated(keep=False), variants.ID + ":" + variants.EFFECT_ALLELE)
    values = without_spare(pd.DataFrame(dict(zip(names, columns, strict=True))))
    log.info("Conditioning on %s", listing(list(values)) or "nothing")
    return values


def without_spare(terms: pd.DataFrame) -> pd.DataFrame:
    """Without each column that those before it determine, as a perfect proxy of another variant does."""
    while len(called := terms.dropna()) > terms.shape[1] > 0 and (spare := first_collinear(called)):
        log.warning(
            "--condition leaves out %s, which adds nothing to %s", spare[0], spare[1] or "the intercept"
        )
        terms = terms.drop(columns=spare[0])
    return terms


def _copies(rows: Rows) -> np.ndarray:
    dosages = recode_rows(rows, encoding=Encoding.DOSAGES)
    codes = dosages.store.copy(dosages.index)
    return np.where(codes == DOSAGE_MISSING, np.nan, codes / DOSAGE_UNIT)


def _absent(ids: list[str], found: Container[str]) -> list[str]:
    """A word that is no ID may be several, with commas between them."""
    return [
        part for word in ids if word not in found for part in word.split(",") if part and part not in found
    ]
