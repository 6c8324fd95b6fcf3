import dataclasses
import re

import numpy as np
import pandas as pd
import pytest

import gwsel
from gwsel import export
from gwsel.errors import InputError
from gwsel.io.pgs_catalog import scoring_file
from gwsel.io.weights import read_weights
from tests.support.scoring import Panel


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    panel = Panel.random(n=200, p=12)
    panel = panel.assign(
        ID=["1:5", ".", "gnf2", *panel.variants.ID[3:]], POS=[5, 6, -9, *range(7, 16)], CHROM="chr23"
    )
    bed = panel.write(tmp_path_factory.mktemp("export") / "cohort", sex=[2] * 200)
    fit = gwsel.fit(bed, panel.expected(panel.weights().assign(BETA=1.0)), folds=3, out=bed)
    assert len(fit.weights) == 12
    return bed, fit


@pytest.mark.parametrize("name", ["height.txt", "height.txt.gz"])
def test_the_exported_file_gives_the_scores_of_the_model(tmp_path, fitted, name):
    bed, fit = fitted
    export(bed, path := tmp_path / name, genome_build="GRCh38", trait="Body\nheight")
    header = read_weights(path).header
    assert (header["pgs_id"], header["trait_reported"], header["genome_build"]) == (
        "height",
        "Body height",
        "GRCh38",
    )
    table = pd.read_csv(path, sep="\t", comment="#", dtype=str, na_filter=False)
    assert table.iloc[:4, :3].agg(" ".join, axis=1).tolist() == [". X 5", ". X 6", "gnf2  ", "rs3 X 7"]
    np.testing.assert_allclose(
        gwsel.score(path, bed).scores.SCORE, gwsel.score(fit, bed).scores.SCORE, rtol=1e-13
    )
    assert list(tmp_path.iterdir()) == [path]


def test_what_no_scoring_file_can_hold_is_refused(tmp_path, fitted):
    _, fit = fitted
    for weights, message in [
        (fit.weights.assign(EFFECT_ALLELE="."), "no effect allele"),
        (fit.weights.assign(POS=0), "1 of its variants have neither"),
        (fit.weights[:0], "no variants"),
    ]:
        with pytest.raises(InputError, match=message):
            export(dataclasses.replace(fit, weights=weights), tmp_path / "a.txt", genome_build="GRCh38")
    with pytest.raises(InputError, match="cannot write"):
        export(fit, tmp_path / "absent" / "a.txt", genome_build="GRCh38")


@pytest.mark.parametrize(
    ("given", "build"),
    [("GRCh38.p14", "GRCh38"), ("grch37", "GRCh37"), ("hs37d5", "GRCh37"), ("GRCh38/hg38", "GRCh38")],
)
def test_an_export_keeps_to_the_rules_of_the_catalogs_validator(tmp_path, given, build):
    panel = Panel.random(p=7).assign(
        CHROM=["PAR1", "PAR2", "25", "chrM", "chrUn_KI270302v1", "chr1", "chr1"],
        EFFECT_ALLELE=["A", "*", "<DEL>", "c", "A", "C", "A"],
        OTHER_ALLELE=["G", "C", "T", "a", "G", "*", "C"],
    )
    bed, weights = panel.write(tmp_path / "g"), panel.weights()
    twice = pd.concat([weights, weights[-1:]], ignore_index=True)
    path = tmp_path / "s.txt"
    path.write_bytes(scoring_file(path, twice, "BMI>=30, sex=F", "binomial", given, "a=b"))
    header = dict(line[1:].split("=") for line in path.read_text().splitlines() if re.match("#[^#]", line))
    assert (header["genome_build"], header["trait_reported"]) == (build, "BMI≥30, sex is F")
    table = pd.read_csv(path, sep="\t", comment="#", dtype=str, na_filter=False)
    assert table.chr_name.tolist() == ["X", "X", "X", "MT", "", "1", "1"]
    assert table.effect_allele.tolist() == ["A", "-", "N", "C", "A", "C", "A"]
    assert table.other_allele.str.fullmatch("[ACGTN-]+").all() and table.rsID.str.fullmatch(r"rs\d+").all()
    assert gwsel.score(path, bed).scores.SCORE.tolist() == pytest.approx(gwsel.score(twice, bed).scores.SCORE)


def test_the_build_of_the_fit_is_the_default(tmp_path, fitted):
    bed, fit = fitted
    with pytest.raises(InputError, match="give --genome-build"):
        export(bed, tmp_path / "a.txt")
    stated = gwsel.fit(bed, fit.predict(bed), folds=3, n_lambda=3, genome_build="hg19")
    for given, written in ((None, "GRCh37"), ("GRCh38", "GRCh38")):
        export(stated, tmp_path / "a.txt", genome_build=given)
        assert read_weights(tmp_path / "a.txt").build == written
