"""`gwsel.score`: models or published scores, applied to a cohort."""

import logging
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.formats import GenotypeSource, open_genotypes
from gwsel.pipeline.models import describe, open_models
from gwsel.results.files import Prefix
from gwsel.results.saved import FORMAT_VERSION
from gwsel.results.score import ScoreResult, evaluation_row, log_cautions, log_evaluation
from gwsel.runtime.options.base import flag
from gwsel.runtime.options.score import EvaluationOptions, MatchOptions, ScoreOptions
from gwsel.runtime.run import provenance, running
from gwsel.scoring.columns import Columns, add_up
from gwsel.scoring.memory import grant_for_score
from gwsel.scoring.model import ScoringModel
from gwsel.scoring.target import Target, find_training, training_samples

if TYPE_CHECKING:
    from gwsel.pipeline.evaluate import Judge

log = logging.getLogger(__name__)

# For each model, each sample's kinship with its closest relative in the training set, if that is known.
Kinships = dict[str, np.ndarray]


def score(
    model: Any, genotypes: Any, options: ScoreOptions, out: Prefix | None, verbose: bool
) -> ScoreResult:
    has_trait = options.trait.pheno is not None or options.trait.pheno_name is not None
    for name, value in (vars(options.trait) | {"prevalence": options.evaluation.prevalence}).items():
        if not has_trait and value is not None and value is not False:
            raise InputError(f"{flag(name)} serves to evaluate the score on a trait; give --pheno")
    with running(verbose, options) as lines, ScoreResult.reserve(out):
        target, models = Target.open(genotypes, options), open_models(model)
        trainings, judge, further = _open_trainings(models, target, options.evaluation, has_trait), None, 0
        # Imported only now: with the solvers, they would double the time of a plain run.
        if has_trait:
            from gwsel.pipeline.evaluate import Judge

            judge = Judge(target, options, [each for name in models for each in _score_names(name, models)])
            further = judge.n_bytes
        for name, training in trainings.items():
            from gwsel.scoring.relatives import search_bytes

            further = max(further, search_bytes(target, target.among(models[name].training), training))
        grant_for_score(target, list(models.values()), judge.n_terms if judge else None, further)
        scored = _apply(models, target, options.matching)
        kinships = _kinships(scored, trainings, target, options.matching)
        ids = target.ids() if judge is None else judge.first.samples[["FID", "IID"]].take(target.kept)
        first, *others = models.values()
        gather = _of_several if others or first.weights.names else _of_one
        tables, summary = gather(scored, kinships, judge, ids.reset_index(drop=True))
        if "SID" in target.source.samples:
            tables["scores"].insert(
                3 if gather is _of_one else 2, "SID", target.source.samples.SID.to_numpy()[target.kept]
            )
        inputs = {"model": describe(model), "model_header": {} if others else first.weights.header}
        summary = {"format_version": FORMAT_VERSION, "n_samples": len(target.kept), **summary}
        summary["exclusions"] = {"samples": target.excluded}
        summary["provenance"] = provenance(
            "score", {**inputs, "genotypes": target.name, **vars(options.matching)}
        )
        result = ScoreResult(**tables, summary=summary, log=lines)
        if out is not None:
            result.save(out)
    return result


def _score_names(name: str, models: dict[str, ScoringModel]) -> list[str]:
    """The scores of a table of several take its name too if there are other models."""
    prefix = f"{name}:" * (len(models) > 1)
    return [prefix + each for each in models[name].weights.names] or [name]


def _apply(models: dict[str, ScoringModel], target: Target, options: MatchOptions) -> dict[str, Columns]:
    """A model of which too little is found is NA, unless no other is left."""
    scored: dict[str, Columns] = {}
    for name, model in models.items():
        if len(models) > 1:
            log.info("Model %s", name)
        scored[name] = Columns(model, target, options, list(scored.values()))
    shortfalls = [each.scorer.account.shortfall for each in scored.values()]
    if all(shortfalls):
        raise InputError(str(shortfalls[0]))
    for name, shortfall in zip(scored, shortfalls, strict=True):
        if shortfall:
            log.warning("The model %s is NA: %s", name, shortfall)
    add_up(target, list(scored.values()))
    log.info("Scored %s samples", f"{len(target.kept):,}")
    return scored


