"""Write a fitted model as a PGS Catalog scoring file."""

import argparse
from typing import Any


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", required=True, metavar="PREFIX", help="the --out of a fit")
    parser.add_argument(
        "--genome-build", required=True, metavar="BUILD", help="build of the fit's genotypes, such as GRCh38"
    )
    parser.add_argument(
        "--out", required=True, metavar="FILE", help="file to write; gzipped if it ends in .gz"
    )
    parser.add_argument("--name", help="name of the score (default: that of the file)")
    parser.add_argument(
        "--trait", metavar="TEXT", help="the trait in words (default: the name of its column)"
    )


def run(**flags: Any) -> None:
    from gwsel.pipeline.export import export

    export(verbose=True, **flags)
