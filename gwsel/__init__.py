"""Genome-wide variable selection. Names are imported on first use, so that the command starts at once."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "fit": "pipeline.fit",
    "load": "results.fit",
    "FitResult": "results.fit",
    "FitResults": "results.fit",
    "plan": "pipeline.plan",
    "scan": "pipeline.scan",
    "epistasis": "pipeline.epistasis",
    "assess": "pipeline.assess",
    "compare": "pipeline.assess",
    "diagnose": "pipeline.diagnose",
    "score": "pipeline.score",
    "export": "pipeline.export",
    "simulate": "pipeline.simulate",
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
