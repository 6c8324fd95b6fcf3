"""Parse the command line, run one command, and turn its errors into an exit status."""

import ctypes
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Sequence
from typing import Any, NoReturn, TextIO

from gwsel.errors import ConvergenceError, InputError
from gwsel.interfaces.cli.commands import COMMANDS
from gwsel.interfaces.cli.flags import parser_of, parser_of_commands
from gwsel.runtime.options.base import hint

_LAST_WORD = threading.Lock()


def _name_of_command(argv: Sequence[str]) -> str:
    """The first word, if it is a command. Anything else ends in the help, the version or an error."""
    if argv and argv[0] in COMMANDS:
        return argv[0]
    parser = parser_of_commands()
    if argv and not argv[0].startswith("-"):
        parser.error(f"{argv[0]} is not a command{hint(argv[0], COMMANDS)}")
    parser.parse_args(argv[:1])
    parser.error(f"give a command: {', '.join(COMMANDS)}")


def main(argv: Sequence[str]) -> int:
    """Returns the exit status: 0 done, 2 bad input or usage, 1 anything else."""
    name = _name_of_command(argv)
    command, parser = COMMANDS[name], parser_of(name)
    flags = vars(parser.parse_args(argv[1:]))
    from gwsel.runtime.ledger import keeping_ledger, will_read
    from gwsel.runtime.run import COMMAND

    token = COMMAND.set(["gwsel", name, *parser.words])
    try:
        with keeping_ledger():
            will_read(parser.files)
            command.then(command.function(verbose=True, **flags))
        return 0
    except (InputError, ConvergenceError, OSError, MemoryError, KeyboardInterrupt) as error:
        print(f"gwsel: error: {parser.located(str(error)) or type(error).__name__}", file=sys.stderr)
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


@ctypes.CFUNCTYPE(None, ctypes.c_int)
def _report_lost_pages(number: int) -> None:
    """Reading a mapped file past its end, as after `cp` has cut it short, raises SIGBUS.

    A handler set through `signal` would never run, since the read is tried again before Python gets a turn.
    """
    from gwsel.runtime.ledger import check_inputs

    message = "a file that the run had mapped into memory can no longer be read"
    try:
        check_inputs()
    except OSError as error:
        message = str(error)
    # Several threads may fail at once. The first keeps the lock.
    _LAST_WORD.acquire()
    print(f"gwsel: error: {message}", file=sys.stderr, flush=True)
    os._exit(1)


def run() -> NoReturn:
    """The entry point. It owns the process, so it spares it BLAS's idle threads and most garbage collection."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    gc.set_threshold(200_000)
    # Until the imports are done, and `running` begins.
    gc.disable()
    if hasattr(signal, "SIGBUS"):
        ctypes.CDLL(None).signal(signal.SIGBUS, _report_lost_pages)
    sys.stdout, sys.stderr = (stream and _lenient(stream) for stream in (sys.stdout, sys.stderr))
    status = main(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
