"""What a fit saves for `scan --model`, and how a scan opens it.

People pass a fit's files on, so they hold no sample's trait, covariates or weight. The fit notes where those are, and
a scan reads them again. What a mixed model predicts of a sample would tell its trait too, so a scan fits that again.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from gwsel.association.background import Background, observed_table
from gwsel.association.kinship import Kinship
from gwsel.cohort.conditions import condition_ids, conditioned
from gwsel.cohort.covariates import terms_of
from gwsel.cohort.model import Cohort, Genotyped
from gwsel.cohort.phenotypes import Phenotypes, is_same, read_phenotypes, several
from gwsel.cohort.relatives import Relatives
from gwsel.cohort.structure.king import MOST_MARKERS
from gwsel.errors import InputError
from gwsel.genotypes.encoded import EncodedMatrix
from gwsel.io.formats import open_genotypes
from gwsel.io.formats.source import GenotypeSource
from gwsel.io.paths import user_path
from gwsel.io.sample_ids import Ids, first_rows
from gwsel.io.tables import is_path
from gwsel.pipeline.calls import keywords_of, part_of
from gwsel.pipeline.job import Job
from gwsel.pipeline.saved import observed_marks
from gwsel.results.files import SUMMARY, path_of
from gwsel.results.fit import FitResult, SavedFit
from gwsel.results.traits import saved_fits
from gwsel.runtime.identity import difference
from gwsel.runtime.ledger import will_read
from gwsel.runtime.options.base import flag, hint, split_options
from gwsel.runtime.options.genotypes import GenotypeOptions, as_list
from gwsel.runtime.options.scan import ScanOptions
from gwsel.runtime.options.trait import TraitOptions

_SUFFIX = "background.tsv"
_SITE = ["CHROM", "POS", "ID"]
# The options whose tables may be given again.
_TABLES = ("pheno", "covar", "sample_weights")


@dataclass(frozen=True, eq=False)
class GivenFit:
    """A fit on disk or in memory. Only one that was never saved has what was `observed`."""

    fit: SavedFit | FitResult

    @property
    def summary(self) -> dict[str, Any]:
        return self.fit.summary

    @property
    def name(self) -> str:
        if isinstance(self.fit, SavedFit):
            return str(path_of(self.fit.prefix, _SUFFIX))
        return f"the fit of {self.summary['trait']}"

    @property
    def observed(self) -> pd.DataFrame | None:
        return None if isinstance(self.fit, SavedFit) else self.fit.observed

    @property
    def note(self) -> dict[str, Any]:
        """Where its trait and covariates are."""
        return self.summary["provenance"]["observed"]

    @property
    def n_columns(self) -> int:
        """Those of the whole background, with an event."""
        own = self.summary["background"]
        return (
            6
            + len(own["covariates"])
            + (1 + max(own["blocks"].values())) * (1 + self.summary["loci"]["kinship_model"])
        )

    def table(self, name: str = "background") -> Any:
        return self.fit.part(name) if isinstance(self.fit, SavedFit) else getattr(self.fit, name)


def whole_tables(fits: list[GivenFit], options: TraitOptions) -> Iterator[pd.DataFrame]:
    """Each fit's background with its trait and covariates. The fits of one run share a reading of those."""
    given = {name: value for name in _TABLES if (value := getattr(options, name)) is not None}

    def inputs(fit: GivenFit) -> object:
        return (
            None
            if fit.observed is not None and not given
            else (fit.note["trait"], fit.note["genotypes"], fit.note.get("conditions"))
        )

    for shared, members in groupby(fits, inputs):
        group = list(members)
        phenotypes = _read_again(group, given) if shared else {}
        for fit in group:
            table = fit.table()
            yield pd.concat([_observed(fit, phenotypes, table) if shared else fit.observed, table], axis=1)


def open_fits(options: ScanOptions) -> list[GivenFit]:
    """Those of --model, or of its traits that --pheno-name gives."""
    given = options.stream.model
    models = list(given.values()) if isinstance(given, Mapping) else as_list(given)
    found = [GivenFit(fit) for model in models for fit in _fits_of(model)]
    names = [fit.summary["trait"] for fit in found]
    wanted = [name for words in as_list(options.trait.pheno_name) for name in _names(words, names)] or names
    if not wanted:
        raise InputError("--model names no fit")
    fits = []
    for name in dict.fromkeys(wanted):
        if name not in names:
            raise InputError(
                f"--model has no fit of {name}{hint(name, names) or '; it has ' + ', '.join(names)}"
            )
        if names.count(name) > 1:
            raise InputError(
                f"--model has {names.count(name)} fits of {name}; give the prefix of one of them"
            )
        fits.append(found[names.index(name)])
        _check_background(fits[-1].fit)
        _refuse_other_settings(options, fits[-1])
    return fits


