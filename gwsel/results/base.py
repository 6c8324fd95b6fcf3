"""What the results of several tasks share: a summary, a log, a set of files, and a page."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

from gwsel.errors import InputError
from gwsel.results.files import SUMMARY, Prefix, check_writable, path_of, reserved, write_files
from gwsel.results.report import page

Part = TypeVar("Part")
RECORDS = {"log": "log", SUMMARY: "summary"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """`_FILES` names the attribute that each file holds, by its suffix after PREFIX and `_STEM`.

    `_HEADLINE` and the page's `_TITLE` are filled from the summary.

    summary: counts, settings and provenance, as in the JSON file.
    log:     the lines of the run's log.
    """

    _STEM: ClassVar[str] = ""
    _FILES: ClassVar[dict[str, str]]
    _HEADLINE: ClassVar[str]
    _TITLE: ClassVar[str]

    summary: dict[str, Any]
    log: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self._HEADLINE.format_map(self.summary)}>"

    def _parts(self) -> list[str]:
        """Those of the result's page, if it has one. They name no file and no sample."""
        return []

    @property
    def _page(self) -> str | None:
        return (
            page.document(self._TITLE.format_map(self.summary), parts) if (parts := self._parts()) else None
        )

    def _repr_html_(self) -> str | None:
        return page.fragment(parts) if (parts := self._parts()) else None

    @classmethod
    def _place(cls, prefix: Prefix) -> Prefix:
        return path_of(prefix, cls._STEM) if cls._STEM else prefix

    @classmethod
    @contextmanager
    def reserve(cls, prefix: Prefix | None, lock: bool = True) -> Iterator[None]:
        """Refuse a prefix under which this result could not be saved, and keep other runs from it."""
        if prefix is None:
            yield
            return
        check_writable(prefix)
        with reserved(cls._place(prefix), cls._FILES, lock):
            yield

    def save(self, prefix: Prefix) -> None:
        """Write the files that the command writes. A fit's files under that prefix stay as they are."""
        write_files(
            self._place(prefix), {suffix: getattr(self, name) for suffix, name in self._FILES.items()}
        )


def drawn(part: Part | None, what: str) -> Part:
    """What a plot needs, or an error that says `what` is absent."""
    if part is None:
        raise InputError(f"this result has no {what}")
    return part
