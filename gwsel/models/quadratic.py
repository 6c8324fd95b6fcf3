"""The objective over a working set, without the samples: its penalty, and a quadratic model of its loss."""

import numpy as np

from gwsel.kernels import descent as kernels
from gwsel.models.problem import Problem, group_norms

_NO_GROUPS = (np.zeros(0, np.int64), np.zeros(1, np.int64))


class WorkingPenalty:
    """A problem's penalty at `lam` on k `variants`, which hold whole groups.

    Near zero it weighs |β| by `l1` and β² / 2 by `l2`. `unit` is that of each optimality condition.
    """

    def __init__(self, problem: Problem, variants: np.ndarray, lam: float) -> None:
        self.penalty, self.scales = problem.penalty, problem.scales(variants)
        (self.l1, self.l2), self.unit = problem.penalties(variants, lam), lam * self.scales
        levels, bend = self.l1 / self.scales, problem.training.bend
        self._to_sizes = np.divide(bend * self.scales, levels, out=np.zeros(len(levels)), where=levels > 0)
        self._worth, self.labels, self.groups = levels**2 / bend, problem.labels_of(variants), _NO_GROUPS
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
