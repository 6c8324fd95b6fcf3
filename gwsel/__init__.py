"""Genome-wide variable selection. Names are imported on first use, so that the command starts at once."""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"

# The module of each public name. `scripts/write_reference.py` declares the same names in `__init__.pyi`.
_HOMES = {
    "fit": "interfaces.api",
    "reselect": "interfaces.api",
    "load": "interfaces.api",
    "read_genotypes": "interfaces.api",
    "plan": "interfaces.api",
    "assess": "interfaces.api",
    "compare": "interfaces.api",
    "diagnose": "interfaces.api",
    "scan": "interfaces.api",
    "cis": "interfaces.api",
    "epistasis": "interfaces.api",
    "pca": "interfaces.api",
    "score": "interfaces.api",
    "transfer": "interfaces.api",
    "export": "interfaces.api",
    "sumstats": "interfaces.api",
    "simulate": "interfaces.api",
    "FitResult": "results.fit",
    "FitResults": "results.traits",
    "Genotypes": "results.genotypes",
    "Overview": "results.overview",
    "Plan": "results.plan",
    "Assessment": "results.assessment",
    "Diagnostics": "results.diagnostics",
    "ScanResult": "results.scan",
    "CisResult": "results.cis",
    "EpistasisResult": "results.epistasis",
    "PcaResult": "results.pca",
    "ScoreResult": "results.score",
    "Simulation": "results.simulation",
    "Matrix": "genotypes.matrix",
    "Family": "models.families",
    "Penalty": "models.penalties",
    "Method": "selection.method",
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
