"""The ways in which two listings of a variant's alleles can be the same."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from gwsel.io.cells import numbered
from gwsel.io.weights import NO_ALLELE

_COMPLEMENT = str.maketrans("ACGT", "TGCA")
# In a VCF, these stand for any allele that the site does not list.
_UNLISTED = ("<NON_REF>", "<*>")

# The effect and the other allele; None for one that is not known.
Pair = tuple[str | None, str | None]


class Way(NamedTuple):
    """One way in which two pairs of alleles agree.

    swapped:   their effect allele is our other one.
    flipped:   they are on the opposite strand.
    ambiguous: the pair also agrees on the other strand, the other way round, as A/T and C/G do.
    unknown:   how many of the four alleles are not known.
    votes:     the pair is a SNP that shows which strand they are on.
    indel:     the alleles differ in length, so that the other way round they can be another variant.
    mirrored:  they are that other variant, if the build is the same: the two sides differ in which is REF.
    padded:    our alleles have bases at their end that theirs lack.
    """

    swapped: bool
    flipped: bool
    ambiguous: bool
    unknown: int
    votes: bool
    indel: bool
    mirrored: bool
    padded: bool


def orientations(alleles: list[tuple[np.ndarray, np.ndarray]]) -> pd.DataFrame:
    """Every `Way` of each pair of variants, one a row, with the number of its `pair`.

    `alleles` has our effect allele, other allele and REF, and then theirs: each as a code for every pair, and the
    alleles that the codes stand for.
    A million pairs list their alleles in only a few ways, and each of those is worked out once.
    """
    listings = np.zeros(len(alleles[0][0]), np.int64)
    for codes, distinct in alleles:
        if (int(listings.max(initial=0)) + 1) * len(distinct) >= 2**63:
            listings = numbered(listings)[0]
        listings *= len(distinct)
        listings += codes
    listings, examples = numbered(listings)
    spelled = (distinct[codes[examples]] for codes, distinct in alleles)
    found = [list(_ways(*listing)) for listing in zip(*spelled, strict=True)]
    sizes = np.array(list(map(len, found)), np.int64)
    table = np.array([way for ways in found for way in ways], np.int8).reshape(-1, len(Way._fields))
    counts = sizes[listings]
    pair = np.repeat(np.arange(len(listings)), counts)
    rows = ((np.cumsum(sizes) - sizes)[listings] - (np.cumsum(counts) - counts))[pair] + np.arange(len(pair))
    columns = {
        name: column[rows] if name == "unknown" else column[rows].view(bool)
        for name, column in zip(Way._fields, table.T, strict=True)
    }
    return pd.DataFrame({"pair": pair, **columns}, copy=False)


def _ways(*listing: str) -> Iterator[Way]:
    effect, other, reference, their_effect, their_other, their_reference = map(_spelling, listing)
    ours, theirs = (effect, other), (their_effect, their_other)
    unknown = (*ours, *theirs).count(None)
    if not any(ours) or not any(theirs):
        # An array names no alleles, and its columns count the effect alleles.
        yield Way(False, False, False, unknown, False, False, False, False)
        return
    if effect and their_reference and not their_effect:
        # Such a site says only how many copies are REF.
        if other is None and effect != their_reference:
            ours = effect, their_reference
        elif _is_indel(ours) and len(their_reference) == 1:
            # An insertion and a deletion both start with that base, and only our REF tells which ours is.
            if reference not in ours or not reference or reference[0] != their_reference:
                return
            theirs = None, reference
    effect_is_ref = reference == effect if reference and reference in ours and their_reference else None
    padding = [0, 0] if unknown else [_padding(ours), _padding(theirs)]
    ours, theirs = _trimmed(ours, padding[0]), _trimmed(theirs, padding[1])
    strands = [_order(ours, theirs), _order((_opposite(ours[0]), _opposite(ours[1])), theirs)]
    # AT and ATAT read alike on both strands.
    fits = [(False, strands[0])] + [(True, strands[1])] * (strands[0] != strands[1])
    ambiguous = None not in strands and strands[0] != strands[1]
    votes = not ambiguous and all(allele in (None, "A", "C", "G", "T") for allele in (*ours, *theirs))
    indel, padded = _is_indel(ours) or _is_indel(theirs), padding[0] > 0 and padding[0] != padding[1]
    for flipped, swapped in fits:
        if swapped is not None:
            mirrored = indel and effect_is_ref not in (None, swapped)
            yield Way(swapped, flipped, ambiguous, unknown, votes, indel, mirrored, padded)


@lru_cache(1024)
def _spelling(allele: str) -> str | None:
    """None if the allele is not known. The Catalog lists the alleles that it could be as A/G."""
    return None if allele in NO_ALLELE or allele in _UNLISTED or "/" in allele else allele.upper()


def _are_bases(allele: str | None) -> bool:
    return allele is not None and not allele.strip("ACGT")


def _is_indel(pair: Pair) -> bool:
    return all(map(_are_bases, pair)) and len(str(pair[0])) != len(str(pair[1]))


def _padding(pair: Pair) -> int:
    """The bases that both alleles end in. Beside the deletion AT>A, a VCF lists the insertion A>AT as AT>ATT."""
    one, other = map(str, pair)
    most, size = min(len(one), len(other)) - 1 if all(map(_are_bases, pair)) else 0, 0
    while size < most and one[-1 - size] == other[-1 - size]:
        size += 1
    return size


def _trimmed(pair: Pair, size: int) -> Pair:
    return (str(pair[0])[:-size], str(pair[1])[:-size]) if size else pair


def _opposite(allele: str | None) -> str | None:
    """The allele on the other strand. A symbol has none, and becomes one that agrees with no allele."""
    return allele and (allele.translate(_COMPLEMENT)[::-1] if _are_bases(allele) else " ")


def _order(ours: Pair, theirs: Pair) -> bool | None:
    """Whether the pairs agree only when swapped; None if they do not agree.

    An unknown allele agrees with any, but at least one of the two must be known on both sides.
    """
    for swapped, order in ((False, theirs), (True, theirs[::-1])):
        known = [own == their for own, their in zip(ours, order, strict=True) if own and their]
        if known and all(known):
            return swapped
    return None
