"""`gwsel.score`: a model or a published score, applied to a cohort."""

import logging
import os
from typing import Any

import pandas as pd

from gwsel import __version__
from gwsel.errors import InputError
from gwsel.io.paths import user_path
from gwsel.io.tables import is_path
from gwsel.io.weights import read_weights
from gwsel.options.base import flag
from gwsel.options.score import ScoreOptions
from gwsel.results.files import Prefix, path_of, read_saved_table
from gwsel.results.fit import FORMAT_VERSION, FitResult, load_summary, load_table
from gwsel.results.score import ScoreResult
from gwsel.results.tsv import has_bare_ids
from gwsel.runtime.ledger import will_read
from gwsel.runtime.run import provenance, running
from gwsel.scoring.apply import Model, apply_model
from gwsel.scoring.target import Target

log = logging.getLogger(__name__)


def score(
    model: FitResult | Prefix | pd.DataFrame,
    genotypes: Any,
    options: ScoreOptions,
    out: Prefix | None,
    verbose: bool,
) -> ScoreResult:
    has_trait = options.trait.pheno is not None or options.trait.pheno_name is not None
    for name, value in vars(options.trait).items():
        if not has_trait and value is not None and value is not False:
            raise InputError(f"{flag(name)} serves to evaluate the score on a trait; give --pheno")
    with running(verbose, options) as lines, ScoreResult.reserve(out):
        log.info("gwsel %s", __version__)
        target, opened = Target.open(genotypes, options), _open_model(model)
        n_terms = None
        if has_trait:
            # Imported only now: with the solvers, it would double the time of a plain run.
            from gwsel.scoring import evaluation

            phenotypes = evaluation.read_trait(target.source.samples, options.trait)
            n_terms = sum(len(covariate.levels or [1]) for covariate in phenotypes.covariates)
        scored = apply_model(opened, target, options.matching, n_terms)
        n_trained = None if scored.trained is None else int(scored.trained[target.kept].sum())
        log.info("Scored %s samples", f"{len(target.kept):,}")
        if n_trained:
            log.warning(
                "%s of them were in the training set, and their scores are overfitted; the fit's oof table "
                "has the ones to use",
                f"{n_trained:,}",
            )
        summary = {
            "format_version": FORMAT_VERSION,
            "n_samples": len(target.kept),
            "n_in_training": n_trained,
        }
        summary |= scored.summary
        scores = scored.scores
        details: dict[str, Any] = {"evaluation": None, "exclusions": {"samples": target.excluded}}
        if has_trait:
            details["evaluation"] = evaluation.evaluate(
                phenotypes, scores.SCORE.to_numpy(), target.kept, scored.trained
            )
            ids = phenotypes.samples.take(target.kept).reset_index(drop=True)
            scores = scores.assign(FID=ids.FID, IID=ids.IID)
        inputs: dict[str, object] = {
            "model": os.fspath(model) if isinstance(model, str | os.PathLike) else type(model).__name__,
            "model_header": opened.weights.header,
            "genotypes": target.name,
        }
        details["provenance"] = provenance("score", inputs | vars(options.matching))
        result = ScoreResult(scores, scored.matches, summary=summary | details, log=lines)
        if out is not None:
            result.save(out)
    return result


def _open_model(model: Any) -> Model:
    if isinstance(model, FitResult):
        return Model.of_fit(model.weights, model.oof, model.summary)
    if isinstance(model, pd.DataFrame):
        return Model(read_weights(model))
    if not is_path(model):
        raise InputError(f"the model must be a fit, a path or a DataFrame, not {type(model).__name__}")
    path = user_path(model)
    # A fit is often passed on without its oof table, which names the samples.
    if all(path_of(path, name).is_file() for name in ("summary.json", "oof.tsv")):
        summary = load_summary(path)
        return Model.of_fit(load_table(path, "weights"), load_table(path, "oof"), summary)
    if not path.exists() or path.is_dir():
        path = path_of(path, "weights.tsv")
        if not path.exists():
            raise InputError(f"--model {model} is neither a file of weights nor the prefix of a fit")
    will_read([path])
    oof = path_of(str(path).removesuffix(".weights.tsv"), "oof.tsv")
    is_bare = path.suffix == ".tsv" and os.access(path, os.R_OK) and has_bare_ids(path.read_bytes())
    weights = read_weights(read_saved_table(path) if is_bare else path)
    return Model(weights, read_saved_table(oof) if oof.is_file() else None)
