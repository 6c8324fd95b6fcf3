"""An account of how much of a model was found in a cohort, and of why the rest was not."""

import logging
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gwsel.io.tables import listing
from gwsel.io.weights import Weights, names_an_allele
from gwsel.runtime.options.score import MIN_MATCHED
from gwsel.scoring.matching import ABSENT, ALLELES, MATCHED, SEVERAL, STATUSES, STRAND, Matches
from gwsel.scoring.target import Target

log = logging.getLogger(__name__)

# For a variant's share of the variance, where the model gives no frequency.
_TYPICAL_FREQUENCY = 0.25
# Between two builds, chance and the stretches that did not move leave fewer variants than this share in place.
_IN_PLACE = 0.05


class Account(NamedTuple):
    """The `table` of matches and its `summary`. `models` has a row for each score, and `is_enough` marks those of which
    enough was found. The `shortfall` says why not, if that is so of none.
    """

    table: pd.DataFrame
    summary: dict[str, Any]
    models: pd.DataFrame
    is_enough: np.ndarray
    shortfall: str | None


def account_of(weights: Weights, matches: Matches, target: Target, least: float | None) -> Account:
    """A score needs the share `least` of its variance. The summary is logged."""
    table, found = _match_table(weights, matches, target), matches.rows >= 0
    sizes, n_found, lacking = (
        np.bincount(weights.variants.MODEL, values, len(weights.names) or 1)
        for values in (None, found, table.SHARE * ~found)
    )
    shares = np.where(n_found > 0, 1 - lacking, sizes == 0).clip(0)
    models = pd.DataFrame({"N_VARIANTS": sizes, "N_MATCHED": n_found.astype(int), "SHARE": shares})
    counts, share = Counter(matches.status[~found]), float(shares.mean())
    summary = {
        "n_variants": len(found),
        "n_matched": int(found.sum()),
        "share_of_variance": share,
        "matched_by": matches.key,
        "strand": matches.strand,
        "n_swapped": int(matches.swapped.sum()),
        "n_flipped": int(matches.flipped.sum()),
        "unmatched": {status: counts[status] for status in STATUSES if counts[status]},
    }
    has_alleles = weights.has_alleles
    least = (MIN_MATCHED if has_alleles else 1.0) if least is None else least
    is_enough = (n_found == sizes) | ((shares >= least) & (n_found > 0) & (least < 1))
    if not is_enough.any():
        return Account(table, summary, models, is_enough, _too_little(weights, target, table, summary, least))
    _report(summary, table, has_alleles)
    if not is_enough.all():
        log.warning(
            "Models that are NA, for want of %g of their variance: %s", least, f"{np.sum(~is_enough):,}"
        )
    return Account(table, summary, models, is_enough, None)


def own_variances(weights: Weights) -> np.ndarray:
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
    variants, variances = weights.variants, own_variances(weights)
    owners = variants.MODEL.to_numpy()
    variances[np.bincount(owners, variances)[owners] == 0] = 1
    columns = {name: variants[name] for name in ("ID", "CHROM", "POS", "EFFECT_ALLELE", "OTHER_ALLELE")} | {
        "SHARE": variances / np.bincount(owners, variances)[owners],
        "STATUS": matches.status,
        "SWAPPED": matches.swapped.astype(int),
        "FLIPPED": matches.flipped.astype(int),
    }
    for name in ("ID", "POS", "EFFECT_ALLELE", "OTHER_ALLELE"):
        theirs = pd.array(target.variants[name], "Int64" if name == "POS" else None, copy=False)
        columns[f"COHORT_{name}"] = theirs.take(matches.rows, allow_fill=True)
    return pd.DataFrame(columns, copy=False)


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
    if has_alleles != any(map(names_an_allele, (table.COHORT_EFFECT_ALLELE, table.COHORT_OTHER_ALLELE))):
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
    else:
        cause = _cause(weights, target, table, summary)
    needed = f"; --min-matched is {least:g}" if summary["n_matched"] else ""
    return (
        f"{target.name} has {summary['n_matched']:,} of the model's {summary['n_variants']:,} variants, with "
        f"{summary['share_of_variance']:.1%} of the score's variance ({reasons}){needed}. It lacks {ours}, "
        f"and starts with {theirs}. {cause}"
    )


def _cause(weights: Weights, target: Target, table: pd.DataFrame, summary: dict[str, Any]) -> str:
    """The likeliest reason why the cohort lacks so much of the model."""
    lost, cohort = table[table.STATUS != MATCHED], target.variants
    status = lost.SHARE.groupby(lost.STATUS).sum().idxmax()
    if status != ABSENT:
        return {
            STRAND: "The strand of A/T and C/G is not clear; if it is the model's, give --same-strand",
            ALLELES: "It has these variants with other alleles; both sides must spell them alike, as bases",
            SEVERAL: "Several of its variants fit, and the model lacks the alleles or frequencies to tell them apart",
        }[status]
    ours, theirs = (pd.Index(target.source.chromosome_set.sequences(each.CHROM)) for each in (lost, cohort))
    lacking = ~ours.isin(["0", *theirs.unique()])
    if lost.SHARE[lacking].sum() > lost.SHARE.sum() / 2:
        absent = list(ours[lacking].unique())
        return f"It has no variant on chromosome {listing(absent)}; give the files of all chromosomes"
    found, by_chance = summary["n_matched"], summary["unmatched"].get(ALLELES, 0)
    chip = "so it is probably of another chip; impute it, see gwsel transfer, or lower --min-matched"
    if found > by_chance and found >= _IN_PLACE * min(len(table), len(cohort)):
        evidence = "IDs agree" if summary["matched_by"] == "id" else "positions agree"
        return f"The {evidence} where it has a variant, {chip}"
    if all(ids.head(1000).str.startswith("rs").mean() > 0.5 for ids in (table.ID, cohort.ID)):
        return f"Both name their variants by rs numbers, which hold in every build, {chip}"
    if (lost.POS <= 0).all():
        return "The model has IDs but no positions, and the cohort's IDs are of another kind"
    build = f" (the model's is {weights.build})" if weights.build else ""
    return (
        f"Hardly any position agrees, so it is probably of another genome build{build}; lift one of them over"
    )
