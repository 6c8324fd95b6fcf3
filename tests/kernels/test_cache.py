"""The compile cache, shared by nodes with different CPUs."""

import os
import platform
import subprocess
import sys

import pytest

# With two more arguments, the process waits for its rival just before it first writes to the cache.
PROGRAM = """
import os, pathlib, sys, time
import numba
from gwsel.kernels.cache import cached

MARK = len(os.environ["NUMBA_CPU_NAME"])

@cached
@numba.njit
def mark():
    return MARK

def meet(event, _):
    if event == "os.rename" and sys.argv[1:]:
        pathlib.Path(sys.argv[1]).touch()
        while not os.path.exists(sys.argv[2]):
            time.sleep(0.01)

sys.addaudithook(meet)
print(mark(), len(mark.stats.cache_hits))
"""
pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 CPUs")


def start(folder, cpu, *meeting, **variables):
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment = inherited | {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": ""} | variables
    command = [sys.executable, "-B", "program.py", *meeting]
    return subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True)


def outputs(*processes):
    return [process.communicate(timeout=120)[0].split() for process in processes]


def test_two_cpus_that_compile_at_once_each_find_their_own_code(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    first = outputs(start(tmp_path, "x86-64", "a", "b"), start(tmp_path, "nehalem", "b", "a"))
    assert first == [["6", "0"], ["7", "0"]]
    assert outputs(start(tmp_path, "x86-64"), start(tmp_path, "nehalem")) == [["6", "1"], ["7", "1"]]


def test_kernels_run_where_no_cache_folder_can_be_made(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    # A file in a folder's place stops root too.
    (blocked := tmp_path / "__pycache__").touch()
    assert outputs(start(tmp_path, "x86-64", HOME=str(blocked), XDG_CACHE_HOME=str(blocked))) == [["6", "0"]]


def test_a_cached_kernel_raises_its_own_error_without_importing_the_compiler(tmp_path):
    (tmp_path / "program.py").write_text("""
import sys
import numpy as np
from gwsel.kernels.jit import kernel

@kernel
def put(target, values):
    target[:] = values

try:
    put(np.zeros(3), np.zeros(4))
except Exception as error:
    print(type(error).__name__, "numba.np.arrayobj" in sys.modules)
""")
    assert outputs(start(tmp_path, "x86-64")) == [["ValueError", "True"]]
    assert outputs(start(tmp_path, "x86-64")) == [["ValueError", "False"]]
