"""Which of a cohort's variants stands for each of a model's. Knows nothing of weights."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gwsel.caching import cached_property
from gwsel.io.cells import factorize, for_distinct
from gwsel.io.chromosomes import ChromosomeSet
from gwsel.runtime.options.score import AlleleOptions
from gwsel.scoring.alleles import orientations

# The strands agree, or are opposite, if no more than this share of the SNPs says otherwise.
STRAND_DISSENT = 0.01
# The builds differ if positions find less than this share of what IDs find.
SAME_BUILD = 0.9
# Of two readings of a variant, the less usual one must be nearer to the model's frequency by this much.
CLEARLY_NEARER = 0.1

MATCHED, ABSENT, ALLELES, STRAND, SEVERAL = STATUSES = (
    "matched",
    "absent",
    "other alleles",
    "unknown strand",
    "several candidates",
)
_ALLELES = ["EFFECT_ALLELE", "OTHER_ALLELE", "REF"]

Frequencies = Callable[[np.ndarray], np.ndarray]
"""The frequencies of some of the cohort's `Matches.counts`."""
# A name that more variants share names none of them; pairing them all would take quadratic time.
MAX_NAMESAKES = 100
# 2⁶⁴ over the golden ratio: a product with it has high bits that depend on all those of a key.
_SCATTER = -0x61C8864680B583EB


@dataclass(frozen=True)
class Matches:
    """For each variant of the model: its position `rows` in the cohort or -1, and one of `STATUSES`.

    counts:  what is counted: the row or, for all ALT alleles of a site together, -1 less the site's first row.
    swapped: that is the model's other allele. flipped: the cohort names the alleles of the other strand.
    key:     "position" or "id".
    strand:  "same", "opposite", "mixed", or "unknown" if no SNP shows it.
    """

    rows: np.ndarray
    counts: np.ndarray
    swapped: np.ndarray
    flipped: np.ndarray
    status: np.ndarray
    key: str
    strand: str


def match_variants(
    model: pd.DataFrame,
    cohort: pd.DataFrame,
    chromosome_set: ChromosomeSet,
    frequencies: Frequencies,
    options: AlleleOptions,
    is_own: bool = False,
) -> Matches:
    """`model` is the table of `Weights`, as `is_own` is its flag, and `cohort` is a source's table of variants."""
    pairs, crowded = _pair_variants(model, cohort, chromosome_set)
    pairs["first"] = _first_rows(pairs.theirs.to_numpy(), cohort.ALT_INDEX.to_numpy())
    ways = orientations(_alleles(pairs, model, cohort))
    ways = ways.assign(**{name: column.to_numpy()[ways.pair] for name, column in pairs.items()})
    ways = _where(ways, ~(ways.mirrored & ways.same_place))
    key = _better_key(ways) if options.match_by == "auto" else options.match_by
    status = np.full(len(model), STATUSES.index(ABSENT), np.int8)
    status[crowded] = STATUSES.index(SEVERAL)
    status[pairs.ours[pairs[key]]] = STATUSES.index(ALLELES)
    del pairs
    ways = _where(ways, ways[key])
    # Both names are better than one, known alleles than unknown ones, and alleles as listed than respelled ones.
    ways = _least(
        ways, 32 * ~(ways.same_id & ways.same_place) + 4 * ways.unknown + 2 * ways.mirrored + ways.padded
    )
    strand = "same" if options.same_strand else _strand(ways)
    status[ways.ours[ways.ambiguous]] = STATUSES.index(STRAND)
    ways = _where(ways, _on_strand(ways, strand) & ~(ways.flipped & options.same_strand))
    ways = _pool(_least(ways, ways.flipped != (strand == "opposite")), is_own)
    status[ways.ours] = STATUSES.index(SEVERAL)
    doubtful = (np.bincount(ways.ours)[ways.ours] > 1) | ways.nameless
    if doubtful.any():
        ways = pd.concat([ways[~doubtful], _break_ties(ways[doubtful], model.FREQ.to_numpy(), frequencies)])
    status[ways.ours] = STATUSES.index(MATCHED)

    def spread(name: str, absent: int) -> np.ndarray:
        values = np.full(len(model), absent)
        values[ways.ours] = ways[name]
        return values

    rows = spread("theirs", -1)
    counts = spread("counts", 0)
    swapped = spread("swapped", False)
    flipped = spread("flipped", False)
    return Matches(rows, counts, swapped, flipped, np.array(STATUSES, object)[status], key, strand)


def match_listed(
    listed: pd.DataFrame,
    cohort: pd.DataFrame,
    chromosome_set: ChromosomeSet,
    frequencies: Frequencies | None,
    options: AlleleOptions,
) -> Matches:
    """`match_variants` for variants as some genotype files list them, with or without REF and FREQ."""
    model = listed.reset_index(drop=True)
    model = model.assign(
        REF=model.REF.replace("", ".") if "REF" in model else ".", FREQ=model.get("FREQ", np.nan)
    )
    frequencies = frequencies or (lambda counts: np.full(len(counts), np.nan))
    return match_variants(model, cohort, chromosome_set, frequencies, options, is_own=True)


