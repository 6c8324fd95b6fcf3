"""Run the code of docs/tutorial.md, and hold the page to what it prints and to what it claims."""

import re
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[1] / "docs" / "tutorial.md"
BLOCK = re.compile(r"```python\n(.*?)```\n(?:```text\n(.*?)```)?", re.DOTALL)


def words(text, number=float):
    return [number(word) if re.fullmatch(r"-?[\d.]+", word) else word for word in text.split()]


def roughly(word):
    """Another CPU rounds otherwise, which can move a choice by a step."""
    return pytest.approx(float(word), rel=0.1, abs=0.01)


def test_the_tutorial(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for code, shown in BLOCK.findall(PAGE.read_text(encoding="utf-8")):
        exec(compile(code, str(PAGE), "exec"), names)
        assert words(capsys.readouterr().out) == words(shown, roughly), code
    assert names["leaky"].performance.R2[0] > 0.25 and names["honest"].performance.R2[0] < 0.005
    ridge = names["comparison"].pairs.set_index(["METHOD", "OTHER"]).loc["lasso", "ridge"]
    assert ridge.LOSS_DIFFERENCE < -2 * ridge.SE
    assert names["baseline"].performance.RANDOM_P[0] == 1 / 40
    assert {path.name for path in tmp_path.iterdir()} >= {
        "lasso.report.html",
        "study.assess.tsv",
        "study.final.weights.tsv",
    }
