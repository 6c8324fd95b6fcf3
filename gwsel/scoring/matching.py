"""Which of a cohort's variants stands for each of a model's. Knows nothing of weights."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gwsel.io.chromosomes import has_human_codes, normalise_chromosomes
from gwsel.options.score import MatchOptions
from gwsel.scoring.alleles import orientations

# The strands agree, or are opposite, if no more than this share of the SNPs says otherwise.
STRAND_DISSENT = 0.01
# The builds differ if positions find less than this share of what IDs find.
SAME_BUILD = 0.9
# A name that more variants share names none of them; pairing them all would take quadratic time.
MAX_NAMESAKES = 100

MATCHED, ABSENT, ALLELES, STRAND, SEVERAL = STATUSES = (
    "matched",
    "absent",
    "other alleles",
    "unknown strand",
    "several candidates",
)
_ALLELES = ["EFFECT_ALLELE", "OTHER_ALLELE"]

Frequencies = Callable[[np.ndarray], np.ndarray]
"""The effect allele frequencies of the cohort's variants at some positions."""


@dataclass(frozen=True)
class Matches:
    """For each variant of the model: its position `rows` in the cohort or -1, and one of `STATUSES`.

    swapped: the cohort counts the model's other allele. flipped: it names the alleles of the other strand.
    key:     "position" or "id".
    strand:  "same", "opposite", "mixed", or "unknown" if no SNP shows it.
    """

    rows: np.ndarray
    swapped: np.ndarray
    flipped: np.ndarray
    status: np.ndarray
    key: str
    strand: str


def match_variants(
    model: pd.DataFrame, cohort: pd.DataFrame, frequencies: Frequencies, options: MatchOptions
) -> Matches:
    """Both tables have CHROM, POS, ID, EFFECT_ALLELE and OTHER_ALLELE, and the model's has FREQ."""
    human = has_human_codes(cohort.CHROM)
    ours = _sites(model, np.arange(len(model)), human)
    near = cohort.POS.isin(model.POS) | cohort.ID.isin(model.ID)
    theirs = _sites(cohort, np.flatnonzero(near), human)
    pairs, crowded = _pair(ours, theirs)
    ways = orientations(
        *(
            table[_ALLELES].take(pairs[side]).to_numpy(object)
            for table, side in ((model, "ours"), (cohort, "theirs"))
        )
    )
    ways = ways.join(pairs, on="pair")
    key = _better_key(ways) if options.match_by == "auto" else options.match_by
    status = np.full(len(model), ABSENT, object)
    status[crowded] = SEVERAL
    status[pairs.ours[pairs[key]]] = ALLELES
    ways = ways[ways[key]]
    # Both names are better than one, and known alleles than unknown ones.
    ways = _least(ways, 8 * ~(ways.same_id & ways.same_place) + ways.unknown)
    strand = "same" if options.same_strand else _strand(ways)
    status[ways.ours[ways.ambiguous]] = STRAND
    ways = ways[_on_strand(ways, strand) & ~(ways.flipped & options.same_strand)]
    ways = _least(ways, ways.flipped != (strand == "opposite"))
    status[ways.ours] = SEVERAL
    doubtful = ways.ours.duplicated(keep=False) | ways.nameless
    if doubtful.any():
        ways = pd.concat([ways[~doubtful], _break_ties(ways[doubtful], model.FREQ.to_numpy(), frequencies)])
    status[ways.ours] = MATCHED
    rows, swapped, flipped = np.full(len(model), -1), np.zeros(len(model), bool), np.zeros(len(model), bool)
    rows[ways.ours], swapped[ways.ours], flipped[ways.ours] = ways.theirs, ways.swapped, ways.flipped
    return Matches(rows, swapped, flipped, status, key, strand)


def _sites(variants: pd.DataFrame, rows: np.ndarray, human: bool) -> pd.DataFrame:
    ids, positions = variants.ID.take(rows).to_numpy(object), variants.POS.to_numpy()[rows]
    chromosomes = normalise_chromosomes(variants.CHROM.take(rows), human)
    # Some files list the pseudoautosomal regions apart, at their positions on X.
    chromosomes[pd.Index(chromosomes).isin(["XY", "PAR1", "PAR2"])] = "X"
    placed, named = (positions > 0) & (chromosomes != "0"), (ids != ".") & (ids != "")
    return pd.DataFrame(
        {"row": rows, "id": ids, "chrom": chromosomes, "pos": positions, "placed": placed, "named": named}
    )


