"""What the header of a .pgen says, and pgenlib does not pass on."""

import os
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

_BED, _FIXED_CALLS, _VARIABLE, _SEPARATE_INDEX = 1, 2, 16, 32
_ALL, _LISTED = 2, 3
_SITES_IN_BLOCK = 1 << 16


@dataclass(frozen=True)
class PgenHeader:
    """`layout` holds the width of the index in bits 0 to 5, and which REF alleles are provisional in 6 and 7."""

    path: Path
    mode: int
    n_sites: int
    layout: int

    @classmethod
    def read(cls, path: Path) -> "PgenHeader":
        """pgenlib refuses a faulty header, later."""
        with path.open("rb") as file:
            return cls(path, *struct.unpack("<2xBI4xB", file.read(12).ljust(12)))

    @property
    def has_only_calls(self) -> bool:
        """Dosages need record types that are a byte wide."""
        return self.mode in (_BED, _FIXED_CALLS) or (self.mode == _VARIABLE and self.layout & 15 < 4)

    def provisional(self) -> np.ndarray:
        """Whether REF is only a guess, as after a conversion from a .bed: one flag for all sites, or one for each."""
        if not _BED < self.mode < _SEPARATE_INDEX or (self.layout >> 6 == _LISTED and self.layout & 8):
            return np.array([True])
        if self.layout >> 6 != _LISTED:
            return np.array([self.layout >> 6 == _ALL])
        starts, flags = range(0, self.n_sites, _SITES_IN_BLOCK), []
        is_indexed = self.mode >= _VARIABLE
        with self.path.open("rb") as file:
            file.seek(12 + 8 * len(starts) * is_indexed)
            for start in starts:
                size = min(_SITES_IN_BLOCK, self.n_sites - start)
                # A block's flags follow its sites' record types, lengths and numbers of alleles.
                types = size if self.layout & 4 else -(-size // 2)
                counts = size * (1 + (self.layout & 3) + (self.layout >> 4 & 3))
                file.seek((types + counts) * is_indexed, os.SEEK_CUR)
                flags.append(file.read(-(-size // 8)))
        return np.unpackbits(np.frombuffer(b"".join(flags) or b"\1", np.uint8), bitorder="little").view(bool)
