"""Every product against plain NumPy on bed-reader's values, for each version of the kernels that this CPU can run."""

import os
import subprocess
import sys
from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from bed_reader import open_bed
from numpy.testing import assert_allclose

from gwsel.genotypes import encoded
from gwsel.genotypes.encode import recode_rows
from gwsel.genotypes.encoded import EncodedMatrix
from gwsel.genotypes.matrix import DenseMatrix
from gwsel.genotypes.rows import Rows
from gwsel.genotypes.segments import FileSegment, MemorySegment
from gwsel.kernels.encoding import Encoding
from gwsel.kernels.isa import ISA
from gwsel.runtime.resources import Resources, using
from tests.support.cohorts import random_copies, write_bed

VERSIONS = {
    "generic": {"NUMBA_CPU_NAME": "generic"},
    "avx2": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"},
}


def make(kind, n, p, folder):
    """A matrix over most of n stored samples, and its centred values (samples, p)."""
    rng = np.random.default_rng(n)
    copies = random_copies(n, p, seed=n)
    copies[0], copies[:, 0] = 1, 2
    samples = np.flatnonzero((rng.random(n) < 0.9) | (np.arange(n) == 0) | (n % 2 == 0))
    if kind == "dosages":
        stored = np.where(np.isnan(copies), 255, rng.integers(255, size=(n, p)))
        stored[:, 0], segment = 254, MemorySegment(p, n)
        segment.write(0, stored.T)
        copies, rows = np.where(stored == 255, np.nan, stored / 127), Rows.of(Encoding.DOSAGES, n, segment)
    elif kind in ("mapped", "streamed"):
        path = write_bed(folder / "a", copies).with_suffix(".bed")
        copies = open_bed(path).read(dtype="float64")
        rows = Rows.of(Encoding.CALLS, n, FileSegment.open(path, 3, p, Encoding.CALLS.row_bytes(n)))
        rows.store.occupy(rows.row_bytes * (p if kind == "mapped" else p // 3), rows.index)
    copies = copies[samples]
    means = np.nanmean(copies, axis=0)
    if kind == "dense":
        matrix = DenseMatrix.of(copies)
    elif kind == "lazy":
        with using(Resources(2, 0)):
            matrix = DenseMatrix.of(da.from_array(copies, (-1, 9)))
    else:
        matrix = EncodedMatrix(rows, samples, means, np.isnan(copies).sum(axis=0))
    return matrix, np.nan_to_num(copies - means)


@pytest.fixture(
    params=[(kind, n) for kind in ("mapped", "dosages") for n in (3, 64, 259, 1027, 33_001)]
    + [("streamed", 259), ("dense", 64), ("lazy", 64)],
    ids=str,
)
def pair(request, tmp_path):
    return make(*request.param, 21, tmp_path)


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-4), (np.float64, 1e-12)])
def test_float_products(pair, dtype, error):
    matrix, x = pair
    rng, close = np.random.default_rng(0), {"atol": error * np.sqrt(len(x)), "rtol": 0}
    for count in (1, 3, 6, 18):
        vectors, coefficients = rng.normal(size=(count, len(x))), rng.normal(size=(count, 21))
        coefficients[:, ::3] = 0
        assert_allclose(matrix.tdot(vectors, dtype=dtype), vectors @ x, **close)
        assert_allclose(matrix.tdot(vectors, 2, dtype), vectors @ x**2, **close)
        assert_allclose(matrix.dot(coefficients, dtype), coefficients @ x.T, atol=error)
    some = np.array([20, 3, 4, 11, 12, 13, 0, 7, 8])
    columns = matrix.gather(some, dtype)
    assert_allclose(columns.dot(coefficients[0, some]), x[:, some] @ coefficients[0, some], atol=error)
    assert_allclose(columns.tdot(vectors[0]), vectors[0] @ x[:, some], **close)
    assert_allclose(matrix.take(some).tdot(vectors, dtype=dtype), vectors @ x[:, some], **close)
    assert_allclose(matrix.decode(some, dtype), x[:, some].T, atol=error)


