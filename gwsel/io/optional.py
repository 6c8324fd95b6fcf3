"""Packages that are installed only on request."""

import importlib
from types import ModuleType

from gwsel.errors import InputError


def import_optional(module: str, extra: str) -> ModuleType:
    """Import `module`, or name the command that installs gwsel's optional dependency group `extra`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"this needs the Python module {module}, which could not be imported ({error}); "
            f'run pip install ".[{extra}]" in the gwsel checkout'
        ) from error
