"""Which of a stream's variants are read again, so that its regions can be found from their LD."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from gwsel.io.chromosomes import ChromosomeSet

# A stretch is as long as LD reaches. So many are read on either side of one with a significant variant.
_FLANK = 3
# A variant with a greater P has no chance of being in the credible set of a significant one.
_SUGGESTIVE = 5e-4


def near_signals(
    pieces: Callable[[], Iterator[pd.DataFrame]], species: ChromosomeSet, reach: int, threshold: float
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each chromosome that has a P below the `threshold`, and those of its `scan_rows` that its regions may need.

    These are the tests near a significant one, and any further off that are strong enough to share its signal.
    """
    stretches, last_pieces = defaultdict[str, set[int]](set), dict[str, int]()
    for number, piece in enumerate(pieces()):
        last_pieces |= dict.fromkeys(species.names(piece.CHROM.unique()), number)
        significant = piece[threshold > piece.P]
        for name, stretch in set(
            zip(species.names(significant.CHROM), significant.POS // reach, strict=True)
        ):
            stretches[name].update(range(stretch - _FLANK, stretch + _FLANK + 1))
    parts = defaultdict(list)
    for number, piece in enumerate(pieces() if stretches else ()):
        for name, rows in piece.groupby(species.names(piece.CHROM), sort=False):
            if name in stretches:
                is_near = (rows.POS // reach).isin(stretches[name]) & (rows.POS > 0) & rows.P.notna()
                parts[name].append(rows[is_near | (rows.P < _SUGGESTIVE)])
                if number == last_pieces[name]:
                    yield str(name), pd.concat(parts.pop(name))


def thinned(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    """The `most` strongest, but at least all that may be in a credible set."""
    return rows[(rows.P < _SUGGESTIVE) | (rows.NEG_LOG10_P.rank(ascending=False, method="first") <= most)]


def most_in_a_region(rows: pd.DataFrame, reach: int) -> int:
    """The most variants that lie as close together as those of one region do."""
    positions = np.sort(rows.POS.to_numpy())
    ends = np.searchsorted(positions, positions + 2 * _FLANK * reach)
    return int((ends - np.arange(len(ends))).max())
