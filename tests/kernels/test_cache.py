"""The compile cache, shared by nodes with different CPUs."""

import os
import platform
import subprocess
import sys
from importlib import import_module

import pytest

from gwsel.kernels import cache, entries
from gwsel.kernels.jit import is_cached, kernel

# With two more arguments, the process waits for its rival just before it first writes to the cache.
PROGRAM = """
import os, pathlib, sys, time
from gwsel.kernels.jit import kernel

MARK = len(os.environ["NUMBA_CPU_NAME"])

@kernel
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


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Makes a kernel anew, as the next process would, with its cache in tmp_path/__pycache__."""
    (tmp_path / "answer.py").write_text("def answer():\n    return 0x1122334455667788\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    yield lambda: kernel(import_module("answer").answer)
    del sys.modules["answer"]


def is_loaded(answer):
    assert answer() == 0x1122334455667788
    return bool(answer.stats.cache_hits)


DAMAGE = {
    "empty": lambda content: b"",
    "truncated": lambda content: content[: len(content) // 2],
    "garbage": lambda content: content[::-1],
    "one bit of the machine code": lambda content: content.replace(b"\x88\x77\x66", b"\x89\x77\x66"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_compiled_again_and_replaced(tmp_path, fresh, damage):
    assert not is_loaded(fresh())
    (entry,) = tmp_path.glob("__pycache__/*.nbc")
    entry.write_bytes(DAMAGE[damage](entry.read_bytes()))
    assert not is_cached(fresh())
    assert not is_loaded(fresh())
    assert is_cached(fresh()) and is_loaded(fresh())


def test_a_read_only_installation_serves_its_kernels_and_new_ones_go_to_the_user(
    tmp_path, fresh, monkeypatch
):
    assert not is_loaded(fresh())
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))
    # Root may write anywhere, whatever the folder's mode.
    monkeypatch.setattr(os, "access", lambda folder, _: folder.name != "__pycache__")
    assert is_loaded(fresh()) and not list(tmp_path.glob("user/**/*.nbc"))
    next(tmp_path.glob("__pycache__/*.nbc")).unlink()
    assert not is_loaded(fresh()) and is_loaded(fresh())
    assert [path.relative_to(tmp_path).parts[0] for path in tmp_path.glob("**/*.nbc")] == ["user"]


def test_a_kernel_is_compiled_once_for_all_the_constants_that_it_is_passed(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    double = kernel(lambda value: 2 * value)
    assert kernel(lambda value: double(1) + double(2) + double(value))(3) == 12
    assert len(double.signatures) == 1


@pytest.mark.parametrize("gone", ["module", "_rebuild", "_reduce"])
def test_kernels_are_compiled_if_numbas_private_classes_change(fresh, monkeypatch, gone):
    if gone == "module":
        monkeypatch.delitem(sys.modules, entries.__name__)
        monkeypatch.delattr("numba.core.caching.NullCache")
    else:
        monkeypatch.delattr(f"numba.core.compiler.CompileResult.{gone}")
    assert not is_loaded(fresh()) and not is_loaded(fresh())


def test_a_stamp_follows_the_content_of_a_module_and_of_those_that_it_imports(tmp_path, monkeypatch):
    sources = {
        "top": "from gwsel.kernels.middle import f\nfrom . import relative",
        "middle": "def f():\n    from gwsel.kernels import bottom, top",
        "bottom": "import gwsel.kernels.base",
    } | dict.fromkeys(["relative", "base", "unrelated"], "")
    monkeypatch.setattr(cache, "_FOLDER", tmp_path)

    def stamp(edited=None):
        for name, source in sources.items():
            (tmp_path / f"{name}.py").write_text(source + "\nx = 1" * (name == edited))
        return cache.source_stamp.__wrapped__(tmp_path / "top.py")

    assert {name for name in sources if stamp(name) == stamp()} == {"unrelated"}
