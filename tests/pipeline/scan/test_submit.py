import os
import subprocess

import pytest

import gwsel
from gwsel.interfaces.cli.main import main


@pytest.fixture
def submit(study, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def submit(*flags):
        inputs = ["--model", f"{study.folder}/fit.height", f"--bgen={study.bgen}", "--threads=1", "--out=o"]
        status = main(["submit", "--dry-run", "--system=slurm", *inputs, *flags])
        return status, capsys.readouterr()[status > 0]

    return submit


def test_the_jobs_of_an_array_end_in_one_table(study, submit, tmp_path):
    status, script = submit("--array=2", "--maf=0.2")
    assert status == 0 and "#SBATCH --array=1-2" in script
    variables = [os.environ | {"SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": task} for task in "12"]
    jobs = [subprocess.Popen(["bash", "-c", script], env=each) for each in variables]
    assert [job.wait() for job in jobs] == [0, 0]
    gwsel.scan(study.bgen, model=study.folder / "fit.height", maf=0.2, out="whole")
    for suffix in ("tsv", "credible.tsv"):
        assert (tmp_path / f"o.scan.{suffix}").read_text() == (tmp_path / f"whole.scan.{suffix}").read_text()
    assert not list(tmp_path.glob("*checkpoint*")) + list(tmp_path.glob("*.lock"))


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--folds=3", "takes no --folds"),
        ("--workers=2", "takes no --workers"),
        ("--array=5", "at most 4 parts"),
    ],
)
def test_a_job_that_would_fail_is_not_queued(submit, flag, message):
    status, said = submit(flag)
    assert status == 2 and message in said
