"""Reading a GWAS as association programs and consortia write it.

A column is known by its name, in any letter case and with a space for an underscore.
Of several names for one thing, the first that a table has counts.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.formats.source import join_tables
from gwsel.io.tables import Table, is_missing, read_parts
from gwsel.io.variant_tables import Sieve, table_by_id
from gwsel.io.weights import first_given, read_places
from gwsel.stats import normal_deviate

_IDS = (
    "hm_rsID",
    "rsID",
    "rs_id",
    "rsids",
    "rs",
    "ID",
    "SNP",
    "SNPID",
    "MarkerName",
    "MarkerID",
    "variant_id",
)
_CHROMOSOMES = ("hm_chr", "chr_name", "CHROM", "CHR", "chromosome")
# GENPOS is regenie's position. BOLT-LMM has BP too, and its GENPOS is in morgans.
_POSITIONS = ("hm_pos", "chr_position", "POS", "BP", "base_pair_location", "position", "ps", "GENPOS")
_PLACES = [(chromosome, position) for position in _POSITIONS for chromosome in _CHROMOSOMES]
_PLACE_IN_ID = r"^(?:chr)?([0-9]{1,2}|X|Y|MT)[:_]([0-9]{1,12})(?:$|[:_])"

_OTHER = ("other_allele", "non_effect_allele", "NEA", "OA")
_FREQUENCIES = ("effect_allele_frequency", "EAF", "FRQ", "FREQ", "AF")


@dataclass(frozen=True)
class _Convention:
    """Which of two columns has the effect allele. A table that follows it has one of the `signs`, if there are any."""

    effect: str
    other: tuple[str, ...]
    frequencies: tuple[str, ...] = ()
    signs: tuple[str, ...] = ()


_CONVENTIONS = (
    *(_Convention(name, _OTHER) for name in ("effect_allele", "EA", "tested_allele")),
    # PLINK, fastGWA, LDSC and COJO
    _Convention("A1", ("A2", "A0", "OMITTED", "AX"), ("A1_FREQ", "A1FREQ", "AF1", "FREQ1")),
    # regenie, BOLT-LMM and GEMMA
    _Convention("ALLELE1", ("ALLELE0",), ("A1FREQ",), ("ALLELE0",)),
    # SAIGE and METAL name their columns alike, and mean the opposite.
    _Convention("Allele2", ("Allele1",), ("AF_Allele2",), ("AF_Allele2", "AC_Allele2")),
    _Convention("Allele1", ("Allele2",), ("Freq1",), ("Freq1", "Direction", "StdErr", "Zscore")),
    # FinnGen
    _Convention("ALT", ("REF",), ("af_alt",), ("af_alt",)),
)
_OF_SECOND_ALLELE = ("A2_FREQ", "A2FREQ", "AF2", "FREQ2")

_BETAS = ("BETA", "Effect", "B", "LOG_OR", "LOGOR", "effect_size")
_ODDS, _HAZARDS = ("OR", "odds_ratio"), ("HR", "hazard_ratio")
_ERRORS = ("SE", "standard_error", "StdErr", "LOG(OR)_SE", "sebeta", "StdErrLogOR")
_DEVIATES = ("Z", "Zscore", "Z_score", "Z_STAT", "T_STAT", "STAT")
_LOG_PS = ("NEG_LOG10_P", "neg_log_10_p_value", "LOG10P", "LOG10_P", "mlogp", "log(P)")
_PS = ("P", "p_value", "P-value", "p.value", "pvalue", "pval", "p_wald", "P_BOLT_LMM_INF")
_EFFECTIVE = ("N_EFF", "NEFF")
_CASES = ("N_CASE", "N_CASES", "N.Cases", "N_CAS", "NCAS", "NCA", "NCASE", "num_cases")
_CONTROLS = ("N_CTRL", "N_CONTROLS", "N.Controls", "N_CON", "NCON", "NCO", "NCONTROL", "num_controls")
# What only a test of cases and controls writes: PLINK's, FinnGen's, regenie's, SAIGE's and fastGWA's.
_OF_CASES = (
    "LOG(OR)_SE",
    "LOG_OR",
    "LOGOR",
    "FIRTH?",
    "Z_STAT",
    "af_alt_cases",
    "A1FREQ_CASES",
    "AF_case",
    "Is.SPA",
    "P_noSPA",
)
_SIZES = ("N", "OBS_CT", "NMISS", "N_total", "TotalSampleSize", "sample_size")

_HEADINGS = (*dict.fromkeys(each.effect for each in _CONVENTIONS), "SNP", "BETA", "effect allele")
_READ = (
    *(
        *_IDS,
        *_CHROMOSOMES,
        *_POSITIONS,
        *_FREQUENCIES,
        *_OF_SECOND_ALLELE,
        "TEST",
        "PROVISIONAL_REF?",
        "Weight",
    ),
    *(name for each in _CONVENTIONS for name in (each.effect, *each.other, *each.frequencies, *each.signs)),
    *(
        *_BETAS,
        *_ODDS,
        *_HAZARDS,
        *_ERRORS,
        *_DEVIATES,
        *_LOG_PS,
        *_PS,
        *_EFFECTIVE,
        *_CASES,
        *_OF_CASES,
        *_CONTROLS,
        *_SIZES,
    ),
)
# Rounding is looked for up to so many decimals. An SE comes from an effect and its P if both have this precision.
_MOST_DECIMALS, _PRECISION, _LEAST_DEVIATE = 6, 0.02, 0.2
_ENOUGH_TO_JUDGE = 50


@dataclass(frozen=True)
class GwasTable:
    """The rows that have a statistic and may name a variant of interest, of `n_rows` in all.

    `rows` has ID, CHROM, POS, the alleles and REF as `Weights` has them, and these numbers, with NaN for unknown:
    FREQ and BETA of the effect allele, where a ratio is its logarithm; SE; Z, which is infinite if P is written as 0;
    and N, which is the effective size if cases and controls are counted.
    """

    source: str
    family: str
    rows: pd.DataFrame
    n_rows: int


def read_gwas(files: Sequence[Path] | pd.DataFrame, sieve: Sieve) -> GwasTable:
    """One GWAS, which may be in several files. Only a part of its text is held at a time."""
    if isinstance(files, pd.DataFrame):
        return _read([table_by_id(files, "the table of statistics")], sieve)
    names = [*_READ, *(name.replace("_", " ") for name in _READ)]
    parts = (read_parts(path, _HEADINGS, headerless="refuse", keep=lambda columns: names) for path in files)
    return joined([_read(each, sieve) for each in parts])


def joined(tables: list[GwasTable]) -> GwasTable:
    """The parts of one GWAS, such as its chromosomes."""
    first, *others = tables
    if not others:
        return first
    for other in (each for each in others if each.family != first.family):
        raise InputError(
            f"{first.source} and {other.source} are not of one trait: their effects differ in kind"
        )
    rows, n_rows = join_tables(each.rows for each in tables), sum(each.n_rows for each in tables)
    return GwasTable(f"{first.source} and {len(others)} more", first.family, rows, n_rows)


def _read(parts: Iterable[Table], sieve: Sieve) -> GwasTable:
    parts = (replace(part, columns=[name.replace(" ", "_") for name in part.columns]) for part in parts)
    first = next(parts)
    convention, sizes = _convention(first), []

    def rows(part: Table) -> pd.DataFrame:
        part = _additive_rows(part, convention)
        sizes.append(len(part))
        return _rows(part, convention, sieve)

    table = GwasTable(first.source, _family(first), join_tables(map(rows, chain([first], parts))), sum(sizes))
    if not table.n_rows:
        kind = " of the additive test, ADD" * ("TEST" in first)
        raise InputError(f"{first.source} has no rows of data{kind}")
    return table


def _convention(table: Table) -> _Convention:
    fitting = [each for each in _CONVENTIONS if each.effect in table]
    found = next((each for each in fitting if not each.signs or table.find(*each.signs)), None)
    if found and not (found.effect == "A1" and table.find(*_OF_SECOND_ALLELE)):
        return found
    if not fitting:
        raise table.lacks("column for the effect allele, such as effect_allele or A1")
    names = (table.find(fitting[-1].effect), table.find(*fitting[-1].other) or "the other one")
    raise InputError(
        f"{table.source} does not say whether the effect belongs to {names[0]} or to {names[1]}, and programs "
        "differ in that; rename the two columns effect_allele and other_allele, as its description says"
    )


def _filled(table: Table, *names: str) -> str | None:
    """The first of these columns that has a value. A harmonised table has every column, whatever the study gave."""
    for name in filter(None, map(table.find, names)):
        if not all(
            is_missing(table.take(rows).text(name)).all() for rows in np.split(np.arange(len(table)), [1])
        ):
            return name
    return None


def _family(table: Table) -> str:
    if _filled(table, *_HAZARDS):
        return "cox"
    return "binomial" if _filled(table, *_ODDS, *_CASES, *_OF_CASES) else "gaussian"


def _additive_rows(table: Table, convention: _Convention) -> Table:
    """PLINK also lists the covariates' effects, and files that were joined with `cat` repeat their header."""
    if "TEST" in table:
        wanted = table.text("TEST") == "ADD"
    else:
        wanted = table.text(convention.effect) != table.find(convention.effect)
    return table if wanted.all() else table.take(wanted)


