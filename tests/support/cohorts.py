"""Small cohorts written as files, and ways to look inside what gwsel makes of them."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed

from gwsel.cohort.load import open_study
from gwsel.genotypes.encode import decode_rows
from gwsel.genotypes.encoded import EncodedMatrix
from gwsel.kernels.encoding import DOSAGE_MISSING, DOSAGE_UNIT, Encoding
from gwsel.runtime.options.base import split_options
from gwsel.runtime.options.genotypes import GenotypeOptions, SubsetOptions
from gwsel.runtime.options.trait import TraitOptions
from gwsel.runtime.resources import Resources, using

RESOURCES = Resources(threads=2, memory=1 << 30)
SHARED_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def random_copies(n, p, seed=0, missing=0.05):
    """(n, p) float: 0, 1, 2 or NaN. The effect allele is the major one for about half of the variants."""
    rng = np.random.default_rng(seed)
    copies = rng.binomial(2, rng.uniform(0.05, 0.95, p), (n, p)).astype(float)
    copies[rng.random((n, p)) < missing] = np.nan
    return copies


def write_bed(prefix, copies, major="SNP", **properties):
    """Write `copies` (n, p) as PLINK 1 files, with a random trait; `properties` are bed-reader's."""
    n, p = copies.shape
    defaults = {
        "fid": [f"f{i}" for i in range(n)],
        "iid": [f"i{i}" for i in range(n)],
        "sex": 1 + np.arange(n) % 2,
        "pheno": np.random.default_rng(1).normal(size=n).round(4).astype(str),
        "chromosome": ["1"] * p,
        "sid": [f"rs{j}" for j in range(p)],
        "bp_position": 1000 * np.arange(1, p + 1),
        "allele_1": ["A"] * p,
        "allele_2": ["G"] * p,
    }
    to_bed(f"{prefix}.bed", np.ascontiguousarray(copies), defaults | properties, major=major, num_threads=1)
    return prefix


def write_vcf(path, samples, records):
    """`records` are lines with spaces for tabs: CHROM POS ID REF ALT FORMAT, then the samples."""
    lines = [
        "##fileformat=VCFv4.2",
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">',
        '##FORMAT=<ID=HDS,Number=.,Type=Float,Description="Dosage of each haplotype">',
        '##FORMAT=<ID=GP,Number=G,Type=Float,Description="Genotype probabilities">',
        "\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples]),
    ]
    lines += ["\t".join([*fields[:5], ".", ".", ".", *fields[5:]]) for fields in map(str.split, records)]
    path.write_text("\n".join(lines) + "\n")
    return path


def run(program, *arguments):
    """Run an outside program, or skip the test without it."""
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    done = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def plink2(*arguments):
    run("plink2", *arguments, "--threads", 1, "--memory", 640)


def plink2_table(path):
    return pd.read_csv(path, sep="\t", dtype={"#IID": str, "IID": str}).rename(columns={"#IID": "IID"})


def encoded(copies, samples=None):
    """The matrix of some samples' calls or dosages. As an array, dosages would be general predictors."""
    values = np.ascontiguousarray(copies.T, np.float32)
    return EncodedMatrix.of(decode_rows(values.__getitem__, values.shape), samples)


def copies_of(rows):
    """(n, p) float with NaN for missing, decoded by plain NumPy."""
    block = rows.fetch(slice(None))
    data = b"".join(ctypes.string_at(int(address), rows.row_bytes) for address in block.addresses)
    codes = np.frombuffer(data, np.uint8).reshape(len(rows), rows.row_bytes)
    if rows.encoding is Encoding.DOSAGES:
        return np.where(codes == DOSAGE_MISSING, np.nan, codes / DOSAGE_UNIT).T
    codes = ((codes[:, :, None] >> np.array([0, 2, 4, 6])) & 3).reshape(len(rows), 4 * rows.row_bytes)
    return np.array([2, np.nan, 1, 0])[codes[:, : rows.n_samples]].T


def read_all(source, resources=RESOURCES):
    with using(resources):
        return source.read(np.arange(len(source.variants)))


def option_groups(**keywords):
    return split_options(keywords, GenotypeOptions, TraitOptions, SubsetOptions)


def load(genotypes=None, **keywords):
    with using(RESOURCES):
        return open_study(genotypes, *option_groups(**keywords)).cohort()