def _first_rows(rows: np.ndarray, alt_index: np.ndarray) -> np.ndarray:
    """The first row of the site of each row; -1 if the site has no other."""
    is_multiallelic = (alt_index > 1) | np.append(alt_index[1:] > 1, False)
    return np.where(is_multiallelic[rows], rows - alt_index[rows] + 1, -1)


def _alleles(
    pairs: pd.DataFrame, model: pd.DataFrame, cohort: pd.DataFrame
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The argument of `orientations`. A model may set one ALT allele of a site against another."""
    alleles = [
        np.asarray(table[name])[pairs[side]]
        for table, side in ((model, "ours"), (cohort, "theirs"))
        for name in _ALLELES
    ]
    effect, other, _, their_effect, their_other, _ = alleles
    sites = pairs.loc[pairs["first"] >= 0, ["ours", "first"]]
    rows = sites.index.to_numpy()
    lists_other = sites.assign(found=their_effect[rows] == other[rows]).groupby(["ours", "first"]).found
    rows = rows[lists_other.transform("any").to_numpy(bool) & (their_effect[rows] == effect[rows])]
    their_other[rows] = other[rows]
    return list(map(factorize, alleles))


def _better_key(ways: pd.DataFrame) -> str:
    by_position, by_id = (
        int(np.count_nonzero(np.bincount(ways.ours[ways[key]]))) for key in ("position", "id")
    )
    placed = (ways.same_place & (ways.site >= 0)).any()
    return (
        "id"
        if by_position < SAME_BUILD * by_id or (by_id >= max(by_position, 1) and not placed)
        else "position"
    )


def _where(ways: pd.DataFrame, mask: pd.Series) -> pd.DataFrame:
    return ways if mask.all() else ways[mask]


def _least(ways: pd.DataFrame, cost: pd.Series) -> pd.DataFrame:
    """The cheapest ways of each of our variants."""
    ours = ways.ours.to_numpy()
    least = np.full(ours.max(initial=0) + 1, np.inf)
    np.minimum.at(least, ours, cost.to_numpy(float))
    return _where(ways, cost == least[ours])


def _strand(ways: pd.DataFrame) -> str:
    voting, size = ways.votes & ~ways.nameless, ways.ours.to_numpy().max(initial=0) + 1
    as_is, flipped = (
        np.bincount(ways.ours[voting & (ways.flipped == side)], minlength=size) > 0 for side in (False, True)
    )
    # A variant that is there on both strands says nothing.
    same, opposite = (as_is & ~flipped).sum(), (flipped & ~as_is).sum()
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


def _pool(ways: pd.DataFrame, is_own: bool) -> pd.DataFrame:
    """Add `counts`. An effect allele that is REF of a multiallelic site has the copies that no ALT has.

    The exception is a model from split sites, whose REF stands for all alleles but one ALT. That shows if it lists
    REF against several, and is the usual reading of gwsel's own; for those, the other reading is added as `unusual`.
    """
    ways = ways.assign(counts=ways.theirs, unusual=False)
    if not (is_ref := ways.swapped & (ways["first"] >= 0)).any():
        return ways
    single, pooled = ways[is_ref], ways[is_ref].assign(counts=-1 - ways["first"])
    listed = single.theirs.where(single.unknown == 0)
    is_split = listed.notna() & (is_own | (listed.groupby(single["first"]).transform("nunique") > 1))
    pooled = pooled.assign(unusual=is_split)[~is_split | is_own].drop_duplicates(["ours", "counts"])
    return pd.concat([ways[~is_ref], single[is_split], pooled], ignore_index=True)


def _break_ties(ways: pd.DataFrame, trained: np.ndarray, frequencies: Frequencies) -> pd.DataFrame:
    """One way for each variant that can be told. A frequency that is the model's to nine digits does tell.

    Failing that, the candidates must be at one place, and the nearest in frequency is taken. They are a variant that
    was typed twice, or an insertion and its mirror deletion, between which nothing else can decide.
    """
    observed = frequencies(ways.counts.to_numpy())
    gap = np.abs(np.where(ways.swapped, 1 - observed, observed) - trained[ways.ours])
    ways = ways.assign(gap=gap.round(9), inexact=~(gap < 1e-9))
    ways = ways[~(ways.nameless & ways.inexact)]
    ways = _least(ways, ways.inexact)
    groups = ways.groupby("ours")
    mirrors = ways.indel & (groups.swapped.transform("nunique") > 1)
    twins = (groups.site.transform("nunique") == 1) & (ways.unknown == 0) & ~(mirrors & ways.gap.isna())
    # Alleles in the model's order come first, and between mirrors that is only the usual reading.
    cost = (
        ways.gap.fillna(0)
        + CLEARLY_NEARER * ways.unusual
        + ways.swapped * np.where(mirrors, CLEARLY_NEARER, 2)
    )
    ways = ways.assign(cost=cost)[twins | (groups.site.transform("size") == 1)]
    return ways.sort_values(["cost", "theirs"]).drop_duplicates("ours")


@dataclass(frozen=True)
class _Names:
    """What names each variant of a table. Equal IDs or places have equal keys, which are sorted faster."""

    ids: np.ndarray
    chromosomes: np.ndarray
    positions: np.ndarray
    id_keys: np.ndarray
    placed: np.ndarray
    named: np.ndarray

    @classmethod
    def of(cls, variants: pd.DataFrame, chromosome_set: ChromosomeSet, numbers: dict[str, int]) -> "_Names":
        """`numbers` gathers a number for each chromosome."""
        chromosomes = for_distinct(
            lambda each: numbers.setdefault(chromosome_set.sequence(each), len(numbers)),
            variants.CHROM,
            np.int32,
        )
        ids, positions = np.asarray(variants.ID), variants.POS.to_numpy(np.int64)
        keys = np.fromiter(map(hash, ids), np.int64, len(ids))
        placed = (positions > 0) & (chromosomes != numbers.get("0", -1))
        return cls(ids, chromosomes, positions, keys, placed, (keys != hash(".")) & (keys != hash("")))

    @cached_property
    def place_keys(self) -> np.ndarray:
        return (self.chromosomes.astype(np.int64) << 40) + self.positions


def _join(
    ours: np.ndarray, left: np.ndarray, theirs: np.ndarray, right: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Among the masks `left` and `right`: the two rows of each pair of equal keys, and ours with too many.

    A few of the pairs may have other keys.
    """
    row_bits = (1 << max(len(ours), len(theirs)).bit_length()) - 1

    def tagged(keys: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """Each row's number takes the low bits of its key, since a sort is much faster than an argsort."""
        tags = keys[rows := np.flatnonzero(mask)]
        tags *= _SCATTER
        tags &= ~row_bits
        tags |= rows
        tags.sort()
        return tags

    ours, theirs = tagged(ours, left), tagged(theirs, right)
    left, right, first = ours & row_bits, theirs & row_bits, np.searchsorted(theirs, ours & ~row_bits)
    ours |= row_bits
    counts = np.searchsorted(theirs, ours, "right") - first
    crowded = counts > MAX_NAMESAKES
    counts[crowded] = 0
    partners = np.repeat(first - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
    return np.repeat(left, counts), right[partners], left[crowded]


def _pair_variants(
    model: pd.DataFrame, cohort: pd.DataFrame, chromosome_set: ChromosomeSet
) -> tuple[pd.DataFrame, np.ndarray]:
    """The pairs of rows, `ours` and `theirs`, and our rows that share a name with too many.

    The columns `position` and `id` say whether a pair counts when variants are matched by that key.
    `site` is the same for their variants at one place, and negative for one without a place.
    """
    numbers: dict[str, int] = {}
    ours, theirs = (_Names.of(table, chromosome_set, numbers) for table in (model, cohort))
    nameless, their_nameless = (~(side.placed | side.named) for side in (ours, theirs))
    joins = [
        _join(ours.place_keys, ours.placed, theirs.place_keys, theirs.placed),
        _join(ours.id_keys, ours.named, theirs.id_keys, theirs.named),
        # Variants with neither name can pair only with their like, which is how the training cohort has them.
        _join(ours.place_keys, nameless, theirs.place_keys, their_nameless),
    ]
    codes = np.sort(np.concatenate([left * len(cohort) + right for left, right, _ in joins]))
    left, right = np.divmod(codes[np.diff(codes, prepend=-1) > 0], len(cohort))
    same_chromosome = ours.chromosomes[left] == theirs.chromosomes[right]
    same_place = same_chromosome & (ours.positions[left] == theirs.positions[right])
    same_id = ours.named[left] & (ours.ids[left] == theirs.ids[right])
    both_placed = ours.placed[left] & theirs.placed[right]
    # A pair that `_join` gave by chance counts under neither key.
    same_place &= both_placed | same_id | (nameless[left] & their_nameless[right])
    pairs = {
        "ours": left,
        "theirs": right,
        "site": np.where(theirs.placed[right], theirs.place_keys[right], -1 - right),
        "same_id": same_id,
        "same_place": same_place,
        "nameless": nameless[left],
        "position": same_place | (same_id & ~both_placed),
        # A new build moves a variant within its chromosome.
        "id": (same_id & (same_chromosome | ~both_placed)) | (nameless[left] & same_place),
    }
    return pd.DataFrame(pairs, copy=False), np.concatenate([crowded for *_, crowded in joins])