def _of_one(
    scored: dict[str, Columns], kinships: Kinships, judge: "Judge | None", ids: pd.DataFrame
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The tables of the result, and its summary."""
    ((name, columns),) = scored.items()
    scores, kinship = columns.scorer.scores[0], kinships.get(name)
    summary: dict[str, Any] = _summary(columns, kinship) | {"evaluation": None}
    plot_data: dict[str, Any] = {}
    if judge is not None:
        figures, plot_data = judge.judge(name, scores, columns, kinship)
        summary["evaluation"] = figures
        log_evaluation(figures)
    table = ids.assign(SCORE=scores).join(_further(columns, kinship))
    return {"scores": table, "matches": columns.scorer.account.table, "plot_data": plot_data}, summary


def _of_several(
    scored: dict[str, Columns], kinships: Kinships, judge: "Judge | None", ids: pd.DataFrame
) -> tuple[dict[str, Any], dict[str, Any]]:
    """As `_of_one`. Each score's column has its name, which also starts those of the model's further columns."""
    models, parts, matches, rows = {name: each.model for name, each in scored.items()}, [ids], [], []
    summaries = {}
    for name, columns in scored.items():
        scorer, names, kinship = columns.scorer, _score_names(name, models), kinships.get(name)
        summaries[name] = _summary(columns, kinship, f"{name}: ")
        parts.append(pd.DataFrame(scorer.scores.T, columns=names, copy=False))
        parts.append(_further(columns, kinship).add_prefix(f"{name}_" * (len(scored) > 1)))
        owners = np.array(names, object)[columns.model.weights.variants.MODEL]
        matches.append(scorer.account.table.assign(MODEL=owners))
        counts, figures = scorer.account.models.to_dict("records"), None
        for own, values, count, is_enough in zip(
            names, scorer.scores, counts, scorer.account.is_enough, strict=True
        ):
            rows.append({"MODEL": own, **count})
            if judge and is_enough and own in judge.traits:
                figures = judge.judge(own, values, columns, kinship)[0]
                rows[-1] |= evaluation_row(figures)
        if figures:
            log_cautions(figures, f"{name}: ")
    scores = pd.concat(parts, axis=1)
    for repeated in scores.columns[scores.columns.duplicated()]:
        raise InputError(f"two columns of the scores would be named {repeated}; rename that model")
    totals = {key: sum(each[key] for each in summaries.values()) for key in ("n_variants", "n_matched")}
    tables = {
        "scores": scores,
        "matches": pd.concat(matches, ignore_index=True),
        "models": pd.DataFrame(rows),
    }
    return tables, {"n_models": len(rows), **totals, "models": summaries, "evaluation": None}


def _further(columns: Columns, kinship: np.ndarray | None) -> pd.DataFrame:
    kept = columns.scorer.target.kept
    return columns.further if kinship is None else columns.further.assign(TRAINING_KINSHIP=kinship[kept])


def _summary(columns: Columns, kinship: np.ndarray | None, label: str = "") -> dict[str, Any]:
    """Of one model. What calls for care is logged, after the `label`."""
    scorer, n_short = columns.scorer, int(columns.has_too_little.sum())
    n_trained = None if scorer.trained is None else int(scorer.trained[scorer.target.kept].sum())
    n_related = None if kinship is None else int(np.sum(kinship > 0))
    if n_trained:
        log.warning(
            "%s%s of them were in the training set, and their scores are overfitted; %s",
            label,
            f"{n_trained:,}",
            "R2 in the table of genes is their honest accuracy"
            if columns.model.weights.names
            else "the fit's oof table has the ones to use",
        )
    if n_related:
        log.info("%sClose relatives of training samples: %s", label, f"{n_related:,}")
    if n_short and not scorer.account.shortfall:
        log.warning("%sSamples with too few calls to be ranked (see MATCHED): %s", label, f"{n_short:,}")
    counts = {"n_in_training": n_trained, "n_related_to_training": n_related, "n_with_too_few_calls": n_short}
    return counts | scorer.account.summary | {"n_pcs": len(columns.pc_names)}


def _open_trainings(
    models: dict[str, ScoringModel], target: Target, options: EvaluationOptions, has_trait: bool
) -> dict[str, Target]:
    """The training samples of the models whose relatives are to be looked for, and whose genotypes are at hand."""
    if options.training_genotypes is not None:
        source = open_genotypes(options.training_genotypes)
        return {name: training_samples(model, source)[0] for name, model in models.items()}
    if not has_trait or options.ignore_relatives:
        return {}
    opened: dict[str, GenotypeSource] = {}
    return {name: found for name in models if (found := find_training(models[name], target.source, opened))}


def _kinships(
    scored: dict[str, Columns], trainings: dict[str, Target], target: Target, options: MatchOptions
) -> Kinships:
    """Models with the same training samples share one search."""
    searches, kinships = {}, {}
    for name, training in trainings.items():
        from gwsel.scoring.relatives import closest_kinship

        if (key := (id(training.source), training.kept.tobytes())) not in searches:
            searches[key] = closest_kinship(target, scored[name].scorer.trained, training, options)
        if (found := searches[key]) is not None:
            kinships[name] = found
    return kinships
