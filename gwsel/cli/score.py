"""Apply a fitted model or a PGS Catalog scoring file to a cohort."""

import argparse
from typing import Any

import gwsel
from gwsel.cli.flags import add_options, add_out
from gwsel.options.score import ScoreOptions


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        required=True,
        help="the --out of a fit, a table of weights, or a PGS Catalog scoring file",
    )
    add_out(parser)
    add_options(parser, ScoreOptions)


def run(**flags: Any) -> None:
    gwsel.score(verbose=True, **flags)
