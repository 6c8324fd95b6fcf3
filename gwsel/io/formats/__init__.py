"""From what the user typed to open genotypes. Each format has a module of its own."""

import os
import re
from pathlib import Path
from typing import Any

import pandas as pd

from gwsel.errors import InputError
from gwsel.genotypes.matrix import Matrix
from gwsel.genotypes.segments import Spool
from gwsel.io.chromosomes import ChromosomeSet
from gwsel.io.formats.arrays import ArraySource, MatrixSource
from gwsel.io.formats.bgen import BgenSource
from gwsel.io.formats.fields import FieldFile
from gwsel.io.formats.joined import JoinedSource
from gwsel.io.formats.pgen import PgenSource, read_pvar
from gwsel.io.formats.plink1 import Plink1Source
from gwsel.io.formats.source import GenotypeSource, beside, existing, join_tables
from gwsel.io.formats.vcf import VcfSource
from gwsel.io.paths import user_path
from gwsel.io.tables import is_path
from gwsel.runtime.ledger import will_read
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
_LISTS = (".bim", ".pvar", ".pvar.zst")
_GENOTYPES = tuple(suffix for suffixes in SUFFIXES.values() for suffix in suffixes)
MAX_RANGE = 10_000
_RANGE = re.compile(r"\{(\d+)(?::|\.\.)(\d+)\}")


def is_open(genotypes: Any) -> bool:
    """Whether these are `Genotypes`."""
    return hasattr(type(genotypes), "_open_source")


def open_genotypes(genotypes: Any = None, options: GenotypeOptions | None = None) -> GenotypeSource:
    """Open an array or DataFrame (samples × variants), paths or prefixes, or else the files of `options`.

    A `Matrix` may stand for the array, and `Genotypes` for the files that it has open. No genotypes are read.
    """
    options = options or GenotypeOptions()
    if is_open(genotypes):
        for name, usual in vars(GenotypeOptions()).items():
            if getattr(options, name) != usual:
                raise InputError(f"these genotypes are already open; give {flag(name)} to read_genotypes")
        will_read((opened := genotypes._open_source()).paths)
        return opened
    if isinstance(genotypes, Matrix) or hasattr(genotypes, "ndim"):
        if any(getattr(options, name) for name in SUFFIXES):
            raise InputError("give the genotypes as an array or as files, not both")
        return MatrixSource(genotypes) if isinstance(genotypes, Matrix) else ArraySource(genotypes)
    files = _locate(genotypes, options)
    samples: list[Path | None] = [*expand(options.sample)]
    if samples and (len(samples) not in (1, len(files)) or any(name != "bgen" for name, _ in files)):
        raise InputError("--sample goes with --bgen: give one .sample for all the files, or one for each")
    if len(samples) < len(files):
        samples = (samples or [None]) * len(files)
    spool = Spool() if len(files) > 1 else None
    parts: list[GenotypeSource] = []
    for (name, path), sample in zip(files, samples, strict=True):
        part = _open(name, path, sample, options, spool)
        # A thousand blocks of one biobank must not hold its samples a thousand times.
        if parts and part.samples.equals(parts[-1].samples):
            part.samples = parts[-1].samples
        parts.append(part)
    declared = _declared(parts, options.chr_set)
    for part in parts:
        part.declared = declared
    source = parts[0] if len(parts) == 1 else JoinedSource(parts)
    will_read(source.paths)
    return source


def _declared(parts: list[GenotypeSource], size: int | None) -> ChromosomeSet | None:
    """The chromosome set of --chr-set and of the files' headers, which must agree."""
    sets = {part.declared: f"the ##chrSet of {part.paths[0]}" for part in parts if part.declared}
    if size is not None:
        sets[ChromosomeSet(size)] = "--chr-set"
    if len(sets) > 1:
        first, second, *_ = (f"{giver} gives {each.size}" for each, giver in sets.items())
        raise InputError(f"the number of autosome pairs is in doubt: {first}, but {second}")
    return next(iter(sets), None)


def _open(
    name: str, path: Path, sample: Path | None, options: GenotypeOptions, spool: Spool | None
) -> GenotypeSource:
    if name == "bfile":
        return Plink1Source(path)
    if name == "pfile":
        return PgenSource(path)
    return VcfSource(path, options.vcf_field, spool) if name == "vcf" else BgenSource(path, sample)


def read_chip(given: Any) -> pd.DataFrame | None:
    """A source's table of variants, from .bim or .pvar files or from genotype files; None for a list of IDs."""
    if not as_list(given) or not all(map(is_path, as_list(given))):
        return None
    paths = expand(given)
    if all(path.name.endswith(_LISTS) for path in paths):
        return join_tables([table for path in paths for table in read_pvar(FieldFile.open(existing(path)))])
    if all(path.name.endswith(_GENOTYPES) or _is_prefix(path) for path in paths):
        return open_genotypes(paths).variants
    return None


def _is_prefix(path: Path) -> bool:
    return not path.is_file() and any(beside(path, suffix).is_file() for suffix in _GENOTYPES)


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


def _locate(genotypes: Any, options: GenotypeOptions) -> list[tuple[str, Path]]:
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