def _pair(ours: pd.DataFrame, theirs: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """The pairs of rows that share a place or an ID, and our rows that share one with too many.

    The columns `position` and `id` say whether a pair counts when variants are matched by that key.
    """
    both = pd.concat([ours, theirs], ignore_index=True)
    row, placed, named = both.row.to_numpy(), both.placed.to_numpy(), both.named.to_numpy()
    ids, chromosomes, positions = (pd.factorize(both[name])[0] for name in ("id", "chrom", "pos"))
    places = pd.factorize(chromosomes * len(both) + positions)[0]
    found, crowded = [], []
    # Variants with neither name can pair only with their like, which is how the training cohort has them.
    for keys, usable in ((places, placed), (ids, named), (places, ~placed & ~named)):
        left, right = np.flatnonzero(usable[: len(ours)]), len(ours) + np.flatnonzero(usable[len(ours) :])
        right = right[np.argsort(keys[right], kind="stable")]
        sizes = np.bincount(keys[right], minlength=len(both))
        first, counts = (np.cumsum(sizes) - sizes)[keys[left]], sizes[keys[left]]
        crowded.append(left[counts > MAX_NAMESAKES])
        counts[counts > MAX_NAMESAKES] = 0
        partners = np.repeat(first - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
        found.append(np.repeat(left, counts) * len(both) + right[partners])
    left, right = np.divmod(pd.unique(np.concatenate(found)), max(len(both), 1))
    same_id, same_place = ids[left] == ids[right], places[left] == places[right]
    both_placed, both_named = placed[left] & placed[right], named[left] & named[right]
    nameless = ~(placed | named)[left]
    pairs = {
        "ours": row[left],
        "theirs": row[right],
        "site": np.where(placed[right], places[right], -1 - right),
        "same_id": same_id & both_named,
        "same_place": same_place,
        "nameless": nameless,
        "position": same_place | ~both_placed,
        # A new build moves a variant within its chromosome.
        "id": (same_id & both_named & ((chromosomes[left] == chromosomes[right]) | ~both_placed)) | nameless,
    }
    return pd.DataFrame(pairs), np.concatenate(crowded)


def _better_key(ways: pd.DataFrame) -> str:
    by_position, by_id = (ways.ours[ways[key]].nunique() for key in ("position", "id"))
    placed = (ways.same_place & (ways.site >= 0)).any()
    return (
        "id"
        if by_position < SAME_BUILD * by_id or (by_id >= max(by_position, 1) and not placed)
        else "position"
    )


def _least(ways: pd.DataFrame, cost: pd.Series) -> pd.DataFrame:
    """The cheapest ways of each of our variants."""
    return ways[cost == cost.groupby(ways.ours).transform("min")]


def _strand(ways: pd.DataFrame) -> str:
    # A variant that is there on both strands says nothing.
    votes = ways[ways.votes & ~ways.nameless].groupby("ours").flipped.mean()
    same, opposite = (votes == 0).sum(), (votes == 1).sum()
    if not same + opposite:
        return "unknown"
    if min(same, opposite) > STRAND_DISSENT * (same + opposite):
        return "mixed"
    return "same" if same > opposite else "opposite"


def _on_strand(ways: pd.DataFrame, strand: str) -> pd.Series:
    if strand == "mixed":
        return ~ways.ambiguous
    if strand == "unknown":
        # Nothing speaks against an A/T that is listed just as the model has it.
        return ~ways.ambiguous | ~(ways.flipped | ways.swapped)
    # One known allele on the wrong strand is more likely a third allele than a flip.
    needs_strand = ways.ambiguous | (ways.votes & (ways.unknown > 0))
    return ~needs_strand | (ways.flipped == (strand == "opposite"))


def _break_ties(ways: pd.DataFrame, trained: np.ndarray, frequencies: Frequencies) -> pd.DataFrame:
    """One way for each variant that can be told. A frequency that is the model's to nine digits does tell.

    Failing that, candidates must be one variant that was typed twice, and the nearest in frequency is taken.
    """
    observed = frequencies(ways.theirs.to_numpy())
    gap = np.abs(np.where(ways.swapped, 1 - observed, observed) - trained[ways.ours])
    ways = ways.assign(gap=gap.round(9), inexact=~(gap < 1e-9))
    ways = ways[~(ways.nameless & ways.inexact)]
    ways = _least(ways, ways.inexact)
    groups = ways.groupby("ours")
    twins = (groups.site.transform("nunique") == 1) & (ways.unknown == 0)
    ways = ways[twins | (groups.site.transform("size") == 1)]
    return ways.sort_values(["swapped", "gap", "theirs"]).drop_duplicates("ours")
