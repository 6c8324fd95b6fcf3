"""Write gwsel/kernels/signatures.txt, the list of what `gwsel compile` and a first fit compile ahead.

Run `scripts/test` first. The list takes a default fit's kernels from a fit with an empty cache, and all others from
the cache that the tests have filled.
"""

import os
import pickle
import pkgutil
import re
import subprocess
import sys
import tempfile
from importlib import import_module
from unittest.mock import patch

import gwsel
from gwsel import kernels
from gwsel.kernels.ahead import SIGNATURES
from gwsel.kernels.entries import SharedCache

GENERATOR = "NumPyRandomGeneratorType"


def spelt(types: tuple[object, ...]) -> str:
    """As Numba reads a signature, with its short form for the usual arrays, also inside named tuples."""
    return re.sub(
        r"[Aa]rray\((\w+), (\d)(?:, 'C', False, aligned=True|d, C)\)",
        lambda array: f"{array[1]}[{':, ' * (int(array[2]) - 1)}::1]",
        repr(tuple(types)).replace(GENERATOR, f"{GENERATOR}({GENERATOR!r})"),
    )


def cached_lines() -> list[str]:
    """A line for each compiled kernel on disk, the oldest first."""
    times = {}
    for module in pkgutil.iter_modules(kernels.__path__):
        for value in vars(import_module(f"{kernels.__name__}.{module.name}")).values():
            if isinstance(cache := getattr(value, "_cache", None), SharedCache):
                for path, payload in cache.entries():
                    types = pickle.loads(payload)[1].argtypes
                    times[f"{cache.source.stem}.{value.__name__} {spelt(types)}"] = path.stat().st_mtime_ns
    return sorted(times, key=times.__getitem__)


def main() -> None:
    every = cached_lines()
    with tempfile.TemporaryDirectory() as folder:
        cohort = gwsel.simulate(f"{folder}/g", samples=4000, variants=20_000, missing=0.01)
        flags = [f"--{name}={path}" for name, path in cohort.inputs.items()]
        # On one thread no other process compiles, so the kernels are saved in the order of their use.
        flags += ["--pheno-name=quant", f"--out={folder}/fit", "--threads=1"]
        with patch.dict(os.environ, NUMBA_CACHE_DIR=folder):
            subprocess.run([sys.executable, "-m", "gwsel", "fit", *flags], check=True, capture_output=True)
            first = cached_lines()
    SIGNATURES.write_text("\n".join([*first, "", *sorted(set(every) - set(first)), ""]))


if __name__ == "__main__":
    main()
