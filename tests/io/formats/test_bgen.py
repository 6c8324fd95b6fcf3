"""gwsel's decoder against the probabilities that the bgen package wrote."""

import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gwsel.errors import InputError
from gwsel.io.formats import open_genotypes
from tests.support.cohorts import copies_of, read_all

bgen = pytest.importorskip("bgen")

N = 43
NAMES = [f"s{i}" for i in range(N)]
GENOTYPES = {2: ["AA", "AC", "CC"], 3: ["AA", "AC", "CC", "AT", "CT", "TT"]}


def random_site(rng, n_alleles, phased, mixed):
    """Probabilities as the writer takes them, ploidies, and each allele's copies (alleles, n)."""
    ploidy = rng.integers(1, 3, N).astype(np.uint8) if mixed else np.full(N, 2, np.uint8)
    haplotypes = rng.dirichlet([0.3] * n_alleles, (N, 2))
    if phased:
        probabilities, copies = haplotypes.reshape(N, -1).copy(), haplotypes.sum(axis=1)
    else:
        probabilities = rng.dirichlet([0.3] * len(GENOTYPES[n_alleles]), N)
        copies = probabilities @ [[pair.count(a) for a in "ACT"[:n_alleles]] for pair in GENOTYPES[n_alleles]]
    haploid = ploidy == 1
    probabilities[haploid] = np.nan
    probabilities[haploid, :n_alleles], copies[haploid] = haplotypes[haploid, 0], 2 * haplotypes[haploid, 0]
    probabilities[5], copies[5] = np.nan, np.nan
    return probabilities, ploidy, copies.T


@pytest.mark.parametrize(
    ("bits", "compression"), [(8, "zlib"), (16, "zstd"), (11, None), (23, "zlib"), (32, "zstd")]
)
def test_every_kind_of_site(tmp_path, bits, compression):
    rng, expected = np.random.default_rng(bits), []
    with bgen.BgenWriter(tmp_path / "a.bgen", N, NAMES, compression=compression) as writer:
        for position, (third, phased, mixed) in enumerate(np.ndindex(2, 2, 2)):
            probabilities, ploidy, copies = random_site(rng, 2 + third, phased, mixed)
            alleles = list("ACT"[: 2 + third])
            writer.add_variant("v", "rs", "1", position, alleles, probabilities, ploidy, bool(phased), bits)
            expected += list(copies[1:] if third else copies[:1])
    found = copies_of(read_all(open_genotypes(tmp_path / "a.bgen"))).T
    assert_allclose(found, expected, rtol=0, atol=0.5 / 127 + 3 / 2**bits + 1e-6)


def test_probabilities_of_version_1_1_that_sum_to_less_than_one(tmp_path):
    triples = np.array([[0, 0, 0.8], [0, 0.9, 0], [0.3, 0.3, 0], [0.7, 0, 0], [0, 0, 0]])
    site = struct.pack("<IHH3sH1sII1sI1s", 5, 0, 3, b"rs1", 1, b"1", 100, 1, b"A", 1, b"G")
    header = struct.pack("<IIII4sI", 20, 20, 1, 5, b"bgen", 1 << 2)
    (tmp_path / "a.bgen").write_bytes(header + site + (32768 * triples).round().astype("<u2").tobytes())
    (tmp_path / "a.sample").write_text("ID\n0\na\nb\nc\nd\ne\n")
    source = open_genotypes(tmp_path / "a.bgen")
    assert [path.name for path in source.paths] == ["a.bgen", "a.sample"]
    assert_allclose(copies_of(read_all(source))[:, 0], [0, 1, 1.5, 2, np.nan], rtol=0, atol=1 / 250)


def write_sites(path, positions):
    with bgen.BgenWriter(path, N, NAMES, compression="zlib") as writer:
        for position in positions:
            probabilities = np.eye(3)[np.arange(N) * position % 3]
            writer.add_variant("v", "rs", "1", position, ["A", "G"], probabilities)
    return path


def test_an_empty_or_stale_index_changes_nothing(tmp_path):
    write_sites(tmp_path / "old.bgen", [7])
    path = write_sites(tmp_path / "a.bgen", [1, 2])
    for index in (b"", (tmp_path / "old.bgen.bgi").read_bytes()):
        (tmp_path / "a.bgen.bgi").write_bytes(index)
        assert_allclose(copies_of(read_all(open_genotypes(path))), 2 - np.outer(np.arange(N), [1, 2]) % 3)


def test_damaged_genotypes_are_refused(tmp_path):
    path = write_sites(tmp_path / "a.bgen", [1])
    path.write_bytes(path.read_bytes()[:-10] + bytes(10))
    with pytest.raises(InputError, match=r"a\.bgen: .* damaged"):
        read_all(open_genotypes(path))
