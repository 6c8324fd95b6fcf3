"""Work that is mostly Python's, in processes: threads would take turns at it."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ProcessPoolExecutor, wait
from itertools import islice
from typing import Any, TypeVar

Key = TypeVar("Key")


def process_pool(count: int) -> Executor:
    return ProcessPoolExecutor(count, initializer=_serve_parent)


def _serve_parent() -> None:
    """A process that outlived a killed run would hold its lock. Ctrl-C is for the parent to answer."""

    def watch(parent: Any) -> None:
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=watch, args=[multiprocessing.parent_process()], daemon=True).start()


def as_finished(
    executor: Executor,
    function: Callable[[Any], Any],
    items: Iterable[tuple[Key, Any]],
    most: Callable[[], int],
) -> Iterator[tuple[Key, Any]]:
    """Each item's key and result. Items are made as they are needed, so that at `most` so many are held."""
    items, running = iter(items), dict[Future[Any], Key]()
    try:
        while True:
            for key, item in islice(items, max(most() - len(running), 0)):
                running[executor.submit(function, item)] = key
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()
    except BrokenExecutor:
        raise OSError(
            "a process of this run was killed, perhaps for its memory; the same command resumes"
        ) from None
    finally:
        for future in running:
            future.cancel()
