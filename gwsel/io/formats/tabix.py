"""The .tbi or .csi index of a bgzipped VCF or a BCF, as far as it tells where to start reading."""

import gzip
import io
import struct
import zlib
from pathlib import Path
from typing import Any

from gwsel.io.formats.source import beside
from gwsel.runtime.ledger import reading


def index_of(path: Path, is_bcf: bool) -> Path | None:
    """One that is older than the file may be that of another."""
    indexes = (beside(path, suffix) for suffix in (".tbi", ".csi")[is_bcf:])
    return next(
        (each for each in indexes if each.is_file() and each.stat().st_mtime >= path.stat().st_mtime), None
    )


def starts(index: Path, position: float) -> dict[str, int]:
    """For each chromosome, the virtual offset of a record that none from `position` on comes before.

    The index of a BCF has no names, so its chromosomes go by their numbers.
    """
    with reading(index, EOFError, zlib.error, struct.error, ValueError):
        file = io.BytesIO(gzip.decompress(index.read_bytes()))

        def take(layout: str) -> tuple[Any, ...]:
            return struct.unpack(f"<{layout}", file.read(struct.calcsize(f"<{layout}")))

        if (magic := file.read(4)) not in (b"TBI\1", b"CSI\1"):
            raise ValueError("it is not the index of a VCF")
        is_csi = magic == b"CSI\1"
        (shift, depth, has_names), found = take("iii") if is_csi else (14, 5, *take("i")), {}
        names = file.read(*take("24xi")).decode(errors="replace").split("\0")[:-1] if has_names else []
        count = take("i")[0] if is_csi else len(names)
        for name in names or map(str, range(count)):
            before, others = list[int](), list[int]()
            for _ in range(*take("i")):
                number, n_chunks = take("I8xi" if is_csi else "Ii")
                first, level = min(take(f"{2 * n_chunks}Q")), ((7 * number + 1).bit_length() - 1) // 3
                # The bins of a level divide the chromosome evenly, and one beyond the last level holds counts.
                if level <= depth:
                    end = number - (8**level - 1) // 7 + 1 << shift + 3 * (depth - level)
                    (before if end < position else others).append(first)
            file.read(0 if is_csi else 8 * take("i")[0])
            if before or others:
                found[name] = max(before) if before else min(others)
    return found
