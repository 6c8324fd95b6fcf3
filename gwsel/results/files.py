"""Results on disk: a set of files appears whole, or the earlier one stays."""

import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from gwsel.errors import InputError
from gwsel.io.paths import user_path
from gwsel.results.lock import locked
from gwsel.results.tsv import parse_table, table_text
from gwsel.runtime.ledger import check_inputs, reading, will_write, writing_in

Prefix = str | os.PathLike[str]
# A table, a JSON object, the lines of a log, bytes, or text or bytes, which may come in pieces.
Content: TypeAlias = pd.DataFrame | dict[str, Any] | list[str] | bytes | str | Iterator[str] | Iterator[bytes]


def path_of(prefix: Prefix, suffix: str) -> Path:
    return user_path(f"{os.fspath(prefix)}.{suffix}")


def trait_prefix(out: Prefix, traits: list[str], trait: int) -> str:
    """OUT, or among several traits OUT.TRAIT, with what is unsafe in a file name replaced."""
    prefix = os.fspath(user_path(out))
    if len(traits) == 1:
        return prefix
    names = [re.sub(r"[^\w.+-]", "_", name) for name in traits]
    is_shared = [name.lower() for name in names].count(names[trait].lower()) > 1
    return f"{prefix}.{names[trait]}" + (f"_{trait + 1}" if is_shared else "")


def check_writable(prefix: Prefix, suffixes: Iterable[str] = ()) -> None:
    """Before the long work, refuse a prefix that could not be written, or whose `suffixes` name an input."""
    will_write(path_of(prefix, suffix) for suffix in (*suffixes, "lock"))
    if os.path.basename(prefix) in ("", ".", "..", "~"):  # noqa: PTH119 (a Path drops the closing slash)
        raise InputError(f"--out {os.fspath(prefix)!r} needs a name for the files, as in results/height")
    path = path_of(prefix, "summary.json")
    try:
        with tempfile.NamedTemporaryFile(prefix=f".{path.name}.", dir=path.parent):
            pass
    except OSError as error:
        raise InputError(f"cannot write to the output folder {path.parent}: {error.strerror}") from None


@contextmanager
def reserved(prefix: Prefix, suffixes: Iterable[str] = (), lock: bool = True) -> Iterator[None]:
    """Check that `prefix` can be written, and keep other runs from it."""
    check_writable(prefix, suffixes)
    with locked(path_of(prefix, "lock")) if lock else nullcontext():
        yield


def _plain(value: Any) -> Any:
    """Options that came from NumPy, as in a loop over an array, reach the summary."""
    return value.tolist()


def _write(path: Path, content: Content) -> None:
    if isinstance(content, bytes):
        path.write_bytes(content)
        return
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        if isinstance(content, pd.DataFrame):
            file.writelines(table_text(content))
        elif isinstance(content, Iterator):
            for piece in content:
                file.buffer.write(piece) if isinstance(piece, bytes) else file.write(piece)
        elif isinstance(content, list):
            file.writelines(f"{line}\n" for line in content)
        else:
            file.write(
                content if isinstance(content, str) else json.dumps(content, indent=2, default=_plain) + "\n"
            )


def write_files(prefix: Prefix, contents: Mapping[str, Content | None]) -> None:
    """Write PREFIX.SUFFIX for each suffix, or remove it for None. Nothing is replaced until all is written."""
    targets = {suffix: path_of(prefix, suffix) for suffix in contents}
    drafts = {suffix: path.with_name(f".{path.name}.part") for suffix, path in targets.items()}
    with reserved(prefix, contents), writing_in(path_of(prefix, "lock").parent):
        try:
            for suffix, content in contents.items():
                if content is not None:
                    _write(drafts[suffix], content)
            check_inputs()
            for suffix, content in contents.items():
                if content is None:
                    targets[suffix].unlink(missing_ok=True)
                else:
                    drafts[suffix].replace(targets[suffix])
        finally:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)


def read_saved_table(path: Path) -> pd.DataFrame:
    """A table of `write_files`, with its text as written: an ID such as NA or 007 stays what it is."""
    with reading(path, ValueError):
        return parse_table(path.read_bytes())
