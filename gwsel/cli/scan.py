"""Test each variant alone against the trait, adjusted for the covariates."""

import argparse
from typing import Any

import gwsel
from gwsel.cli.flags import add_options, add_out
from gwsel.options.scan import ScanOptions


def configure(parser: argparse.ArgumentParser) -> None:
    add_out(parser)
    add_options(parser, ScanOptions)


def run(**flags: Any) -> None:
    gwsel.scan(verbose=True, **flags)
