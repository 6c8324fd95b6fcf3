"""A scan in GWAS-SSF, the GWAS Catalog's format of summary statistics: its rows, and its file of metadata."""

import re
from typing import Any

import numpy as np
import pandas as pd
import yaml

from gwsel.io.cells import for_distinct
from gwsel.io.chromosomes import HUMAN, PSEUDOAUTOSOMAL
from gwsel.stats import Z_95

AUTOSOMES = range(1, 23)
# The pseudoautosomal regions have the positions of X.
_NUMBERS = (
    {str(each): each for each in AUTOSOMES} | {"Y": 24, "MT": 25} | dict.fromkeys(("X", *PSEUDOAUTOSOMAL), 23)
)
_RATIOS = {"binary": "odds_ratio", "survival": "hazard_ratio"}
_BASES, _RSID = re.compile("[ACGTacgt]+"), re.compile("rs[0-9]+")
# Near the end of a float's range, P is written from its logarithm.
_FAR = 300


def _numbers(table: pd.DataFrame) -> np.ndarray:
    return for_distinct(lambda each: _NUMBERS.get(HUMAN.name(each), 0), table.CHROM, int)


def unfit_rows(table: pd.DataFrame) -> dict[str, np.ndarray]:
    """By reason, the rows of a scan that the format cannot hold."""
    effect, other = (
        for_distinct(_BASES.fullmatch, table[name], bool) for name in ("EFFECT_ALLELE", "OTHER_ALLELE")
    )
    return {
        "not tested": ~np.isfinite(table[["BETA", "SE", "NEG_LOG10_P"]].to_numpy()).all(axis=1),
        "without a position on a human chromosome": (_numbers(table) == 0) | (table.POS.to_numpy() < 1),
        "with an allele that is not a sequence of A, C, G and T": ~(effect & other),
    }


def ssf_rows(table: pd.DataFrame, kind: str, has_dosages: bool) -> pd.DataFrame:
    """The standard error of a ratio is that of its logarithm."""
    beta = table.BETA.to_numpy()
    error = table.SE.to_numpy()
    scale = np.exp if kind in _RATIOS else np.positive
    with np.errstate(over="ignore"):
        effect, upper, lower = scale(beta + np.outer([0, Z_95, -Z_95], error))
    columns = {
        "chromosome": _numbers(table),
        "base_pair_location": table.POS,
        "effect_allele": for_distinct(str.upper, table.EFFECT_ALLELE),
        "other_allele": for_distinct(str.upper, table.OTHER_ALLELE),
        _RATIOS.get(kind, "beta"): effect,
        "standard_error": error,
        "effect_allele_frequency": table.FREQ,
        "p_value": _p_values(table.P.to_numpy(), table.NEG_LOG10_P.to_numpy()),
        "ci_upper": upper,
        "ci_lower": lower,
        "rsid": np.array([name if _RSID.fullmatch(name) else "#NA" for name in table.ID.tolist()], object),
        **({"info": table.INFO.clip(upper=1)} if has_dosages else {}),
        "n": table.N,
    }
    return pd.DataFrame(columns, copy=False)


def _p_values(p: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """None is 0, which the Catalog refuses."""
    if not (strength > _FAR).any():
        return p
    texts = np.array([f"{each:.6g}" for each in p.tolist()], object)
    for row in np.flatnonzero(strength > _FAR):
        exponent, fraction = divmod(-strength[row], 1)
        texts[row] = f"{min(10**fraction, 9.99):.2f}e{exponent:.0f}"
    return texts


class _Quoting(yaml.SafeDumper):
    """Every value that is text is quoted, since versions of YAML differ in what they take for a number."""

    def choose_scalar_style(self) -> str:
        is_text = self.event.tag.endswith(":str") and not self.simple_key_context  # type: ignore[union-attr]
        return '"' if is_text else super().choose_scalar_style()


def yaml_text(fields: dict[str, Any]) -> str:
    """An empty list is left out."""
    return yaml.dump(_filled(fields), Dumper=_Quoting, sort_keys=False, width=np.inf)


def _filled(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _filled(each) for name, each in value.items() if each != []}
    return list(map(_filled, value)) if isinstance(value, list) else value
