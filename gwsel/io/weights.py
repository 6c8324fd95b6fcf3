"""Reading scoring files: those of the PGS Catalog (formats 1.0 and 2.0, harmonised or not), and OUT.weights.tsv."""

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gwsel.caching import cached_property
from gwsel.errors import InputError
from gwsel.io.cells import for_distinct
from gwsel.io.tables import TEXT, Table, frame_table, is_missing, read_table

log = logging.getLogger(__name__)

# What stands for an allele that is not known, as the one that a .bim has not seen.
NO_ALLELE = ("", ".", "0", "NA")

# How an export names its origin.
CITATION = "Fitted with gwsel"

# The spellings of each column, best first.
IDS = ("hm_rsID", "rsID", "ID", "SNP")
PLACES = (
    ("hm_chr", "hm_pos"),
    ("chr_name", "chr_position"),
    ("CHROM", "POS"),
    ("CHR", "BP"),
    ("CHR", "POS"),
)
_OTHER_ALLELES = ("other_allele", "reference_allele", "hm_inferOtherAllele")
_WEIGHTS = ("effect_weight", "BETA")
_RATIOS = ("OR", "HR")
_FREQUENCIES = ("allelefrequency_effect", "FREQ")
_BY_DOSAGE = ("dosage_0_weight", "dosage_1_weight", "dosage_2_weight")
_COMPOUND = {"is_haplotype": "haplotypes", "is_diplotype": "diplotypes", "is_interaction": "interactions"}
# Format 1.0 spells out the keys of its header.
_OLD_KEYS = {"pgs id": "pgs_id", "reported trait": "trait_reported", "original genome build": "genome_build"}


@dataclass(frozen=True)
class Weights:
    """A score. With x copies of its effect allele, a variant adds OFFSET + BETA·x + DOMINANCE·(1 − |x − 1|).

    `variants` has those three, ID ("." if none), EFFECT_ALLELE, OTHER_ALLELE and REF ("." if not known), CHROM and
    POS ("0" and 0 if not known), and FREQ and HET_FREQ (NaN if not known). `header` has the `#key=value` lines.
    Each of `pairs` names two rows, and adds its number times the product of their x − 2·FREQ.
    `is_own` says that gwsel fitted it, and so took each ALT of a multiallelic site on its own.
    A table of several scores has their `names`, and each variant's number among those as MODEL, which is else 0.
    """

    variants: pd.DataFrame
    source: str
    header: dict[str, str]
    pairs: list[tuple[int, int, float]] = field(default_factory=list)
    is_own: bool = False
    names: list[str] = field(default_factory=list)

    @cached_property
    def has_alleles(self) -> bool:
        """False for a model that was fitted on an array."""
        return names_an_allele(self.variants.EFFECT_ALLELE)

    @property
    def build(self) -> str | None:
        """The genome build of POS."""
        build = self.header.get("hmpos_build") or self.header.get("genome_build")
        return None if build in (None, "", "NR") else build


def names_an_allele(alleles: pd.Series) -> bool:
    """Whether any of them is known. The first usually tells."""
    return any(isinstance(each, str) and each not in NO_ALLELE for each in np.asarray(alleles))


def read_weights(source: str | os.PathLike[str] | pd.DataFrame) -> Weights:
    if isinstance(source, pd.DataFrame):
        named = source.reset_index() if str(source.index.name).upper() in ("ID", "RSID") else source
        table = frame_table(named.loc[:, ~named.columns.duplicated()], "the weights", ("ID", "RSID"))
    else:
        table = read_table(source, ("effect_allele", "effect_weight"))
    for name, kind in _COMPOUND.items():
        table.refuse(
            _flag(table, name), name, f"and gwsel cannot score {kind}; remove those rows to score the rest"
        )
    chromosomes, positions = read_places(table)
    codes, alleles = table.coded("effect_allele")
    table.refuse(
        ((alleles == "") | (alleles == "NA"))[codes], "effect_allele", "but a weight needs an allele"
    )
    header = _header(table.preamble)
    is_export = header.get("citation", "").startswith(CITATION)
    texts = {
        "ID": first_given(table, IDS),
        "EFFECT_ALLELE": alleles[codes],
        "OTHER_ALLELE": first_given(table, _OTHER_ALLELES),
        "REF": first_given(table, ["REF"]),
        "CHROM": chromosomes,
    }
    numbers = {
        "POS": positions,
        "FREQ": _frequencies(table, (alleles != ".")[codes]),
        "HET_FREQ": table.numbers("HET_FREQ") if "HET_FREQ" in table else np.nan,
    }
    texts = {name: pd.Series(column, dtype=str, copy=False) for name, column in texts.items()}
    variants = pd.DataFrame(texts | numbers | _effects(table), copy=False)
    if is_export:
        _restore_described(variants, first_given(table, ["variant_description"]))
    variants, pairs = _gather_terms(table, variants) if "TERM" in table else (variants, [])
    is_own = is_export or {"EFFECT_ALLELE", "BETA", "FREQ"} <= set(table.columns)
    # In other programs' tables, a gene only says where a variant lies.
    dividers = ["MODEL"] * (is_own or {"EFFECT_ALLELE", "BETA"} <= set(table.columns)) + ["GENE"] * is_own
    variants["MODEL"], names = _models(table, table.find(*dividers))
    weights = Weights(variants, table.source, header, pairs, is_own, names)
    _check_header(weights, table)
    return weights


