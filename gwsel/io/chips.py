"""The list of the variants that some cohort has, which may come without its genotypes."""

from pathlib import Path
from typing import Any

import pandas as pd

from gwsel.io.formats import open_genotypes
from gwsel.io.formats.fields import FieldFile
from gwsel.io.formats.locate import SUFFIXES, expand
from gwsel.io.formats.pgen import read_pvar
from gwsel.io.formats.source import beside, existing, join_tables
from gwsel.io.tables import is_path
from gwsel.runtime.ledger import will_read
from gwsel.runtime.options.genotypes import as_list

_LISTS = (".bim", ".pvar", ".pvar.zst")
_GENOTYPES = tuple(suffix for suffixes in SUFFIXES.values() for suffix in suffixes)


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
