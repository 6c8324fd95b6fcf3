"""Coordinate descent on a quadratic model of the loss. Nothing here touches the samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gwsel.kernels.jit import kernel

_MAX_SWEEPS = 40
_MAX_BLOCK_SWEEPS = 10
# Keeps a block positive definite despite rounding, also when it holds identical variants.
_SHRINK = 1 - 1e-5


@kernel
def spread_band(old: np.ndarray, old_at: np.ndarray, band: np.ndarray) -> None:
    """Fill `band[u, d]`, the product of members u and u + d, from the band before some members were added.

    `old_at` gives the old members' new places.
    """
    width = band.shape[1]
    for member in range(len(old)):
        for distance in range(min(width, len(old) - member)):
            apart = old_at[member + distance] - old_at[member]
            if apart >= width:
                break
            band[old_at[member], apart] = old[member, distance]


@kernel
def fill_band(
    products: np.ndarray, members: np.ndarray, first: int, new: np.ndarray, band: np.ndarray
) -> None:
    """Enter the `products` of some increasing `members` with those from `first` on.

    A pair of `new` (members,) is entered by its later one alone, so that threads may fill one band in any order.
    """
    width = band.shape[1]
    for index, member in enumerate(members):
        for other in range(max(first, member - width + 1), min(first + products.shape[1], member + width)):
            if other <= member or not new[other]:
                band[min(member, other), abs(member - other)] = products[index, other - first]


@kernel
def count_linked(band: np.ndarray, nearest: int, r2: float) -> int:
    """How many members reach `r2` with one that is at least `nearest` places further on."""
    count, squares = 0, band[:, 0].copy()
    for member in range(len(band)):
        is_linked = False
        for apart in range(nearest, min(band.shape[1], len(band) - member)):
            is_linked |= band[member, apart] ** 2 > r2 * squares[member] * squares[member + apart]
        count += is_linked
    return count


@kernel
def correlation_blocks(band: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut the members at `places` into runs that the band covers, where the cuts lose the least LD.

    Returns the runs' bounds (runs + 1,), and each member's correlations with its run, (k, longest run).
    """
    count, width, end = len(places), band.shape[1], 0
    inverse, lost, ends = np.empty(count, np.float32), np.zeros(count), np.empty(count, np.uint64)
    for member in range(count):
        inverse[member] = 1 / np.sqrt(band[places[member], 0])
        while end < count and places[end] - places[member] < width:
            end += 1
        ends[member] = end

    def correlation(left: int, right: int) -> np.float32:
        return band[places[left], np.uint64(places[right] - places[left])] * inverse[left] * inverse[right]

    # `cost[stop]` is the least loss up to a cut before `stop`, and `best` the cheapest cut within the band's reach.
    cost, previous, best, reach, cut = np.zeros(count + 1), np.zeros(count + 1, np.int64), 0, 0, 0.0
    for left in range(count):
        total = 0.0
        for right in range(np.uint64(left + 1), ends[left]):
            loss = float(correlation(left, right)) ** 4
            lost[right] += loss
            total += loss
        cut += total - lost[left]
        if ends[best] <= left:
            while ends[reach] <= left:
                reach += 1
            best = reach + int(np.argmin(cost[reach : left + 1]))
        elif cost[left] < cost[best]:
            best = left
        cost[left + 1], previous[left + 1] = cost[best] + max(cut, 0.0), best

    bounds, first, longest = np.empty(count + 1, np.int64), count, 0
    bounds[first] = count
    while bounds[first] > 0:
        bounds[first - 1] = previous[bounds[first]]
        longest = max(longest, bounds[first] - bounds[first - 1])
        first -= 1
    blocks = np.empty((count, longest), np.float32)
    for run in range(first, count):
        start, stop = bounds[run], bounds[run + 1]
        for left in range(start, stop):
            blocks[left, left - start] = 1
            for right in range(left + 1, stop):
                blocks[left, right - start] = blocks[right, left - start] = _SHRINK * correlation(left, right)
    return bounds[first:], blocks


