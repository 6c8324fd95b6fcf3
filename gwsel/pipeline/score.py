"""`gwsel.score`: a model or a published score, applied to a cohort."""

import logging
import os
from typing import Any

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.formats import open_genotypes
from gwsel.io.paths import user_path
from gwsel.io.tables import is_path
from gwsel.io.weights import read_weights
from gwsel.results.files import SUMMARY, TRAITS, Prefix, path_of
from gwsel.results.fit import FitResult, SavedFit, model_of
from gwsel.results.saved import FORMAT_VERSION
from gwsel.results.score import ScoreResult, log_evaluation
from gwsel.results.tsv import has_bare_ids, read_table
from gwsel.runtime.options.base import flag
from gwsel.runtime.options.score import EvaluationOptions, MatchOptions, ScoreOptions
from gwsel.runtime.run import provenance, running
from gwsel.scoring.apply import Scored, TooFewMarkers, apply_model, project
from gwsel.scoring.memory import grant_for_score
from gwsel.scoring.model import ScoringModel
from gwsel.scoring.target import Target, find_training, training_samples

log = logging.getLogger(__name__)


def score(
    model: FitResult | Prefix | pd.DataFrame,
    genotypes: Any,
    options: ScoreOptions,
    out: Prefix | None,
    verbose: bool,
) -> ScoreResult:
    has_trait = options.trait.pheno is not None or options.trait.pheno_name is not None
    for name, value in (vars(options.trait) | {"prevalence": options.evaluation.prevalence}).items():
        if not has_trait and value is not None and value is not False:
            raise InputError(f"{flag(name)} serves to evaluate the score on a trait; give --pheno")
    with running(verbose, options) as lines, ScoreResult.reserve(out):
        target, opened = Target.open(genotypes, options), _open_model(model)
        n_terms, training = None, _open_training(opened, target, options.evaluation, has_trait)
        if has_trait:
            # Imported only now: with the solvers, it would double the time of a plain run.
            from gwsel.results.score_data import score_data
            from gwsel.scoring import evaluation

            phenotypes = evaluation.read_trait(target.source.samples, options.trait)
            n_terms = sum(len(covariate.levels or [1]) for covariate in phenotypes.covariates)
        further = 0
        if training is not None:
            from gwsel.scoring import relatives

            further = relatives.search_bytes(target, target.among(opened.training), training)
        grant_for_score(target, opened, n_terms, further)
        scored = apply_model(opened, target, options.matching)
        scores, pcs = _with_percentiles(scored, opened, target, options.matching)
        kinship = None
        if training is not None:
            kinship = relatives.closest_kinship(target, scored.trained, training, options.matching)
        summary = {"format_version": FORMAT_VERSION, **_count_samples(target, scored.trained, kinship)}
        summary |= scored.summary | {"n_pcs": pcs.shape[1]}
        if kinship is not None:
            scores["TRAINING_KINSHIP"] = kinship[target.kept]
        details: dict[str, Any] = {"evaluation": None, "exclusions": {"samples": target.excluded}}
        plot_data = {}
        if has_trait:
            ranked = pd.DataFrame(np.c_[scores.SCORE, scores.get("Z", scores.SCORE), pcs], target.kept)
            related = None if kinship is None else kinship > 0
            figures, trait, ranking, expected = evaluation.evaluate(
                phenotypes, ranked, scored.trained, related, options.evaluation.prevalence
            )
            gain = opened.gains.get((trait.name, figures["metric"]))
            details["evaluation"] = figures | {"out_of_fold_gain": gain}
            plot_data = score_data(trait, np.arange(len(ranking)), ranking, expected)
            log_evaluation(details["evaluation"])
            ids = phenotypes.samples.take(target.kept).reset_index(drop=True)
            scores = scores.assign(FID=ids.FID, IID=ids.IID)
        inputs: dict[str, object] = {
            "model": os.fspath(model) if isinstance(model, str | os.PathLike) else type(model).__name__,
            "model_header": opened.weights.header,
            "genotypes": target.name,
        }
        details["provenance"] = provenance("score", inputs | vars(options.matching))
        result = ScoreResult(scores, scored.matches, plot_data, summary=summary | details, log=lines)
        if out is not None:
            result.save(out)
    return result


def _with_percentiles(
    scored: Scored, model: ScoringModel, target: Target, options: MatchOptions
) -> tuple[pd.DataFrame, np.ndarray]:
    """The table of scores with Z, PERCENTILE and the components, as far as the model tells them; and the last alone."""
    scores, distribution, pcs = scored.scores, model.distribution, pd.DataFrame(index=scored.scores.index)
    try:
        pcs = project(model, target, options)
    except TooFewMarkers as error:
        log.warning("%s", error)
    if distribution is not None and distribution.n_pcs != pcs.shape[1]:
        log.warning(
            "There are no z-scores or percentiles, since they depend on ancestry and that is not known"
        )
    elif distribution is not None:
        z = distribution.z_scores(
            scores.SCORE.to_numpy(), pcs.to_numpy(float), scored.summary["share_of_variance"]
        )
        scores = scores.assign(Z=z, PERCENTILE=distribution.percentiles(z))
    return scores.join(pcs), pcs.to_numpy(float)


def _open_training(
    model: ScoringModel, target: Target, options: EvaluationOptions, has_trait: bool
) -> Target | None:
    """The training samples, if their relatives are to be looked for and their genotypes are at hand."""
    if options.training_genotypes is not None:
        return training_samples(model, open_genotypes(options.training_genotypes))[0]
    return find_training(model, target.source) if has_trait and not options.ignore_relatives else None


def _count_samples(target: Target, trained: np.ndarray | None, kinship: np.ndarray | None) -> dict[str, Any]:
    n_trained = None if trained is None else int(trained[target.kept].sum())
    n_related = None if kinship is None else int(np.sum(kinship > 0))
    log.info("Scored %s samples", f"{len(target.kept):,}")
    if n_trained:
        log.warning(
            "%s of them were in the training set, and their scores are overfitted; the fit's oof table "
            "has the ones to use",
            f"{n_trained:,}",
        )
    if n_related:
        log.info("Close relatives of training samples: %s", f"{n_related:,}")
    return {"n_samples": len(target.kept), "n_in_training": n_trained, "n_related_to_training": n_related}


def _open_model(model: Any) -> ScoringModel:
    if isinstance(model, FitResult):
        return model_of(model)
    if isinstance(model, pd.DataFrame):
        return ScoringModel(read_weights(model))
    if not is_path(model):
        raise InputError(f"the model must be a fit, a path or a DataFrame, not {type(model).__name__}")
    path = user_path(model)
    if any(path_of(path, suffix).is_file() for suffix in (SUMMARY, TRAITS)):
        return SavedFit(path).model()
    if not path.exists() or path.is_dir():
        path = path_of(path, "weights.tsv")
        if not path.exists():
            raise InputError(f"--model {model} is neither a file of weights nor the prefix of a fit")
    oof = path_of(str(path).removesuffix(".weights.tsv"), "oof.tsv")
    is_bare = path.suffix == ".tsv" and os.access(path, os.R_OK) and has_bare_ids(path.read_bytes())
    weights = read_weights(read_table(path) if is_bare else path)
    return ScoringModel(weights, read_table(oof, "FID IID") if oof.is_file() else None)
