"""The tables of a fitted model."""

from typing import Any

import numpy as np
import pandas as pd

from gwsel.association.background import Background
from gwsel.cohort.model import Cohort
from gwsel.genotypes.matrix import ADDITIVE, DOMINANCE, PAIR, Matrix
from gwsel.models.problem import Estimate
from gwsel.scoring.model import Distribution
from gwsel.scoring.partial import moments_table
from gwsel.selection.choice import Choice
from gwsel.selection.metrics import held_out_components


def weights_of(variants: pd.DataFrame, chosen: np.ndarray, beta: np.ndarray) -> pd.DataFrame:
    """The column REF is there only if the genotype files say which allele that is."""
    table = variants.take(chosen).reset_index(drop=True).assign(BETA=beta)
    weights = table[["ID", "EFFECT_ALLELE", "BETA", "OTHER_ALLELE", "CHROM", "POS", "FREQ"]]
    return weights.assign(REF=table.REF.replace("", ".")) if (table.REF != "").any() else weights


def _with_means(cohort: Cohort) -> pd.DataFrame:
    """A model's FREQ is what it took for a missing call, which is the mean of the rounded dosages."""
    return cohort.variants.assign(FREQ=cohort.matrix.means / 2)


def _terms_table(cohort: Cohort, matrix: Matrix, estimate: Estimate) -> pd.DataFrame:
    """A pair has a row for each of its variants. TERM comes first, where PLINK looks for IDs and then finds none."""
    assert matrix.terms is not None
    kinds, parents = matrix.terms.kinds[estimate.variants], matrix.terms.parents[estimate.variants]
    per_copy, is_pair = cohort.per_copy(parents), kinds == PAIR
    terms, sides = np.nonzero(np.c_[np.ones_like(is_pair), is_pair])
    beta = estimate.beta * np.select([kinds == ADDITIVE, is_pair], [per_copy[:, 0], per_copy.prod(axis=1)], 1)
    table = weights_of(_with_means(cohort), parents[terms, sides], beta[terms])
    if (kinds == ADDITIVE).all():
        return table
    names = [
        f"PAIR{number}" if kind == PAIR else ("ADD", "DOM")[kind]
        for kind, number in zip(kinds, is_pair.cumsum(), strict=True)
    ]
    table.insert(0, "TERM", np.take(names, terms))
    heterozygous = np.where(kinds == DOMINANCE, matrix.means[estimate.variants], np.nan)
    table.insert(table.columns.get_loc("FREQ") + 1, "HET_FREQ", heterozygous[terms])
    return table


def weights_table(cohort: Cohort, choice: Choice) -> pd.DataFrame:
    estimate = choice.solution.estimate()
    if choice.full.matrix.terms is not None:
        return _terms_table(cohort, choice.full.matrix, estimate)
    return weights_of(
        _with_means(cohort), estimate.variants, estimate.beta * cohort.per_copy(estimate.variants)
    )


def _mean_score(cohort: Cohort, choice: Choice) -> float:
    return float(choice.solution.beta @ choice.full.matrix.means[choice.solution.variants])


def fixed_table(cohort: Cohort, choice: Choice) -> pd.DataFrame:
    fixed = choice.full.fixed
    intercept, effects = fixed.coefficients(choice.solution.predictor.gamma)
    terms = [("INTERCEPT", intercept - _mean_score(cohort, choice))] if fixed.family.has_intercept else []
    return pd.DataFrame(
        [*terms, *zip(cohort.covariates.columns, effects, strict=True)], columns=["TERM", "BETA"]
    )


def variants_table(cohort: Cohort, choice: Choice) -> pd.DataFrame:
    """OUT.variants.tsv, of a method that has something to say of each variant."""
    return cohort.variants[["CHROM", "POS", "ID", "EFFECT_ALLELE", "OTHER_ALLELE"]].assign(
        **choice.outputs.by_variant
    )


def cv_table(choice: Choice) -> pd.DataFrame:
    """The curves' settings and the steps' figures follow the five usual columns."""
    rows = []
    for curve in choice.curves:
        for step, loss, error in zip(curve.steps, *curve.losses(), strict=True):
            size = int(np.count_nonzero(choice.solution.beta)) if step is choice.step else step.size
            row = {"LAMBDA": step.lam, "L1_RATIO": curve.l1_ratio, "N_SELECTED": size}
            figures = {name: value for name, value in step.figures.items() if name not in row}
            rows.append(row | {"CV_LOSS": loss, "CV_SE": error} | curve.settings | figures)
    return pd.DataFrame(rows).sort_values("LAMBDA", ascending=False, kind="stable", ignore_index=True)


def oof_table(cohort: Cohort, choice: Choice) -> pd.DataFrame:
    """Every fold's scores are centred on the final model's mean. Each fold's own mean would only add noise."""
    folds = choice.validation.folds
    samples = np.concatenate(folds.held_out)
    table = cohort.samples.take(samples).assign(
        FOLD=np.repeat(folds.labels, [len(held_out) for held_out in folds.held_out]),
        SCORE=np.concatenate(choice.held_out_scores) + _mean_score(cohort, choice),
    )
    if cohort.n_pcs:
        table["WITH_PCS"] = table.SCORE + np.concatenate(held_out_components(cohort, choice))
    return table.take(np.argsort(samples, kind="stable")).reset_index(drop=True)


def background_table(cohort: Cohort, background: Background) -> pd.DataFrame:
    """What a scan cannot read again. People pass a fit's files on, so the trait and the covariates stay out."""
    return pd.concat([cohort.samples[["FID", "IID"]], background.genetic_table(cohort.n_pcs)], axis=1)


def background_summary(cohort: Cohort, background: Background) -> dict[str, Any]:
    return background.summary() | {
        "covariates": list(cohort.covariates),
        "chr_set": cohort.chromosome_set.size,
    }


def score_distribution(cohort: Cohort, choice: Choice) -> dict[str, Any] | None:
    """For the summary; None if the score does not vary."""
    estimate, samples = choice.solution.estimate(), np.concatenate(choice.validation.folds.held_out)
    if not estimate.beta.any():
        return None
    scores = choice.full.matrix.gather(estimate.variants).dot(estimate.beta) + _mean_score(cohort, choice)
    pcs = cohort.covariates.to_numpy()[samples, cohort.covariates.shape[1] - cohort.n_pcs :]
    distribution = Distribution.of(scores[samples], np.concatenate(choice.held_out_scores), pcs)
    return None if distribution is None else distribution.to_json()


def score_moments(cohort: Cohort, choice: Choice) -> pd.DataFrame | None:
    """OUT.moments.tsv; None unless the score is a sum over variants."""
    estimate, pcs = choice.solution.estimate(), cohort.covariates.iloc[:, cohort.given_covariates.shape[1] :]
    if not estimate.beta.any() or choice.full.matrix.terms is not None:
        return None
    listed = cohort.variants.take(estimate.variants).reset_index(drop=True)
    return moments_table(listed, cohort.matrix, estimate.variants, estimate.beta, pcs)
