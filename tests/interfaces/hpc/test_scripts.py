"""The job scripts of all four systems, run by bash."""

import json
import os
import re
import subprocess
import sys
from dataclasses import replace

import pytest

import gwsel
from gwsel.genotypes.cluster.remote import worker_room
from gwsel.interfaces.cli.flags import parser_of
from gwsel.interfaces.cli.main import main
from gwsel.interfaces.hpc import submit as submitting
from gwsel.interfaces.hpc.scripts import SYSTEMS, Request, installed_system, job_script
from gwsel.runtime import allocation, budget, resources

HOSTILE = [
    "two words",
    'it\'s "quoted" \\',
    "$(touch hit)`touch hit`;touch hit;$HOME",
    "a\n#SBATCH --mem=1\n#$ -q x\n#BSUB -q x\n#PBS -q x\ntouch hit\r",
    "100%j%A%J%I*?{a,b}",
    "-größe\udcff",
]
RECORD = [sys.executable, "-S", "-c", "import json, sys; print(json.dumps(sys.argv[1:]))"]


def run_job(script, system, task=None):
    names = SYSTEMS[system]
    variables = {names.job: "7"} | ({names.array_job: "7", names.task: str(task)} if task else {})
    return subprocess.run(["bash"], input=os.fsencode(script), env=os.environ | variables, check=False)


def directives(script, system):
    prefix = SYSTEMS[system].prefix + " "
    return [line.removeprefix(prefix) for line in script.split("\n") if line.startswith(prefix)]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    inputs = gwsel.simulate(tmp_path_factory.mktemp("cohort") / "c", samples=300, variants=400).inputs
    return [f"--{name}={value}" for name, value in inputs.items()]


@pytest.fixture
def submit(cohort, tmp_path, monkeypatch, capsys):
    """The exit status of a dry run, and its script or else its message."""
    monkeypatch.chdir(tmp_path)

    def submit(*flags, system="slurm"):
        traits = [] if any(flag.startswith("--pheno-name") for flag in flags) else ["--pheno-name=all"]
        status = main(["submit", "--dry-run", f"--system={system}", *cohort, *traits, *flags])
        return status, capsys.readouterr()[status > 0]

    return submit


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("text", HOSTILE, ids=range(len(HOSTILE)))
def test_paths_and_names_stay_text(system, text, tmp_path, monkeypatch):
    (folder := tmp_path / text).mkdir()
    monkeypatch.chdir(folder)
    script = job_script(Request(system, text, 2, 900, 3600, array=3), [*RECORD, text], 1)
    monkeypatch.chdir(tmp_path)
    assert run_job(script, system, task=2).returncode == 0
    assert [path.name for path in tmp_path.rglob("*")] == [text, f"{text}.job-7_2.log"]
    assert json.loads((folder / f"{text}.job-7_2.log").read_text()) == [text, "--batch=2/3"]
    plain = job_script(Request(system, "a", 2, 900, 3600, array=3), ["a"], 1)
    assert script.count("\n") == plain.count("\n")
    assert directives(script, system)[1:] == directives(plain, system)[1:]
    assert not set(directives(script, system)[0]) & set("$`%'\\;*")


@pytest.mark.parametrize(
    ("system", "expected"),
    [
        (
            "slurm",
            [
                "--partition=q",
                "--account=a",
                "--cpus-per-task=2",
                "--mem=2304M",
                "--time=26:00:30",
                "--array=1-2",
            ],
        ),
        ("pbs", ["-q q", "-A a", "-l select=1:ncpus=2:mem=2304mb", "-l walltime=26:00:30", "-J 1-2"]),
        ("sge", ["-q q", "-P a", "-pe smp 2", "-l h_rt=26:00:30", "-t 1-2"]),
        ("lsf", ["-q q", "-P a", "-n 2", "-M 2304MB", "-W 1561", '-J "gwsel-gwsel[1-2]"']),
    ],
)
def test_directives(submit, system, expected):
    flags = ["--queue=q", "--account=a", "--threads=2", "--memory=2G", "--walltime=1-02:00:30", "--array=2"]
    found = directives(submit(*flags, "--directive=-x 'y z'", system=system)[1], system)
    assert set(expected) <= set(found)
    assert found[-1] == "-x 'y z'"


def test_the_job_gets_the_flags_as_they_were_given(submit, cohort, tmp_path):
    for name in ("-a list", "b\nlist"):
        (tmp_path / name).write_text("nothing\n")
    flags = ["--exclude=-a list", "--exclude", "b\nlist", "--chr", "1-5", "7", "--maf", "--no-early-stop"]
    flags += ["--pheno-name", "quant", "case", "--l1-ratio=0.5,1", "--threads=1", "--memory=900", "--out=-o"]
    record = 'timeout() { printf "%s\\0" "$@"; }'
    status, script = submit(*flags, f"--setup={record}")
    assert status == 0 and run_job(script, "slurm").returncode == 0
    words = (tmp_path / "-o.job-7.log").read_text().split("\0")[:-1]
    parse = parser_of("fit").parse_args
    assert parse(words[words.index("fit") + 1 :]) == parse([*cohort, *flags])


