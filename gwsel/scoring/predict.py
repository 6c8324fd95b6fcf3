"""A fit's predictions for new samples: its genetic score, or its whole linear predictor."""

from typing import Any

import numpy as np
import pandas as pd

from gwsel.cohort.coding import covariate_values, measurements
from gwsel.errors import InputError
from gwsel.io.sample_tables import SampleTable, read_sample_table
from gwsel.io.tables import listing
from gwsel.options.base import parse_options
from gwsel.options.score import PredictOptions
from gwsel.scoring.apply import Model, apply_model
from gwsel.scoring.target import Target


def predict(
    model: Model, genotypes: Any, fixed: pd.DataFrame | None, covar: Any, minus_nine: bool, **keywords: Any
) -> pd.Series:
    """Σ βx by FID and IID, plus the terms of `fixed` (TERM BETA) if given; NaN where a covariate is missing.

    `minus_nine` says whether -9 is a missing covariate.
    """
    options = parse_options(PredictOptions, keywords)
    target = Target.open(genotypes, options)
    shift = 0.0 if fixed is None else _fixed_part(fixed, covar, target, minus_nine)
    scores = apply_model(model, target, options.matching).scores
    return scores.set_index(["FID", "IID"]).SCORE + shift


def _fixed_part(fixed: pd.DataFrame, covar: Any, target: Target, minus_nine: bool) -> np.ndarray:
    effects = dict(zip(fixed.TERM, fixed.BETA, strict=True))
    total = np.full(len(target.kept), effects.pop("INTERCEPT", 0.0))
    if not effects:
        return total
    if covar is None:
        raise InputError(f"the model has the terms {listing(list(effects))}; give covar")
    table = read_sample_table(covar, target.source.samples, "covar")
    categories: dict[str, dict[str, float]] = {}
    for term, beta in effects.items():
        # Both a name and a level may hold an equals sign.
        names = [term[:i] for i, mark in enumerate(term) if mark == "=" and term[:i] in table.table]
        if term in table.table or not names:
            total += beta * table.by_sample(measurements(table.table, term, minus_nine))[target.kept]
        else:
            categories.setdefault(names[0], {})[term[len(names[0]) + 1 :]] = beta
    for name, levels in categories.items():
        total += _category_part(table, name, levels, target.kept)
    return total


def _category_part(table: SampleTable, name: str, effects: dict[str, float], kept: np.ndarray) -> np.ndarray:
    """The model lists every level but its reference, which is the one that sorts first."""
    column, levels = covariate_values(table.table, name, declared=True, minus_nine_is_missing=True)
    assert levels is not None
    codes = np.nan_to_num(table.by_sample(column)[kept], nan=-1).astype(int)
    unlisted = [levels[code] for code in np.unique(codes[codes >= 0]) if levels[code] not in effects]
    numeric = all(level.removeprefix("-").isdecimal() for level in (*effects, *unlisted))
    first = min((*effects, *unlisted), key=int if numeric else str)
    if set(unlisted) - {first}:
        raise InputError(
            f"{table.table.source}: {name} has {listing(unlisted)}, but the model knows only "
            f"{listing(list(effects))} and one reference level that sorts before them"
        )
    return np.array([*(effects.get(level, 0.0) for level in levels), np.nan])[codes]
