"""A fit saves no sample's trait, covariates or weight. It notes where they are, and a scan reads them again."""

from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from gwsel.association.background import observed_table
from gwsel.cohort.covariates import terms_of
from gwsel.cohort.model import Cohort
from gwsel.cohort.phenotypes import Phenotypes, is_same, read_phenotypes, several
from gwsel.errors import InputError
from gwsel.io.formats import open_genotypes
from gwsel.io.sample_ids import Ids, first_rows
from gwsel.io.tables import is_path
from gwsel.pipeline.calls import keywords_of, part_of
from gwsel.pipeline.job import Job
from gwsel.pipeline.saved import observed_marks
from gwsel.runtime.identity import difference
from gwsel.runtime.options.base import split_options
from gwsel.runtime.options.genotypes import GenotypeOptions
from gwsel.runtime.options.trait import TraitOptions

# The options whose tables may be given again.
TABLES = ("pheno", "covar", "sample_weights")


def observed_note(job: Job, trait: int, cohort: Cohort) -> dict[str, Any]:
    """For the provenance of a fit."""
    return {
        "trait": part_of(job.call, [each.name for each in fields(TraitOptions)]),
        "genotypes": part_of(job.call, ["genotypes", *(each.name for each in fields(GenotypeOptions))]),
        "covariates": _names(job.study.phenotypes[trait]),
        "marks": observed_marks(cohort.trait, cohort.given_covariates, cohort.weights),
    }


def _names(phenotypes: Phenotypes) -> list[str]:
    return sorted(covariate.name for covariate in phenotypes.covariates)


@dataclass(frozen=True)
class Observed:
    """The `phenotypes` of fits that had the same inputs, by trait."""

    phenotypes: dict[str, Phenotypes]

    @classmethod
    def read(
        cls, note: dict[str, Any], given: dict[str, Any], traits: list[str], samples: pd.DataFrame
    ) -> "Observed":
        """Some of the `TABLES` are `given` in place of those in the `note`. `samples` are all of these fits'."""
        (options,) = split_options(keywords_of(note["trait"], given), TraitOptions)
        covar = several(options.covar) or [options.pheno] * bool(options.covar_name)
        # In a table that also holds the covariates, the run's other traits decide which columns those are.
        if "pheno" in note["trait"]["files"] and not any(is_same(options.pheno, each) for each in covar):
            options = replace(options, pheno_name=traits)
        tables = [each for each in (options.pheno, options.sample_weights, *covar) if each is not None]
        # The trait may be in the genotype files, and an array is in their order.
        if options.pheno is None or not all(map(is_path, tables)):
            with suppress(InputError):
                samples = _genotyped(note["genotypes"])
        if options.pheno is None and "PHENO" not in samples:
            raise InputError(
                "the fit took its trait from genotype files that can no longer be opened; "
                "give a table of that trait with --pheno"
            )
        return cls({each.name: each for each in read_phenotypes(samples, options)})

    def table(self, name: str, summary: dict[str, Any], samples: pd.DataFrame) -> pd.DataFrame:
        """The `observed_table` of the `samples` of the fit with this `summary`, which messages call `name`."""
        note, terms = summary["provenance"]["observed"], summary["background"]["covariates"]
        # A trait that came from the genotype files can have any name in a table.
        own = self.phenotypes.get(summary["trait"]) or next(iter(self.phenotypes.values()))
        rows = first_rows(Ids.of(own.samples).keys, Ids.of(samples).keys)

        def refusal(what: str) -> InputError:
            return InputError(
                f"the {what} differ from those that {name} was made with; give the fit's own tables with "
                "--pheno, --covar or --sample-weights, or fit these anew"
            )

        if _names(own) != note["covariates"]:
            raise refusal("covariates")
        for reason, mask in own.missing.items():
            if (lost := (rows < 0) | mask[rows]).any():
                first = Ids.of(samples).label(int(lost.argmax()))
                raise refusal(f"samples ({first}: {reason})")
        # Which terms are in the model was settled by the fit, among all the samples of its files.
        trait, _, weights = replace(own, covariates=[]).select(rows)
        covariates = terms_of(own.covariates, rows).reindex(columns=terms[: len(terms) - summary["n_pcs"]])
        if what := difference(observed_marks(trait, covariates, weights), note["marks"]):
            raise refusal(what)
        return observed_table(trait, covariates.to_numpy(np.float64), weights)


def _genotyped(call: dict[str, Any]) -> pd.DataFrame:
    keywords = keywords_of(call, {})
    return open_genotypes(keywords.pop("genotypes", None), *split_options(keywords, GenotypeOptions)).samples