@kernel
def worst_violation(
    gradient: np.ndarray, beta: np.ndarray, l1: np.ndarray, l2: np.ndarray, unit: np.ndarray
) -> float:
    """The most that an optimality condition is off, in multiples of `unit`. `gradient` is Xᵀ(residual)."""
    worst = 0.0
    for j in range(len(beta)):
        pull = gradient[j] - l2[j] * beta[j]
        off = abs(pull) - l1[j] if beta[j] == 0 else abs(pull - np.copysign(l1[j], beta[j]))
        if not off <= worst * unit[j]:
            worst = off / unit[j] if np.isfinite(off) else np.inf
    return worst


@kernel
def minimise_model(
    blocks: tuple[np.ndarray, np.ndarray],
    low_rank: np.ndarray,
    rank: int,
    terms: np.ndarray,
    groups: tuple[Any, np.ndarray] | None,
    gradient: np.ndarray,
    beta: np.ndarray,
    tolerance: float,
    step: np.ndarray,
    last: np.ndarray,
) -> None:
    """Move `step`, which is d, to the minimum of −gradientᵀd + dᵀRBRd / 2 + Σ l1·|b| + l2·b² / 2, where b = beta + d.

    `terms` (4, k) is R's diagonal, l1, l2, and the unit of each optimality condition. B is the
    `correlation_blocks` plus U·S·Uᵀ, where U is `rank` columns of `low_rank` and S alternates 1 and −1.
    `groups` are members, and the bounds that divide them: each group pays the norm of its l1·b, not their sum.
    A coordinate moves only while it is off by more than `tolerance` units. `last` (2, k) gets Rd and BRd.
    """
    bounds, correlations = blocks
    count, padded = len(beta), -(-rank // 16) * 16
    point, curvature, scaled = np.empty(count), np.empty(count), np.empty((count, 4))
    runs, alone = np.empty((count, 2), np.uint32), np.ones(count, np.bool_)
    # B times a vector is held as the blocks' part of it, and S·Uᵀ times it: of Rd, and of a trial direction.
    local, moved = np.zeros((2, count), np.float32), np.zeros((2, padded), np.float32)
    signs, direction = np.ones(padded, np.float32), np.empty(count)
    signs[1::2] = -1

    def add(vector: int, j: int, amount: float) -> None:
        change, first = np.float32(amount), np.uint64(runs[j, 0])
        for other in range(np.uint64(runs[j, 1])):
            local[vector, first + other] += change * correlations[j, other]
        for r in range(padded):
            moved[vector, r] += signs[r] * low_rank[j, r] * change

    def product(vector: int, j: int) -> np.float32:
        total = local[vector, j]
        for r in range(padded):
            total += low_rank[j, r] * moved[vector, r]
        return total

    def pull(j: int) -> float:
        return scaled[j, 0] - product(0, j) - scaled[j, 2] * point[j]

    def move(j: int, value: float) -> None:
        add(0, j, value - point[j])
        point[j] = value

    def move_alone(j: int) -> bool:
        force, l1 = pull(j), scaled[j, 1]
        if (abs(force) - l1 if point[j] == 0 else abs(force - np.copysign(l1, point[j]))) <= scaled[j, 3]:
            return False
        bend = curvature[j] + scaled[j, 2]
        target = force + bend * point[j]
        move(j, np.copysign(abs(target) - l1, target) / bend if abs(target) > l1 else 0.0)
        return True

    def move_group(group: Sequence[int], may_enter: bool) -> bool:
        """Turn the group's effects under a ridge that touches its penalty, and then find their best length."""
        norm, pressure, is_off = 0.0, 0.0, False
        for j in group:
            norm += (scaled[j, 1] * point[j]) ** 2
        if norm > 0:
            stiffness = 1 / np.sqrt(norm)
            for j in group:
                ridge = scaled[j, 1] ** 2 * stiffness
                force = pull(j) - ridge * point[j]
                if abs(force) > scaled[j, 3]:
                    move(j, point[j] + force / (curvature[j] + scaled[j, 2] + ridge))
                    is_off = True
                direction[j] = point[j]
        elif may_enter:
            for j in group:
                direction[j] = pull(j) / scaled[j, 1] ** 2
                pressure += (direction[j] * scaled[j, 1]) ** 2
            for j in group:
                is_off |= abs(direction[j]) * scaled[j, 1] ** 2 * (1 - pressure**-0.5) > scaled[j, 3]
        if not is_off:
            return False
        slope = cost = bend = 0.0
        for j in group:
            add(1, j, direction[j])
        for j in group:
            slope += pull(j) * direction[j]
            cost += (scaled[j, 1] * direction[j]) ** 2
            bend += (product(1, j) + scaled[j, 2] * direction[j]) * direction[j]
        length = max((norm > 0) + (slope - np.sqrt(cost)) / bend, 0.0) if bend > 0 else 1.0 * (norm > 0)
        moved[1] = 0
        for j in group:
            local[1, runs[j, 0] : runs[j, 0] + runs[j, 1]] = 0
            move(j, length * direction[j])
        return True

    for run in range(len(bounds) - 1):
        for j in range(bounds[run], bounds[run + 1]):
            runs[j, 0], runs[j, 1] = bounds[run], bounds[run + 1] - bounds[run]
    if groups is not None:
        for j in groups[0]:
            alone[j] = terms[1, j] == 0
    # In units of the tolerance, so that float32 has the range for any trait.
    size = tolerance * terms[3, 0] / terms[0, 0] if count else 1.0
    for j in range(count):
        root, total = terms[0, j], np.float32(1)
        for r in range(padded):
            total += signs[r] * low_rank[j, r] * low_rank[j, r]
        point[j], curvature[j] = (beta[j] + step[j]) * root / size, max(float(total), 1e-6)
        scaled[j, 0], scaled[j, 1] = gradient[j] / (root * size), terms[1, j] / (root * size)
        scaled[j, 2], scaled[j, 3] = terms[2, j] / root**2, tolerance * terms[3, j] / (root * size)
        if step[j] != 0:
            add(0, j, step[j] * root / size)
    everyone = True
    for _ in range(_MAX_SWEEPS):
        settled = True
        for run in range(len(bounds) - 1):
            for repeat in range(_MAX_BLOCK_SWEEPS):
                quiet = True
                for j in range(bounds[run], bounds[run + 1]):
                    if not alone[j] or (point[j] == 0 and (repeat or not everyone)):
                        continue
                    if move_alone(j):
                        quiet = settled = False
                if quiet:
                    break
        if groups is not None:
            members, cuts = groups
            for index in range(len(cuts) - 1):
                group = members[cuts[index] : cuts[index + 1]]
                if not alone[group[0]] and move_group(group, everyone):
                    settled = False
        if settled and everyone:
            break
        everyone = settled
    for j in range(count):
        step[j] = point[j] * size / terms[0, j] - beta[j]
        last[0, j], last[1, j] = step[j] * terms[0, j], product(0, j) * size


@kernel
def learn_step(
    low_rank: np.ndarray, steps: np.ndarray, known: int, last: np.ndarray, fall: np.ndarray
) -> bool:
    """Make the model of `minimise_model` true along its `last` step, for which the gradient fell by R·`fall`.

    This is BFGS on the part of the step that is conjugate to the `known` earlier `steps`, which leaves those
    true. It adds two columns to `low_rank`, unless that part is too small to be measured.
    """
    count, shares, falls, whole = len(fall), np.zeros(known), np.zeros(known), 0.0
    for j in range(count):
        whole += last[0, j] * fall[j]
        for r in range(known):
            shares[r] += last[0, j] * low_rank[j, 2 * r]
            # The same as `shares` if the loss is quadratic. If not, only this keeps the model positive definite.
            falls[r] += fall[j] * steps[j, r]
    actual = expected = 0.0
    for j in range(count):
        for r in range(known):
            last[0, j] -= shares[r] * steps[j, r]
            last[1, j] -= shares[r] * low_rank[j, 2 * r]
            fall[j] -= falls[r] * low_rank[j, 2 * r]
        actual += last[0, j] * fall[j]
        expected += last[0, j] * last[1, j]
    if not min(actual, expected) > 1e-4 * abs(whole):
        return False
    for j in range(count):
        steps[j, known] = last[0, j] / np.sqrt(actual)
        low_rank[j, 2 * known] = fall[j] / np.sqrt(actual)
        low_rank[j, 2 * known + 1] = last[1, j] / np.sqrt(expected)
    return True
