"""Along the path: degrees of freedom, shrinkage, and the training loss beside the held-out loss."""

import numpy as np
import pandas as pd

from gwsel.diagnostics.gram import Gram
from gwsel.solvers.problem import Problem
from gwsel.tuning.curve import Curve, Step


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
    """In the units of the CV loss: the objective has half of a squared error or a deviance."""
    validation, losses = curve.validation, np.array([step.training_loss for step in curve.steps])
    full = validation.trainings[-1]
    if full.family.trait.family != "cox":
        return losses if full.family.trait.family == "hinge" else 2 * losses
    # The two partial likelihoods differ by a constant, so both start from that of the covariates alone.
    start, _ = validation.average(validation.losses([each.null.eta for each in validation.trainings]))
    return start + 2 * (losses - full.null.loss)


def _complexity(step: Step, problem: Problem, seed: int) -> tuple[float, float]:
    """The degrees of freedom, and the share of Σ|β|·s that the penalty takes from a refit of the same variants."""
    if problem.l1_ratio == 0:
        return step.figures["DF"], np.nan
    training, estimate = problem.training, step.estimates[-1]
    if not len(estimate.variants):
        return 0.0, np.nan
    training.matrix.hold(estimate.variants)
    eta = training.matrix.gather(estimate.variants, np.float64).dot(estimate.beta)
    predictor = training.fixed.at(eta + estimate.gamma @ training.fixed.basis, estimate.gamma)
    gram = Gram(training, estimate.variants, predictor.eta)
    refit = estimate.beta + gram.solve(gram.gradient(predictor.residual))
    kept = np.abs(estimate.beta) @ gram.deviations / (np.abs(refit) @ gram.deviations)
    return gram.freedom(problem.penalties(estimate.variants, step.lam)[1], seed), 1 - float(kept)
