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
from gwsel.ld.neighbours import Neighbours
from gwsel.models.fixed import Curvature, FixedEffects, Predictor
from gwsel.models.problem import Estimate, Problem, Solution, Training
from gwsel.models.quadratic import QuadraticModel, WorkingPenalty
from gwsel.models.running import RunningProducts

MAX_ITERATIONS = 20_000
# A model learns from this many steps and then starts afresh. A quadratic loss that is still not solved has
# nearly as many variants as samples, and gets a longer memory each time, up to this many numbers.
_MEMORY, _MOST_NUMBERS = 16, 1 << 18
_SUFFICIENT_DECREASE = 1e-2
_SHORTEST_STEP = 1e-12
# float32 products serve while the tolerance on a gradient is above this share of the trait's spread.
_FLOAT32_LIMIT = 3e-7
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
    nearby: Solution | None = None,
) -> Solution:
    """Minimise over the variants of `start` until no condition is off by more than `tolerance`·λ·s_j^k.

    A `nearby` solution, all of whose selected variants are among those, saves the first exact products.
    """
    training, variants, beta = problem.training, start.variants, start.beta
    fixed, family = training.fixed, training.family
    penalty = WorkingPenalty(problem, variants, lam)
    deviations = training.deviations[variants].astype(np.float64)
    # The smallest unit, for a variant of standard deviation 1: errors in the residual are measured by it.
    finest = (penalty.unit / deviations).min(initial=lam)
    precise = tolerance * finest < _FLOAT32_LIMIT * training.unit
    products = RunningProducts(training.matrix, variants, np.float64 if precise else np.float32)
    eta, moved = start.gamma @ fixed.basis, beta
    if nearby is not None and products.start_at(nearby):
        eta += nearby.predictor.eta - nearby.predictor.gamma @ fixed.basis
        moved = beta - nearby.beta_of(variants)
    predictor = fixed.at(eta + products.change(moved), start.gamma)
    products.take(1)
    curvature = fixed.curvature(predictor.eta)
    predictor = fixed.settle(predictor, tolerance * finest / 10, curvature)
    gradient = products.gradient(predictor.residual)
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
                roots = np.sqrt(
                    np.maximum(products.columns.tdot(curvature.weights, power=2), 1e-9 * deviations**2)
                )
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
        found = _search_line(fixed, curvature, predictor, change, partial(penalty.change, beta), step, slip)
        if found is None and age == 0 and length < 1:
            break
        if found is None:
            # Rounding has spoilt what the model learnt.
            age, length = 0, 0.0
            continue
        (length, predictor), age = found, (age + 1) % memory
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
    curvature: Curvature,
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
    change, shift = fixed.compensate(change, curvature)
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
