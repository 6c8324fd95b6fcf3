"""Flags from the declarations in `gwsel.options`."""

import argparse
import dataclasses
from typing import Any

from gwsel.options.base import flag, groups_of


def add_options(parser: argparse.ArgumentParser, bundle: type) -> None:
    """A flag that is not given is left out of the namespace, so the defaults are the Python API's."""
    for group in groups_of(bundle):
        section = parser.add_argument_group(group.__doc__)
        for field in dataclasses.fields(group):
            switch: dict[str, Any] = {"action": "store_true"} if field.default is False else {}
            section.add_argument(
                flag(field.name), default=argparse.SUPPRESS, **(switch | dict(field.metadata))
            )


def add_out(parser: argparse.ArgumentParser, default: str = "gwsel") -> None:
    parser.add_argument(
        "--out", default=default, metavar="PREFIX", help=f"prefix of the files to write (default: {default})"
    )
