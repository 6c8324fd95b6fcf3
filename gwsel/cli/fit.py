"""Fit the cross-validated lasso or elastic net over all variants."""

import argparse
from typing import Any

import gwsel
from gwsel.cli.flags import add_options, add_out
from gwsel.errors import ConvergenceError, InputError
from gwsel.options.fit import FitOptions


def configure(parser: argparse.ArgumentParser) -> None:
    add_out(parser)
    add_options(parser, FitOptions)


def run(**flags: Any) -> None:
    failures = getattr(gwsel.fit(verbose=True, **flags), "failures", None)
    if failures:
        error = (
            InputError
            if all(isinstance(each, InputError) for each in failures.values())
            else ConvergenceError
        )
        raise error(f"no result for {', '.join(failures)}; the lines above say why")
