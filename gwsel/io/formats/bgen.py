"""BGEN and its .sample."""

import os
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from gwsel import kernels
from gwsel.errors import InputError
from gwsel.genotypes.encode import decode_rows
from gwsel.genotypes.rows import Rows
from gwsel.io.formats.fields import FieldFile
from gwsel.io.formats.source import LISTED_AT_ONCE, IndexedSource, existing, sample_table, table_of_rows
from gwsel.io.optional import import_optional
from gwsel.kernels.encoding import Encoding

_SHORT, _LONG = struct.Struct("<H"), struct.Struct("<I")
_NONE, _ZLIB, _ZSTD = range(3)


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
    """Of two alleles, the first is the effect allele. Of more, each but the first is that of one variant.

    The file is open only while it is being read.
    """

    encoding = Encoding.DOSAGES
    # The places from the first to the last site of X that has been listed.
    _on_x = range(0)

    def __init__(self, path: Path, sample: Path | None) -> None:
        self.path, self.paths, self._size = existing(path), [path], path.stat().st_size
        names, companion = self._read_header(), sample or path.with_suffix(".sample")
        if sample or companion.exists():
            self.paths.append(existing(companion))
            self.samples = read_sample(FieldFile.open(companion))
            self._check_samples(names)
        elif names is not None:
            self.samples = sample_table(path, "", names)
        else:
            raise InputError(f"{path} does not name its samples: give its .sample file with --sample")

    def _read_header(self) -> list[str] | None:
        """The samples' names, if the file holds any."""
        with self._open() as file:
            start, length, self._n_sites, self._n_samples, magic = struct.unpack("<IIII4s", file.read(20))
            if magic not in (b"bgen", bytes(4)):
                raise ValueError("it does not begin as one does")
            file.seek(length)
            (flags,) = _LONG.unpack(file.read(4))
            self._start, self._compression, self._layout = start + 4, flags & 3, flags >> 2 & 15
            if self._layout not in (1, 2) or self._compression > _ZSTD:
                raise ValueError("only versions 1.1 to 1.3 can be read")
            file.seek(8, os.SEEK_CUR)
            names = [self._text(file, _SHORT) for _ in range(self._n_samples)] if flags >> 31 else None
        codec = {_ZLIB: "deflate", _ZSTD: "zstandard"}.get(self._compression)
        self._codec = import_optional(codec, "bgen") if codec else None
        return names

    def _check_samples(self, names: list[str] | None) -> None:
        samples, source, n = self.samples, self.samples.attrs["source"], self._n_samples
        if len(samples) != n:
            raise InputError(f"{source} lists {len(samples):,} samples, but {self.path} holds {n:,}")
        # A .sample may rename the samples, but only its order ties it to the genotypes.
        for listed in (samples.IID.tolist(), (samples.FID + "_" + samples.IID).tolist()):
            if names is not None and listed != names and set(listed) == set(names):
                raise InputError(f"{source} lists the samples of {self.path} in another order")

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        try:
            with self.path.open("rb") as file:
                yield file
        except (struct.error, EOFError):
            raise InputError(f"{self.path} is truncated, or is not a BGEN file") from None
        except ValueError as error:
            raise InputError(f"{self.path}: cannot be read as BGEN ({error})") from None

    def _text(self, file: BinaryIO, prefix: struct.Struct) -> str:
        (length,) = prefix.unpack(file.read(prefix.size))
        if length > self._size:
            raise EOFError
        return file.read(length).decode(errors="replace")

    def _list(self) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
        """A site's place is where its genotypes begin. No index is needed, so a .bgi is never looked at."""
        text, end, rows, offsets = self._text, self._start, list[Any](), list[int]()
        is_x = cache(self._is_x)
        with self._open() as file:
            for site in range(self._n_sites):
                if site and not site % LISTED_AT_ONCE:
                    yield table_of_rows(self.path, rows), np.array(offsets, np.int64)
                    rows, offsets = [], []
                file.seek(end + 4 * (self._layout == 1))
                varid, rsid, chromosome = text(file, _SHORT), text(file, _SHORT), text(file, _SHORT)
                (position,) = _LONG.unpack(file.read(4))
                (n_alleles,) = _SHORT.unpack(file.read(2)) if self._layout == 2 else (2,)
                alleles = [sys.intern(text(file, _LONG)) for _ in range(n_alleles)]
                offset, size = file.tell(), self._stored_size(file)
                if (end := file.tell() + size) > self._size or not alleles:
                    raise EOFError
                name = rsid if rsid not in ("", ".") else varid or "."
                # qctool writes NA for a chromosome that it was not told.
                chromosome = "0" if chromosome in ("", "NA") else sys.intern(chromosome)
                if is_x(chromosome):
                    self._on_x = range(self._on_x.start or offset, max(self._on_x.stop, end))
                other, *effects = alleles if len(alleles) > 2 else (alleles[-1], alleles[0])
                for number, effect in enumerate(effects, 1):
                    rows.append((chromosome, name, effect, other, position, number, False))
                    offsets.append(offset)
        if end < self._size:
            raise InputError(
                f"{self.path} has {self._size - end:,} bytes after the {self._n_sites:,} variants that its header "
                "declares; give --bgen the files themselves, or join them with cat-bgen and not with cat"
            )
        yield table_of_rows(self.path, rows), np.array(offsets, np.int64)

    def _read(
        self, places: np.ndarray, alt_index: np.ndarray, samples: np.ndarray | None, calls: bool
    ) -> Rows:
        shape = len(places), self._n_samples
        return decode_rows(lambda span: self._dosages(places[span], alt_index[span]), shape, samples)

    def _stored_size(self, file: BinaryIO) -> int:
        if self._layout == 1 and self._compression == _NONE:
            return 6 * self._n_samples
        return _LONG.unpack(file.read(4))[0]

    def _dosages(self, offsets: np.ndarray, alt_index: np.ndarray) -> np.ndarray:
        """(k, n) fine dosages: of the first of two alleles, or else of allele `alt_index`, counted from 0.

        Threads may call it at once: reading, decompressing and decoding all release the GIL.
        """
        out, decompress = np.empty((len(offsets), self._n_samples), np.uint16), self._decompressor()
        with self._open() as file:
            for offset, allele, row in zip(offsets.tolist(), alt_index.tolist(), out, strict=True):
                file.seek(offset)
                data = file.read(self._stored_size(file))
                if self._layout == 1:
                    kernels.recode.decode_triples(
                        _array(decompress(data, 6 * len(row)), "<u2", 0, 3 * len(row)), row
                    )
                else:
                    if self._compression:
                        data = decompress(memoryview(data)[4:], _LONG.unpack_from(data)[0])
                    ploidies = _decode_layout_2(data, allele, row)
                    if offset in self._on_x:
                        self._note_ploidy(ploidies == 1, ploidies == 2)
        return out

    def _decompressor(self) -> Callable[[bytes | memoryview, int], bytes]:
        codec = self._codec
        if codec is None:
            return lambda data, _: bytes(data)
        is_zlib = self._compression == _ZLIB
        function = codec.zlib_decompress if is_zlib else codec.ZstdDecompressor().decompress
        failure = codec.DeflateError if is_zlib else codec.ZstdError

        def decompress(data: bytes | memoryview, size: int) -> bytes:
            try:
                return function(data, size)
            except failure:
                raise ValueError("the genotypes of a site are damaged") from None

        return decompress


