"""Models of earlier releases, which have no list of their files. None of saved/ may change.

version1.* is a fit of `Panel.random(n=40, p=6)` by gwsel 0.1.0. 0.2.0/ has a simulated cohort and its fit m by that
release, and in results/ what that release's score, reselect --select 1se and scan --chr 11-12 made of the fit.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gwsel
from gwsel.errors import InputError
from gwsel.interfaces.cli.main import main
from gwsel.results.saved import FORMAT_VERSION
from tests.support.scoring import Panel

SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_model_of_each_version_opens_and_scores(tmp_path, version):
    prefix, panel = SAVED / f"version{version}", Panel.random(n=40, p=6)
    weights = pd.read_csv(f"{prefix}.weights.tsv", sep="\t")
    assert len(weights) > 2
    weights.index = weights.ID.str.removeprefix("rs").astype(int)
    result = gwsel.score(gwsel.load(prefix), panel.write(tmp_path / "cohort"))
    np.testing.assert_allclose(result.scores.SCORE, panel.expected(weights), rtol=0, atol=1e-12)


def test_a_later_version_is_refused(tmp_path):
    shutil.copytree(SAVED, tmp_path, dirs_exist_ok=True)
    (tmp_path / "version1.summary.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(InputError, match="upgrade gwsel"):
        gwsel.score(tmp_path / "version1", np.zeros((2, 2)))


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_model_of_each_version_gets_its_page(tmp_path, version):
    gwsel.load(SAVED / f"version{version}").save_report(tmp_path / "o")
    page = (tmp_path / "o.report.html").read_text()
    assert all(title in page for title in ("Genome-wide association", "Coefficient paths", "by decile"))


@pytest.fixture
def second_release(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAVED / "0.2.0", tmp_path / "copy"))


def assert_is_as_in(path, table, rtol):
    """Later releases may add columns."""
    saved = pd.read_csv(path, sep="\t", dtype={"CHROM": str, "FOLD": str})
    own = table[saved.columns].reset_index(drop=True)
    pd.testing.assert_frame_equal(
        own, saved, check_dtype=False, check_categorical=False, rtol=rtol, atol=1e-12
    )


def test_a_model_of_the_second_release_opens_whole(second_release):
    fit = gwsel.load("m")
    tables = list(Path().glob("m.*.tsv"))
    assert len(tables) == 11
    for path in tables:
        assert_is_as_in(path, getattr(fit, path.name.split(".")[1]), 1e-14)
    assert fit.summary == json.loads(Path("m.summary.json").read_text())
    assert fit.plot_data == json.loads(Path("m.plots.json").read_text())
    assert fit.path == Path("m.path.npz").read_bytes()


def test_a_model_of_the_second_release_scores_and_gets_its_page(second_release):
    scores = gwsel.score("m", "cohort").scores
    # That release did not allow for a sample's missing calls.
    ranks = pd.read_table("results/s.scores.tsv")[["Z", "PERCENTILE"]]
    assert (scores.MATCHED == 1).mean() > 0.9
    assert_is_as_in("results/s.scores.tsv", scores.assign(**ranks.mask(scores.MATCHED == 1, scores)), 1e-6)
    assert main(["report", "--model", "m", "--figures", "svg", "--locus", "1"]) == 0
    assert len(list(Path().glob("m.*.svg"))) == 7
    page = Path("m.report.html").read_text()
    assert all(text in page for text in ("credible set", "Coefficient paths", '"locus":2'))


def test_a_model_of_the_second_release_has_a_second_look(second_release):
    fit = gwsel.reselect("m", select="1se")
    assert_is_as_in("results/r.weights.tsv", fit.weights, 1e-3)
    # That release tested a missing call as the mean, so only the loci themselves are the same.
    loci, same = pd.read_table("results/r.loci.tsv"), ["START", "END", "LEAD_ID", "N_SELECTED", "CONFIDENT"]
    pd.testing.assert_frame_equal(fit.loci[same], loci[same])
    np.testing.assert_allclose(fit.loci.CALIBRATED_NEG_LOG10_P, loci.CALIBRATED_NEG_LOG10_P, rtol=0.03)


def test_a_model_of_the_second_release_is_the_background_of_a_scan(second_release):
    table, saved = gwsel.scan("cohort", model="m", chr="11-12").table, pd.read_table("results/s.scan.tsv")
    is_whole, tests = table.N.eq(table.N.max()), ["BETA", "SE", "NEG_LOG10_P"]
    assert table.ID.equals(saved.ID) and is_whole.sum() > 3
    np.testing.assert_allclose(table[is_whole][tests], saved[is_whole][tests], rtol=1e-4)
    assert ((table.BETA - saved.BETA).abs() < saved.SE / 5).all()
