"""Kernels that other processes compile before they are called."""

import inspect
import os
import subprocess
import sys
from dataclasses import replace
from itertools import chain

import numpy as np
import pytest

from gwsel import kernels
from gwsel.interfaces.cli.main import main
from gwsel.kernels import ahead
from gwsel.kernels.jit import kernel
from gwsel.runtime.resources import Budget, Resources, using

GIB = 1 << 30


def is_current(line):
    try:
        found, arguments = ahead.kernel_of(line)
    except (ImportError, AttributeError, NameError):
        return False
    return len(inspect.signature(found.py_func).parameters) == len(arguments)


def test_the_list_has_not_fallen_far_behind_the_kernels():
    for lines in ahead.listed():
        outdated = [line for line in lines if not is_current(line)]
        assert len(outdated) < len(lines) / 5, f"run scripts/write_signatures.py: {outdated}"


def test_the_command_compiles_what_a_call_then_loads_and_skips_outdated_lines(tmp_path, monkeypatch):
    lines = ["gone.fill_tile (int64,)", "products.gone (int64,)", "products.fill_tile (int64,)", ""]
    (path := tmp_path / "list").write_text(
        "\n".join([*lines, "products.fill_tile (int8[::1], int64, int8[::1])"])
    )
    monkeypatch.setattr(ahead, "SIGNATURES", path)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert main(["compile", "--threads", "1"]) == 0
    fill, tile = kernel(kernels.products.fill_tile.py_func), np.zeros(3, np.int8)
    fill(np.array([4, 5], np.int8), 0, tile)
    assert tile.tolist() == [4, 5, 5] and fill.stats.cache_hits


def test_kernels_that_need_other_instructions_are_passed_over(tmp_path):
    lines = [line for line in chain(*ahead.listed()) if line.startswith(("integers.dot ", "sums._dot "))]
    plain = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    plain.pop("NUMBA_CPU_FEATURES", None)
    assert lines
    assert (
        subprocess.run([sys.executable, "-m", ahead.__name__, *lines], env=plain, check=False).returncode == 0
    )


def test_the_command_refuses_a_folder_that_it_cannot_write(tmp_path, monkeypatch, capsys):
    (blocked := tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(blocked))
    assert main(["compile"]) == 2 and f"cannot write in {blocked}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("threads", "peak", "helpers"),
    [(1, GIB, 0), (3, GIB, 2), (64, GIB, 5), (64, 64 * GIB - GIB // 2, 1), (64, 64 * GIB, 0), (64, None, 0)],
)
def test_helpers_keep_within_the_threads_and_the_memory_of_a_run(monkeypatch, threads, peak, helpers):
    started = []
    monkeypatch.setattr(ahead, "_helpers", started)
    monkeypatch.setattr(ahead, "_start", lambda lines, count: [lines] * count)
    with using(replace(Resources(threads, 64 * GIB), divided=peak and Budget(0, peak=peak))):
        ahead.call_for_help()
        ahead.call_for_help()
    assert len(started) == helpers
