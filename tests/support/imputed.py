import numpy as np
import pytest


def write_bgen(path, dosages, samples, variants):
    """`dosages` (n, p) count A, the first allele. `variants` has CHROM, POS and ID."""
    bgen = pytest.importorskip("bgen")
    with bgen.BgenWriter(path, len(samples), list(samples), compression="zlib") as writer:
        for copies, site in zip(dosages.T, variants.itertuples(), strict=True):
            both, none = np.maximum(copies - 1, 0), np.maximum(1 - copies, 0)
            probabilities = np.c_[both, 1 - both - none, none]
            writer.add_variant(
                site.ID, site.ID, site.CHROM, site.POS, ["A", "G"], probabilities, bit_depth=16
            )
    return path
