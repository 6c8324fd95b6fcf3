"""The files that a run reads and writes: no output may replace an input, and no input may change."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from gwsel.errors import InputError
from gwsel.runtime.identity import Identity, difference, stamp


@dataclass(frozen=True)
class _Ledger:
    """The `identity` of the inputs has each one's stamp when it was first seen, under its path.

    The `inputs` and the existing `outputs` go by `_file_at`, since a file can have several names.
    """

    identity: Identity = field(default_factory=dict)
    inputs: set[tuple[int, int]] = field(default_factory=set)
    outputs: dict[tuple[int, int], Path] = field(default_factory=dict)


_LEDGER: ContextVar[_Ledger | None] = ContextVar("ledger", default=None)


def _ledger() -> _Ledger:
    return _LEDGER.get() or _Ledger()


def _file_at(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


@contextmanager
def keeping_ledger(options: Any = None) -> Iterator[None]:
    """Keep track of one run's files, and check at its end that no input has changed.

    Every file that `options` names is an input, and so are the inputs of an enclosing ledger.
    """
    token = _LEDGER.set(_Ledger(dict(_ledger().identity), set(_ledger().inputs)))
    try:
        will_read_options(options)
        try:
            yield
        except Exception:
            # Genotypes that change under a solver can make it fail in any way.
            check_inputs()
            raise
        check_inputs()
    finally:
        _LEDGER.reset(token)


def will_read_options(options: Any) -> None:
    """Note as inputs the files that `options`, a dataclass of groups of options, names."""
    for group in vars(options).values() if options else ():
        given = (
            getattr(group, each.name) for each in fields(group) if each.metadata.get("metavar") == "FILE"
        )
        values = (value for each in given for value in (each if isinstance(each, list | tuple) else [each]))
        will_read(value for value in values if isinstance(value, str | os.PathLike))


def will_read(paths: Iterable[str | os.PathLike[str]]) -> None:
    """Note these paths as inputs. Anything but a regular file, such as a pipe, is skipped."""
    for path in map(os.path.expanduser, paths):
        if os.path.isfile(path):  # noqa: PTH113 (Path's raises on a name that is too long)
            _ledger().identity.setdefault(str(Path(path).absolute()), stamp([Path(path)]))
            _ledger().inputs.add(_file_at(Path(path)))
    _refuse_overlap()


def noted_inputs() -> Identity:
    return dict(_ledger().identity)


def inherit(identity: Identity) -> None:
    """Take on the `noted_inputs` of another process."""
    _ledger().identity.update(identity)
    will_read(identity)


def will_write(paths: Iterable[Path]) -> None:
    """Note these paths as outputs, and refuse any that is an input. A folder stands for all the files in it."""
    for path in paths:
        for each in path.rglob("*") if path.is_dir() else [path]:
            with suppress(OSError):
                _ledger().outputs[_file_at(each)] = each
    _refuse_overlap()


def _refuse_overlap() -> None:
    ledger = _ledger()
    if both := ledger.outputs.keys() & ledger.inputs:
        path = min(ledger.outputs[file] for file in both)
        raise InputError(
            f"{path} is an input of this run, and its results would replace it; choose another --out"
        )


def check_inputs() -> None:
    """Raise if an input has changed since it was noted. Call this before anything is saved."""
    noted = _ledger().identity
    if path := difference({path: stamp([Path(path)]) for path in noted}, noted):
        raise OSError(f"{path} changed during the run, so the run has no result; start it again")


@contextmanager
def reading(path: Path, *faults: type[Exception]) -> Iterator[None]:
    """Note `path` as an input, and name it if reading it ends in an OSError or in one of these `faults`."""
    will_read([path])
    faults += (OSError,)
    try:
        yield
    except faults as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}".strip()) from None


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    """Name `folder` in the error for a full disk, since the system's own message does not."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise OSError(error.errno, f"cannot write in {folder.absolute()}: {error.strerror}") from None
