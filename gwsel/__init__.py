"""Genome-wide variable selection. Names are imported on first use, so that the command starts at once."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# The module of each public name. `scripts/write_reference.py` declares the same names in `__init__.pyi`.
_HOMES = {
    "fit": "api",
    "reselect": "api",
    "load": "api",
    "read_genotypes": "api",
    "plan": "api",
    "assess": "api",
    "compare": "api",
    "diagnose": "api",
    "scan": "api",
    "epistasis": "api",
    "pca": "api",
    "score": "api",
    "transfer": "api",
    "export": "api",
    "sumstats": "api",
    "simulate": "api",
    "FitResult": "results.fit",
    "FitResults": "results.traits",
    "Genotypes": "results.genotypes",
    "Overview": "results.overview",
    "Plan": "results.plan",
    "Assessment": "results.assessment",
    "Diagnostics": "results.diagnostics",
    "ScanResult": "results.scan",
    "EpistasisResult": "results.epistasis",
    "PcaResult": "results.pca",
    "ScoreResult": "results.score",
    "Simulation": "results.simulation",
    "Matrix": "genotypes.matrix",
    "Family": "solvers.families.base",
    "Penalty": "solvers.penalties.base",
    "Method": "tuning.method",
    "InputError": "errors",
    "ConvergenceError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gwsel' has no attribute {name!r}")
    return getattr(import_module(f"gwsel.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
