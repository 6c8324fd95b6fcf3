"""The table of a scan, and its text."""

import re

import pandas as pd

from gwsel.cohort.model import Cohort
from gwsel.stats.significance import benjamini_hochberg, bonferroni

_NEEDS_QUOTES = re.compile('[\t\n\r"]')


def scan_table(cohort: Cohort, tests: pd.DataFrame) -> pd.DataFrame:
    """`tests` is what `association` gives for all variants."""
    variants, p = cohort.variants, tests.P.to_numpy()
    scale = cohort.per_copy(slice(None))
    tests = tests.assign(
        BETA=tests.BETA * scale, SE=tests.SE * scale, P_BONFERRONI=bonferroni(p), P_BH=benjamini_hochberg(p)
    )
    sites, alleles = variants[["CHROM", "POS", "ID", "EFFECT_ALLELE"]], variants[["OTHER_ALLELE", "FREQ"]]
    return pd.concat([sites, tests, alleles], axis=1)


def scan_text(table: pd.DataFrame) -> str:
    """Floats get six digits, as in PLINK. `to_csv` would take longer than all the rest of the scan."""
    formats, columns = zip(*(_cells(column) for _, column in table.items()), strict=True)
    line = "\t".join(formats) + "\n"
    return "\t".join(table.columns) + "\n" + "".join(map(line.__mod__, zip(*columns, strict=True)))


def _cells(column: pd.Series) -> tuple[str, list[object]]:
    values = column.to_numpy().tolist()
    if column.dtype.kind == "f":
        if not column.hasnans:
            return "%.6g", values
        values = [f"{value:.6g}" if value == value else "NA" for value in values]
    elif column.dtype.kind == "O" and _NEEDS_QUOTES.search("".join(values)):
        values = ['"' + v.replace('"', '""') + '"' if _NEEDS_QUOTES.search(v) else v for v in values]
    return "%s", values