def _names(words: str, known: list[str]) -> list[str]:
    return [words] if words in known else known if words == "all" else words.replace(",", " ").split()


def _fits_of(model: Any) -> Iterable[SavedFit | FitResult]:
    if not isinstance(model, FitResult | str | os.PathLike):
        raise InputError(f"model must be a fit or its prefix, not {type(model).__name__}")
    return [model] if isinstance(model, FitResult) else saved_fits(model).values()


def _check_background(fit: SavedFit | FitResult) -> None:
    summary = fit.summary
    if isinstance(fit, SavedFit):
        name = f"the fit {fit.prefix}"
        will_read([path_of(fit.prefix, SUMMARY)])
    else:
        name = f"the fit of {summary['trait']}"
    if "background" not in summary:
        version = summary["provenance"]["version"]
        raise InputError(
            f"{name} was made by gwsel {version}, which saved no background; run gwsel fit again"
        )
    # This also keeps out fits of arrays, whose row numbers would pass for the samples' IDs.
    if set(summary["background"]["blocks"]) == {"X", "0"}:
        raise InputError(
            f"the variants of {name} have no chromosomes, so it cannot be the background of others"
        )
    for table in {"background", "kin_pairs"} & {"background", *summary["tables"]}:
        if not (fit.has(f"{table}.tsv") if isinstance(fit, SavedFit) else getattr(fit, table) is not None):
            raise InputError(
                f"{name} has come without its {table}.tsv, which a scan needs; run gwsel fit again"
            )


def _refuse_other_settings(options: ScanOptions, fit: GivenFit) -> None:
    """The fit has settled these. Those of its trait may be repeated, as in a file of flags for both commands."""
    summary, free = fit.summary, ("pheno_name", "condition", "condition_list", *_TABLES)
    inputs = summary["provenance"]["inputs"] | {"family": summary["family"]}

    def spelt(values: Any) -> list[object]:
        paths = [user_path(each) if isinstance(each, str | os.PathLike) else None for each in as_list(values)]
        return [
            path.resolve() if path else repr(each) for path, each in zip(paths, as_list(values), strict=True)
        ]

    for group in (options.trait, options.association, options.structure):
        for each in fields(group):
            value = getattr(group, each.name)
            if each.name not in free and spelt(value) not in (
                spelt(each.default),
                spelt(inputs.get(each.name)),
            ):
                raise InputError(
                    f"--model takes the trait, the covariates and the test from the fit of {summary['trait']}, "
                    f"which {flag(each.name)} cannot change; leave it out"
                )
    if options.resources.scheduler is not None:
        raise InputError("--model has no use for --scheduler; divide the genome with gwsel submit --array")


def observed_note(job: Job, trait: int, cohort: Cohort) -> dict[str, Any]:
    """For the provenance of a fit."""
    return {
        "trait": part_of(
            job.call, [each.name for each in fields(TraitOptions) if each.name != "condition_list"]
        ),
        "conditions": condition_ids(job.options.trait),
        "genotypes": part_of(job.call, ["genotypes", *(each.name for each in fields(GenotypeOptions))]),
        "covariates": _covariate_names(job.study.phenotypes[trait]),
        "marks": observed_marks(cohort.trait, cohort.given_covariates, cohort.weights),
    }


def _covariate_names(phenotypes: Phenotypes) -> list[str]:
    return sorted(covariate.name for covariate in phenotypes.covariates)


def _read_again(fits: list[GivenFit], given: dict[str, Any]) -> dict[str, Phenotypes]:
    """By trait, the phenotypes of `fits` that had the same inputs. Some of the `_TABLES` are `given` in their place."""
    note, traits, samples = fits[0].note, [fit.summary["trait"] for fit in fits], pd.DataFrame()
    for fit in fits:
        samples = pd.concat([samples, fit.table()[["FID", "IID"]]]).drop_duplicates(ignore_index=True)
    samples.attrs["source"] = fits[0].name
    (options,) = split_options(keywords_of(note["trait"], given), TraitOptions)
    covar = several(options.covar) or [options.pheno] * bool(options.covar_name)
    # In a table that also holds the covariates, the run's other traits decide which columns those are.
    if "pheno" in note["trait"]["files"] and not any(is_same(options.pheno, each) for each in covar):
        options = replace(options, pheno_name=traits)
    tables = [each for each in (options.pheno, options.sample_weights, *covar) if each is not None]
    # The trait may be in the genotype files, and an array is in their order.
    if options.pheno is None or not all(map(is_path, tables)):
        with suppress(InputError):
            samples = _genotyped(note["genotypes"]).samples
    if options.pheno is None and "PHENO" not in samples:
        raise InputError(
            "the fit took its trait from genotype files that can no longer be opened; "
            "give a table of that trait with --pheno"
        )
    if not (ids := note.get("conditions")):
        return {each.name: each for each in read_phenotypes(samples, options)}
    try:
        source = _genotyped(note["genotypes"])
    except InputError as error:
        raise InputError(f"the fit had --condition, so a scan needs its genotype files: {error}") from None
    phenotypes = read_phenotypes(source.samples, replace(options, condition=ids))
    return {each.name: each for each in conditioned(phenotypes, source)}


