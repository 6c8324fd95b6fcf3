"""A model's scores in a cohort, and an account of how much of the model was found there."""

import logging
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.chromosomes import has_human_codes, ploidies
from gwsel.io.pgs_catalog import NO_ALLELE, Weights, read_weights
from gwsel.options.score import MIN_MATCHED, MatchOptions
from gwsel.scoring.matching import MATCHED, STATUSES, STRAND, Matches, match_variants
from gwsel.scoring.sums import Terms
from gwsel.scoring.target import Target

log = logging.getLogger(__name__)

# For a variant's share of the variance, where the model gives no frequency.
_TYPICAL_FREQUENCY = 0.25


@dataclass(frozen=True)
class Model:
    """Weights and, where they are known, the training samples (FID IID) and how many variants those had."""

    weights: Weights
    training: pd.DataFrame | None = None
    n_columns: int | None = None

    @classmethod
    def of_fit(cls, weights: pd.DataFrame, oof: pd.DataFrame, summary: dict[str, Any]) -> "Model":
        n_columns = summary["n_variants"] + sum(summary["exclusions"]["variants"].values())
        return cls(read_weights(weights), oof, n_columns)


@dataclass(frozen=True)
class Scored:
    """`scores` is FID IID SCORE. `trained` marks the source's samples that were in the training set."""

    scores: pd.DataFrame
    matches: pd.DataFrame
    summary: dict[str, Any]
    trained: np.ndarray | None


def apply_model(model: Model, target: Target, options: MatchOptions) -> Scored:
    variants, trained = model.weights.variants, target.among(model.training)
    has_alleles = not variants.EFFECT_ALLELE.isin(NO_ALLELE).all()
    if not has_alleles:
        _require_same_columns(model, target)
    # The model's frequencies are those of its training samples.
    peers = np.flatnonzero(trained) if trained is not None and trained.any() else target.kept
    matches = match_variants(variants, target.variants, lambda rows: target.frequencies(rows, peers), options)
    table = _match_table(model.weights, matches, target)
    summary = _account(table, matches)
    least = (MIN_MATCHED if has_alleles else 1.0) if options.min_matched is None else options.min_matched
    found = matches.rows >= 0
    if not found.all() and (summary["share_of_variance"] < least or not found.any() or least == 1):
        raise InputError(_too_little(model.weights, target, table, summary, least))
    _report(summary, table, has_alleles)
    target.require_range(matches.rows[found], has_alleles)

    frequencies = variants.FREQ.to_numpy(copy=True)
    unknown = np.isnan(frequencies)
    if (unknown & found).any():
        observed = target.frequencies(matches.rows[unknown & found], target.kept)
        frequencies[unknown & found] = np.where(matches.swapped[unknown & found], 1 - observed, observed)
    if unknown.any():
        log.info(
            "The model has no frequency for %s variants: a missing call takes this cohort's mean, "
            "and an absent variant counts as no copies",
            f"{unknown.sum():,}",
        )
    chromosomes = variants.CHROM.mask(found, target.variants.CHROM.to_numpy()[matches.rows]).astype(str)
    copies = ploidies(chromosomes, has_human_codes(target.variants.CHROM)) / 2
    means, heterozygous = 2 * np.nan_to_num(frequencies), variants.HET_FREQ.to_numpy()
    terms = Terms(
        variants.BETA.to_numpy() * copies,
        variants.DOMINANCE.to_numpy(),
        means,
        np.where(np.isnan(heterozygous), means * (1 - means / 2), heterozygous),
        matches.swapped,
    )
    constant = variants.OFFSET.sum() + terms.take(~found).expected().sum()
    samples = target.source.samples.take(target.kept).reset_index(drop=True)
    scores = samples[["FID", "IID"]].assign(
        SCORE=target.sum(matches.rows[found], terms.take(found))
        + constant
        + _sum_pairs(
            model.weights.pairs, target, matches.rows, replace(terms, beta=copies, dominance=0 * copies)
        )
    )
    if (scores.FID == "").all():
        scores["FID"] = "0"
    return Scored(scores, table, summary, trained)


def _sum_pairs(
    pairs: list[tuple[int, int, float]], target: Target, rows: np.ndarray, copies: Terms
) -> np.ndarray:
    """`copies` count each variant's effect allele. A variant that was not found is at its mean, and adds nothing."""

    def centred(variants: list[int], beta: list[float]) -> np.ndarray:
        terms = copies.take(np.array(variants))
        terms = replace(terms, beta=terms.beta * beta)
        return target.sum(rows[variants], terms) - terms.expected().sum()

    total, found = (
        np.zeros(len(target.kept)),
        (pair for pair in pairs if min(rows[pair[0]], rows[pair[1]]) >= 0),
    )
    for one, group in groupby(sorted(found), itemgetter(0)):
        _, others, beta = zip(*group, strict=True)
        total += centred([one], [1.0]) * centred(list(others), list(beta))
    return total


