"""What REF and the other alleles of a site decide."""

import io

import numpy as np
import pandas as pd
import pytest

import gwsel
from gwsel.errors import InputError
from tests.support.cohorts import plink2, plink2_table, write_vcf

SITE = "1 9 m A G,C GT 0/0 0/1 0/2 1/2 2/2 ./."
COLUMNS = "chr_name chr_position effect_allele other_allele effect_weight allelefrequency_effect"
OWN = "CHROM POS EFFECT_ALLELE OTHER_ALLELE BETA FREQ"


def table(*rows, columns=COLUMNS):
    return pd.read_csv(io.StringIO("\n".join([columns, *rows])), sep=" ", na_filter=False)


def scores(tmp_path, records, weights, **options):
    n = len(records[0].split()) - 6
    vcf = write_vcf(tmp_path / "g.vcf", [f"s{i}" for i in range(n)], records)
    return gwsel.score(weights, vcf, same_strand=True, **options).scores.SCORE.tolist()


@pytest.mark.parametrize(
    ("rows", "columns", "expected"),
    [
        (["1 9 A G 1 0.25"], COLUMNS, [2, 1, 1, 0, 0, 0.5]),
        (["1 9 A . 1 NA"], COLUMNS, [2, 1, 1, 0, 0, 0.8]),
        (["1 9 C G 1 0.25"], COLUMNS, [0, 0, 1, 1, 2, 0.5]),
        (["1 9 A G 1 0.5 TRUE"], COLUMNS + " is_dominant", [1, 1, 1, 0, 0, 0.75]),
        # A model of split sites counts all alleles but one.
        (["1 9 A G 1 0.5", "1 9 A C 10 0.5"], COLUMNS, [22, 21, 12, 11, 2, 11]),
        (["1 9 A G 1 0.75"], OWN, [2, 1, 2, 1, 2, 1.5]),
        # 0.1.0 fitted the first allele of a BGEN site itself, as its frequency shows.
        (["1 9 A C 1 0.4"], OWN, [2, 1, 1, 0, 0, 0.8]),
    ],
)
def test_copies_at_a_multiallelic_site(tmp_path, rows, columns, expected):
    assert scores(tmp_path, [SITE], table(*rows, columns=columns)) == pytest.approx(expected)


def test_any_allele_of_multiallelic_sites_counts_as_in_plink2(tmp_path):
    rng, records, rows = np.random.default_rng(0), [], []
    for j in range(40):
        alleles = rng.permutation(list("ACGT"))[: 2 + j % 3]
        calls = " ".join("{}/{}".format(*rng.integers(len(alleles), size=2)) for _ in range(51))
        records.append(f"1 {j + 1} rs{j} {alleles[0]} {','.join(alleles[1:])} GT {calls}")
        effect, other = rng.permutation(alleles)[:2]
        rows.append(f"rs{j} {effect} {rng.integers(1, 99)} {other if j % 2 else '.'}")
    weights = table(*rows, columns="rsID effect_allele effect_weight other_allele")
    weights.to_csv(path := tmp_path / "w.txt", sep="\t", index=False)
    ours = scores(tmp_path, records, path)
    plink2("--vcf", tmp_path / "g.vcf", "--score", path, "header", "cols=+scoresums", "--out", path)
    assert ours == plink2_table(f"{path}.sscore").SCORE1_SUM.tolist()
    assert scores(tmp_path, records, path, remove=["s0"]) == ours[1:]


INSERTION, DELETION = "1 5 . A AT GT 0/0 0/1 1/1 0/0", "1 5 . AT A GT 0/1 0/0 0/0 0/0"


@pytest.mark.parametrize("records", [[INSERTION, DELETION], ["1 5 . AT A,ATT GT 0/1 0/2 2/2 0/0"]])
def test_ref_tells_an_insertion_from_its_mirror_deletion(tmp_path, records):
    for row, expected in [("1 5 AT A 1 0.5 A", [0, 1, 2, 0]), ("1 5 A AT 1 0.5 AT", [1, 0, 0, 0])]:
        assert scores(tmp_path, records, table(row, columns=OWN + " REF")) == expected


def test_a_deletion_does_not_stand_in_for_an_insertion(tmp_path):
    with pytest.raises(InputError, match="other alleles: 1"):
        scores(tmp_path, [DELETION], table("1 5 AT A 1 0.5 A", columns=OWN + " REF"))


@pytest.mark.parametrize("unlisted", ["<NON_REF>", "<*>", "."])
@pytest.mark.parametrize(
    ("row", "copies"),
    [("A G .", 0), ("G A .", 2), ("A . .", 0), ("G . .", 2), ("GT G G", 0), ("G GT GT", 0), ("GT G GT", 2)],
)
def test_a_site_of_ref_alone(tmp_path, unlisted, row, copies):
    weights = table(f"1 5 1 0.3 {row}", columns="CHROM POS BETA FREQ EFFECT_ALLELE OTHER_ALLELE REF")
    assert scores(tmp_path, [f"1 5 . G {unlisted} GT 0/0"], weights) == [copies]


def test_an_allele_that_a_called_site_does_not_list_has_no_copies(tmp_path):
    record = ["1 5 . G A,<NON_REF> GT 0/1 1/1"]
    for alleles, expected in [("A G", [1, 2]), ("T G", [0, 0]), ("G T", [1, 0]), ("G .", [1, 0])]:
        assert scores(tmp_path, record, table(f"1 5 {alleles} 1 0.3")) == expected


def test_a_fit_and_its_export_keep_ref(tmp_path):
    rng = np.random.default_rng(0)
    copies = rng.binomial(2, 0.5, (3, 100))
    records = [
        f"1 {site} GT " + " ".join(np.take(["0/0", "0/1", "1/1"], row))
        for site, row in zip(["5 . A AT", "5 . AT A", "6 . C *"], copies, strict=True)
    ]
    vcf = write_vcf(tmp_path / "t.vcf", [f"s{i}" for i in range(100)], records)
    fit = gwsel.fit(vcf, [1, -1, 2] @ copies + rng.normal(0, 0.1, 100), folds=3, out=tmp_path / "m")
    assert gwsel.load(tmp_path / "m").weights.REF.tolist() == ["A", "AT", "C"]
    fit.export(tmp_path / "m.txt", genome_build="GRCh38")
    beta, absent = fit.weights.BETA.to_numpy(), 2 * fit.weights.FREQ[0]
    expected = beta[0] * absent + beta[1:] @ copies[1:]
    for model in (tmp_path / "m", tmp_path / "m.txt"):
        assert scores(tmp_path, records[1:], model, min_matched=0.1) == pytest.approx(expected)