def _models(table: Table, column: str | None) -> tuple[np.ndarray | int, list[str]]:
    """The number of each row's score, and the names of the scores, if a `column` has them."""
    if column is None:
        return 0, []
    if "TERM" in table:
        raise InputError(
            f"{table.source} has both {column} and TERM; give each such model a table of its own"
        )
    table.refuse(table.text(column) == "", column, "but each weight must name its model")
    numbers, names = pd.factorize(table.text(column))
    return numbers, list(names)


def _restore_described(variants: pd.DataFrame, descriptions: np.ndarray) -> None:
    """An export describes what the Catalog's columns cannot hold, as in `EFFECT_ALLELE=* REF=A`."""
    codes, distinct = pd.factorize(descriptions)
    for name in ("EFFECT_ALLELE", "OTHER_ALLELE", "REF"):
        described = pd.Series(distinct, dtype=str).str.extract(rf"\b{name}=(\S+)", expand=False)
        variants[name] = described.take(codes).reset_index(drop=True).fillna(variants[name])


def _gather_terms(table: Table, rows: pd.DataFrame) -> tuple[pd.DataFrame, list[tuple[int, int, float]]]:
    """Turn the file's rows (one for each ADD or DOM term, two for each PAIR) into one row a variant, and the pairs."""
    terms, beta = pd.Series(table.text("TERM"), dtype=str).str.upper(), rows.BETA
    is_pair = terms.str.fullmatch(r"PAIR\d+").to_numpy(bool)
    table.refuse(
        ~is_pair & ~terms.isin(["ADD", "DOM"]).to_numpy(),
        "TERM",
        "but a term is ADD, DOM or PAIR1, PAIR2, ...",
    )
    by_term = beta.groupby(terms)
    is_whole = (by_term.transform("size") == 2) & (by_term.transform("nunique") == 1)
    table.refuse(is_pair & ~is_whole.to_numpy(), "TERM", "but a pair has two rows with the same BETA")
    table.refuse(is_pair & rows.FREQ.isna().to_numpy(), "TERM", "but the variants of a pair need a FREQ")
    rows = rows.assign(BETA=beta.where(terms == "ADD", 0), DOMINANCE=beta.where(terms == "DOM", 0))
    site = ["ID", "EFFECT_ALLELE", "OTHER_ALLELE", "REF", "CHROM", "POS", "FREQ"]
    groups = rows.groupby(site, sort=False, dropna=False, as_index=False)
    variants = groups.agg({"HET_FREQ": "max", "OFFSET": "sum", "BETA": "sum", "DOMINANCE": "sum"})
    sides = terms[is_pair].sort_values(kind="stable").index.to_numpy().reshape(-1, 2)
    ones, others = groups.ngroup().to_numpy()[sides].T.tolist()
    return variants, list(zip(ones, others, beta.to_numpy()[sides[:, 0]].tolist(), strict=True))


def _header(lines: list[str]) -> dict[str, str]:
    # A spreadsheet pads these lines with separators, and may quote them.
    pairs = (line.strip('#"\t,; ').partition("=") for line in lines)
    header = {key.strip().lower(): value.strip() for key, equals, value in pairs if equals}
    return {_OLD_KEYS.get(key, key): value for key, value in header.items()}


def _check_header(weights: Weights, table: Table) -> None:
    # Only a fit can have selected nothing.
    if not len(table) and not weights.is_own:
        raise InputError(f"{table.source} has a header, but no variants")
    stated = weights.header.get("variants_number", "")
    if stated.isdecimal() and int(stated) > len(table):
        raise InputError(
            f"{table.source} has {len(table):,} variants, but its header says variants_number={stated}: "
            "it is cut short, or the header needs correcting"
        )
    kind = weights.header.get("weight_type", "")
    if kind.upper() in ("OR", "HR", "OR/HR") and table.find(*_WEIGHTS) and (weights.variants.BETA > 0).all():
        log.warning(
            "%s has weight_type=%s; its weights are summed as they are, not as logs", table.source, kind
        )
    if (
        conditional := "inclusion_criteria" in table
        and (first_given(table, ["inclusion_criteria"]) != ".").sum()
    ):
        log.warning(
            "%s gives inclusion_criteria for %d variants; they are not applied", table.source, conditional
        )


