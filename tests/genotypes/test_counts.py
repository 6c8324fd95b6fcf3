import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gwsel.genotypes.counts import count_calls, count_uncalled, tally
from gwsel.genotypes.rows import Rows
from gwsel.genotypes.segments import MemorySegment
from gwsel.kernels.encoding import Encoding
from tests.support.cohorts import copies_of


@pytest.mark.parametrize("encoding", Encoding)
@pytest.mark.parametrize("n", [1, 3, 32, 33, 1001, 40_000])
def test_counts_agree_with_numpy_whatever_the_padding(encoding, n):
    rng = np.random.default_rng(n)
    segment = MemorySegment(9, encoding.row_bytes(n))
    segment.array[:] = rng.integers(0, 256, segment.array.shape)
    segment.array[:4] = np.array([0, 0b01010101, 0b10101010, 255])[:, None]
    rows = Rows.of(encoding, n, segment)
    samples = np.sort(rng.choice(n, -(-3 * n // 4), replace=False))
    copies = copies_of(rows)
    calls = np.where(np.abs(copies - copies.round()) <= 0.1, copies.round(), np.nan)

    found, chosen = tally(rows, samples), copies[samples]
    assert_array_equal(found.present, np.isfinite(chosen).sum(axis=0))
    assert_allclose(found.copies, np.nansum(chosen, axis=0), rtol=1e-10)
    assert_array_equal(count_calls(rows, samples), (calls[samples, :, None] == range(3)).sum(axis=0))
    assert_array_equal(count_uncalled(rows), np.isnan(calls).sum(axis=1))
