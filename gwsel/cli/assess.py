"""Measure how well one or several methods predict samples that they have not seen."""

import argparse
from typing import Any

import gwsel
from gwsel.cli.flags import add_options, add_out
from gwsel.options.assess import AssessOptions
from gwsel.options.fit import FitOptions


def configure(parser: argparse.ArgumentParser) -> None:
    add_out(parser)
    add_options(parser, AssessOptions)
    add_options(parser, FitOptions)


def run(**flags: Any) -> None:
    gwsel.assess(verbose=True, **flags)
