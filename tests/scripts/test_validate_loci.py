"""The validation script, on a cohort small enough for a test."""

import runpy
import sys
from pathlib import Path

import gwsel

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "validate_loci.py"


def test_strong_causal_variants_are_found_and_counted(tmp_path, monkeypatch, capsys):
    cohort = gwsel.simulate(tmp_path / "cohort", samples=600, variants=2200)
    flags = ["--bfile", cohort.prefix, "--traits", "2", "--causal", "1", "--h2", "0.3", "--threads", "1"]
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), *flags])
    runpy.run_path(str(SCRIPT), run_name="__main__")
    report = capsys.readouterr().out
    assert "False confident loci: 0 of 2\n" in report
    assert "Causal variants found: 2\n" in report
