import re
import tempfile

import gwsel
from gwsel.interfaces.cli.main import main


def test_the_demo_finds_its_causal_variants_and_keeps_files_only_if_asked(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert main(["demo"]) == 0
    assert int(re.search(r"(\d+) of 12 causal", capsys.readouterr().out)[1]) >= 8
    assert not list(tmp_path.iterdir())
    assert main(["demo", "--out", "kept"]) == 0
    assert gwsel.load("kept").summary["n_samples"] == 4000 and (tmp_path / "kept.truth.tsv").exists()