def _observed(fit: GivenFit, phenotypes: dict[str, Phenotypes], samples: pd.DataFrame) -> pd.DataFrame:
    """The `observed_table` of the fit's `samples`, which must be what it was."""
    summary, note, terms = fit.summary, fit.note, fit.summary["background"]["covariates"]
    # A trait that came from the genotype files can have any name in a table.
    own = phenotypes.get(summary["trait"]) or next(iter(phenotypes.values()))
    rows = first_rows(Ids.of(own.samples).keys, Ids.of(samples).keys)

    def refusal(what: str) -> InputError:
        return InputError(
            f"the {what} differ from those that {fit.name} was made with; give the fit's own tables with "
            "--pheno, --covar or --sample-weights, or fit these anew"
        )

    if _covariate_names(own) != note["covariates"]:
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


def _genotyped(call: dict[str, Any]) -> GenotypeSource:
    keywords = keywords_of(call, {})
    return open_genotypes(keywords.pop("genotypes", None), *split_options(keywords, GenotypeOptions))


def with_covariance(fit: GivenFit, background: Background, ids: pd.DataFrame) -> Background:
    """The `background` of some of the fit's samples, which have these FID and IID, with their own covariance."""
    loci, keys = fit.summary["loci"], Ids.of(ids).keys
    if "variance_shares" not in loci and (loci["kinship_model"] or loci["correction"] > 1):
        # A fit of 0.2.0 has no tables of its kinship.
        cohort = _fitted_genotypes(fit, ids, None)
        blocks = background.blocks_of(cohort.chromosome_set.names(cohort.variants.CHROM))
        return background.among(Kinship.of(cohort, None, blocks, background.adjustment, seed=0))
    kinship = Kinship(Relatives.none(len(ids)))
    if (listed := fit.table("kin_pairs")) is not None:
        sides = (Ids.of(listed.filter(like=side).set_axis(["FID", "IID"], axis=1)).keys for side in "12")
        pairs = np.column_stack([first_rows(keys, side) for side in sides])
        kept = (pairs >= 0).all(axis=1) & (pairs[:, 0] != pairs[:, 1])
        kinship = Kinship(
            replace(kinship.relatives, pairs=pairs[kept], kinship=listed.KINSHIP.to_numpy()[kept])
        )
    if (markers := fit.table("kin_markers")) is not None:
        cohort = _fitted_genotypes(fit, ids, markers)
        homes = cohort.variants.merge(markers.drop_duplicates(_SITE), "left", _SITE).BLOCK.to_numpy()
        kinship = replace(kinship, markers=cohort.matrix, homes=homes)
    return background.among(kinship)


def _fitted_genotypes(fit: GivenFit, ids: pd.DataFrame, markers: pd.DataFrame | None) -> Genotyped:
    """The fit's own files, for these samples, and at these `markers` or else at evenly spaced ones."""
    try:
        source = _genotyped(fit.note["genotypes"])
        variants, samples = source.variants, first_rows(Ids.of(source.samples).keys, Ids.of(ids).keys)
        if markers is None:
            places = np.arange(0, len(variants), 1 + len(variants) // MOST_MARKERS)
        else:
            sites = variants[_SITE].assign(PLACE=np.arange(len(variants))).drop_duplicates(_SITE)
            places = np.unique(markers.merge(sites, "left", _SITE).PLACE.fillna(-1).to_numpy(np.int64))
        if min(samples.min(), places.min()) < 0:
            raise InputError("they lack some of its samples or variants")
    except InputError as error:
        raise InputError(
            f"the samples of {fit.name} are related, so a scan needs that fit's genotype files as they were: {error}"
        ) from None
    matrix, sex = EncodedMatrix.of(source.read(places, samples)), source.samples.SEX.to_numpy()[samples]
    variants = variants.take(places).reset_index(drop=True)
    return Genotyped(ids, variants, matrix, {}, {}, samples, places, sex, source.chromosome_set)