def first_given(table: Table, names: list[str] | tuple[str, ...]) -> np.ndarray:
    """Each row's text in the first of some columns where it has any, or else "."."""
    merged = np.array(".", object)
    for name in reversed([name for name in names if name in table]):
        codes, texts = table.coded(name)
        # gwsel's own IDs are as the genotype file had them, and NA can be one.
        lacking = (texts == "" if name == "ID" else is_missing(texts))[codes]
        merged = np.where(lacking, merged, texts[codes]) if lacking.any() else texts[codes]
    return merged if merged.ndim else merged.repeat(len(table))


def read_places(
    table: Table, places: Sequence[tuple[str, str]] = PLACES, ids: Sequence[str] = IDS
) -> tuple[np.ndarray, np.ndarray]:
    """The variants' places. A row that was not harmonised gets none, since its position may be of another build."""
    for chromosome, position in places:
        if chromosome in table and position in table:
            positions = np.nan_to_num(table.numbers(position))
            table.refuse(
                (positions % 1 != 0) | (abs(positions) >= 2**53), position, "which is not a position"
            )
            # A point before three digits marks thousands: 1.000 is not position 1.
            if len(small := table.take((positions > 0) & (positions < 1000))):
                grouped = np.strings.endswith(small.text(position).astype(TEXT), ".000")
                small.refuse(
                    grouped, position, "where '.' seems to mark thousands; save positions without it"
                )
            return for_distinct(_chromosome, first_given(table, [chromosome])), positions.astype(np.int64)
    if not table.find(*ids):
        raise InputError(
            f"{table.source} names no variants: it needs rsID or ID, or chr_name and chr_position"
        )
    return np.full(len(table), "0", object), np.zeros(len(table), np.int64)


def _chromosome(name: str) -> str:
    """pandas writes a column of chromosomes that has gaps as 1.0, and NumPy any as 1.000e+00."""
    if re.fullmatch(r"\d\.\d+[eE]\+0\d", name):
        return f"{float(name):g}"
    return "0" if name == "." else name.removesuffix(".0")


def _frequencies(table: Table, has_allele: np.ndarray) -> np.ndarray:
    name = table.find(*_FREQUENCIES)
    if name is None:
        return np.full(len(table), np.nan)
    frequencies, words = table.parse(name)
    if words.any():
        # The Catalog writes NR for what an author has not reported.
        table.take(words & (table.text(name) != "NR")).numbers(name)
    # A column of an array has no alleles, and its FREQ is half of a mean that can be anything.
    outside = ((abs(frequencies - 0.5) > 0.5 + 1e-9) & has_allele) | np.isinf(frequencies)
    table.refuse(outside, name, "but a frequency lies between 0 and 1")
    return frequencies


def _flag(table: Table, name: str) -> np.ndarray:
    if name not in table:
        return np.zeros(len(table), bool)
    text = pd.Index(for_distinct(str.upper, table.text(name)), object)
    true, false = text.isin(("TRUE", "T", "1")), text.isin(("FALSE", "F", "0"))
    table.refuse(~(true | false | is_missing(text.to_numpy())), name, "which is neither TRUE nor FALSE")
    return true


def _weights(table: Table) -> np.ndarray:
    """Each row's weight or, for want of one, the logarithm of its odds or hazard ratio."""
    ratios = [name for name in _RATIOS if name in table]
    name = table.find(*_WEIGHTS, *_RATIOS) or _WEIGHTS[0]
    weights = table.numbers(name) if table.find(*_WEIGHTS) or not ratios else np.full(len(table), np.nan)
    for ratio in ratios:
        lacking = table.take(rows := np.isnan(weights))
        values = lacking.numbers(ratio)
        lacking.refuse(
            values <= 0, ratio, "but a ratio is above 0; name a column of logarithms effect_weight"
        )
        weights[rows] = np.log(values)
    table.refuse(np.isnan(weights), name, "but a number is needed")
    return weights


def _effects(table: Table) -> dict[str, np.ndarray]:
    """OFFSET, BETA and DOMINANCE, from what each row adds for no, one and two copies."""
    dominant, recessive = _flag(table, "is_dominant"), _flag(table, "is_recessive")
    table.refuse(dominant & recessive, "is_recessive", "but so is is_dominant")
    values, by_dosage = np.zeros((3, len(table))), np.zeros(len(table), bool)
    if table.find(*_BY_DOSAGE):
        values = np.array([table.numbers(name) for name in _BY_DOSAGE])
        by_dosage[:] = ~np.isnan(values).all(axis=0)
        for name, column in zip(_BY_DOSAGE, values, strict=True):
            table.refuse(by_dosage & np.isnan(column), name, "but the row has weights for other dosages")
    if not by_dosage.all():
        rows: Any = ~by_dosage if by_dosage.any() else slice(None)
        weight = _weights(table.take(rows) if by_dosage.any() else table)
        for column, copies in zip(
            values, (False, ~recessive[rows], np.int8(2) - (dominant | recessive)[rows]), strict=True
        ):
            column[rows] = weight * copies
    none, one, two = values
    return {"OFFSET": none, "BETA": (two - none) / 2, "DOMINANCE": one - (none + two) / 2}
