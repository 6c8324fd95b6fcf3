"""scripts/genome_wide.sh. The batch examples run in tests/hpc/test_on_slurm.py."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd

import gwsel

SCRIPT = Path(__file__).parents[1] / "scripts" / "genome_wide.sh"


def test_it_scores_the_held_out_samples_with_a_fit_on_the_others(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    bfile, pheno, covar = gwsel.simulate(
        tmp_path / "a cohort", samples=800, variants=500, causal=5
    ).inputs.values()
    held_out = pd.read_csv(pheno, sep=r"\s+").set_axis(["FID", "IID", "quant", "case"], axis=1).tail(200)
    held_out[["FID", "IID"]].to_csv(listed := tmp_path / "test.txt", sep="\t", index=False)
    subprocess.run([SCRIPT, bfile, pheno, "quant", covar, listed, tmp_path / "out", "--folds=3"], check=True)
    assert gwsel.load(tmp_path / "out").summary["n_samples"] == 600
    assert (tmp_path / "out.scan.tsv").exists()
    scores = pd.read_csv(tmp_path / "out.test.scores.tsv", sep="\t").merge(held_out, on="IID")
    assert len(scores) == 200 and scores.SCORE.corr(scores.quant) > 0.4
