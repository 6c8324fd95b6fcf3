"""The contrasts of linked variants and their LD, against plain NumPy."""

import numpy as np
from numpy.testing import assert_allclose

from gwsel.kernels.gibbs import ONE
from gwsel.ld.blocks import Blocks
from gwsel.ld.contrasts import Contrasts
from tests.support.cohorts import load


def test_their_ld_is_that_of_the_samples_and_never_less():
    """Few haplotypes leave the variants dependent, so rounding alone would give the LD negative eigenvalues."""
    rng, n, p = np.random.default_rng(0), 500, 300
    flips = rng.random((12, p)) < 0.15
    haplotypes = np.logical_xor.accumulate(flips, axis=1)
    copies = haplotypes[rng.integers(12, size=(2, n))].sum(axis=0).astype(float)
    matrix = load(copies, pheno=rng.normal(size=n)).matrix
    blocks = Blocks(matrix, np.zeros((0, n)), np.arange(matrix.n_variants), is_quick=False)
    contrasts = Contrasts(blocks)
    for block in range(len(blocks.offsets) - 1):
        own = contrasts.at(wave := blocks.wave(np.array([block])))
        scaled = matrix.decode(wave.variants) / blocks.norms[wave.variants, None]
        values = np.einsum("cmn,cm->cn", scaled[own.members], own.weights)
        ld = own.wave.correlations.reshape(len(values), len(values)) / ONE
        assert len(values) > len(scaled) / 2
        assert_allclose(ld.diagonal(), 1, atol=1e-3)
        assert np.linalg.eigvalsh(ld - values @ values.T)[0] > -5e-4