def _rows(table: Table, convention: _Convention, sieve: Sieve) -> pd.DataFrame:
    ids = _one_each(first_given(table, _IDS), sieve)
    chromosomes, positions = _places(table, ids)
    wanted = sieve(ids, positions)
    table = table if wanted.all() else table.take(wanted)
    effect = first_given(table, [convention.effect])
    other, reference = first_given(table, (*convention.other, *_OTHER)), first_given(table, ["REF"])
    if "ALT" in table and (other == ".").any():
        other = np.where(other == ".", np.where(effect == reference, table.text("ALT"), reference), other)
    if "PROVISIONAL_REF?" in table:
        reference[table.text("PROVISIONAL_REF?") == "Y"] = "."
    columns = {
        "ID": ids[wanted],
        "CHROM": chromosomes[wanted],
        "POS": positions[wanted],
        "EFFECT_ALLELE": effect,
        "OTHER_ALLELE": other,
        "REF": reference,
        "FREQ": _bounded(table, (*convention.frequencies, *_FREQUENCIES), 1, "a frequency"),
        "N": _sizes(table),
        **_statistics(table),
    }
    known = ~np.isnan(columns["Z"]) & (columns["N"] != 0) & (effect != ".")
    return pd.DataFrame(
        {name: pd.Series(each[known], dtype=each.dtype, copy=False) for name, each in columns.items()},
        copy=False,
    )