def _require_same_columns(model: Model, target: Target) -> None:
    """Columns that are named by their numbers are the same ones only in an array of the same width."""
    ids = target.variants.ID
    if model.n_columns in (None, len(ids)) or not model.weights.variants.ID.str.isdecimal().all():
        return
    if ids.tolist() == list(map(str, range(len(ids)))):
        raise InputError(
            f"{target.name} has {len(ids):,} columns, but the model was fitted on {model.n_columns:,}"
        )


def _variances(weights: Weights) -> np.ndarray:
    """Each variant's own variance in the score, under Hardy–Weinberg equilibrium. A pair's counts for both."""
    variants = weights.variants
    frequency, dominance = variants.FREQ.to_numpy(), variants.DOMINANCE.to_numpy()
    frequency = np.where((frequency >= 0) & (frequency <= 1), frequency, _TYPICAL_FREQUENCY)
    heterozygous = 2 * frequency * (1 - frequency)
    slope = variants.BETA.to_numpy() + dominance * (1 - 2 * frequency)
    variances = heterozygous * slope**2 + (heterozygous * dominance) ** 2
    for one, other, beta in weights.pairs:
        variances[[one, other]] += beta**2 * heterozygous[one] * heterozygous[other]
    return variances


def _match_table(weights: Weights, matches: Matches, target: Target) -> pd.DataFrame:
    variants, variances = weights.variants, _variances(weights)
    if not variances.any():
        variances = np.ones(len(variants))
    theirs = target.variants[["ID", "POS", "EFFECT_ALLELE", "OTHER_ALLELE"]].take(np.maximum(matches.rows, 0))
    theirs = (
        theirs.reset_index(drop=True).astype({"POS": "Int64"}).where(pd.Series(matches.rows >= 0), axis=0)
    )
    ours = variants[["ID", "CHROM", "POS", "EFFECT_ALLELE", "OTHER_ALLELE"]].assign(
        SHARE=variances / variances.sum(),
        STATUS=matches.status,
        SWAPPED=matches.swapped.astype(int),
        FLIPPED=matches.flipped.astype(int),
    )
    return ours.join(theirs.add_prefix("COHORT_"))


def _account(table: pd.DataFrame, matches: Matches) -> dict[str, Any]:
    found = matches.rows >= 0
    counts = {status: int((matches.status == status).sum()) for status in STATUSES if status != MATCHED}
    return {
        "n_variants": len(found),
        "n_matched": int(found.sum()),
        "share_of_variance": 1.0 if found.all() else float(table.SHARE[found].sum()),
        "matched_by": matches.key,
        "strand": matches.strand,
        "n_swapped": int(matches.swapped.sum()),
        "n_flipped": int(matches.flipped.sum()),
        "unmatched": {status: count for status, count in counts.items() if count},
    }


def _report(summary: dict[str, Any], table: pd.DataFrame, has_alleles: bool) -> None:
    if not summary["n_variants"]:
        log.warning("The model has no variants, so every score is 0")
        return
    log.info(
        "Matched {n_matched:,} of {n_variants:,} variants by {matched_by}, with {share_of_variance:.1%} of "
        "the score's variance".format_map(summary)
    )
    if has_alleles:
        log.info("{n_swapped:,} swapped, {n_flipped:,} flipped; strand: {strand}".format_map(summary))
    for status, count in summary["unmatched"].items():
        log.info("Not matched: %s (%s)", f"{count:,}", status)
    theirs = table[["COHORT_EFFECT_ALLELE", "COHORT_OTHER_ALLELE"]].dropna()
    if has_alleles == theirs.isin(NO_ALLELE).all(axis=None):
        log.warning("An array names no alleles: its columns are taken to count the effect alleles")


def _too_little(
    weights: Weights, target: Target, table: pd.DataFrame, summary: dict[str, Any], least: float
) -> str:
    def label(variant: pd.Series) -> str:
        if variant.EFFECT_ALLELE == variant.OTHER_ALLELE == ".":
            return f"column {variant.ID}"
        return f"{variant.ID} {variant.CHROM}:{variant.POS} {variant.EFFECT_ALLELE}/{variant.OTHER_ALLELE}"

    lost = table[table.STATUS != MATCHED]
    reasons = ", ".join(f"{status}: {count:,}" for status, count in summary["unmatched"].items())
    ours, theirs = label(lost.loc[lost.SHARE.idxmax()]), label(target.variants.iloc[0])
    if ours.startswith("column") or theirs.startswith("column"):
        cause = "Columns are matched by name, so name them as the model's variants"
    elif lost.STATUS.mode()[0] == STRAND:
        cause = "The strand of A/T and C/G is not clear; if it is the model's, give --same-strand"
    else:
        build = f" (the model's is {weights.build})" if weights.build else ""
        cause = f"The usual cause is another genome build{build}, or missing chromosomes"
    needed = f"; --min-matched is {least:g}" if summary["n_matched"] else ""
    return (
        f"{target.name} has {summary['n_matched']:,} of the model's {summary['n_variants']:,} variants, with "
        f"{summary['share_of_variance']:.1%} of the score's variance ({reasons}){needed}. It lacks {ours}, "
        f"and starts with {theirs}. {cause}"
    )
