"""All Numba code: arrays in, arrays out. Knows nothing of files, pandas or Dask."""

from importlib import import_module
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    """`kernels.NAME` imports on first use, so that a run that needs no kernel is spared Numba."""
    if name.startswith("_"):
        raise AttributeError(name)
    return import_module(f"{__name__}.{name}")
