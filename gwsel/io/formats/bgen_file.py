"""The bytes of a BGEN: its header, its sites, and their probabilities."""

import os
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from gwsel import kernels
from gwsel.errors import InputError
from gwsel.io.optional import import_optional

_SHORT, _LONG = struct.Struct("<H"), struct.Struct("<I")
_NONE, _ZLIB, _ZSTD = range(3)


class Site(NamedTuple):
    """`offset` is where its genotypes begin in the file."""

    name: str
    chromosome: str
    position: int
    alleles: list[str]
    offset: int


class BgenFile:
    """`names` are the samples' names, if it holds any. The file is open only while it is being read."""

    def __init__(self, path: Path) -> None:
        self.path, self.size = path, path.stat().st_size
        with self._open() as file:
            start, length, self.n_sites, self.n_samples, magic = struct.unpack("<IIII4s", file.read(20))
            if magic not in (b"bgen", bytes(4)):
                raise ValueError("it does not begin as one does")
            file.seek(length)
            (flags,) = _LONG.unpack(file.read(4))
            self.start, self.compression, self.layout = start + 4, flags & 3, flags >> 2 & 15
            if self.layout not in (1, 2) or self.compression > _ZSTD:
                raise ValueError("only versions 1.1 to 1.3 can be read")
            file.seek(8, os.SEEK_CUR)
            self.names = [self._text(file, _SHORT) for _ in range(self.n_samples)] if flags >> 31 else None
        codec = {_ZLIB: "deflate", _ZSTD: "zstandard"}.get(self.compression)
        self._codec = import_optional(codec, "bgen") if codec else None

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
        if length > self.size:
            raise EOFError
        return file.read(length).decode(errors="replace")

    def sites(self) -> Iterator[Site]:
        """Skips the genotypes. No index is needed, so a .bgi is never looked at."""
        text = self._text
        with self._open() as file:
            end = self.start
            for _ in range(self.n_sites):
                file.seek(end + 4 * (self.layout == 1))
                varid, rsid, chromosome = text(file, _SHORT), text(file, _SHORT), text(file, _SHORT)
                (position,) = _LONG.unpack(file.read(4))
                (n_alleles,) = _SHORT.unpack(file.read(2)) if self.layout == 2 else (2,)
                alleles = [sys.intern(text(file, _LONG)) for _ in range(n_alleles)]
                offset, size = file.tell(), self._stored_size(file)
                if (end := file.tell() + size) > self.size or not alleles:
                    raise EOFError
                name = rsid if rsid not in ("", ".") else varid or "."
                yield Site(name, sys.intern(chromosome or "0"), position, alleles, offset)
        if end < self.size:
            raise InputError(
                f"{self.path} has {self.size - end:,} bytes after the {self.n_sites:,} variants that its header "
                "declares; give --bgen the files themselves, or join them with cat-bgen and not with cat"
            )

    def _stored_size(self, file: BinaryIO) -> int:
        if self.layout == 1 and self.compression == _NONE:
            return 6 * self.n_samples
        return _LONG.unpack(file.read(4))[0]

    def dosages(self, offsets: np.ndarray, alt_index: np.ndarray) -> np.ndarray:
        """(k, n) DOSAGES: of the first of two alleles, or else of allele `alt_index`, counted from 0.

        Threads may call it at once: reading, decompressing and decoding all release the GIL.
        """
        out, decompress = np.empty((len(offsets), self.n_samples), np.uint8), self._decompressor()
        with self._open() as file:
            for offset, allele, row in zip(offsets.tolist(), alt_index.tolist(), out, strict=True):
                file.seek(offset)
                data = file.read(self._stored_size(file))
                if self.layout == 1:
                    _decode_layout_1(decompress(data, 6 * len(row)) if self.compression else data, row)
                elif self.compression:
                    _decode_layout_2(
                        decompress(memoryview(data)[4:], _LONG.unpack_from(data)[0]), allele, row
                    )
                else:
                    _decode_layout_2(data, allele, row)
        return out

    def _decompressor(self) -> Callable[[bytes | memoryview, int], bytes]:
        codec = self._codec
        if codec is None:
            return lambda data, _: bytes(data)
        is_zlib = self.compression == _ZLIB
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


def _decode_layout_1(data: bytes, out: np.ndarray) -> None:
    kernels.bgen.decode_triples(_array(data, "<u2", count=3 * len(out)), out)


def _decode_layout_2(data: bytes, allele: int, out: np.ndarray) -> None:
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
        kernels.bgen.decode_pairs(ploidies, pairs, is_phased, 1 / (2**bits - 1), out)
    else:
        weights, sizes = _weights(n_alleles, allele if n_alleles > 2 else 0, is_phased)
        if not kernels.bgen.decode_bits(ploidies, _array(data, "u1", 10 + n), bits, weights, sizes, out):
            raise ValueError("the genotypes of a site are damaged")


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
