"""Hold a page of the docs to what its code prints."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
_BLOCK = re.compile(r"```(python|sh)\n(.*?)```\n(?:```text\n(.*?)```)?", re.DOTALL)
_NUMBER = r"-?\d+(?:,\d{3})*(?:\.\d+)?"


def blocks(name):
    """The language, the code and the output that is shown, of each block of a page."""
    return _BLOCK.findall((DOCS / name).read_text(encoding="utf-8"))


def words(text, number=float):
    found = re.findall(rf"{_NUMBER}|\w+|\S", text)
    return [number(word.replace(",", "")) if re.fullmatch(_NUMBER, word) else word for word in found]


def roughly(word):
    """Another CPU rounds otherwise, which can move a choice by a step."""
    return pytest.approx(float(word), rel=0.1, abs=0.01)
