"""A fit's predictions for new samples: its genetic score, or its whole linear predictor."""

from typing import Any

import numpy as np
import pandas as pd

from gwsel.cohort.coding import Codes, covariate_values
from gwsel.cohort.phenotypes import find_columns, read_covariate_table, several
from gwsel.errors import InputError
from gwsel.io.sample_tables import SampleTable
from gwsel.io.tables import listing
from gwsel.runtime.options.base import parse_options
from gwsel.runtime.options.score import PredictOptions
from gwsel.runtime.options.trait import CODE_OPTIONS
from gwsel.runtime.run import running
from gwsel.scoring.apply import apply_model
from gwsel.scoring.memory import grant_for_score
from gwsel.scoring.model import ScoringModel
from gwsel.scoring.projection import project
from gwsel.scoring.target import Target


def predict(
    model: ScoringModel,
    genotypes: Any,
    fixed: pd.DataFrame | None,
    covar: Any,
    **keywords: Any,
) -> pd.Series:
    """Σ βx by FID and IID, plus the terms of `fixed` (TERM BETA) if given; NaN where a covariate is missing.

    The fit's inputs say which numbers are missing codes, unless the keywords of the same names do.
    """
    codes = Codes.of(
        model.inputs | {each.name: keywords.pop(each.name) for each in CODE_OPTIONS if each.name in keywords}
    )
    options = parse_options(PredictOptions, keywords)
    with running(False, options):
        target = Target.open(genotypes, options)
        grant_for_score(target, [model], None if fixed is None else len(fixed))
        scores = target.ids().assign(SCORE=apply_model(model, target, options.matching))
        if fixed is not None:
            effects = dict(zip(fixed.TERM, fixed.BETA, strict=True))
            of_pcs = np.array([effects.pop(name) for name in model.pc_names])
            scores["SCORE"] += _fixed_part(effects, covar, target, codes)
            scores["SCORE"] += project(model, target, options.matching) @ of_pcs
    return scores.set_index(["FID", "IID"]).SCORE


def _fixed_part(effects: dict[str, float], covar: Any, target: Target, codes: Codes) -> np.ndarray:
    total = np.full(len(target.kept), effects.pop("INTERCEPT", 0.0))
    if not effects:
        return total
    if covar is None:
        raise InputError(f"the model has the terms {listing(list(effects))}; give covar")
    # Both a name and a level may hold an equals sign.
    meanings = {term: [term, *(term[:i] for i, mark in enumerate(term) if mark == "=")] for term in effects}
    wanted = [name for names in meanings.values() for name in names]
    tables = [
        read_covariate_table(source, place, target.source.samples, lambda columns: wanted)
        for place, source in enumerate(several(covar))
    ]
    categories: dict[str, dict[str, float]] = {}
    for term, beta in effects.items():
        name = next((name for name in meanings[term] if any(name in t.table for t in tables)), term)
        if name == term:
            table, column = find_columns(tables, term)[0]
            total += beta * table.by_sample(codes.measurements(table.table, column))[target.kept]
        else:
            categories.setdefault(name, {})[term[len(name) + 1 :]] = beta
    for name, levels in categories.items():
        total += _category_part(*find_columns(tables, name)[0], levels, codes, target.kept)
    return total


def _category_part(
    table: SampleTable, name: str, effects: dict[str, float], codes: Codes, kept: np.ndarray
) -> np.ndarray:
    """The model lists every level but its reference, which is the one that sorts first."""
    column, levels = covariate_values(table.table, name, declared=True, codes=codes)
    assert levels is not None
    indices = np.nan_to_num(table.by_sample(column)[kept], nan=-1).astype(int)
    unlisted = [levels[i] for i in np.unique(indices[indices >= 0]) if levels[i] not in effects]
    numeric = all(level.removeprefix("-").isdecimal() for level in (*effects, *unlisted))
    first = min((*effects, *unlisted), key=int if numeric else str)
    if set(unlisted) - {first}:
        raise InputError(
            f"{table.table.source}: {name} has {listing(unlisted)}, but the model knows only "
            f"{listing(list(effects))} and one reference level that sorts before them"
        )
    return np.array([*(effects.get(level, 0.0) for level in levels), np.nan])[indices]
