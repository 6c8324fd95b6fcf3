"""Writing results: a set of files appears whole, or the earlier one stays, and its summary lists the rest."""

import hashlib
import json
import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from filelock import FileLock, Timeout

from gwsel.errors import InputError
from gwsel.io.paths import user_path
from gwsel.results.tsv import table_text
from gwsel.runtime.ledger import check_inputs, will_write, writing_in

Prefix = str | os.PathLike[str]
# A table, a summary, the lines of a log, or text or bytes, which may come in pieces.
Content: TypeAlias = pd.DataFrame | dict[str, Any] | list[str] | bytes | str | Iterator[str] | Iterator[bytes]

SUMMARY, TRAITS = "summary.json", "overview.json"
# A file's name has at most 255 bytes, and the longest suffix of a draft takes nearly 30.
_LONGEST_PREFIX = 225
_HELD: ContextVar[frozenset[Path]] = ContextVar("held", default=frozenset())


def path_of(prefix: Prefix, suffix: str) -> Path:
    return user_path(f"{os.fspath(prefix)}.{suffix}")


def trait_prefixes(out: Prefix, traits: list[str]) -> list[str]:
    """OUT, or for each of several traits OUT.TRAIT, made safe and short enough for a file name.

    Names that are then the same, even to a file system that ignores case, get their traits' numbers.
    """
    prefix = os.fspath(user_path(out))
    if len(traits) == 1:
        return [prefix]
    room = max(_LONGEST_PREFIX - len(os.fsencode(Path(prefix).name)) - len(f"._{len(traits)}"), 1)
    names = [re.sub(r"[^\w.+-]", "_", name).encode()[:room].decode(errors="ignore") for name in traits]
    counts, prefixes = Counter(name.lower() for name in names), []
    for number, name in enumerate(names, 1):
        if counts[name.lower()] > 1:
            while counts[name.lower()]:
                name += f"_{number}"
        prefixes.append(f"{prefix}.{name}")
    return prefixes


def check_writable(prefix: Prefix, suffixes: Iterable[str] = ()) -> None:
    """Before the long work, refuse a prefix that could not be written, or whose `suffixes` name an input."""
    if os.path.basename(prefix) in ("", ".", "..", "~"):  # noqa: PTH119 (a Path drops the closing slash)
        raise InputError(f"--out {os.fspath(prefix)!r} needs a name for the files, as in results/height")
    path = path_of(prefix, SUMMARY)
    try:
        with tempfile.NamedTemporaryFile(prefix=f".{path.name}.", dir=path.parent):
            pass
    except OSError as error:
        raise InputError(f"cannot write to the output folder {path.parent}: {error.strerror}") from None
    will_write(path_of(prefix, suffix) for suffix in (*suffixes, "lock"))


@contextmanager
def locked(path: Path, wait: bool = False) -> Iterator[None]:
    """Hold the lock file `path`, or else `wait` or refuse at once. The system frees it if the process is killed."""
    path = path.resolve()
    if path in _HELD.get():
        yield
        return
    # A soft lock would outlive a job that is killed, and then refuse the run that resumes it.
    lock = FileLock(path, blocking=wait, thread_local=False, fallback_to_soft=False)
    try:
        lock.acquire()
    except (Timeout, PermissionError):
        raise InputError(
            f"another run is writing {path.with_suffix('')}.*; wait for it, or change --out"
        ) from None
    except OSError:
        pass  # A file system without locks. Each kind says so with a code of its own, such as Cray's 524.
    token = _HELD.set(_HELD.get() | {path})
    try:
        yield
    finally:
        _HELD.reset(token)
        path.unlink(missing_ok=True)
        lock.release()


@contextmanager
def reserved(prefix: Prefix, suffixes: Iterable[str] = (), lock: bool = True) -> Iterator[None]:
    """Check that `prefix` can be written, and keep other runs from it."""
    check_writable(prefix, suffixes)
    with locked(path_of(prefix, "lock")) if lock else nullcontext():
        yield


def digest_of(suffix: str, pieces: Iterable[bytes]) -> str:
    """The SHA-256 of a file. A text's carriage returns do not count, since Windows and git add them."""
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece if suffix.endswith(".npz") else piece.replace(b"\r", b""))
    return digest.hexdigest()


def summary_digest(summary: dict[str, Any]) -> str:
    """Of a summary as it is read back. Its provenance names the user's files, and so may be edited."""
    figures = {key: value for key, value in json.loads(_json_text(summary)).items() if key != "provenance"}
    return digest_of(SUMMARY, [json.dumps(figures, sort_keys=True).encode()])


def _json_text(summary: dict[str, Any]) -> str:
    # Options that came from NumPy, as in a loop over an array, reach the summary.
    return json.dumps(summary, indent=2, default=lambda value: value.tolist()) + "\n"


def _written(path: Path, content: Content) -> Iterator[bytes]:
    """Write the file, and give each piece of it."""
    if isinstance(content, pd.DataFrame):
        content = table_text(content)
    elif isinstance(content, list):
        content = (f"{line}\n" for line in content)
    with path.open("wb") as file:
        for piece in [content] if isinstance(content, str | bytes) else content:
            file.write(data := piece.encode(errors="backslashreplace") if isinstance(piece, str) else piece)
            yield data


def write_files(prefix: Prefix, contents: Mapping[str, Content | None]) -> None:
    """Write PREFIX.SUFFIX for each suffix, or remove it for None. Nothing is replaced until all is written.

    A dict is the summary. It comes last, and gains the digest of each file, as "files" in its provenance.
    An empty suffix stands for the file PREFIX itself.
    """
    if SUMMARY in contents:
        # The prefix no longer stands for an earlier run of several traits.
        contents = {TRAITS: None, **contents}
    suffixes = sorted(contents, key=lambda suffix: isinstance(contents[suffix], dict))
    targets = {suffix: path_of(prefix, suffix) if suffix else user_path(prefix) for suffix in suffixes}
    for folder in filter(os.path.isdir, targets.values()):
        raise InputError(f"cannot write {folder}: it is a folder")
    drafts = {suffix: path.with_name(f".{path.name}.part") for suffix, path in targets.items()}
    digests: dict[str, str] = {}
    with reserved(prefix), writing_in(path_of(prefix, "lock").parent):
        will_write(targets.values())
        try:
            for suffix in suffixes:
                if isinstance(content := contents[suffix], dict):
                    listed = digests | {suffix: summary_digest(content)}
                    content["provenance"] = content.get("provenance", {}) | {"files": listed}
                    content = _json_text(content)
                if content is not None:
                    digests[suffix] = digest_of(suffix, _written(drafts[suffix], content))
            check_inputs()
            for suffix in suffixes:
                if suffix in digests:
                    drafts[suffix].replace(targets[suffix])
                else:
                    targets[suffix].unlink(missing_ok=True)
        finally:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)
