"""From what the user typed to files, each with its format."""

import os
import re
from pathlib import Path
from typing import Any

from gwsel.errors import InputError
from gwsel.io.formats.source import beside
from gwsel.io.paths import user_path
from gwsel.runtime.options.base import flag
from gwsel.runtime.options.genotypes import GenotypeOptions, as_list

# By the option that names each format. The first suffix is that of the file with the genotypes.
SUFFIXES = {
    "bfile": (".bed", ".bim", ".fam"),
    "pfile": (".pgen", ".pvar", ".pvar.zst", ".psam"),
    "vcf": (".vcf.gz", ".vcf.bgz", ".vcf", ".bcf"),
    "bgen": (".bgen",),
}
FILESETS = ("bfile", "pfile")
MAX_RANGE = 10_000
_RANGE = re.compile(r"\{(\d+)(?::|\.\.)(\d+)\}")


def expand(paths: Any) -> list[Path]:
    """Paths in which `{1:22}` stands for each of those numbers, and `{01:22}` for each with two digits."""
    expanded = []
    for path in as_list(paths):
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"genotypes must be paths, an array or a DataFrame, not {type(path).__name__}")
        text = os.fspath(path)
        match = _RANGE.search(text)
        if not match:
            expanded.append(text)
            continue
        numbers = range(int(match[1]), int(match[2]) + 1)
        if not 0 < numbers.stop - numbers.start <= MAX_RANGE:
            raise InputError(f"{text}: {match[0]} must count upwards, through at most {MAX_RANGE:,} files")
        expanded += [text.replace(match[0], str(number).zfill(len(match[1]))) for number in numbers]
    return list(map(user_path, expanded))


def locate(genotypes: Any, options: GenotypeOptions) -> list[tuple[str, Path]]:
    """The format of each file, and its path; for PLINK, its prefix."""
    given = {name: paths for name in SUFFIXES if (paths := expand(getattr(options, name)))}
    if len(given) + bool(as_list(genotypes)) != 1:
        raise InputError(f"give the genotypes in exactly one way: {', '.join(map(flag, SUFFIXES))}")
    if given:
        files = [(name, _as_format(name, path)) for name, paths in given.items() for path in paths]
    else:
        files = [_recognise(path) for path in expand(genotypes)]
    seen = set()
    for name, path in files:
        if (key := (name, path.resolve())) in seen:
            raise InputError(f"{path} is given twice")
        seen.add(key)
    return files


def _as_format(name: str, path: Path) -> Path:
    """Take a PLINK file's name for its prefix, and the prefix of a VCF or BGEN for its name."""
    if name not in FILESETS:
        named = (beside(path, suffix) for suffix in ("", *SUFFIXES[name]))
        return next(filter(os.path.isfile, named), path)
    for suffix in SUFFIXES[name]:
        if path.name.endswith(suffix) and not os.path.isfile(beside(path, SUFFIXES[name][0])):  # noqa: PTH113
            return Path(str(path).removesuffix(suffix))
    return path


def _recognise(path: Path) -> tuple[str, Path]:
    for name, suffixes in SUFFIXES.items():
        if path.name.endswith(suffixes):
            return name, _as_format(name, path)
    candidates = [
        (name, beside(path, suffix))
        for name, suffixes in SUFFIXES.items()
        for suffix in (suffixes[:1] if name in FILESETS else suffixes)
    ]
    found = [(name, file) for name, file in candidates if file.is_file()]
    if not found:
        raise InputError(f"{path}: no .bed, .pgen, VCF, BCF or BGEN file has this name or prefix")
    if len(found) > 1:
        raise InputError(f"{path} could be {found[0][1]} or {found[1][1]}: give the name with its suffix")
    return _recognise(found[0][1])
