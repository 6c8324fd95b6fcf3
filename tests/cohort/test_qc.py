"""Each flag keeps what `plink2 --nonfounders` keeps."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gwsel
from tests.support.cohorts import SHARED_DATA, load, plink2, plink2_table, random_copies, write_bed, write_vcf

FLAGS = [
    {"mac": 10},
    {"maf": 0.1},
    {"geno": 0.05},
    {"mind": 0.05},
    {"hwe": 1e-3},
    {"hwe": 0.3},
    {"mind": 0.06, "geno": 0.06, "hwe": 0.1, "maf": 0.05, "mac": 12},
]


def agree_with_plink2(folder, files, flags, **trait):
    """Unless a list is under test, plink2 is given the samples that have the trait."""
    flags = {"mac": 1} | flags
    cohort = load(**files, **trait, **flags)
    lists = {name: value for name, value in flags.items() if name in ("keep", "remove")}
    load(**files, **trait, **lists, mac=0).samples.to_csv(
        folder / "traited", sep=" ", index=False, header=False
    )
    options = files | flags | ({} if lists else {"keep": folder / "traited"})
    arguments = [word for name, value in options.items() for word in (f"--{name}", value)]
    plink2(
        *arguments,
        "--nonfounders",
        "--write-snplist",
        "--write-samples",
        "--out",
        folder / "kept",
    )
    assert cohort.samples.IID.tolist() == plink2_table(folder / "kept.id").IID.tolist()
    assert cohort.variants.ID.tolist() == (folder / "kept.snplist").read_text().split()
    return cohort


@pytest.fixture(scope="module")
def sex_chromosomes(tmp_path_factory):
    """With heterozygous haploids, calls on Y in females, and samples of unknown sex."""
    rng = np.random.default_rng(3)
    n, p = 120, 600
    copies = rng.binomial(2, rng.uniform(0, 1, p) ** 2, (n, p)).astype(float)
    sex = rng.choice(3, n, p=[0.1, 0.45, 0.45])
    chromosomes = np.repeat(["1", "23", "24", "25", "26"], p // 5)
    haploid = np.outer(sex == 1, chromosomes == "23") | np.isin(chromosomes, ["24", "26"])
    doubled = haploid & (copies == 1) & (rng.random((n, p)) < 0.95)
    copies[doubled] = 2 * rng.integers(0, 2, doubled.sum())
    copies[rng.random((n, p)) < 0.05] = np.nan
    return write_bed(tmp_path_factory.mktemp("sex") / "a", copies, chromosome=chromosomes, sex=sex)


@pytest.mark.parametrize("flags", [*FLAGS, {"chr": "23,chrY"}, {"chr": "24,MT", "mind": 0.05}], ids=str)
def test_sex_chromosomes(sex_chromosomes, tmp_path, flags):
    cohort = agree_with_plink2(tmp_path, {"bfile": sex_chromosomes}, flags)
    assert len(cohort.samples) + sum(cohort.exclusions["samples"].values()) == 120
    assert len(cohort.variants) + sum(cohort.exclusions["variants"].values()) == 600


def test_exclusions_are_counted_in_plink2s_order(sex_chromosomes, tmp_path):
    cohort = agree_with_plink2(tmp_path, {"bfile": sex_chromosomes}, FLAGS[-1])
    removed = [int(count) for count in re.findall(r"(\d+) \w+ removed", (tmp_path / "kept.log").read_text())]
    geno, hwe, maf, mac = cohort.exclusions["variants"].values()
    assert [*cohort.exclusions["samples"].values(), geno, hwe, maf + mac] == removed


def test_the_coding_is_plink2s(sex_chromosomes, tmp_path):
    """A male counts 0 or 2 on X, and 0 or 1 on Y and MT: in the model, and in every score."""
    cohort = load(sex_chromosomes, mac=1)
    males = (pd.read_csv(f"{sex_chromosomes}.fam", sep=" ", header=None)[4] == 1).to_numpy()
    for chromosome in ("23", "24", "25", "26"):
        variant = cohort.variants.CHROM.tolist().index(chromosome)
        stored = cohort.matrix.decode(np.array([variant]))[0]
        only = {"extract": [cohort.variants.ID[variant]], "mac": 1}
        model = gwsel.fit(sex_chromosomes, stored, lambdas=[1e-6], out=tmp_path / "m", **only)
        ours = model.predict(sex_chromosomes)
        assert_allclose(ours + model.fixed.BETA[0], stored, atol=1e-4)
        score = ["--score", tmp_path / "m.weights.tsv", "header", "cols=+scoresums", "--out", tmp_path / "s"]
        plink2("--bfile", sex_chromosomes, "--remove-nosex", *score)
        theirs = plink2_table(tmp_path / "s.sscore").set_index("IID").SCORE1_SUM
        ours = ours.droplevel("FID")[males & (stored != 0)]
        assert_allclose(theirs[ours.index], ours, atol=1e-5)


@pytest.mark.parametrize("flags", FLAGS, ids=str)
def test_dosages(tmp_path, flags):
    pytest.importorskip("pgenlib")
    rng = np.random.default_rng(4)
    values = random_copies(60, 200, missing=0.02)
    # On the grid of stored values, so that rounding moves nothing across a threshold.
    values = np.clip(values + rng.normal(0, 7, values.shape).round() / 127, 0, 2)
    records = [f"1 {j + 1} rs{j} G A DS " + " ".join(map(str, x)) for j, x in enumerate(values.T)]
    vcf = write_vcf(
        tmp_path / "a.vcf", map(str, range(1, 61)), [line.replace("nan", ".") for line in records]
    )
    plink2("--vcf", vcf, "dosage=DS", "--make-pgen", "--out", tmp_path / "a")
    agree_with_plink2(tmp_path, {"pfile": tmp_path / "a"}, flags, pheno=rng.normal(size=60))


@pytest.fixture(params=["mouse", "eur"], scope="module")
def real(request, tmp_path_factory):
    """The files, the trait, and a folder with lists. plink2 skips negative positions, so they become 0."""
    if not SHARED_DATA.exists():
        pytest.skip("needs the shared data")
    name, table, trait = {
        "mouse": ("mouse_hs1940", "traits.tsv", "CD8"),
        "eur": ("EUR_subset", "EUR_subset.pheno.covars", "PHENO"),
    }[request.param]
    source, folder = SHARED_DATA / request.param, tmp_path_factory.mktemp(request.param)
    for suffix in (".bed", ".fam"):
        (folder / f"a{suffix}").symlink_to(source / f"{name}{suffix}")
    (folder / "a.bim").write_text((source / f"{name}.bim").read_text().replace("\t-9\t", "\t0\t"))
    files, trait = {"bfile": folder / "a"}, {"pheno": source / table, "pheno_name": trait}
    cohort = load(**files, **trait, mac=1)
    fam = pd.read_csv(folder / "a.fam", sep=r"\s+", header=None, dtype=str)[[0, 1]]
    dropped = fam[~fam[1].isin(cohort.samples.IID) | (fam.index % 3 == 0)]
    dropped.to_csv(folder / "remove", sep=" ", index=False, header=False)
    cohort.samples[::3].to_csv(folder / "keep", sep=" ", index=False, header=False)
    cohort.variants.ID[::7].to_csv(folder / "variants", index=False, header=False)
    return files, trait, folder


@pytest.mark.parametrize(
    "flags",
    [
        *FLAGS,
        {"geno": 0},
        {"chr": "1-3,18"},
        {"keep": "keep"},
        {"remove": "remove"},
        {"extract": "variants"},
        {"exclude": "variants"},
    ],
    ids=str,
)
def test_real_cohorts(real, flags):
    files, trait, folder = real
    flags = {
        name: folder / value if isinstance(value, str) and name != "chr" else value
        for name, value in flags.items()
    }
    agree_with_plink2(folder, files, flags, **trait)
