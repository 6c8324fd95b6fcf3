"""What the entry point does for the process that it owns."""

import subprocess
import sys

import gwsel

CUT_SHORT = """
import os
from gwsel.interfaces.cli.main import run
from gwsel.pipeline import analysis

tune = analysis.tune
analysis.tune = lambda *arguments, **keywords: os.truncate("c.bed", 0) or tune(*arguments, **keywords)
run()
"""


def test_genotypes_that_are_cut_short_during_a_run_get_one_message(tmp_path):
    gwsel.simulate(tmp_path / "c", samples=400, variants=2000, causal=2)
    flags = ["fit", "--bfile=c", "--pheno=c.pheno", "--pheno-name=quant", "--threads=2"]
    run = subprocess.run(
        [sys.executable, "-c", CUT_SHORT, *flags], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 1 and run.stderr.count("gwsel: error") == 1
    assert "c.bed changed during the run" in run.stderr.splitlines()[-1]
    assert not (tmp_path / "gwsel.weights.tsv").exists()
