"""From covariate columns to a design matrix of full rank."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.tables import listing

# A column is collinear if the earlier ones leave less than this share of its standard deviation.
COLLINEAR = 1e-6


@dataclass(frozen=True)
class Covariate:
    """`values` has one float64 a sample of the file, NaN where missing; with `levels`, it indexes them."""

    name: str
    source: str
    values: np.ndarray
    levels: list[str] | None


def design(covariates: Sequence[Covariate], analysed: np.ndarray) -> pd.DataFrame:
    """One column a numeric covariate, and one `NAME=LEVEL` for each level but the first among `analysed`."""
    terms: dict[str, np.ndarray] = {}
    for covariate in covariates:
        name, values, levels = covariate.name, covariate.values[analysed], covariate.levels
        if values.min() == values.max():
            value = f"{values[0]:g}" if levels is None else levels[int(values[0])]
            raise InputError(
                f"{covariate.source}: covariate {name} is constant ({value}) among the {len(analysed)} "
                "analysed samples; leave it out with --covar-name"
            )
        new = {name: values}
        if levels is not None:
            new = {f"{name}={levels[int(code)]}": (values == code) * 1.0 for code in np.unique(values)[1:]}
        for term in (term for term in new if term in terms or term == "INTERCEPT"):
            raise InputError(f"{covariate.source}: the model already has a term {term}; rename the column")
        terms |= new
    return pd.DataFrame(terms, index=pd.RangeIndex(len(analysed)), dtype=np.float64)


def require_full_rank(terms: pd.DataFrame, source: str, trait_name: str, trait: np.ndarray) -> None:
    """Refuse terms that depend linearly on each other and the intercept, or that add up to the trait."""
    n, count = terms.shape
    if n < count + 2:
        raise InputError(
            f"{source}: {n} analysed samples are too few for {count} covariate terms and an intercept"
        )
    columns = np.column_stack([terms.to_numpy(), trait])
    columns -= columns.mean(axis=0)
    columns /= np.maximum(np.linalg.norm(columns, axis=0), np.finfo(float).tiny)
    r = np.asarray(np.linalg.qr(columns, mode="r"))
    for j in np.flatnonzero(np.abs(np.diag(r)) < COLLINEAR)[:1]:
        used = np.abs(np.linalg.solve(r[:j, :j], r[:j, j])) > 100 * COLLINEAR
        others = listing(list(terms.columns[:j][used]))
        if j < count:
            raise InputError(
                f"{source}: covariate {terms.columns[j]} is collinear with {others} among the analysed "
                "samples; leave one of them out with --covar-name"
            )
        if others:
            raise InputError(
                f"{source}: the trait {trait_name} is fully determined by the covariates {others}"
            )