def test_a_job_is_sized_by_its_plan(submit, cohort):
    # A job is not charged for what the tests' own process holds.
    with resources.using(replace(resources.granted(), is_for_a_job=True)):
        plan = gwsel.plan(**dict(flag[2:].split("=") for flag in cohort), pheno_name="all", threads=1)
    asked = dict(line.partition("=")[::2] for line in directives(submit("--threads=1")[1], "slurm"))
    assert plan.memory < int(asked["--mem"][:-1]) << 20 < plan.memory + (1 << 30)
    assert "0:10:00" < asked["--time"] < "0:30:00"


@pytest.mark.parametrize("method", ["lasso", "bayes"])
def test_a_job_is_sized_apart_from_the_process_that_submits_it(submit, monkeypatch, method):
    def asked(machine, held):
        monkeypatch.setattr(resources, "_whole_machine", lambda: resources.Resources(1, machine))
        for module in (allocation, budget):
            monkeypatch.setattr(module, "resident", lambda: held)
        return directives(submit("--threads=1", f"--method={method}")[1], "slurm")

    small, large = asked(200 << 20, 3 << 30), asked(1 << 40, 100 << 20)
    assert [line for line in small if "--mem" in line] == [line for line in large if "--mem" in line] != []


@pytest.mark.parametrize(
    ("system", "restarts", "status"), [("slurm", 1, 0), ("slurm", 2, 124), ("pbs", 0, 124)]
)
def test_a_job_stops_before_its_walltime(system, restarts, status, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLURM_RESTART_COUNT", str(restarts))
    request = Request(system, "a", 1, 900, 1, array=2, setup=['scontrol() { echo "scontrol $*"; }'])
    assert run_job(job_script(request, ["sh", "-c", "exec sleep 60"], 2), system, task=2).returncode == status
    last = (tmp_path / "a.job-7_2.log").read_text().splitlines()[-1]
    assert last == "scontrol requeue 7_2" if status == 0 else "submit the same job again" in last


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--queue=a\n#SBATCH --x"], "--queue must be a name"),
        (["--account=$(id)"], "--account must be a name"),
        (["--directive=-a\nrm x"], "--directive must be one line"),
        (["--walltime=1:30"], "--walltime must be a time"),
        (["--array=3"], "at most 2, the traits"),
        (["--array=2", "--batch=1/2"], "--array sets --batch"),
        (["--workers=2", "--scheduler=cluster.json"], "--workers sets --scheduler"),
        (["--workers=2", "--worker-memory=10"], "--worker-memory must be at least"),
        (["--worker-threads=2"], "--workers must be at least 1"),
        (["--memory=10"], "the least that works"),
        (["--pheno-name=absent"], "absent"),
        (["--out=nowhere/a"], "cannot write"),
    ],
)
def test_bad_input_is_refused_before_the_queue(submit, flags, message):
    status, text = submit(*flags)
    assert status == 2 and message in text


def test_workers_ask_for_room_for_all_genotypes_unless_no_usual_node_has_it(submit, monkeypatch):
    pytest.importorskip("dask_jobqueue")
    for size, share in ((5 << 30, 1), (200 << 30, 1 / 8)):
        expected = gwsel.Plan(size, 1 << 30, 100.0, 10, 2, 1, 300, 400, size, False)
        monkeypatch.setattr(submitting, "_plan_one_job", lambda *_, expected=expected: expected)
        _, script = submit("--workers=8", "--worker-threads=2")
        room = worker_room(int(re.findall(r'"mebibytes": (\d+)', script)[0]) << 20, 2)
        assert share * size < room < 1.5 * share * size


@pytest.mark.parametrize("system", ["pbs", "sge", "lsf"])
def test_the_installed_system_gets_the_script_and_its_refusal_is_shown(system, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(gwsel.InputError, match="give --system"):
        installed_system()
    program = tmp_path / SYSTEMS[system].submit_command
    program.write_text('#!/bin/sh\nread line\n[ "$line" = good ] && echo 42 && exit\necho no >&2; exit 1\n')
    program.chmod(0o700)
    monkeypatch.setenv("SGE_ROOT" if system == "sge" else "UNRELATED", "/opt")
    assert installed_system() == system
    assert SYSTEMS[system].submit("good\n") == "42"
    with pytest.raises(gwsel.InputError, match="refused the job: no"):
        SYSTEMS[system].submit("bad\n")