def _array(data: bytes, dtype: str, offset: int = 0, count: int = -1) -> np.ndarray:
    """Read-only whatever `data` is, so that a kernel is compiled once for all kinds of compression."""
    return np.frombuffer(memoryview(data).toreadonly(), dtype, count, offset)


def _decode_layout_2(data: bytes, allele: int, out: np.ndarray) -> np.ndarray:
    """Returns each sample's ploidy, which is above 127 for a missing call."""
    n = len(out)
    n_stored, n_alleles, least_ploidy, most_ploidy = struct.unpack_from("<IHBB", data)
    is_phased, bits = struct.unpack_from("?B", data, 8 + n)
    if n_stored != n or not 1 <= bits <= 32:
        raise ValueError("the genotypes of a site are damaged")
    if most_ploidy > 2:
        raise ValueError("a genotype has more than two alleles")
    ploidies = _array(data, "u1", 8, n)
    if n_alleles == 2 and least_ploidy == 2 and bits in (8, 16):
        pairs = _array(data, f"<u{bits // 8}", 10 + n, 2 * n)
        kernels.recode.decode_pairs(ploidies, pairs, is_phased, 1 / (2**bits - 1), out)
    else:
        weights, sizes = _weights(n_alleles, allele if n_alleles > 2 else 0, is_phased)
        if not kernels.recode.decode_bits(ploidies, _array(data, "u1", 10 + n), bits, weights, sizes, out):
            raise ValueError("the genotypes of a site are damaged")
    return ploidies


@cache
def _weights(n_alleles: int, allele: int, is_phased: bool) -> tuple[np.ndarray, np.ndarray]:
    """For `decode_bits`. The last probability of a genotype or haplotype is not stored: it is the rest."""

    def from_stored(copies: np.ndarray) -> np.ndarray:
        return np.append(copies[-1], copies[:-1] - copies[-1])

    haplotype = from_stored(1.0 * (np.arange(n_alleles) == allele))
    if is_phased:
        diploid = np.concatenate([2 * haplotype[:1], haplotype[1:], haplotype[1:]])
    else:
        diploid = from_stored(genotype_copies(n_alleles, allele))
    weights = np.zeros((3, len(diploid)))
    weights[1, : len(haplotype)], weights[2] = 2 * haplotype, diploid
    return weights, np.array([0, len(haplotype) - 1, len(diploid) - 1])


def genotype_copies(n_alleles: int, allele: int) -> np.ndarray:
    """The copies of an allele in each diploid genotype, in the order of BGEN and VCF: 00, 01, 11, 02, 12, 22."""
    second, first = np.tril_indices(n_alleles)
    return 1.0 * (first == allele) + (second == allele)
