"""Genome-wide variable selection. Names are imported on first use, so that the command starts at once."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "fit": "api.fit",
    "load": "api.result",
    "FitResult": "api.result",
    "FitResults": "api.result",
    "plan": "api.plan",
    "scan": "api.scan",
    "epistasis": "api.epistasis",
    "assess": "api.assess",
    "compare": "api.assess",
    "diagnose": "api.diagnose",
    "score": "api.score",
    "export": "api.export",
    "simulate": "api.simulate",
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
