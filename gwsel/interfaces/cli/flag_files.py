"""Files of flags, which a command names as @FILE."""

import shlex
from collections.abc import Iterator
from io import StringIO
from pathlib import Path

from gwsel.errors import InputError


def read_words(path: Path) -> Iterator[tuple[str, str]]:
    """Each word of the file as a shell would split it, and the file and line where it stands."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", "it is not UTF-8 text")
        raise InputError(f"cannot read the file of flags {path}: {cause}") from None
    for number, line in enumerate(text.split("\n"), 1):
        place, line = f"{path}, line {number}", line.rstrip().removesuffix("\\")
        lexer = shlex.shlex(stream := StringIO(line), posix=True)
        # shlex itself would start a comment within a word, as in run#2.
        lexer.whitespace_split, lexer.commenters = True, ""
        while line[stream.tell() :].lstrip()[:1] not in ("", "#"):
            try:
                yield next(lexer), place
            except ValueError as error:
                raise InputError(f"{place}: {str(error).lower()}") from None
