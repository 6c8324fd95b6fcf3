"""Degrees of freedom, shrinkage, overfitting, the irrepresentable condition, and bias and variance."""

import argparse
from typing import Any

import gwsel
from gwsel.cli.flags import add_options, add_out
from gwsel.options.diagnose import DiagnoseOptions


def configure(parser: argparse.ArgumentParser) -> None:
    add_out(parser)
    add_options(parser, DiagnoseOptions)


def run(**flags: Any) -> None:
    gwsel.diagnose(verbose=True, **flags)
