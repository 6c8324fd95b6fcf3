"""Test pairs of variants for interaction, given both main effects."""

import argparse
from typing import Any

import gwsel
from gwsel.cli.flags import add_options, add_out
from gwsel.options.interactions import EpistasisOptions


def configure(parser: argparse.ArgumentParser) -> None:
    add_out(parser)
    add_options(parser, EpistasisOptions)


def run(**flags: Any) -> None:
    gwsel.epistasis(verbose=True, **flags)
