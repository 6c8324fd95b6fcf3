"""The pairs of a model's and a cohort's variants that share a place or an ID. Knows nothing of alleles."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gwsel.io.chromosomes import ChromosomeSet

# A name that more variants share names none of them; pairing them all would take quadratic time.
MAX_NAMESAKES = 100


def chromosome_names(spellings: pd.Series, chromosome_set: ChromosomeSet) -> tuple[np.ndarray, list[str]]:
    """A code for each variant, and the name of each code. The pseudoautosomal regions have their positions on X."""
    codes, distinct = pd.factorize(np.asarray(spellings))
    names = chromosome_set.names(distinct)
    return codes, ["X" if name in ("XY", "PAR1", "PAR2") else name for name in names]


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
        codes, names = chromosome_names(variants.CHROM, chromosome_set)
        chromosomes = np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int32)[codes]
        ids, positions = np.asarray(variants.ID), variants.POS.to_numpy(np.int64)
        keys = np.fromiter(map(hash, ids), np.int64, len(ids))
        placed = (positions > 0) & (chromosomes != numbers.get("0", -1))
        return cls(ids, chromosomes, positions, keys, placed, (keys != hash(".")) & (keys != hash("")))

    @property
    def place_keys(self) -> np.ndarray:
        return (self.chromosomes.astype(np.int64) << 40) + self.positions


def _join(
    ours: np.ndarray, left: np.ndarray, theirs: np.ndarray, right: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Among the masks `left` and `right`: the two rows of each pair of equal keys, and ours with too many."""
    left, right = (
        np.flatnonzero(mask)[np.argsort(keys[mask])] for keys, mask in ((ours, left), (theirs, right))
    )
    ours, theirs = ours[left], theirs[right]
    first = np.searchsorted(theirs, ours)
    counts = np.searchsorted(theirs, ours, "right") - first
    crowded = counts > MAX_NAMESAKES
    counts[crowded] = 0
    partners = np.repeat(first - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
    return np.repeat(left, counts), right[partners], left[crowded]


def pair_variants(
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
    same_id, both_placed = (
        ours.named[left] & (ours.ids[left] == theirs.ids[right]),
        ours.placed[left] & theirs.placed[right],
    )
    pairs = {
        "ours": left,
        "theirs": right,
        "site": np.where(theirs.placed[right], theirs.place_keys[right], -1 - right),
        "same_id": same_id,
        "same_place": same_place,
        "nameless": nameless[left],
        "position": same_place | (same_id & ~both_placed),
        # A new build moves a variant within its chromosome.
        "id": (same_id & (same_chromosome | ~both_placed)) | nameless[left],
    }
    return pd.DataFrame(pairs, copy=False), np.concatenate([crowded for *_, crowded in joins])
