"""Rebuild the page of a fit from its saved results."""

import argparse
import sys
from typing import Any


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", required=True, metavar="PREFIX", help="the --out of a fit")
    parser.add_argument(
        "--out", metavar="PREFIX", help="write PREFIX.report.html (default: the model's prefix)"
    )


def run(**flags: Any) -> None:
    from gwsel.pipeline.report import report

    print(f"Wrote {report(**flags)}", file=sys.stderr)
