"""Genes from a GFF3, GTF or BED file, which may be gzipped."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from gwsel.errors import InputError
from gwsel.io.paths import open_text, user_path
from gwsel.io.tables import is_path

_GENE_TYPE = re.compile(r"(.+_)?(pseudo)?gene", re.IGNORECASE)
_PART_TYPES = ("transcript", "mRNA", "exon", "CDS")
NAMES_FIRST, IDS_FIRST = ("gene_name", "Name", "gene", "gene_id", "ID"), ("gene_id", "ID")
_GFF3_PAIR = re.compile(r"(?:^|;) *([^\s=;]+)=([^;]*)")
_GTF_PAIR = re.compile(r'(?:^|;) *([^\s=;]+) +(?:"([^"]*)"|([^;\s]*))')
_BED_HEADERS = ("chrom", "chr", "chromosome", "seqnames")

Line = tuple[str, str]
"""A line's place, for messages, and its text."""
Gene = tuple[str, int, int, str]


@dataclass(frozen=True)
class Genes:
    """Arrays with one entry a gene, or a transcript under its gene's name.

    `starts` and `ends` count from 1, and both are inside the gene.
    """

    source: str
    chromosomes: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    names: np.ndarray


def read_genes(path: str | os.PathLike[str], keys: tuple[str, ...] = NAMES_FIRST) -> Genes:
    """The format is told from the first line of data, whatever the file's name. The first of `keys` names a gene."""
    if not is_path(path):
        raise InputError(f"genes must be the path of a GFF3, GTF or BED file, not {type(path).__name__}")
    path = user_path(path)
    _, first = next(_lines(path), ("", ""))
    cells = first.split("\t")
    is_annotation = len(cells) >= 8 and cells[3].strip().isdigit() and not cells[2].strip().isdigit()
    genes = _annotated_genes(_lines(path), keys) if is_annotation else _bed_genes(_lines(path))
    if not genes:
        raise InputError(f"{path} holds no gene")
    chromosomes, starts, ends, names = zip(*genes, strict=True)
    return Genes(
        str(path), np.array(chromosomes, object), np.array(starts), np.array(ends), np.array(names, object)
    )


def _lines(path: Path) -> Iterator[Line]:
    with open_text(path) as file:
        prefix = f"{path}, line "
        for number, line in enumerate(file, 1):
            if line.startswith(("##FASTA", ">")):
                return
            if not line.isspace() and not line.startswith(("#", "track ", "browser ")):
                yield f"{prefix}{number}", line.rstrip("\n")


def _bed_genes(lines: Iterable[Line]) -> list[Gene]:
    genes: list[Gene] = []
    for place, line in lines:
        cells = [cell.strip(' "') for cell in line.split("\t" if "\t" in line.strip() else None)]
        if len(cells) < 3:
            raise InputError(
                f"{place}: expected GFF3 or GTF with 9 fields between tabs, or BED with chromosome, start and end"
            )
        if not genes and cells[0].lower() in _BED_HEADERS and not cells[1].isdigit():
            continue
        start, end = _interval(place, cells[1], cells[2])
        # BED counts from 0, and leaves out the end.
        genes.append(_gene(cells[0], start + 1, max(end, start + 1), cells[3] if len(cells) > 3 else ""))
    return genes


def _annotated_genes(lines: Iterable[Line], keys: tuple[str, ...]) -> list[Gene]:
    """A file without lines for genes, as UCSC's GTF is, gives the span of each transcript's parts."""
    genes: list[Gene] = []
    transcripts: dict[tuple[str, str], Gene] = {}
    chromosomes: dict[str, str] = {}
    for place, line in lines:
        cells = line.split("\t", 8)
        if len(cells) < 8:
            raise InputError(f"{place}: found {len(cells)} fields between tabs, but GFF3 and GTF have 9")
        sequence, kind = cells[0].strip(), cells[2].strip()
        is_part = kind in _PART_TYPES
        if (is_part and genes) or not (is_part or kind == "region" or _GENE_TYPE.fullmatch(kind)):
            continue
        (start, end), values = _interval(place, cells[3], cells[4]), _attributes("".join(cells[8:]))
        name = next((values[key] for key in keys if values.get(key)), "")
        if kind == "region":
            # RefSeq names chromosomes by accession, and says here which they are.
            if values.get("genome") == "chromosome" and "chromosome" in values:
                chromosomes[sequence] = values["chromosome"]
        elif is_part:
            parent = values.get("Parent") if kind in ("exon", "CDS") else None
            key = sequence, values.get("transcript_id") or parent or values.get("ID") or name or place
            _, first, last, name = transcripts.get(key, (sequence, start, end, name or parent or ""))
            transcripts[key] = sequence, min(first, start), max(last, end), name
        else:
            genes.append((sequence, start, end, name))
    return [_gene(chromosomes.get(gene[0], gene[0]), *gene[1:]) for gene in genes or transcripts.values()]


def _attributes(text: str) -> dict[str, str]:
    if _GFF3_PAIR.match(text):
        return {key: unquote(value) for key, value in _GFF3_PAIR.findall(text)}
    return {key: quoted or bare for key, quoted, bare in _GTF_PAIR.findall(text)}


def _interval(place: str, start: str, end: str) -> tuple[int, int]:
    # R writes the position 100000 as 1e+05.
    try:
        first, last = float(start), float(end)
    except ValueError:
        first = last = -1.0
    if not (0 <= first <= last < 2**53 and first.is_integer() and last.is_integer()):
        raise InputError(f"{place}: {start[:30]!r} to {end[:30]!r} is not a range of positions")
    return int(first), int(last)


def _gene(chromosome: str, start: int, end: int, name: str) -> Gene:
    name = " ".join(name.split())
    return chromosome, start, end, f"{chromosome}:{start}-{end}" if name in ("", ".") else name
