"""The ways in which two listings of a variant's alleles can be the same."""

import numpy as np
import pandas as pd

from gwsel.io.pgs_catalog import NO_ALLELE

_COMPLEMENT = str.maketrans("ACGT", "TGCA")
_UNKNOWN, _NO_COMPLEMENT = -1, -2


def _spelling(allele: str) -> str | None:
    """None if the allele is not known. The Catalog lists the alleles that it could be as A/G."""
    return None if allele in NO_ALLELE or "/" in allele else allele.upper()


def _encode(alleles: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each allele: a code, the code of its reverse complement, and whether it is a single base."""
    rows, distinct = pd.factorize(alleles.ravel())
    names = [_spelling(allele) for allele in distinct]
    code: dict[str | None, int] = {name: i for i, name in enumerate(names)} | {None: _UNKNOWN}

    def opposite(name: str | None) -> int:
        if name is None:
            return _UNKNOWN
        if not set(name) <= set("ACGT"):
            return _NO_COMPLEMENT
        return code.get(name.translate(_COMPLEMENT)[::-1], _NO_COMPLEMENT)

    rows = rows.reshape(alleles.shape)
    return (
        np.array([code[name] for name in names], np.int64)[rows],
        np.array([opposite(name) for name in names], np.int64)[rows],
        np.array([name in (None, "A", "C", "G", "T") for name in names], bool)[rows],
    )


def _agree(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """An unknown allele agrees with any, but at least one of the two must be known on both sides."""
    unknown = (ours == _UNKNOWN) | (theirs == _UNKNOWN)
    return ((ours == theirs) | unknown).all(axis=1) & ~unknown.all(axis=1)


def orientations(ours: np.ndarray, theirs: np.ndarray) -> pd.DataFrame:
    """Every way in which the pairs (k, 2) of effect and other allele agree, one a row.

    pair:      the row of `ours` and `theirs`.
    swapped:   their effect allele is our other one.
    flipped:   they are on the opposite strand.
    ambiguous: the pair also agrees on the other strand, the other way round, as A/T and C/G do.
    unknown:   how many of the four alleles are not known. A side that has none agrees as it is.
    votes:     the pair is a SNP that shows which strand they are on.
    """
    codes, opposites, bases = _encode(np.hstack([ours, theirs]))
    own, other = codes[:, :2], codes[:, 2:]
    fits = np.zeros((len(codes), 2, 2), bool)
    for flipped, strand in enumerate((own, opposites[:, :2])):
        fits[:, flipped, 0] = _agree(strand, other)
        fits[:, flipped, 1] = _agree(strand, other[:, ::-1]) & ~fits[:, flipped, 0]
    # AT and ATAT read alike on both strands.
    fits[:, 1] &= ~fits[:, 0]
    blind = (own == _UNKNOWN).all(axis=1) | (other == _UNKNOWN).all(axis=1)
    fits[blind, 0, 0] = True
    ambiguous = fits[:, 0].any(axis=1) & fits[:, 1].any(axis=1)
    pair, flips, swaps = np.nonzero(fits)
    return pd.DataFrame(
        {
            "pair": pair,
            "swapped": swaps.astype(bool),
            "flipped": flips.astype(bool),
            "ambiguous": np.take(ambiguous, pair),
            "unknown": (codes == _UNKNOWN).sum(axis=1)[pair],
            "votes": (bases.all(axis=1) & ~ambiguous & ~blind)[pair],
        }
    )
