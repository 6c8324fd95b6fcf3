import gzip

import numpy as np
import pytest

from gwsel.errors import InputError
from gwsel.io.weights import read_weights

HEAD = "###PGS CATALOG SCORING FILE\n#format_version=2.0\n#genome_build=GRCh37\n"


def read(tmp_path, *rows, head=HEAD):
    """Cells are separated by spaces, and _ is an empty one."""
    lines = ["\t".join("" if cell == "_" else cell for cell in row.split()) for row in rows]
    path = tmp_path / "PGS1.txt.gz"
    path.write_bytes(gzip.compress((head + "\n".join(lines) + "\n").encode()))
    return read_weights(path)


def listed(weights):
    columns = ["ID", "CHROM", "POS", "EFFECT_ALLELE", "OTHER_ALLELE", "BETA"]
    return [" ".join(map(str, row)) for row in weights.variants[columns].to_numpy()]


def test_harmonised_columns_replace_the_authors(tmp_path):
    weights = read(
        tmp_path,
        "rsID chr_name chr_position effect_allele effect_weight hm_rsID hm_chr hm_pos hm_inferOtherAllele",
        "rs1 1 10 A 0.5 rs11 1 110 G",
        "rs2 1 20 C -1e-2 _ _ _ _",
        "_ X 30 T 2 _ X 130.0 A/C",
        head=HEAD + "#HmPOS_build=GRCh38\n",
    )
    assert listed(weights) == ["rs11 1 110 A G 0.5", "rs2 0 0 C . -0.01", ". X 130 T A/C 2.0"]
    assert weights.build == "GRCh38"


def test_format_1_with_ids_only(tmp_path):
    weights = read(
        tmp_path,
        "rsID effect_allele reference_allele effect_weight allelefrequency_effect",
        "rs1 A G 0.5 0.25",
        "rs2 C T 1 NR",
        head="### PGS CATALOG SCORING FILE\n# PGS ID = PGS1\n# Original Genome Build = NR\n",
    )
    assert listed(weights) == ["rs1 0 0 A G 0.5", "rs2 0 0 C T 1.0"]
    np.testing.assert_array_equal(weights.variants.FREQ, [0.25, np.nan])
    assert (weights.header["pgs_id"], weights.build) == ("PGS1", None)


@pytest.mark.parametrize(
    ("extra", "cells", "message"),
    [
        ("is_haplotype", "1 TRUE", "line 5: is_haplotype .* cannot score haplotypes"),
        ("is_diplotype", "1 True", "cannot score diplotypes"),
        ("is_interaction", "1 TRUE", "cannot score interactions"),
        ("is_dominant", "1 maybe", "neither TRUE nor FALSE"),
        ("is_dominant is_recessive", "1 TRUE TRUE", "so is is_dominant"),
        ("dosage_0_weight dosage_1_weight dosage_2_weight", "_ 0 _ 1", "dosage_1_weight is empty"),
        ("dosage_2_weight", "1 1", "no column dosage_0_weight"),
        ("allelefrequency_effect", "1 35", "between 0 and 1"),
        ("chr_name chr_position", "1 1 2.5", "not a position"),
        ("chr_name chr_position", "1 1 25.000", "mark thousands"),
        ("", "high", "line 5: effect_weight is 'high'"),
        ("", "NA", "a number is needed"),
    ],
)
def test_faults_name_their_cause(tmp_path, extra, cells, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, f"rsID effect_allele effect_weight {extra}", f"rs1 A {cells}")


def test_a_file_that_is_cut_short_or_names_no_variants(tmp_path):
    with pytest.raises(InputError, match="cut short"):
        read(tmp_path, "rsID effect_allele effect_weight", "rs1 A 1", head="#variants_number=2\n")
    with pytest.raises(InputError, match="a header, but no variants"):
        read(tmp_path, "rsID effect_allele effect_weight")
    with pytest.raises(InputError, match="names no variants"):
        read(tmp_path, "chr_name effect_allele effect_weight", "1 A 1")


@pytest.mark.parametrize("ratio", ["OR", "HR"])
def test_a_ratio_stands_in_for_a_weight(tmp_path, ratio):
    alone = read(tmp_path, f"rsID effect_allele {ratio}", "rs1 A 1.2", "rs2 C 0.5")
    np.testing.assert_allclose(alone.variants.BETA, np.log([1.2, 0.5]))
    both = read(tmp_path, f"rsID effect_allele effect_weight {ratio}", "rs1 A 0.1 1.2", "rs2 C _ 0.5")
    np.testing.assert_allclose(both.variants.BETA, [0.1, np.log(0.5)])
    for value, message in [("-0.2", "a ratio is above 0"), ("NA", "a number is needed")]:
        with pytest.raises(InputError, match=f"line 6: {ratio} .* {message}"):
            read(tmp_path, f"rsID effect_allele {ratio}", "rs1 A 1.2", f"rs2 C {value}")


def test_chromosomes_that_were_saved_as_floats(tmp_path):
    rows = [f"{name}\t5000\tA\t1\n" for name in ("1.0", "2.200000000000000000e+01", "2.00E+00", "X", "")]
    (tmp_path / "w").write_text("chr_name\tchr_position\teffect_allele\teffect_weight\n" + "".join(rows))
    assert read_weights(tmp_path / "w").variants.CHROM.tolist() == ["1", "22", "2", "X", "0"]