def _one_each(ids: np.ndarray, sieve: Sieve) -> np.ndarray:
    """FinnGen lists all the rsIDs of a variant. The first that is of interest stands for them."""
    if "," in "".join(ids):
        single = pd.Series(ids).loc[["," in each for each in ids]].str.split(",").explode()
        known = (
            single[sieve(single.to_numpy(object), np.zeros(len(single), np.int64))].groupby(level=0).first()
        )
        ids[known.index] = known
    return ids


def _places(table: Table, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Without columns for them, as METAL writes, they may be in IDs such as 1:752566:G:A."""
    chromosomes, positions = read_places(table, _PLACES, _IDS)
    if positions.any():
        return chromosomes, positions
    parts = pd.Series(ids, dtype=object).str.extract(_PLACE_IN_ID).fillna("0")
    codes, names = pd.factorize(parts[0].to_numpy(object))
    return names[codes], parts[1].to_numpy(np.int64)


def _numbers(table: Table, names: Sequence[str]) -> np.ndarray:
    """Those of the `_filled` column, or NaN. Programs write an infinite value where a test has failed."""
    if not (name := _filled(table, *names)):
        return np.full(len(table), np.nan)
    values, words = table.parse(name)
    table.refuse(words, name, "which is not a number")
    return np.where(np.isinf(values), np.nan, values)


def _bounded(table: Table, names: Sequence[str], most: float, what: str) -> np.ndarray:
    values = _numbers(table, names)
    cause = f"but {what} " + ("cannot be negative" if most == np.inf else f"lies between 0 and {most}")
    if (is_outside := (values < 0) | (values > most)).any():
        table.refuse(is_outside, _filled(table, *names) or "", cause)
    return values


def _sizes(table: Table) -> np.ndarray:
    def counts(names: Sequence[str]) -> np.ndarray:
        return _bounded(table, names, np.inf, "a number of samples")

    if _filled(table, *_EFFECTIVE):
        return counts(_EFFECTIVE)
    if _filled(table, *_CASES) and _filled(table, *_CONTROLS):
        cases, controls = counts(_CASES), counts(_CONTROLS)
        return 4 * cases * controls / np.maximum(cases + controls, 1)
    # METAL weighs Z by the samples.
    return counts((*_SIZES, *["Weight"] * ("Zscore" in table)))


def _statistics(table: Table) -> dict[str, np.ndarray]:
    """BETA, SE and Z. Effects are often rounded to two or three digits, and then P tells Z more precisely."""
    if not table.find(*_BETAS, *_ODDS, *_HAZARDS, *_DEVIATES):
        raise table.lacks("column for the effect, such as BETA, OR or Z")
    if not table.find(*_ERRORS, *_DEVIATES, *_LOG_PS, *_PS):
        raise table.lacks("column for the precision of the effect, such as SE, Z or P")
    (beta, slack), error = _effects(table), _bounded(table, _ERRORS, np.inf, "a standard error")
    error[error == 0] = np.nan
    if _filled(table, *_DEVIATES):
        told = _numbers(table, _DEVIATES)
        told = np.where(np.isnan(beta) | (beta == 0), told, np.copysign(told, beta))
    else:
        # An effect that is rounded to 0 has lost its sign.
        told = np.where(beta == 0, 0, _deviates_of_p(table)) * np.sign(beta)
    with np.errstate(divide="ignore", invalid="ignore"):
        z = beta / error
        agrees = np.abs(told - z) <= (slack + np.abs(z) * _rounding(error)) / error
        is_precise = (slack < _PRECISION * np.abs(beta)) & (np.abs(told) > _LEAST_DEVIATE) & np.isfinite(told)
        error = np.where(np.isnan(error) & is_precise, beta / told, error)
    return {"BETA": beta, "SE": error, "Z": np.where(agrees | np.isnan(z), told, z)}


def _effects(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """The effects, and how far rounding may have moved each."""
    beta = _numbers(table, _BETAS)
    if np.count_nonzero(beta > 0) >= _ENOUGH_TO_JUDGE and not (beta < 0).any():
        low, high = np.nanquantile(beta, [0.25, 0.75])
        if 0.5 < low <= 1 <= high < 2:
            raise InputError(
                f"{table.source}: {table.find(*_BETAS)} is never negative and lies around 1, as a ratio does; "
                "if it is one, rename that column OR or HR"
            )
    if not np.isnan(beta).all():
        return beta, _rounding(beta)
    ratios = _bounded(table, (*_ODDS, *_HAZARDS), np.inf, "a ratio, unlike its logarithm BETA,")
    ratios[ratios == 0] = np.nan
    return np.log(ratios), _rounding(ratios) / ratios


def _rounding(values: np.ndarray) -> np.ndarray:
    """Half a unit of each value's last decimal, or 0 if it has many."""
    halves = np.zeros(len(values))
    for decimals in range(_MOST_DECIMALS, 1, -1):
        halves[values.round(decimals) == values] = 0.5 * 10.0**-decimals
    return halves


def _deviates_of_p(table: Table) -> np.ndarray:
    """|Z|. A P such as 1e-400 is too small for a float, so its logarithm is taken from its text."""
    if _filled(table, *_LOG_PS):
        return normal_deviate(-np.log(10) * np.abs(_numbers(table, _LOG_PS)))
    p = _bounded(table, _PS, 1, "a p-value")
    with np.errstate(divide="ignore"):
        log_p = np.log(p)
    if len(tiny := np.flatnonzero(p < np.finfo(float).tiny)):
        for row, text in zip(tiny, table.take(tiny).text(_filled(table, *_PS) or ""), strict=True):
            if match := re.fullmatch(r"([1-9][0-9]*[.,]?[0-9]*)[eE](-[0-9]{1,9})", text):
                log_p[row] = np.log(float(match[1].replace(",", "."))) + np.log(10) * int(match[2])
    return normal_deviate(log_p)
