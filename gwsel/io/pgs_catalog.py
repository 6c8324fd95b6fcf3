"""Scoring files: those of the PGS Catalog (formats 1.0 and 2.0, harmonised or not), and OUT.weights.tsv."""

import gzip
import logging
import os
import uuid
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.cells import TEXT, is_missing
from gwsel.io.chromosomes import normalise_chromosomes
from gwsel.io.paths import user_path
from gwsel.io.tables import Table, frame_table, read_table

log = logging.getLogger(__name__)

# What stands for an allele that is not known, as the one that a .bim has not seen.
NO_ALLELE = ("", ".", "0", "NA")

# The spellings of each column, best first.
_IDS = ("hm_rsID", "rsID", "ID", "SNP")
_PLACES = (
    ("hm_chr", "hm_pos"),
    ("chr_name", "chr_position"),
    ("CHROM", "POS"),
    ("CHR", "BP"),
    ("CHR", "POS"),
)
_OTHER_ALLELES = ("other_allele", "reference_allele", "hm_inferOtherAllele")
_WEIGHTS = ("effect_weight", "BETA")
_FREQUENCIES = ("allelefrequency_effect", "FREQ")
_BY_DOSAGE = ("dosage_0_weight", "dosage_1_weight", "dosage_2_weight")
_COMPOUND = {"is_haplotype": "haplotypes", "is_diplotype": "diplotypes", "is_interaction": "interactions"}
# Format 1.0 spells out the keys of its header.
_OLD_KEYS = {"pgs id": "pgs_id", "reported trait": "trait_reported", "original genome build": "genome_build"}


@dataclass(frozen=True)
class Weights:
    """A score. With x copies of its effect allele, a variant adds OFFSET + BETA·x + DOMINANCE·(1 − |x − 1|).

    `variants` has those three, ID ("." if none), EFFECT_ALLELE, OTHER_ALLELE ("." if not known), CHROM and
    POS ("0" and 0 if not known), and FREQ and HET_FREQ (NaN if not known). `header` has the `#key=value` lines.
    Each of `pairs` names two rows, and adds its number times the product of their x − 2·FREQ.
    """

    variants: pd.DataFrame
    source: str
    header: dict[str, str]
    pairs: list[tuple[int, int, float]] = field(default_factory=list)

    @property
    def build(self) -> str | None:
        """The genome build of POS."""
        build = self.header.get("hmpos_build") or self.header.get("genome_build")
        return None if build in (None, "", "NR") else build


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
    chromosomes, positions = _places(table)
    effect = table.text("effect_allele")
    table.refuse(effect == "", "effect_allele", "but a weight needs an allele")
    variants = pd.DataFrame(
        {
            "ID": _first_given(table, _IDS),
            "EFFECT_ALLELE": effect,
            "OTHER_ALLELE": _first_given(table, _OTHER_ALLELES),
            "CHROM": chromosomes,
            "POS": positions,
            "FREQ": _frequencies(table, effect),
            "HET_FREQ": table.numbers("HET_FREQ") if "HET_FREQ" in table else np.nan,
            **_effects(table),
        }
    )
    variants, pairs = _gather_terms(table, variants) if "TERM" in table else (variants, [])
    weights = Weights(variants, table.source, _header(table.preamble), pairs)
    _check_header(weights, table)
    return weights


def _gather_terms(table: Table, rows: pd.DataFrame) -> tuple[pd.DataFrame, list[tuple[int, int, float]]]:
    """From a row for each ADD or DOM and two for each PAIR, to one for each variant, and the pairs."""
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
    site = ["ID", "EFFECT_ALLELE", "OTHER_ALLELE", "CHROM", "POS", "FREQ"]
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
    stated = weights.header.get("variants_number", "")
    if stated.isdecimal() and int(stated) > len(table):
        raise InputError(
            f"{table.source} has {len(table):,} variants, but its header says variants_number={stated}: "
            "it is cut short, or the header needs correcting"
        )
    kind = weights.header.get("weight_type", "")
    if kind.upper() in ("OR", "HR", "OR/HR") and (weights.variants.BETA > 0).all():
        log.warning(
            "%s has weight_type=%s; its weights are summed as they are, not as logs", table.source, kind
        )
    if conditional := (_first_given(table, ["inclusion_criteria"]) != ".").sum():
        log.warning(
            "%s gives inclusion_criteria for %d variants; they are not applied", table.source, conditional
        )


