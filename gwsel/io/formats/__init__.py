"""Genotype files and arrays, one module a format."""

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
from gwsel.io.formats.locate import SUFFIXES, expand, locate
from gwsel.io.formats.pgen import PgenSource, read_pvar
from gwsel.io.formats.plink1 import Plink1Source
from gwsel.io.formats.source import GenotypeSource, beside, existing, join_tables
from gwsel.io.formats.vcf import VcfSource
from gwsel.io.tables import is_path
from gwsel.runtime.ledger import will_read
from gwsel.runtime.options.base import flag
from gwsel.runtime.options.genotypes import GenotypeOptions, as_list

__all__ = ["ArraySource", "GenotypeSource", "JoinedSource", "MatrixSource", "open_genotypes"]

_LISTS = (".bim", ".pvar", ".pvar.zst")
_GENOTYPES = tuple(suffix for suffixes in SUFFIXES.values() for suffix in suffixes)


def open_genotypes(genotypes: Any = None, options: GenotypeOptions | None = None) -> GenotypeSource:
    """Open an array or DataFrame (samples × variants), paths or prefixes, or else the files of `options`.

    A `Matrix` may stand for the array, and `Genotypes` for the files that it has open. No genotypes are read.
    """
    options = options or GenotypeOptions()
    if hasattr(type(genotypes), "_open_source"):
        for name, usual in vars(GenotypeOptions()).items():
            if getattr(options, name) != usual:
                raise InputError(f"these genotypes are already open; give {flag(name)} to read_genotypes")
        will_read((opened := genotypes._open_source()).paths)
        return opened
    if isinstance(genotypes, Matrix) or hasattr(genotypes, "ndim"):
        if any(getattr(options, name) for name in SUFFIXES):
            raise InputError("give the genotypes as an array or as files, not both")
        return MatrixSource(genotypes) if isinstance(genotypes, Matrix) else ArraySource(genotypes)
    files = locate(genotypes, options)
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
    source = parts[0] if len(parts) == 1 else JoinedSource(parts)
    will_read(source.paths)
    declared = _declared(parts, options.chr_set)
    for each in (source, *parts):
        each.declared = declared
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
        will_read(paths)
        return join_tables([table for path in paths for table in read_pvar(FieldFile.open(existing(path)))])
    if all(path.name.endswith(_GENOTYPES) or _is_prefix(path) for path in paths):
        return open_genotypes(paths).variants
    return None


def _is_prefix(path: Path) -> bool:
    return not path.is_file() and any(beside(path, suffix).is_file() for suffix in _GENOTYPES)
