"""The solver of one fit at one λ, over a working set.

Each iteration runs coordinate descent on a quadratic model of the loss, and then touches the samples
twice: Xd for the step and Xᵀr for the new gradient. The model starts as the LD within runs of neighbouring
variants, which is what slows plain coordinate descent, and learns the rest from each step (BFGS).
Those products are rough until the end is near, and a solution always rests on exact ones.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from gwsel.errors import ConvergenceError
from gwsel.genotypes.matrix import Matrix
from gwsel.kernels import descent as kernels
from gwsel.ld.neighbours import Neighbours
from gwsel.models.fixed import FixedEffects, Predictor
from gwsel.models.problem import Estimate, Problem, Solution, Training, group_norms, look_up

MAX_ITERATIONS = 20_000
# A model learns from this many steps and then starts afresh. A quadratic loss that is still not solved has
# nearly as many variants as samples, and gets a longer memory each time, up to this many numbers.
_MEMORY, _MOST_NUMBERS = 16, 1 << 18
_SUFFICIENT_DECREASE = 1e-2
_SHORTEST_STEP = 1e-12
# float32 products serve while the tolerance on a gradient is above this share of the trait's spread.
FLOAT32_LIMIT = 3e-7
# Below this share there is next to no penalty, and rough products would take many more steps.
_ROUGH_LIMIT = 1e-8
# Rough products end at this share of the tolerance, or if the next step is expected to reach that share. A first
# step is expected to leave this much.
_SURE, _LIKELY, _FIRST_RATE = 0.95, 0.7, 0.2
# The model is minimised until this share of the violation is left.
_INNER = 0.005
# How often a curved penalty's tangent is renewed within one step.
_TANGENTS = 4
# A curved penalty lets effects that separate the samples grow without end. Log odds this far apart show it.
_SEPARATED = 50
# The λ of a joint fit, in units of the trait: for a quantitative one, this is added to the correlations' diagonal.
JOINT_RIDGE, _JOINT_TOLERANCE = 0.01, 1e-3


def descend(
    problem: Problem,
    lam: float,
    start: Estimate,
    neighbours: Neighbours,
    tolerance: float,
    known: Solution | None = None,
) -> Solution:
    """Minimise over the variants of `start` until no condition is off by more than `tolerance`·λ·s_j^k.

    What is `known` of that very model, over other variants, saves the first products.
    """
    training, variants, beta = problem.training, start.variants, start.beta
    fixed, family = training.fixed, training.family
    penalty = WorkingPenalty(problem, variants, lam)
    deviations = training.deviations[variants].astype(np.float64)
    # The smallest unit, for a variant of standard deviation 1: errors in the residual are measured by it.
    finest = (penalty.unit / deviations).min(initial=lam)
    precise = tolerance * finest < FLOAT32_LIMIT * training.unit
    is_steered = tolerance * finest >= _ROUGH_LIMIT * training.unit
    products = RunningProducts(training.matrix, variants, np.float64 if precise else np.float32, is_steered)
    eta = products.start(beta, fixed.span.combine(start.gamma), known)
    predictor = fixed.at(eta, start.gamma)
    curvature = fixed.curvature(predictor.eta)
    predictor = fixed.settle(predictor, tolerance * finest / 10, curvature)
    gradient = products.gradient(predictor.residual) if products.is_exact else products.latest
    may_diverge = not (problem.penalty.is_linear or family.is_quadratic)
    age, memory, length, violation = 0, _MEMORY, 1.0, np.inf
    for iteration in range(MAX_ITERATIONS):
        earlier, violation = violation, penalty.violation(gradient, beta)
        if not products.is_exact and (violation <= _SURE * tolerance or length < 1):
            products.aim(exactly=True)
            predictor = fixed.at(predictor.eta + products.change(0 * beta), predictor.gamma)
            products.take(1)
            predictor = fixed.settle(predictor, tolerance * finest / 10, curvature)
            violation = penalty.violation(gradient := products.gradient(predictor.residual), beta)
        if violation <= tolerance and products.is_exact:
            # A variant's gradient about its own mean is the raw one only if the intercept is exact.
            predictor = fixed.settle(predictor, tolerance * finest / 1000, curvature)
            return Solution(lam, variants, beta, predictor, violation, iteration, gradient)
        if may_diverge and np.ptp((predictor.eta - training.null.eta)[family.weights > 0]) > _SEPARATED:
            raise ConvergenceError(
                f"the variants at λ = {lam:.6g} separate the samples, so their effects have no finite optimum; "
                "use a grid that ends at a larger λ"
            )
        if age == 0:
            roots = deviations
            if not family.is_quadratic:
                curvature = fixed.curvature(predictor.eta) if iteration else curvature
                squares = training.matrix.gather(variants).tdot(curvature.weights, power=2)
                roots = np.sqrt(np.maximum(squares, 1e-9 * deviations**2))
            elif iteration and 2 * memory <= min(len(beta), _MOST_NUMBERS // len(beta)):
                memory *= 2
            model = QuadraticModel(penalty, neighbours.blocks(variants), roots, memory)
        # Only a step on the first tangent is sure to start downhill.
        rounds = _TANGENTS if length == 1 else 1
        step = model.propose(gradient, beta, max(0.3 * tolerance, _INNER * violation), rounds)
        # The step that is likely to be the last is exact, and so is one after a step that fell short.
        expected = violation * max(violation / earlier, _FIRST_RATE)
        products.aim(exactly=expected <= _LIKELY * tolerance or length < 1)
        change = products.change(step)
        slip = np.dot(predictor.residual, change) - gradient @ step if products.rough else 0.0
        compensate = partial(fixed.compensate, curvature=curvature, dtype=products.dtype)
        found = _search_line(fixed, compensate, predictor, change, partial(penalty.change, beta), step, slip)
        if found is None and age == 0 and length < 1:
            break
        if found is None:
            # Rounding has spoilt what the model learnt.
            age, length = 0, 0.0
            continue
        (length, predictor), age = found, (age + 1) % memory
        if not family.is_quadratic:
            predictor = fixed.settle(predictor, violation * finest / 30, curvature)
        products.take(length)
        beta, before, gradient = beta + length * step, gradient, products.gradient(predictor.residual)
        model.learn((before - gradient) / length)
    raise ConvergenceError(
        f"the fit at λ = {lam:.6g} did not converge in {iteration + 1} iterations "
        f"(an optimality condition is off by {violation:.2g}·λ); use a grid that ends at a larger λ"
    )


def _search_line(
    fixed: FixedEffects,
    compensate: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    origin: Predictor,
    change: np.ndarray,
    cost: Callable[[np.ndarray], float],
    step: np.ndarray,
    slip: float,
) -> tuple[float, Predictor] | None:
    """How much of a step to take, if any helps. The whole step comes first, since only it lands on exact zeros.

    A rough `change` lowers the loss by `slip` more than the step itself would.
    """
    if not np.isfinite(change).all():
        return None
    change, shift = compensate(change)
    length, charge = 1.0, cost(step) + slip
    promised = min(0.0, charge - np.dot(origin.residual, change))
    while length > _SHORTEST_STEP:
        trial = fixed.at(origin.eta + length * change, origin.gamma + length * shift)
        rise = trial.loss - origin.loss + (charge if length == 1 else cost(length * step) + length * slip)
        if rise <= _SUFFICIENT_DECREASE * length * promised + origin.rounding:
            return length, trial
        length *= max(0.1, -length * promised / (2 * (rise - length * promised)))
    return None


def fit_jointly(training: Training, variants: np.ndarray, neighbours: Neighbours) -> Solution:
    """Given variants together, under a ridge just strong enough for duplicates and for separated classes.

    They are members of `neighbours`, in any order. Those that are constant in this fit are left out.
    """
    variants = np.unique(variants[training.deviations[variants] > 0])
    problem = Problem(training, 0.0, 1.0, np.broadcast_to(1.0, training.matrix.n_variants))
    start = Estimate(variants, np.zeros(len(variants)), training.null.gamma)
    return descend(problem, JOINT_RIDGE * training.family.scale, start, neighbours, _JOINT_TOLERANCE)


class WorkingPenalty:
    """A problem's penalty at `lam` on k `variants`, which hold whole groups.

    Near zero it weighs |β| by `l1` and β² / 2 by `l2`. `unit` is that of each optimality condition.
    """

    def __init__(self, problem: Problem, variants: np.ndarray, lam: float) -> None:
        self.penalty, self.scales = problem.penalty, problem.scales(variants)
        (self.l1, self.l2), self.unit = problem.penalties(variants, lam), lam * self.scales
        levels, bend = self.l1 / self.scales, problem.training.bend
        self._to_sizes = np.divide(bend * self.scales, levels, out=np.zeros(len(levels)), where=levels > 0)
        self._worth, self.labels = levels**2 / bend, problem.labels_of(variants)
        self.groups: tuple[np.ndarray, np.ndarray] | None = None
        if self.labels is not None:
            counts = np.bincount(self.labels)
            self._worth /= counts[self.labels]
            members = np.argsort(self.labels, kind="stable")
            self.groups = members[counts[self.labels[members]] > 1], np.append(0, counts[counts > 1].cumsum())

    def _sizes(self, beta: np.ndarray) -> np.ndarray:
        return group_norms(beta * self._to_sizes, self.labels)

    def tangent(self, beta: np.ndarray) -> np.ndarray:
        """The `l1` of the linear penalty that touches this one at `beta`, and lies above it elsewhere."""
        return self.l1 if self.penalty.is_linear else self.l1 * self.penalty.slope(self._sizes(beta))

    def change(self, beta: np.ndarray, step: np.ndarray) -> float:
        costs = self.penalty.cost(self._sizes(beta + step)) - self.penalty.cost(self._sizes(beta))
        return self._worth @ costs + self.l2 @ (step * (beta + step / 2))

    def violation(self, gradient: np.ndarray, beta: np.ndarray) -> float:
        """The most that an optimality condition is off, in its `unit`. `gradient` is Xᵀ(residual)."""
        l1 = self.tangent(beta)
        if self.labels is not None:
            # A group holds each variant back by that one's share of its effect or, if it has none, of its pull.
            parts = np.where(self._sizes(beta) > 0, beta * self.scales, gradient / self.scales)
            norms = group_norms(parts, self.labels)
            l1 = l1 * np.divide(np.abs(parts), norms, out=np.ones(len(l1)), where=norms > 0)
        return kernels.worst_violation(gradient, beta, l1, self.l2, self.unit)


class QuadraticModel:
    """The Hessian: `roots` on either side of correlation `blocks` plus low-rank updates from `memory` steps."""

    def __init__(
        self, penalty: WorkingPenalty, blocks: tuple[np.ndarray, np.ndarray], roots: np.ndarray, memory: int
    ) -> None:
        self.penalty, self.blocks, count = penalty, blocks, len(roots)
        self.terms = np.array([roots, penalty.l1, penalty.l2, penalty.unit])
        self.low_rank = np.zeros((count, 2 * memory), np.float32)
        self.steps = np.empty((count, memory), np.float32)
        self.last, self.size = np.empty((2, count)), 0

    def propose(self, gradient: np.ndarray, beta: np.ndarray, tolerance: float, rounds: int) -> np.ndarray:
        """The step to a minimum of the model. A curved penalty is replaced by its tangent up to `rounds` times."""
        penalty, step = self.penalty, np.zeros(len(beta))
        model = (self.blocks, self.low_rank, 2 * self.size, self.terms, penalty.groups)
        for done in range(1 if penalty.penalty.is_linear else rounds):
            l1 = penalty.tangent(beta + step)
            if done and (np.abs(l1 - self.terms[1]) <= tolerance * penalty.unit).all():
                break
            self.terms[1] = l1
            kernels.minimise_model(*model, gradient, beta, tolerance, step, self.last)
        return step

    def learn(self, fall: np.ndarray) -> None:
        """Take in how far the gradient fell for each unit of the proposed step."""
        self.size += kernels.learn_step(self.low_rank, self.steps, self.size, self.last, fall / self.terms[0])


class RunningProducts:
    """X·beta and Xᵀ(residual) over a working set, as `beta` and the residual move.

    A rough product takes only what has changed, rounded to small integers. What the rounding leaves out joins the next
    change, so errors do not add up. `aim` chooses between the two kinds, if it `is_steered` by rough ones.
    """

    def __init__(self, matrix: Matrix, variants: np.ndarray, dtype: type, is_steered: bool) -> None:
        self.matrix, self.variants, self.columns = matrix, variants, matrix.gather(variants, dtype)
        self.rough, self.dtype = matrix.rough(variants) if is_steered else None, dtype
        self.is_exact, self._aims_exactly = True, True
        # How beta and the score X·beta have moved since they last agreed, and the part of beta that the score lacks.
        self._moved, self._owed = np.zeros((2, len(variants)))
        self._drift = np.zeros(matrix.n_samples)
        self._residual, self.latest = np.zeros(matrix.n_samples), np.zeros(len(variants))

    def start(self, beta: np.ndarray, offset: np.ndarray, known: Solution | None) -> np.ndarray:
        """(n,): `offset` + X·beta. If that is `known` with a gradient, the products go on roughly from there.

        The first exact product then replaces all of that score, since a path that continued its error would magnify it.
        """
        if self.rough is None or known is None or known.gradient is None:
            return offset + self.columns.dot(beta)
        self._residual, self.is_exact = known.predictor.residual, False
        self._moved[:], self._drift[:] = beta, known.predictor.eta - offset
        self.latest = look_up(self.variants, known.variants, known.gradient, np.nan)
        absent = np.isnan(self.latest)
        self.latest[absent] = self.matrix.gather(self.variants[absent], self.dtype).tdot(self._residual)
        return known.predictor.eta

    def aim(self, exactly: bool) -> None:
        self._aims_exactly = exactly or self.rough is None

    def change(self, step: np.ndarray) -> np.ndarray:
        """(n,): how the score would move with `step`."""
        if self.rough is None or self._aims_exactly:
            taken, change = step + self._owed, self.columns.dot(step + self._moved) - self._drift
        else:
            taken, change = self.rough.dot(step + self._owed)
        self._trial = step, step - taken, change
        return change

    def take(self, length: float) -> None:
        """That share of the last step was made."""
        self.is_exact = self._aims_exactly and (length == 1 or self.is_exact)
        if self.rough is not None:
            step, left_out, change = self._trial
            for total, part in ((self._moved, step), (self._owed, left_out), (self._drift, change)):
                total[:] = 0 if self.is_exact else total + length * part

    def gradient(self, residual: np.ndarray) -> np.ndarray:
        if self.rough is None or self._aims_exactly:
            self._residual, self.latest = residual, self.columns.tdot(residual)
        else:
            taken, change = self.rough.tdot(residual - self._residual)
            self._residual, self.latest = self._residual + taken, self.latest + change
        return self.latest
