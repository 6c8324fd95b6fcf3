"""Parse the command line, run one command, and turn its errors into an exit status."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn, TextIO

from gwsel import __version__
from gwsel.cli.flags import Parser
from gwsel.errors import ConvergenceError, InputError

# Each is a module here with a one-line docstring, `configure(parser)` and `run(**flags)`.
COMMANDS = (
    "fit",
    "assess",
    "scan",
    "epistasis",
    "score",
    "export",
    "report",
    "diagnose",
    "plan",
    "submit",
    "simulate",
    "demo",
)


def build_parser(names: Sequence[str] = COMMANDS) -> argparse.ArgumentParser:
    parser = Parser(prog="gwsel", description="Genome-wide variable selection.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"gwsel {__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for name in names:
        module = import_module(f"gwsel.cli.{name}")
        usage = f"gwsel {name} [options]"
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, usage=usage, allow_abbrev=False
        )
        module.configure(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str]) -> int:
    """Returns the exit status: 0 done, 2 bad input or usage, 1 anything else."""
    # A command does not wait for the options of the others.
    named = [word for word in argv[:1] if word in COMMANDS]
    flags = vars(build_parser(named or COMMANDS).parse_args(argv))
    from gwsel.runtime.run import COMMAND

    token = COMMAND.set(["gwsel", *argv])
    try:
        return flags.pop("run")(**flags) or 0
    except (InputError, ConvergenceError, OSError, MemoryError, KeyboardInterrupt) as error:
        print(f"gwsel: error: {str(error) or type(error).__name__}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    finally:
        COMMAND.reset(token)


class _Outlet(io.FileIO):
    """A reader that leaves, as `head` does, must not cost a run its results."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def _lenient(stream: TextIO) -> TextIO:
    """The same stream, which neither a closed pipe nor a λ in an ASCII locale can fail."""
    buffer = io.BufferedWriter(_Outlet(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(buffer, stream.encoding, "backslashreplace", line_buffering=True)


def run() -> NoReturn:
    """The entry point. It owns the process, so it spares it BLAS's idle threads and most garbage collection."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    gc.set_threshold(200_000)
    sys.stdout, sys.stderr = (stream and _lenient(stream) for stream in (sys.stdout, sys.stderr))
    status = main(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
