"""BGEN and its .sample."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.genotypes.encode import decode_rows
from gwsel.genotypes.rows import Rows
from gwsel.io.formats.bgen_file import BgenFile
from gwsel.io.formats.fields import FieldFile
from gwsel.io.formats.source import LISTED_AT_ONCE, IndexedSource, existing, sample_table, table_of_rows
from gwsel.kernels.encoding import Encoding


def read_sample(file: FieldFile) -> pd.DataFrame:
    """A row of names, a row of types, then the samples: ID_1 and ID_2 are FID and IID; a lone ID is IID."""
    table = file.read({str(place): place for place in range(file.width)})
    names = [name.upper() for name in table.iloc[0]]
    if len(table) < 2 or table.iat[1, 0] != "0":
        file.refuse(
            min(1, len(table) - 1), "a .sample starts with a row of names and a row of types (0 0 0 D)"
        )
    two_ids = file.width > 1 and table.iat[1, 1] == "0" and names[1] != "MISSING"
    table = table.iloc[2:].reset_index(drop=True)
    sex = table.iloc[:, names.index("SEX")] if "SEX" in names else None
    return sample_table(file.path, table["0"] if two_ids else "", table["1" if two_ids else "0"], sex)


class BgenSource(IndexedSource):
    """Of two alleles, the first is the effect allele. Of more, each but the first is that of one variant."""

    encoding = Encoding.DOSAGES

    def __init__(self, path: Path, sample: Path | None) -> None:
        self.path, self.paths = existing(path), [path]
        self._file = BgenFile(path)
        names, self._file.names = self._file.names, None
        if sample is None and names is not None and not path.with_suffix(".sample").exists():
            self.samples = sample_table(path, "", names)
        elif sample is None and not path.with_suffix(".sample").exists():
            raise InputError(f"{path} does not name its samples: give its .sample file with --sample")
        else:
            self.paths.append(existing(sample or path.with_suffix(".sample")))
            self.samples = read_sample(FieldFile.open(self.paths[1]))
            self._check_samples(names)

    def _check_samples(self, names: list[str] | None) -> None:
        samples, source, n = self.samples, self.samples.attrs["source"], self._file.n_samples
        if len(samples) != n:
            raise InputError(f"{source} lists {len(samples):,} samples, but {self.path} holds {n:,}")
        # A .sample may rename the samples, but only its order ties it to the genotypes.
        for listed in (samples.IID.tolist(), (samples.FID + "_" + samples.IID).tolist()):
            if names is not None and listed != names and set(listed) == set(names):
                raise InputError(f"{source} lists the samples of {self.path} in another order")

    def _list(self) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
        sites = self._file.sites()
        # The last part asks for more sites than there are, and so checks the end of the file.
        for _ in range(0, self._file.n_sites + 1, LISTED_AT_ONCE):
            rows, offsets = [], []
            for name, chromosome, position, alleles, offset in itertools.islice(sites, LISTED_AT_ONCE):
                other, *effects = alleles if len(alleles) > 2 else (alleles[-1], alleles[0])
                for number, effect in enumerate(effects, 1):
                    rows.append((chromosome, name, effect, other, position, number, False))
                    offsets.append(offset)
            yield table_of_rows(self.path, rows), np.array(offsets, np.int64)

    def _read(
        self, places: np.ndarray, alt_index: np.ndarray, samples: np.ndarray | None, calls: bool
    ) -> Rows:
        shape = len(places), len(self.samples)
        return decode_rows(lambda span: self._file.dosages(places[span], alt_index[span]), shape, samples)
