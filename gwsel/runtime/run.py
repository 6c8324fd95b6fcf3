"""What every task sets up: its resources, its log, the ledger of its files, and a record of how it was run."""

import gc
import logging
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

from gwsel import __version__
from gwsel.runtime.ledger import keeping_ledger
from gwsel.runtime.log import Transcript, recording
from gwsel.runtime.resources import Resources, using

log = logging.getLogger(__name__)

# The words of the command line, if that is where this run came from. They go into its provenance, and nowhere else.
COMMAND: ContextVar[list[str] | None] = ContextVar("command", default=None)


@lru_cache(1)
def _libraries(n_modules: int) -> ThreadpoolController:
    """The search for them takes longer than a small task, and only an import adds one."""
    return ThreadpoolController()


@contextmanager
def running(verbose: bool, options: Any = None) -> Iterator[list[str]]:
    """Yields the run's log as it grows. `options` are all the task's groups of options.

    BLAS gets one thread, since the run's own threads call it.
    """
    if COMMAND.get() and not gc.isenabled():
        # What the command has imported stays for good, and one search through it takes a thirtieth of a small fit.
        gc.freeze()
        gc.enable()
    resources = Resources.allotted(getattr(options, "resources", None))
    with (
        _libraries(len(sys.modules)).limit(limits=1),
        using(resources),
        keeping_ledger(options),
        recording(Transcript(verbose)) as lines,
    ):
        log.info(
            "gwsel %s: %d threads, %s MiB", __version__, resources.threads, f"{resources.memory >> 20:,}"
        )
        yield lines


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def provenance(task: str, inputs: dict[str, object]) -> dict[str, object]:
    words = COMMAND.get()
    return {
        "version": __version__,
        "command": f"gwsel.{task}(...)" if words is None else shlex.join(words),
        "date": now(),
        "inputs": inputs,
    }
