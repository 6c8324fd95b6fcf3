"""Fit the cross-validated lasso or elastic net over all variants."""

import argparse
from typing import Any

import gwsel
from gwsel.cli.flags import add_options, add_out
from gwsel.options.fit import FitOptions


def configure(parser: argparse.ArgumentParser) -> None:
    add_out(parser)
    add_options(parser, FitOptions)


def run(**flags: Any) -> None:
    gwsel.fit(verbose=True, **flags)
