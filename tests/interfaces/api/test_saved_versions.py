"""saved/ holds a fit of `Panel.random(n=40, p=6)` in each released format. None may change."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gwsel
from gwsel.errors import InputError
from gwsel.results.fit import FORMAT_VERSION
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
