"""From covariate columns to a design matrix in which every term has one finite estimate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gwsel.cohort.model import Trait
from gwsel.errors import InputError
from gwsel.io.tables import listing

# A column is collinear if the earlier ones leave less than this share of its standard deviation.
COLLINEAR = 1e-6
# If the classes overlap in this many samples of each, they overlap in the whole cohort too.
_TRIAL_SAMPLES = 1000
_NEWTON_STEPS = 60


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
        if len(terms) < terms.shape[1] + 2 or first_collinear(terms_of(covariates, complete)):
            raise
        while found := first_collinear(terms):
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
    name, others = first_collinear(terms, trait) or ("", "")
    if name:
        raise InputError(
            f"{source}: covariate {name} is collinear with {others} among the analysed "
            "samples; leave one of them out with --covar-name"
        )
    if others:
        raise InputError(f"{source}: the trait {trait_name} is fully determined by the covariates {others}")


def first_collinear(terms: pd.DataFrame, *trait: np.ndarray) -> tuple[str, str] | None:
    """The first term that is a linear combination of earlier ones, and their names. "" stands for the trait."""
    columns = np.column_stack([terms.to_numpy(), *trait])
    columns -= columns.mean(axis=0)
    columns /= np.maximum(np.linalg.norm(columns, axis=0), np.finfo(float).tiny)
    # The products of the columns have half the digits, but they clear most designs in a fraction of the time.
    if np.linalg.eigvalsh(columns.T @ columns).min(initial=1) > COLLINEAR:
        return None
    r = np.asarray(np.linalg.qr(columns, mode="r"))
    for j in np.flatnonzero(np.abs(np.diag(r)) < COLLINEAR)[:1]:
        used = np.abs(np.linalg.solve(r[:j, :j], r[:j, j])) > 100 * COLLINEAR
        return [*terms, ""][j], listing(list(terms.columns[:j][used]))
    return None


def refuse_separation(terms: pd.DataFrame, source: str, trait: Trait) -> None:
    """Refuse terms that, alone or together, leave the variants nothing to explain."""
    if trait.kind == "quantitative" or not terms.shape[1]:
        return
    if trait.event is not None:
        guilty = [name for name in terms if _orders_events(terms[name].to_numpy(), trait.values, trait.event)]
        fault = f"puts the events of {trait.name} in their exact order"
    else:
        cases = trait.values == 1
        guilty = [name for name in terms if _has_threshold(terms[name].to_numpy(), cases)]
        guilty = guilty or _separating_terms(terms, cases)
        fault = f"separates the cases of {trait.name} from the controls"
    if guilty:
        who = f"covariate {guilty[0]}" if len(guilty) == 1 else f"a combination of {listing(guilty)}"
        raise InputError(
            f"{source}: {who} {fault}, so nothing is left for the variants to explain; "
            "choose other covariates with --covar-name"
        )


def one_sided(values: np.ndarray, levels: list[str] | None, trait: Trait) -> list[str]:
    """The groups of a covariate that lack cases, controls or events, as "York (12 samples, no cases)"."""
    if trait.kind == "quantitative":
        return []
    outcome = trait.values if trait.event is None else trait.event
    if levels is not None:
        groups = values.astype(np.int64)
    else:
        # A number can do this only on one side of a value that a whole class shares.
        for shared in (values[outcome == 1], values[outcome == 0]):
            if len(shared) and shared.min() == shared.max() in (values.min(), values.max()):
                groups, levels = 1 * (values != shared[0]), [f"{shared[0]:g}", f"not {shared[0]:g}"]
                break
        else:
            return []
    sizes, cases = np.bincount(groups), np.bincount(groups, outcome)
    lacks = (
        {"cases": cases == 0, "controls": cases == sizes} if trait.event is None else {"events": cases == 0}
    )
    return [
        f"{levels[group]} ({sizes[group]:,} sample{'s' * int(sizes[group] > 1)}, no {what})"
        for what, mask in lacks.items()
        for group in np.flatnonzero(mask & (sizes > 0))
    ]


def _has_threshold(values: np.ndarray, cases: np.ndarray) -> bool:
    """Whether one class lies below some value and the other above. Rounding may leave both at the value."""
    low, high = sorted((values[cases], values[~cases]), key=np.mean)
    return bool(low.max() < high.min() or low.min() < low.max() == high.min() < high.max())


def _orders_events(values: np.ndarray, time: np.ndarray, event: np.ndarray) -> bool:
    """Whether each event befalls the sample at risk with the highest value, or each that with the lowest."""
    events = values[event == 1]
    if events.min() == events.max():
        return False
    # From the latest to the earliest, and at one time the censored first.
    order = np.lexsort((event, -time))
    return any(
        (x == np.maximum.accumulate(x))[event[order] == 1].all() for x in (values[order], -values[order])
    )


def _separating_terms(terms: pd.DataFrame, cases: np.ndarray) -> list[str]:
    """Terms that separate the classes together, and of which none can be spared."""
    names, rng = list(terms), np.random.default_rng(0)
    trial = np.concatenate([rng.permutation(np.flatnonzero(c))[:_TRIAL_SAMPLES] for c in (cases, ~cases)])

    def separate(names: list[str]) -> bool:
        columns = terms.columns.get_indexer(names)
        return all(
            _are_separable(terms.iloc[rows, columns].to_numpy(), cases[rows]) for rows in (trial, slice(None))
        )

    if not separate(names):
        return []
    for name in terms:
        if separate(others := [other for other in names if other != name]):
            names = others
    return names


def _are_separable(columns: np.ndarray, cases: np.ndarray) -> bool:
    """Whether the columns separate the classes, by logistic regression until it converges or gets all right."""
    spread = columns.std(axis=0)
    signed = np.column_stack(
        [np.ones(len(cases)), (columns - columns.mean(axis=0)) / (spread + (spread == 0))]
    )
    signed[~cases] *= -1
    margin = np.zeros(len(cases))
    for _ in range(_NEWTON_STEPS):
        wrong = np.exp(-np.logaddexp(0, margin))
        gradient = wrong @ signed
        step = np.linalg.lstsq(signed.T * (wrong * (1 - wrong)) @ signed, gradient)[0]
        change, loss = signed @ step, np.logaddexp(0, -margin).sum()
        if step @ gradient < 1e-3:
            break
        while np.logaddexp(0, -margin - change).sum() > loss:
            change /= 2
        margin += change
        if (margin > 0).all():
            return True
    return False
