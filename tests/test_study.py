"""Run the commands of docs/study.md, and hold the page to what they print and to what it claims."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pandas as pd

from gwsel.interfaces.cli.main import main
from tests.support.pages import DOCS, blocks, roughly, words


def read_json(name):
    return json.loads(Path(name).read_text(encoding="utf-8"))


def test_the_study(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code, shown in blocks("study.md"):
        if language == "python":
            exec(compile(code, "study.md", "exec"), names)
        elif code.startswith("gwsel "):
            assert main(shlex.split(code.replace("\\\n", ""))[1:]) == 0, code
        else:
            subprocess.run(code, shell=True, check=True)
        printed = "".join(capsys.readouterr())
        for line in shown.splitlines():
            assert words(line, roughly) in map(words, printed.splitlines()), f"{line}\nis not in\n{printed}"

    page = (DOCS / "study.md").read_text(encoding="utf-8")
    assert all(Path(name).exists() for name in re.findall(r"`(\w+\.[\w.-]+)`", page))
    naive, mixed = (pd.read_csv(f"{name}.scan.tsv", sep="\t").P for name in ("naive", "gwas"))
    assert (mixed < 5e-8).sum() > (naive < 5e-8).sum() and mixed.median() > naive.median()
    assert names["holds_one"].mean() >= 0.9
    lasso, bayes = (read_json(f"{name}.summary.json") for name in ("lasso", "bayes"))
    assert bayes["out_of_fold"]["gain"] > lasso["out_of_fold"]["gain"]
    evaluation = read_json("validation.score.json")["evaluation"]
    assert (evaluation["in_sample"], evaluation["n_related"]) == (False, 0)
    assert evaluation["gain_interval"][0] < bayes["out_of_fold"]["gain"] < evaluation["gain_interval"][1]
    assert 'genome_assembly: "GRCh38"' in Path("quant.tsv.gz-meta.yaml").read_text(encoding="utf-8")
