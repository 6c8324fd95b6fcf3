"""From covariate columns to a design matrix of full rank."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gwsel.cohort.model import Trait
from gwsel.cohort.separation import one_sided, refuse_separation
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


def design(
    covariates: Sequence[Covariate], analysed: np.ndarray, trait: Trait
) -> tuple[pd.DataFrame, list[str]]:
    """The covariate terms of the `analysed` samples, and what the user should be told about them.

    A term that is constant in these samples, or collinear only in them, is left out, since it adjusts for nothing.
    Sex, and age times sex, are such terms for a trait of women. Terms that are collinear in the whole table are a
    mistake.
    """
    if not covariates:
        return terms_of([], analysed), []
    notes = []
    for covariate in covariates:
        if np.ptp(values := covariate.values[analysed]) == 0:
            value = f"{values[0]:g}" if covariate.levels is None else covariate.levels[int(values[0])]
            notes.append(f"covariate {covariate.name} is left out, as it is constant ({value})")
        elif groups := one_sided(values, covariate.levels, trait):
            notes.append(
                f"covariate {covariate.name} has no finite effect where it is {listing(groups, 5)}; "
                "those samples say nothing about the variants"
            )
    terms = terms_of(covariates, analysed)
    try:
        require_full_rank(terms, sources(covariates), trait.name, trait.values)
    except InputError:
        complete = np.flatnonzero(np.all([~np.isnan(covariate.values) for covariate in covariates], axis=0))
        if len(terms) < terms.shape[1] + 2 or _first_collinear(terms_of(covariates, complete)):
            raise
        while found := _first_collinear(terms):
            notes.append("covariate {} is left out, as it is collinear with {}".format(*found))
            terms = terms.drop(columns=found[0])
        require_full_rank(terms, sources(covariates), trait.name, trait.values)
    refuse_separation(terms, sources(covariates), trait)
    return terms, notes


def sources(covariates: Sequence[Covariate]) -> str:
    return listing(list(dict.fromkeys(covariate.source for covariate in covariates)))


def terms_of(covariates: Sequence[Covariate], analysed: np.ndarray) -> pd.DataFrame:
    """One column a numeric covariate, and one `NAME=LEVEL` for each level but the first among `analysed`."""
    terms: dict[str, np.ndarray] = {}
    for covariate in covariates:
        name, values, levels = covariate.name, covariate.values[analysed], covariate.levels
        new = {name: values} if np.ptp(values) else {}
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
    name, others = _first_collinear(terms, trait) or ("", "")
    if name:
        raise InputError(
            f"{source}: covariate {name} is collinear with {others} among the analysed "
            "samples; leave one of them out with --covar-name"
        )
    if others:
        raise InputError(f"{source}: the trait {trait_name} is fully determined by the covariates {others}")


def _first_collinear(terms: pd.DataFrame, *trait: np.ndarray) -> tuple[str, str] | None:
    """The first term that is a linear combination of earlier ones, and their names. "" stands for the trait."""
    columns = np.column_stack([terms.to_numpy(), *trait])
    columns -= columns.mean(axis=0)
    columns /= np.maximum(np.linalg.norm(columns, axis=0), np.finfo(float).tiny)
    r = np.asarray(np.linalg.qr(columns, mode="r"))
    for j in np.flatnonzero(np.abs(np.diag(r)) < COLLINEAR)[:1]:
        used = np.abs(np.linalg.solve(r[:j, :j], r[:j, j])) > 100 * COLLINEAR
        return [*terms, ""][j], listing(list(terms.columns[:j][used]))
    return None
