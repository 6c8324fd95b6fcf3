"""Jobs on the Slurm that .ci/slurm starts. No other cluster is ever sent a job."""

import os
import re
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

import gwsel
from gwsel.interfaces.cli.main import main
from tests.support.clusters import listening, wait_until
from tests.support.oracle import assert_same_model

SCRIPTS = Path(__file__).parents[3] / "scripts"
CONFIGURATION = Path(os.environ.get("SLURM_CONF", "/etc/slurm/slurm.conf"))
FLAGS = ["--pheno-name=quant", "--folds=3", "--threads=1"]


def slurm(*words):
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    is_ours = CONFIGURATION.exists() and "ClusterName=gwsel-tests" in CONFIGURATION.read_text()
    if not (is_ours and shutil.which("scontrol")) or subprocess.call(["scontrol", "ping"]):
        pytest.skip("needs the cluster of .ci/slurm")
    return gwsel.simulate(tmp_path_factory.mktemp("cohort") / "c", samples=400, variants=1000).inputs


@pytest.fixture(scope="module")
def local(cohort):
    return gwsel.fit(**cohort, pheno_name="all", folds=3, maf=0.001, geno=0.05)


@pytest.fixture
def out(cohort, tmp_path, monkeypatch):
    """A prefix that a careless script would run, in a folder whose jobs end with the test."""
    # Slurm remembers the jobs of an earlier run, so this name is never used twice.
    monkeypatch.chdir(tempfile.mkdtemp(dir=tmp_path))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    yield "it's $(touch hit) %j"
    for job in jobs():
        slurm("scancel", job)
    assert not Path("hit").exists()


def jobs(*flags):
    """The states of the jobs that were submitted from this folder, by their ID. Without flags, the unfinished."""
    rows = [line.split(" ", 2) for line in slurm("squeue", "-hr", "--format=%i %T %Z", *flags).splitlines()]
    return {job: state for job, state, folder in rows if Path(folder) == Path.cwd()}


def finish():
    wait_until(lambda: not jobs())
    return jobs("--states=all")


def logs():
    return "".join(path.read_text() for path in Path().glob("*.job-*.log"))


def flags_of(cohort, out):
    return [*(f"--{name}={value}" for name, value in cohort.items()), *FLAGS, f"--out={out}"]


def slowed(tmp_path, condition, action="pass"):
    """A --setup line under which a fit waits at its sixth λ, repeating `action` while `condition` holds."""
    (tmp_path / "sitecustomize.py").write_text(
        "import os, signal, sys, time\n"
        "def wait(event, arguments):\n"
        f"    while event == 'open' and str(arguments[0]).endswith('0-5.part') and {condition}:\n"
        f"        {action}; time.sleep(0.1)\n"
        "sys.addaudithook(wait)\n"
    )
    return f"--setup=export PYTHONPATH={tmp_path}"


def test_a_single_job(cohort, local, out):
    assert main(["submit", *flags_of(cohort, out)]) == 0
    assert list(finish().values()) == ["COMPLETED"], logs()
    assert_same_model(gwsel.load(out), local["quant"])


def test_an_array_from_the_example(cohort, local, out):
    slurm(SCRIPTS / "submit_traits.sh", *cohort.values(), "2", out, *FLAGS[1:])
    assert list(finish().values()) == ["COMPLETED"] * 2, logs()
    for trait, result in local.items():
        assert_same_model(gwsel.load(f"{out}.{trait}"), result)


def test_the_example_job_takes_its_resources_from_the_allocation(cohort, local, out):
    flags = [flag for flag in flags_of(cohort, out) if flag != "--threads=1"]
    slurm("sbatch", "--cpus-per-task=1", "--mem=1000", SCRIPTS / "fit.sbatch", *flags)
    assert list(finish().values()) == ["COMPLETED"]
    assert "1 threads, 900 MiB" in Path(f"{out}.log").read_text()


def test_a_job_near_its_walltime_requeues_itself_and_resumes(cohort, local, out, tmp_path):
    # The job's timer rings at that step, however fast the machine is.
    setup = slowed(
        tmp_path, "'SLURM_RESTART_COUNT' not in os.environ", "os.kill(os.getppid(), signal.SIGALRM)"
    )
    assert main(["submit", *flags_of(cohort, out), setup]) == 0
    assert list(finish().values()) == ["COMPLETED"], logs()
    assert re.search("goes back in the queue.*Resuming from the checkpoint", logs(), re.DOTALL)
    assert_same_model(gwsel.load(out), local["quant"])


def processes():
    """Those of this folder's jobs."""
    listed = [line.split() for line in slurm("scontrol", "listpids").splitlines()[1:]]
    ours = jobs()
    return [psutil.Process(int(pid)) for pid, job, *_ in listed if job in ours and int(pid) > 0]


def assert_asks_for_a_key(address):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with pytest.raises((ssl.SSLError, ConnectionResetError)), socket.create_connection(address, 30) as plain:
        secured = context.wrap_socket(plain, suppress_ragged_eofs=False)
        with secured:
            secured.recv(1)


def test_workers_are_private_and_replaced(cohort, local, out, tmp_path):
    pytest.importorskip("dask_jobqueue")
    setup = slowed(tmp_path, "not os.path.exists('go')")
    assert main(["submit", *flags_of(cohort, out), "--workers=2", "--interface=lo", setup]) == 0
    wait_until(lambda: logs().count("Registered to") == 2 and "λ 6" in logs())

    (keys,) = Path().glob("*.keys-*")
    assert {path.stat().st_mode & 0o077 for path in (keys, *keys.iterdir())} == {0}
    secured = {int(port) for port in re.findall(r"tls://[\d.]+:(\d+)", logs())}
    addresses = [address for process in processes() for address in listening(process)]
    # The scheduler and each worker have a TLS port and an HTTP server.
    assert len(addresses) == 6 and len(secured) == 3
    assert {address.ip for address in addresses} == {"127.0.0.1"}
    for address in addresses:
        if address.port in secured:
            assert_asks_for_a_key(tuple(address))

    slurm("scancel", max(jobs(), key=int))
    wait_until(lambda: logs().count("Registered to") == 3)
    Path("go").touch()
    states = finish()
    assert states[min(states, key=int)] == "COMPLETED", logs()
    assert logs().count("for genotypes") == 3
    assert not keys.exists()
    assert_same_model(gwsel.load(out), local["quant"])
