"""Integer products of rows with each other, against NumPy."""

import numpy as np
import pytest

from gwsel.kernels.gram import gram
from tests.support.cohorts import load, random_copies


@pytest.mark.parametrize("has_dosages", [False, True])
@pytest.mark.parametrize(("n", "p"), [(37, 1), (301, 13), (9001, 6)])
def test_it_matches_the_decoded_values(n, p, has_dosages):
    rng, copies = np.random.default_rng(0), random_copies(n, p, missing=0.1)
    if has_dosages:
        copies = (copies + rng.normal(0, 0.1, copies.shape)).clip(0, 2)
    y = np.where(rng.random(n) < 0.8, rng.normal(size=n), np.nan)
    matrix = load(copies, pheno=y, mac=1).matrix
    (rows, samples), values = matrix.packed(), matrix.decode(np.arange(p))
    block, included = rows.fetch(slice(None)), np.isin(np.arange(rows.n_samples), samples)
    found, scales = (
        gram(rows.encoding, block.addresses, matrix.means, included),
        np.linalg.norm(values, axis=1),
    )
    errors = (found - values @ values.T) / scales / scales[:, None]
    assert np.abs(errors).max() < 0.04 / np.sqrt(n) + (3e-3 if has_dosages else 0)
