"""Independent signals: forward selection among one block's candidates, on their exact correlations."""

from dataclasses import dataclass

import numpy as np

from gwsel.loci.tested import Tested
from gwsel.models.adjustment import Adjustment, Forward, Gram, quick_gram
from gwsel.models.problem import fit_null
from gwsel.models.regression import joint_fit
from gwsel.runtime.resources import parallel

# A variant that the signals explain but for this share of its variance cannot be told from them.
_COLLINEAR = 0.05
# Below this |z| two tests agree, and their ratio is only rounding.
_CENTRAL = 0.5
# A normal prior with this standard deviation keeps a log odds ratio finite where a variant separates the classes.
_PRIOR = 5.0


@dataclass(frozen=True)
class Signals:
    """What the forward selection found among the k `variants` of one block.

    entered:      (s,) the signals, as positions in `variants`, in the order in which they were taken.
    correlations: (s, k) of each signal with each variant, beyond the covariates and the background.
    strength:     (k,) the |z| of a signal given the earlier ones, and of any other variant given all.
    joint:        (k,) the |z| of each variant given all the other signals.
    explained:    (k,) the share of the trait's variance, beyond the covariates, that goes with `strength`.
    beta, error:  (k,) the effect of one copy in a model with all the signals, and its standard error.
    """

    variants: np.ndarray
    entered: np.ndarray
    correlations: np.ndarray
    strength: np.ndarray
    joint: np.ndarray
    explained: np.ndarray
    beta: np.ndarray
    error: np.ndarray


def find_signals(tested: Tested, candidates: list[np.ndarray], least: float) -> list[Signals]:
    """The signals among each block's `candidates` whose conditional |z| is at least `least`."""
    plain = tested.background.plain
    residual, weights = plain.predictor.residual, plain.family.weights
    variance = float(residual[weights > 0] ** 2 @ (1 / weights[weights > 0]))
    return parallel(lambda variants: _Block(tested, variants).select(least, variance), candidates)


class _Block:
    """Some `variants` of one block, as scores that are linear in the genotypes and so can be conditioned.

    Each has the deviate `z`, and a z of 1 is an effect of `errors`. The test's own deviate is `tail` times that,
    and its effect `stretch` times the linear one.
    """

    def __init__(self, tested: Tested, variants: np.ndarray) -> None:
        self.tested, self.variants = tested, variants
        matrix, self.block = tested.matrix.take(variants), int(tested.blocks[variants[0]])
        self.null = null = tested.background.null(self.block)
        scores = null.scores(matrix)
        self.own, (_, variance, self.attenuation) = scores.information, null.variances(matrix, scores)
        loadings = scores.loadings if null.linked is None else null.linked.scores(matrix).loadings
        self.gram = quick_gram(tested.matrix, variants, null.whole, loadings)
        information = self.attenuation * self.own
        self.scales = np.nan_to_num(information**-0.5)
        self.errors = np.sqrt(variance) / information
        self.z = np.nan_to_num(scores.score / information / self.errors)
        is_far = np.abs(self.z) >= _CENTRAL
        self.tail, self.stretch = np.ones((2, len(variants)))
        self.tail[is_far] = np.nan_to_num(tested.z[variants[is_far]] / self.z[is_far])
        self.stretch[is_far] = tested.beta[variants[is_far]] * information[is_far] / scores.score[is_far]

    def select(self, least: float, variance: float) -> Signals:
        """`variance` is the trait's beyond the covariates, on the scale of its residual."""
        n_samples, tail = self.tested.matrix.n_samples, np.clip(self.tail, 1e-3, 1)
        forward = Forward(self.z, np.ones(len(self.z)), _COLLINEAR)

        def unexplained(smallest: float = 0) -> float:
            # Once nearly all is explained, the rest is rounding.
            squares = np.square(forward.steps)
            return max(1 - squares[squares >= smallest**2].sum() / n_samples, 1e-6)

        def judge(deviates: np.ndarray) -> np.ndarray:
            """The first signal has its own test. Where its tail is heavier, that carries over.

            Signals that owe their place to the smaller noise do not lower it further, or each would let in the next.
            """
            return np.abs(deviates) * (tail / np.sqrt(unexplained(least)) if forward.entered else self.tail)

        strength, joint = forward.stepwise(
            lambda place: self.gram.row(place) * self.scales * self.scales[place], judge, least
        )
        entered, (conditional, effects, variances) = np.array(forward.entered, np.int64), forward.jointly()
        unit = self.errors * self.stretch
        beta, error = unit * effects, unit * np.sqrt(variances) / tail
        if self.null.family.is_quadratic:
            error *= np.sqrt(unexplained() * n_samples / max(self.null.freedom + 1 - len(entered), 1))
        elif len(entered):
            beta[entered], error[entered] = self._maximum_likelihood(entered)
        correlations = np.reshape(forward.rows, (-1, len(self.z)))
        explained = (
            (conditional * self.errors) ** 2 * self.own * self.null.adjustment.curvature.sum() / variance
        )
        return Signals(
            self.variants, entered, correlations, strength, joint, np.nan_to_num(explained), beta, error
        )

    def _maximum_likelihood(self, entered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The signals' effects and errors in one model. Steps from the null fall short where the loss bends."""
        matrix, places = self.tested.matrix.take(self.variants[entered]), np.arange(len(entered))
        fixed, own = self.null.fixed, self.null.adjustment
        # What the covariance predicts of the errors.
        offset = (self.null.predictor.residual - own.residual) / fixed.family.weights / own.curvature.sum()
        start = fit_null(fixed, offset, self.null.predictor.eta)
        fit = joint_fit(matrix, fixed, start, matrix.holds_genotypes / (matrix.n_samples * _PRIOR**2))
        hessian = Gram(matrix, places, Adjustment.at(fixed, fit.predictor, is_diagonal=False)).dense()
        variances = np.linalg.pinv(hessian + fit.ridge * np.eye(len(places))).diagonal()
        # The test's error over that of independent samples of equal weight carries over.
        errors = np.sqrt(variances * self.own[entered]) * self.errors[entered]
        return fit.solution().beta_of(places) / self.attenuation[entered], errors