def _first_given(table: Table, names: list[str] | tuple[str, ...]) -> np.ndarray:
    """Each row's text in the first of some columns where it has any, or else "."."""
    merged = np.full(len(table), ".", object)
    for name in reversed([name for name in names if name in table]):
        text = table.text(name)
        # gwsel's own IDs are as the genotype file had them, and NA can be one.
        absent = text == "" if name == "ID" else is_missing(text.astype(TEXT))
        merged = np.where(absent, merged, text)
    return merged


def _places(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """A row that could not be harmonised has no place: its author's position may be of another build."""
    for chromosome, position in _PLACES:
        if chromosome in table and position in table:
            positions = np.nan_to_num(table.numbers(position))
            table.refuse(
                (positions % 1 != 0) | (abs(positions) >= 2**53), position, "which is not a position"
            )
            # A point before three digits marks thousands: 1.000 is not position 1.
            small = table.take((positions > 0) & (positions < 1000))
            grouped = np.strings.endswith(small.text(position).astype(TEXT), ".000")
            small.refuse(grouped, position, "where '.' seems to mark thousands; save positions without it")
            names = _first_given(table, [chromosome])
            # pandas writes a column of chromosomes that has gaps as 1.0, 2.0, ...
            codes, distinct = pd.factorize(np.where(names == ".", "0", names))
            names = np.array([name.removesuffix(".0") for name in distinct], object)[codes]
            return names, positions.astype(np.int64)
    if not table.find(*_IDS):
        raise InputError(
            f"{table.source} names no variants: it needs rsID or ID, or chr_name and chr_position"
        )
    return np.full(len(table), "0", object), np.zeros(len(table), np.int64)


def _frequencies(table: Table, effect: np.ndarray) -> np.ndarray:
    name = table.find(*_FREQUENCIES)
    if name is None:
        return np.full(len(table), np.nan)
    if name.upper() != "FREQ":
        # The Catalog writes NR for what an author has not reported.
        reported = table.text(name) != "NR"
        frequencies = np.full(len(table), np.nan)
        frequencies[reported] = table.take(reported).numbers(name)
    else:
        frequencies = table.numbers(name)
    # A column of an array has no alleles, and its FREQ is half of a mean that can be anything.
    outside = (abs(frequencies - 0.5) > 0.5 + 1e-9) & (effect != ".")
    table.refuse(outside, name, "but a frequency lies between 0 and 1")
    return frequencies


def _flag(table: Table, name: str) -> np.ndarray:
    if name not in table:
        return np.zeros(len(table), bool)
    text = np.strings.upper(table.text(name).astype(TEXT))
    true, false = (
        pd.Index(text.astype(object)).isin(words) for words in (("TRUE", "T", "1"), ("FALSE", "F", "0"))
    )
    table.refuse(~(true | false | is_missing(text)), name, "which is neither TRUE nor FALSE")
    return true


def _effects(table: Table) -> dict[str, np.ndarray]:
    """OFFSET, BETA and DOMINANCE, from what each row adds for no, one and two copies."""
    dominant, recessive = _flag(table, "is_dominant"), _flag(table, "is_recessive")
    if (dominant & recessive).any():
        table.refuse(dominant & recessive, "is_recessive", "but so is is_dominant")
    values, by_dosage = np.zeros((3, len(table))), np.zeros(len(table), bool)
    if table.find(*_BY_DOSAGE):
        values = np.array([table.numbers(name) for name in _BY_DOSAGE])
        by_dosage[:] = ~np.isnan(values).all(axis=0)
        for name, column in zip(_BY_DOSAGE, values, strict=True):
            table.refuse(by_dosage & np.isnan(column), name, "but the row has weights for other dosages")
    if not by_dosage.all():
        weight = table.take(~by_dosage).numbers(table.find(*_WEIGHTS) or _WEIGHTS[0], required=True)
        counted = np.array([np.zeros(len(table)), ~recessive, 2 - (dominant | recessive)])
        values[:, ~by_dosage] = weight * counted[:, ~by_dosage]
    none, one, two = values
    return {"OFFSET": none, "BETA": (two - none) / 2, "DOMINANCE": one - (none + two) / 2}


def write_scoring_file(
    path: str | os.PathLike[str],
    weights: pd.DataFrame,
    trait: str,
    family: str,
    genome_build: str,
    name: str | None,
) -> None:
    """Write a fit's weights in format 2.0, gzipped if `path` ends in .gz. `name` defaults to the file's."""
    path = user_path(path)
    name = name or path.name.partition(".")[0]
    if not name.strip() or not genome_build.strip():
        raise InputError("a scoring file needs a name, and a genome build such as GRCh38")
    table = _catalog_columns(weights, human=genome_build.upper().startswith(("GRCH", "HG")))
    header = {
        "pgs_id": name,
        "pgs_name": name,
        "trait_reported": trait,
        "genome_build": genome_build,
        "variants_number": str(len(table)),
        "weight_type": {"binomial": "log(OR)", "cox": "log(HR)"}.get(family, "beta"),
    }
    lines = [
        "###PGS CATALOG SCORING FILE - see https://www.pgscatalog.org/downloads/#dl_ftp_scoring"
        " for additional information",
        "#format_version=2.0",
        "##POLYGENIC SCORE (PGS) INFORMATION",
        *(f"#{key}={' '.join(value.split())}" for key, value in header.items()),
        table.to_csv(sep="\t", index=False, lineterminator="\n"),
    ]
    content = "\n".join(lines).encode(errors="backslashreplace")
    draft = path.parent / f".{path.name}.{uuid.uuid4().hex[:8]}"
    try:
        draft.write_bytes(gzip.compress(content, mtime=0) if path.suffix.lower() == ".gz" else content)
        draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if os.path.lexists(draft):
            draft.unlink()


def _catalog_columns(weights: pd.DataFrame, human: bool) -> pd.DataFrame:
    if weights.empty:
        raise InputError("the model has no variants to export")
    if "TERM" in weights:
        raise InputError(
            "the model has dominance or interaction terms, which a scoring file of additive weights would lose; "
            "pass on its weights.tsv, which gwsel score applies"
        )
    chromosomes = pd.Series(normalise_chromosomes(weights.CHROM, human), weights.index)
    placed = (weights.POS > 0) & (chromosomes != "0")
    for cause, lacking in (
        ("no effect allele (a model fitted on an array has none)", weights.EFFECT_ALLELE.isin(NO_ALLELE)),
        ("neither a position nor an ID", ~placed & (weights.ID == ".")),
    ):
        if lacking.any():
            raise InputError(f"cannot export the model: {lacking.sum():,} of its variants have {cause}")
    if not placed.all():
        log.warning("%d variants have no position, and can be matched only by ID", (~placed).sum())
    return pd.DataFrame(
        {
            # The Catalog's tools refuse other IDs here, so these are written only for want of a position.
            "rsID": weights.ID.where(weights.ID.str.fullmatch(r"rs\d+") | ~placed),
            "chr_name": chromosomes.where(placed),
            "chr_position": weights.POS.astype("Int64").where(placed),
            "effect_allele": weights.EFFECT_ALLELE.str.upper(),
            "other_allele": weights.OTHER_ALLELE.str.upper().mask(weights.OTHER_ALLELE.isin(NO_ALLELE)),
            "effect_weight": weights.BETA,
            "allelefrequency_effect": weights.FREQ,
        }
    )
