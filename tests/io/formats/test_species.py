import numpy as np
import pytest

from gwsel.cohort.structure.markers import common_autosomal
from gwsel.errors import InputError
from gwsel.io.chromosomes import ALL_NUMBERS_AUTOSOMES, HUMAN, ChromosomeSet
from gwsel.io.formats import open_genotypes
from tests.support.cohorts import load, plink2, plink2_table, random_copies, write_bed

N = 80
MALES = np.arange(N) % 2 == 0


def write_species(prefix, numbers, haploid=(), n=N, each=10, **properties):
    """Chromosomes in `haploid` are as in humans, apart from a few faulty calls."""
    chromosomes = np.repeat(numbers, each)
    copies = random_copies(n, len(chromosomes), missing=0.01)
    single = np.isin(chromosomes, haploid) & (MALES[:n, None] | (chromosomes != 23))
    copies[single & (copies == 1) & (np.random.default_rng(0).random(copies.shape) > 0.05)] = 2
    return write_bed(prefix, copies, chromosome=chromosomes, **properties)


@pytest.mark.parametrize(
    ("numbers", "haploid", "properties", "expected"),
    [
        (range(1, 27), (23, 24, 26), {}, HUMAN),
        (range(1, 27), (23, 24, 26), {"sex": [0] * N}, HUMAN),
        ([23], [23], {}, HUMAN),
        (range(1, 24), (), {"sex": [2] * N}, HUMAN),
        (range(1, 27), (), {}, ALL_NUMBERS_AUTOSOMES),
        (range(1, 26), (), {"sex": [0] * N}, ALL_NUMBERS_AUTOSOMES),
        ([24], (), {}, ALL_NUMBERS_AUTOSOMES),
        (range(20, 27), (), {"n": 1, "each": 200}, ALL_NUMBERS_AUTOSOMES),
        (range(20, 27), (23, 24, 26), {"n": 1, "each": 200}, HUMAN),
    ],
)
def test_the_calls_show_the_species(tmp_path, numbers, haploid, properties, expected):
    assert (
        open_genotypes(write_species(tmp_path / "a", numbers, haploid, **properties)).chromosome_set
        == expected
    )


@pytest.mark.parametrize(("numbers", "haploid"), [(range(1, 24), ()), (range(1, 27), (24, 26))])
def test_calls_that_leave_doubt_ask_for_the_flag(tmp_path, numbers, haploid):
    prefix = write_species(tmp_path / "a", numbers, haploid)
    with pytest.raises(InputError, match=r"a\.bim: chromosome 23 is X in humans, .* --chr-set"):
        load(prefix)
    assert load(prefix, chr_set=22, mac=0).on("X").sum() == 10


def test_inbred_lines_ask_for_the_flag(tmp_path):
    copies = 2 * (random_copies(N, 260) // 2)
    prefix = write_bed(tmp_path / "cotton", copies, chromosome=np.repeat(range(1, 27), 10))
    with pytest.raises(InputError, match=r"the samples are inbred.* --chr-set"):
        load(prefix)
    assert set(load(prefix, chr_set=26).variants.PLOIDY) == {2}


def test_sheep_keep_their_autosomes(tmp_path):
    prefix = write_species(tmp_path / "a", range(1, 27))
    cohort = load(prefix, chr="23-26", mac=1)
    assert cohort.variants.PLOIDY.tolist() == [2] * 40
    assert set(cohort.variants.CHROM[common_autosomal(cohort, 40)]) == {"23", "24", "25", "26"}
    assert cohort.sex.tolist() == (2 - MALES).tolist()


@pytest.mark.parametrize("size", [19, 26, -30])
def test_the_flag_and_the_header_mean_what_they_do_in_plink2(tmp_path, size):
    prefix = write_species(tmp_path / "a", range(1, 24 if size == 19 else 31))
    common = ("--bfile", prefix, "--chr-set", size, "--out", prefix)
    plink2(*common, "--freq", "counts", "--make-pgen", "--export", "vcf")
    counts = plink2_table(f"{prefix}.acount")
    expected = counts.ID[np.minimum(counts.ALT_CTS, counts.OBS_CT - counts.ALT_CTS) >= 20].tolist()
    assert load(bfile=prefix, chr_set=size, mac=20).variants.ID.tolist() == expected
    assert load(pfile=prefix, mac=20).variants.ID.tolist() == expected
    plink2(*common, "--export", "bcf")
    for suffix in ("vcf", "bcf"):
        assert open_genotypes(f"{prefix}.{suffix}").chromosome_set == ChromosomeSet(size)
    with pytest.raises(InputError, match=f"##chrSet of .* gives {size}, but --chr-set gives 22"):
        load(pfile=prefix, chr_set=22)