def test_a_rough_sum_of_variants_is_right_to_a_hundredth(pair):
    matrix, x = pair
    for count in (1, 6):
        coefficients = np.random.default_rng(count).normal(size=(count, 21)) * np.logspace(-2, 0, 21)
        coefficients[1:2] = 0
        errors = matrix.rough_dot(coefficients) - coefficients @ x.T
        assert (errors.std(axis=1) <= 0.02 * np.linalg.norm(coefficients, axis=1)).all()
        assert np.abs(errors).max() <= 0.03 * np.abs(coefficients).sum(axis=1).max()


def test_products_of_neighbours_in_floats(pair):
    (matrix, x), some = pair, np.array([20, 3, 4, 11, 12, 13, 0, 7, 8])
    gram = x[:, some].T @ x[:, some]
    found = matrix.take(some).neighbour_products(np.array([[1, 0, 4], [8, 6, 9]]))
    assert_allclose(found, [gram[1, :4], [*gram[8, 6:], 0]], atol=1e-4 * len(x))


def test_a_sketch_keeps_its_bound(pair):
    matrix, x = pair
    vectors = np.random.default_rng(1).normal(size=(11, len(x)))
    # Constant vectors give the largest sums that the integers must hold.
    vectors[0], vectors[1], vectors[2] = 1, -1, 0
    sketch = matrix.sketch(vectors)
    peaks = np.abs(vectors).max(axis=1, keepdims=True)
    assert (np.abs(sketch.vectors - vectors) <= peaks / 126 + 1e-12).all()
    exact = sketch.vectors @ x
    assert (
        np.abs(sketch.products - exact) <= peaks * matrix.sketch_error * 1.00001 + 1e-6 * np.abs(exact) + 1e-8
    ).all()


def test_products_in_integers_are_those_of_what_they_rounded(pair, monkeypatch):
    monkeypatch.setattr(encoded, "_ROUGH_GENOTYPES", 0)
    matrix, x = pair
    rng, some = np.random.default_rng(1), np.arange(70) % 21
    gram = matrix.gram(some[:21])
    assert_allclose(gram, x.T @ x, atol=0.01 * len(x) ** 0.5)
    assert np.linalg.eigvalsh(gram)[0] > -1e-6 * len(x)
    assert_allclose(matrix.cross(some[3:6], some), gram[3:6, some], atol=1e-5 * len(x))
    if rough := matrix.rough(some):
        # Equal coefficients give the largest sums that the integers must hold.
        for given in (rng.normal(size=70) * (some % 4 > 0), np.ones(70), -np.ones(70), np.zeros(70)):
            rounded, product = rough.dot(given)
            assert_allclose(rounded, given, atol=np.abs(given).max() / 126)
            missing = (x[:, some] == 0).sum(axis=1)
            assert (
                np.abs(product - x[:, some] @ rounded) <= np.abs(given).max() * missing / 126 + 1e-4
            ).all()
        rounded, product = rough.tdot(given := rng.normal(size=len(x)))
        assert_allclose(rounded, given, atol=np.abs(given).max() / 126)
        assert_allclose(product, rounded @ x[:, some], atol=0.02 * len(x) ** 0.5)


@pytest.mark.parametrize("share", [0.02, 0.5, 0.9, 1])
def test_a_copy_of_some_samples_holds_their_calls(tmp_path, share):
    matrix, x = make("mapped", 1028, 5, tmp_path)
    kept = np.flatnonzero(np.random.default_rng(0).random(1028) < share)
    rows = recode_rows(matrix.rows, kept)
    assert_allclose(replace(matrix, rows=rows, samples=np.arange(len(kept))).decode(np.arange(5)), x[kept].T)


