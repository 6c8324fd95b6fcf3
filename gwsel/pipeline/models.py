"""The models that `score` is given, each with the name that its columns take."""

import os
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from gwsel.errors import InputError
from gwsel.io.paths import user_path
from gwsel.io.tables import is_path
from gwsel.io.weights import read_weights
from gwsel.results.files import SUMMARY, TRAITS, path_of
from gwsel.results.fit import FitResult, SavedFit, model_of
from gwsel.results.saved import is_cis
from gwsel.results.tsv import has_bare_ids, read_table
from gwsel.runtime.options.genotypes import as_list
from gwsel.scoring.model import ScoringModel

_SUFFIXES = re.compile(r"(?<=.)(\.weights)?(\.(txt|tsv|csv|xlsx))?(\.(gz|zst))?$")


def describe(given: Any) -> str | list[str]:
    """For the summary."""
    texts = [os.fspath(each) if is_path(each) else type(each).__name__ for each in as_list(given)]
    return texts[0] if len(texts) == 1 else texts


def open_models(given: Any) -> dict[str, ScoringModel]:
    """A dict names its models. Otherwise a model is named by its file or trait, or if need be by its whole path."""
    if isinstance(given, Mapping):
        entries = [(str(name), str(name), _open(given[name])) for name in given]
    else:
        entries = [entry for place, each in enumerate(as_list(given), 1) for entry in _entries(each, place)]
    if not entries:
        raise InputError("there is no model to score")
    counts, models = Counter(short for short, _, _ in entries), {}
    for short, long, model in entries:
        if (name := short if counts[short] == 1 else long) in models:
            raise InputError(f"--model gives {name} twice")
        models[name] = model
    return models


def _entries(given: Any, place: int) -> list[tuple[str, str, ScoringModel]]:
    """The short name, the long name and the model of each trait."""
    if not is_path(given):
        name = given.summary["trait"] if isinstance(given, FitResult) else f"MODEL{place}"
        return [(name, f"{name}_{place}", _open(given))]
    # A run of 0.2.0 has only the table of its traits.
    if path_of(given, TRAITS).is_file() or (
        path_of(given, "overview.tsv").is_file() and not path_of(given, SUMMARY).exists()
    ):
        from gwsel.results.traits import saved_fits

        return [(trait, fit.prefix, fit.model()) for trait, fit in saved_fits(given).items()]
    model = _open(given)
    return [
        (model.weights.header.get("pgs_id") or _SUFFIXES.sub("", Path(given).name), os.fspath(given), model)
    ]


def _open(model: Any) -> ScoringModel:
    if isinstance(model, FitResult):
        return model_of(model)
    if isinstance(model, pd.DataFrame):
        return ScoringModel(read_weights(model))
    if not is_path(model):
        from gwsel.results.cis import CisResult

        if isinstance(model, CisResult):
            return ScoringModel(read_weights(model.weights), model.folds)
        raise InputError(f"the model must be a fit, a path or a DataFrame, not {type(model).__name__}")
    path = user_path(model)
    if (path_of(path, SUMMARY).is_file() and not is_cis(path)) or path_of(path, TRAITS).is_file():
        return SavedFit(path).model()
    if not path.exists() or path.is_dir():
        path = path_of(path, "weights.tsv")
        if not path.exists():
            raise InputError(f"--model {model} is neither a file of weights nor the prefix of a fit")
    prefix = str(path).removesuffix(".weights.tsv")
    oof = path_of(prefix, "folds.tsv" if is_cis(prefix) else "oof.tsv")
    is_bare = path.suffix == ".tsv" and os.access(path, os.R_OK) and has_bare_ids(path.read_bytes())
    weights = read_weights(read_table(path) if is_bare else path)
    return ScoringModel(weights, read_table(oof, "FID IID") if oof.is_file() else None)
