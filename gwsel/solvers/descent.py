"""The solver of one fit at one λ, over a working set.

Each iteration runs coordinate descent on a quadratic model of the loss, and then touches the samples
twice: Xd for the step and Xᵀr for the new gradient. The model starts as the LD within runs of neighbouring
variants, which is what slows plain coordinate descent, and learns the rest from each step (BFGS).
"""

import numpy as np

from gwsel.errors import ConvergenceError
from gwsel.kernels import descent as kernels
from gwsel.solvers.fixed import Curvature, FixedEffects, Predictor
from gwsel.solvers.neighbours import Neighbours
from gwsel.solvers.problem import Estimate, Problem, Solution

MAX_ITERATIONS = 20_000
# A model learns from this many steps and then starts afresh. A quadratic loss that is still not solved has
# nearly as many variants as samples, and gets a longer memory each time, up to this many numbers.
_MEMORY, _MOST_NUMBERS = 16, 1 << 18
_SUFFICIENT_DECREASE = 1e-2
_SHORTEST_STEP = 1e-12
# float32 products serve while the tolerance on a gradient is above this share of the trait's spread.
_FLOAT32_LIMIT = 3e-7


class QuadraticModel:
    """The Hessian over a working set: roots on either side of correlation blocks plus low-rank updates.

    `terms` are each variant's root, its two penalties and the unit of its optimality condition.
    """

    def __init__(self, blocks: tuple[np.ndarray, np.ndarray], memory: int, *terms: np.ndarray) -> None:
        self.blocks, self.terms, count = blocks, np.array(terms), len(terms[0])
        self.low_rank, self.steps = (
            np.zeros((count, 2 * memory), np.float32),
            np.empty((count, memory), np.float32),
        )
        self.last, self.size = np.empty((2, count)), 0

    def propose(self, gradient: np.ndarray, beta: np.ndarray, tolerance: float) -> np.ndarray:
        """The step to the model's minimum."""
        model = (self.blocks, self.low_rank, 2 * self.size, self.terms)
        return kernels.minimise_model(*model, gradient, beta, tolerance, self.last)

    def learn(self, fall: np.ndarray) -> None:
        """Take in how far the gradient fell for each unit of the proposed step."""
        self.size += kernels.learn_step(self.low_rank, self.steps, self.size, self.last, fall / self.terms[0])


def descend(
    problem: Problem, lam: float, start: Estimate, neighbours: Neighbours, tolerance: float
) -> Solution:
    """Minimise over the variants of `start` until no condition is off by more than `tolerance`·λ·s_j^k."""
    training, variants, beta = problem.training, start.variants, start.beta
    fixed, family = training.fixed, training.family
    penalties, unit = problem.penalties(variants, lam), lam * problem.scales(variants)
    deviations = training.deviations[variants].astype(np.float64)
    # The smallest unit, for a variant of standard deviation 1: errors in the residual are measured by it.
    finest = (unit / deviations).min(initial=lam)
    precise = tolerance * finest < _FLOAT32_LIMIT * training.unit
    columns = training.matrix.gather(variants, np.float64 if precise else np.float32)

    predictor = fixed.at(columns.dot(beta) + start.gamma @ fixed.basis, start.gamma)
    curvature = fixed.curvature(predictor.eta)
    predictor = fixed.settle(predictor, tolerance * finest / 10, curvature)
    gradient = columns.tdot(predictor.residual)
    age, memory = 0, _MEMORY
    for iteration in range(MAX_ITERATIONS):
        violation = kernels.worst_violation(gradient, beta, *penalties, unit)
        if violation <= tolerance:
            # A variant's gradient about its own mean is the raw one only if the intercept is exact.
            predictor = fixed.settle(predictor, tolerance * finest / 1000, curvature)
            return Solution(lam, variants, beta, predictor, violation, iteration)
        if age == 0:
            roots = deviations
            if not family.is_quadratic:
                curvature = fixed.curvature(predictor.eta) if iteration else curvature
                roots = np.sqrt(np.maximum(columns.tdot(curvature.weights, power=2), 1e-9 * deviations**2))
            elif iteration and 2 * memory <= min(len(beta), _MOST_NUMBERS // len(beta)):
                memory *= 2
            model = QuadraticModel(neighbours.blocks(variants), memory, roots, *penalties, unit)
        step = model.propose(gradient, beta, max(0.3 * tolerance, 0.02 * violation))
        found = _search_line(fixed, curvature, predictor, columns.dot(step), (beta, step, *penalties))
        if found is None and age == 0:
            break
        if found is None:
            # Rounding has spoilt what the model learnt.
            age = 0
            continue
        (length, predictor), age = found, (age + 1) % memory
        predictor = fixed.settle(predictor, violation * finest / 30, curvature)
        beta, before, gradient = beta + length * step, gradient, columns.tdot(predictor.residual)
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
    move: tuple[np.ndarray, ...],
) -> tuple[float, Predictor] | None:
    """How much of a step to take, if any helps. The whole step comes first, since only it lands on exact zeros."""
    beta, step, l1, l2 = move
    if not np.isfinite(change).all():
        return None
    change, shift = fixed.compensate(change, curvature)
    promised = min(0.0, kernels.penalty_change(beta, step, l1, l2) - origin.residual @ change)
    length = 1.0
    while length > _SHORTEST_STEP:
        trial = fixed.at(origin.eta + length * change, origin.gamma + length * shift)
        rise = trial.loss - origin.loss + kernels.penalty_change(beta, length * step, l1, l2)
        if rise <= _SUFFICIENT_DECREASE * length * promised + origin.rounding:
            return length, trial
        length *= max(0.1, -length * promised / (2 * (rise - length * promised)))
    return None