def test_a_product_is_the_same_on_any_number_of_threads(tmp_path, monkeypatch):
    monkeypatch.setattr(encoded, "_ROUGH_GENOTYPES", 0)
    monkeypatch.setattr("gwsel.genotypes.columns._LEAST_SHARE", 1)
    for kind in ("mapped", "streamed", "dosages"):
        matrix, x = make(kind, 1027, 70, tmp_path)
        exact, rough, results = matrix.gather(np.arange(70)), matrix.rough(np.arange(70)), []
        for threads in (1, 3):
            with using(Resources(threads, 0)):
                products = [
                    np.hstack([*each.dot(x[1]), *each.tdot(x[:, 1])]) for each in (exact, rough) if each
                ]
            results.append(np.hstack(products))
        assert np.array_equal(*results)


def test_products_survive_any_turnover_of_the_cache(tmp_path):
    matrix, x = make("streamed", 100, 60, tmp_path)
    rng, columns = np.random.default_rng(2), matrix.gather(np.arange(60), np.float64)
    for size in rng.integers(1, 40, 30):
        assert matrix.hold(rng.choice(60, size, replace=False)) == (size <= 20)
        assert_allclose(columns.tdot(x[:, 5]), x[:, 5] @ x, atol=1e-9)


def test_checksums_see_two_samples_swapped(tmp_path):
    def checksums(copies):
        path = write_bed(tmp_path / "b", copies).with_suffix(".bed")
        rows = Rows.of(Encoding.CALLS, 37, FileSegment.open(path, 3, 2, 10))
        return EncodedMatrix(rows, np.arange(37), np.ones(2), np.zeros(2)).checksums()

    one = np.eye(37)
    sums = np.array([checksums(np.column_stack([one[0], one[sample]])) for sample in range(37)])
    assert len(set(sums[:, 0])) == 1
    assert len(set(sums[:, 1])) == 37


@pytest.mark.parametrize("name", VERSIONS)
def test_other_kernel_versions(name):
    if ISA.name in (name, "generic") or "NUMBA_CPU_NAME" in os.environ:
        pytest.skip("this CPU has no further version to run")
    script = (
        f"import sys, pytest, gwsel.kernels.isa as k; assert k.ISA.name == {name!r}; sys.exit(pytest.main())"
    )
    command = [
        sys.executable,
        "-c",
        script,
        "-q",
        "-p",
        "no:cacheprovider",
        __file__,
        "-k",
        "(float or sketch or integer) and not dense and not lazy",
    ]
    done = subprocess.run(
        command, env=os.environ | VERSIONS[name], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("kind", ["mapped", "dosages"])
def test_a_thinned_cross_has_nearly_the_correlations_of_all_samples(tmp_path, kind):
    matrix, x = make(kind, 33_001, 21, tmp_path)
    variants = np.r_[1:21, 1]
    gram = matrix.thinned_cross(variants, variants)
    scales = np.sqrt(gram.diagonal())
    assert (gram.diagonal() < (x[:, variants] ** 2).sum(axis=0) / 3).all()
    assert_allclose(gram / scales / scales[:, None], np.corrcoef(x[:, variants].T), atol=0.06)
    assert np.linalg.eigvalsh(gram[:20, :20])[0] > 0


def test_a_rough_sum_of_many_variants_does_not_depend_on_the_threads(tmp_path):
    matrix, x = make("mapped", 8200, 2100, tmp_path)
    coefficients, found = np.random.default_rng(0).normal(size=(5, 2100)) / (x.std(axis=0) + 0.1), []
    for threads in (1, 2):
        with using(Resources(threads, 1 << 30)):
            found.append(matrix.rough_dot(coefficients))
    exact = coefficients @ x.T
    assert np.std(found[0] - exact) < 0.03 * exact.std()
    assert_allclose(*found, atol=0 if ISA.name == "avx512-vnni" else 1e-3, rtol=0)
