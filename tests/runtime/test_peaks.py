"""Real peaks of memory, each at its command's own least budget. benchmarks/memory.py has every method and command."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import gwsel
from gwsel.runtime.budget import ALL_KERNELS, FEW_KERNELS

pytestmark = pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads the peak from /proc")

# The peak that getrusage gives a child starts at its parent's size, so the child reads its own.
REPORTING = """
import pathlib, sys
from gwsel.interfaces.cli.main import main
status = main(sys.argv[1:])
print(pathlib.Path("/proc/self/status").read_text())
sys.exit(status)
"""
TALL = "--bfile tall --pheno tall.pheno --covar tall.covar --pheno-name quant"
SHORT_PATH = "--n-lambda 4 --lambda-min-ratio 0.1"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("peaks")
    gwsel.simulate(samples=30_000, variants=600, causal=600, h2=0.1, out=folder / "tall", threads=1)
    gwsel.simulate(samples=300, variants=60_000, causal=5, out=folder / "wide", threads=1)
    return folder


def run(command, memory, folder):
    words = [sys.executable, "-c", REPORTING, *command.split(), "--threads=1", f"--memory={memory}"]
    return subprocess.run(words, cwd=folder, capture_output=True, text=True)


def check_peak(command, program, folder):
    least = int(re.search(r"the least that works is --memory (\d+)", run(command, 1, folder).stderr)[1])
    done = run(command, least, folder)
    assert done.returncode == 0, done.stderr
    peak = int(re.search(r"VmHWM:\s+(\d+) kB", done.stdout)[1]) >> 10
    # The budget must also hold for the first run, whose kernels are not yet cached.
    compiling = 0 if "Compiling" in done.stderr else program.compiling >> 20
    assert peak + compiling <= least <= 2 * peak


def test_a_polygenic_fit_with_components_and_its_score(folder):
    check_peak(f"fit {TALL} {SHORT_PATH} --pcs 8 --out model", ALL_KERNELS, folder)
    check_peak(f"score {TALL} --model model --out scored", FEW_KERNELS, folder)


@pytest.mark.parametrize(
    "command",
    [f"fit --bfile wide --pheno wide.pheno --pheno-name case {SHORT_PATH}", f"scan {TALL} --test plain"],
    ids=["wide fit", "scan"],
)
def test_with_default_components(folder, command):
    check_peak(f"{command} --out o", ALL_KERNELS, folder)
