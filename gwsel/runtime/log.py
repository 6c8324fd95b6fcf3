"""The log of a run, and of each of its traits, and the time that its phases take."""

import logging
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

WARNING = "Warning: "


class Transcript:
    """The lines of one run. With `verbose` they also go to standard error: progress as a bar on a terminal."""

    def __init__(self, verbose: bool, tag: str = "") -> None:
        self.verbose, self.tag = verbose, tag
        self.lines: list[str] = []
        # The logs of the traits in progress. Each also gets the run's own lines.
        self.listeners: list[Transcript] = []
        self._bar: Any = None

    def add(self, record: logging.LogRecord) -> None:
        line = (WARNING if record.levelno >= logging.WARNING else "") + record.getMessage()
        for transcript in (self, *self.listeners):
            transcript.lines.append(line)
        if not self.verbose:
            return
        if hasattr(record, "progress") and not self.tag and sys.stderr.isatty():
            self._show_progress(line, *record.progress)
        else:
            self.close_bar()
            print(self.tag + line, file=sys.stderr, flush=True)

    def _show_progress(self, line: str, done: int, total: int | None) -> None:
        from tqdm import tqdm

        if self._bar is None:
            self._bar = tqdm(bar_format="{percentage:3.0f}%|{bar:20}| {elapsed} {desc}", dynamic_ncols=True)
        # A path that stops early has no known end, so its bar keeps some way ahead.
        self._bar.total, self._bar.n = total or max(40, done + 5), done
        self._bar.set_description_str(line)

    def close_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = None


_TRANSCRIPT: ContextVar[Transcript | None] = ContextVar("transcript", default=None)


_HEARD: ContextVar[Callable[[logging.LogRecord], bool]] = ContextVar("heard", default=lambda record: True)


class _Router(logging.Handler):
    """Every line reaches the run's transcript, whatever level the program's own logging is set to."""

    def emit(self, record: logging.LogRecord) -> None:
        if not _HEARD.get()(record):
            return
        transcript = _TRANSCRIPT.get()
        if transcript is not None:
            transcript.add(record)
        if not (transcript and transcript.verbose) and logging.root.isEnabledFor(record.levelno):
            logging.root.handle(record)


_logger = logging.getLogger("gwsel")
_logger.addHandler(_Router())
_logger.setLevel(logging.INFO)
_logger.propagate = False


@contextmanager
def recording(transcript: Transcript) -> Iterator[list[str]]:
    token = _TRANSCRIPT.set(transcript)
    try:
        yield transcript.lines
    finally:
        transcript.close_bar()
        _TRANSCRIPT.reset(token)


def transcript_lines() -> list[str]:
    """The log of the run or the trait in progress, as it grows."""
    transcript = _TRANSCRIPT.get()
    return [] if transcript is None else transcript.lines


@contextmanager
def transcribing(tag: str) -> Iterator[None]:
    """The log of one trait, within `running`: the run's lines so far, then its own, which are shown after `tag`."""
    run = _TRANSCRIPT.get()
    assert run is not None
    transcript = Transcript(run.verbose, tag)
    transcript.lines += run.lines
    run.listeners.append(transcript)
    try:
        with recording(transcript):
            yield
    finally:
        run.listeners.remove(transcript)


@contextmanager
def hushed(but: logging.Logger) -> Iterator[None]:
    """Quiet repeated work: from any logger other than `but`, only warnings are logged, and each only once."""
    warned: set[object] = set()

    def is_heard(record: logging.LogRecord) -> bool:
        is_news = record.levelno >= logging.WARNING and record.msg not in warned
        warned.add(record.msg)
        return is_news or record.name == but.name

    token = _HEARD.set(is_heard)
    try:
        yield
    finally:
        _HEARD.reset(token)


@contextmanager
def muted() -> Iterator[list[str]]:
    """Log nothing, and gather the distinct warnings, for work that may run far from the run's own log."""
    warnings: list[str] = []

    def is_heard(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING and record.getMessage() not in warnings:
            warnings.append(record.getMessage())
        return False

    token = _HEARD.set(is_heard)
    try:
        yield warnings
    finally:
        _HEARD.reset(token)


class Stopwatch:
    """`with stopwatch(phase):` adds to `seconds[phase]`. Phases are not nested."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    @contextmanager
    def __call__(self, phase: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[phase] += time.perf_counter() - start
