"""Write a cohort with LD, covariates, a quantitative and a binary trait, and its truth."""

import argparse
from typing import Any

import gwsel
from gwsel.cli.flags import add_options, add_out
from gwsel.options.simulate import SimulateOptions


def configure(parser: argparse.ArgumentParser) -> None:
    add_out(parser, default="simulated")
    add_options(parser, SimulateOptions)


def run(**flags: Any) -> None:
    gwsel.simulate(verbose=True, **flags)
