"""Along the path: degrees of freedom, shrinkage, and the training loss beside the held-out loss."""

import numpy as np
import pandas as pd

from gwsel.models.problem import Problem
from gwsel.selection.curve import Curve, Step
from gwsel.selection.diagnostics.gram import Hessian


def path_table(curve: Curve, problem: Problem, seed: int) -> pd.DataFrame:
    """One row for each step. `problem` is that of the full fit."""
    freedom, shrinkage = np.transpose([_complexity(step, problem, seed) for step in curve.steps])
    loss, error = curve.losses()
    return pd.DataFrame(
        {
            "LAMBDA": [step.lam for step in curve.steps],
            "N_SELECTED": [step.size for step in curve.steps],
            "DF": freedom.round(8),
            "SHRINKAGE": shrinkage,
            "TRAINING_LOSS": _training_losses(curve),
            "CV_LOSS": loss,
            "CV_SE": error,
        }
    )


def _training_losses(curve: Curve) -> np.ndarray:
    """In the units of the CV loss, which may be a multiple of the objective's: a deviance is twice it."""
    validation, losses = curve.validation, np.array([step.training_loss for step in curve.steps])
    full = validation.full
    if full.family.kind != "survival":
        whole = full.family.held_out_loss(
            full.null.eta, np.flatnonzero(full.family.weights), validation.weights
        )
        return losses * whole / full.null.loss
    # The two partial likelihoods differ by a constant, so both start from that of the covariates alone.
    start, _ = validation.average(validation.losses([each.null.eta for each in validation.trainings]))
    return start + 2 * (losses - full.null.loss)


def _complexity(step: Step, problem: Problem, seed: int) -> tuple[float, float]:
    """The degrees of freedom, and the share of Σ|β|·s that the penalty takes from a refit of the same variants."""
    if problem.l1_ratio == 0:
        return step.figures["DF"], np.nan
    training, estimate = problem.training, step.full
    if not len(estimate.variants):
        return 0.0, np.nan
    training.matrix.hold(estimate.variants)
    gram = Hessian(training, estimate.variants, training.solution(estimate).predictor)
    refit = estimate.beta + gram.solve(gram.score())
    kept = np.abs(estimate.beta) @ gram.deviations / (np.abs(refit) @ gram.deviations)
    return gram.freedom(problem.penalties(estimate.variants, step.lam)[1], seed), 1 - float(kept)
