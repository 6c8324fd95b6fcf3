"""Coordinate descent on a quadratic model of the loss. Nothing here touches the samples."""

import numpy as np

from gwsel.kernels.jit import kernel

_MAX_SWEEPS = 40
_MAX_BLOCK_SWEEPS = 10
# Keeps a block positive definite despite rounding, also when it holds identical variants.
_SHRINK = 1 - 1e-5


@kernel
def merge_band(
    old: np.ndarray, old_at: np.ndarray, windows: np.ndarray, products: np.ndarray, band: np.ndarray
) -> None:
    """Fill `band[u, d]`, the product of members u and u + d, from the band before some members were added.

    `old_at` gives the old members' new places. `windows` and `products` are those of the new members.
    """
    width = band.shape[1]
    for member in range(len(old)):
        for distance in range(min(width, len(old) - member)):
            apart = old_at[member + distance] - old_at[member]
            if apart >= width:
                break
            band[old_at[member], apart] = old[member, distance]
    for index in range(len(windows)):
        member, start, stop = windows[index, 0], windows[index, 1], windows[index, 2]
        for other in range(start, stop):
            band[min(member, other), abs(member - other)] = products[index, other - start]


@kernel
def correlation_blocks(band: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut the members at `places` into runs that the band covers, where the cuts lose the least LD.

    Returns the runs' bounds (runs + 1,), and each member's correlations with its run, (k, longest run).
    """
    count, width = len(places), band.shape[1]
    inverse = np.empty(count)
    for member in range(count):
        inverse[member] = 1 / np.sqrt(band[places[member], 0])
    lost = np.zeros(count + 2)
    for left in range(count):
        for right in range(left + 1, count):
            apart = places[right] - places[left]
            if apart >= width:
                break
            square = (band[places[left], apart] * inverse[left] * inverse[right]) ** 2
            lost[left + 1] += square * square
            lost[right + 1] -= square * square
    cost, previous = np.zeros(count + 1), np.zeros(count + 1, np.int64)
    cut = 0.0
    for stop in range(1, count + 1):
        cut += lost[stop]
        best = stop - 1
        for start in range(stop - 2, -1, -1):
            if places[stop - 1] - places[start] >= width:
                break
            if cost[start] <= cost[best]:
                best = start
        cost[stop], previous[stop] = cost[best] + max(cut, 0.0), best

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
                product = band[places[left], places[right] - places[left]]
                correlation = _SHRINK * product * inverse[left] * inverse[right]
                blocks[left, right - start] = blocks[right, left - start] = correlation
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
def penalty_change(beta: np.ndarray, step: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> float:
    change = 0.0
    for j in range(len(beta)):
        change += l1[j] * (abs(beta[j] + step[j]) - abs(beta[j])) + l2[j] * step[j] * (beta[j] + step[j] / 2)
    return change


@kernel
def minimise_model(
    model: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    gradient: np.ndarray,
    start: np.ndarray,
    l1: np.ndarray,
    l2: np.ndarray,
    tolerance: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise −gradientᵀd + dᵀBd / 2 + Σ l1·|b| + l2·b² / 2 over b = start + d. Returns b and Bd.

    `model` is B: the bounds and blocks of `correlation_blocks`, plus U·diag(signs)·Uᵀ for U (k, rank).
    A coordinate moves only while its condition is off by more than its `tolerance`.
    """
    bounds, blocks, low_rank, signs = model
    count, rank = len(start), len(signs)
    point, curvature, moved = start.copy(), np.empty(count), np.zeros(rank)
    local = np.zeros(count, np.float32)
    for j in range(count):
        total = 1.0
        for r in range(rank):
            total += signs[r] * low_rank[j, r] ** 2
        curvature[j] = max(total, 1e-9)
    for _ in range(_MAX_SWEEPS):
        settled = True
        for run in range(len(bounds) - 1):
            first, size = bounds[run], bounds[run + 1] - bounds[run]
            inside = local[first : first + size]
            for _ in range(_MAX_BLOCK_SWEEPS):
                quiet = True
                for j in range(first, first + size):
                    pull = gradient[j] - local[j] - l2[j] * point[j]
                    for r in range(rank):
                        pull -= low_rank[j, r] * moved[r]
                    off = abs(pull) - l1[j] if point[j] == 0 else abs(pull - np.copysign(l1[j], point[j]))
                    if off <= tolerance[j]:
                        continue
                    quiet = settled = False
                    bend = curvature[j] + l2[j]
                    target = pull + bend * point[j]
                    value = np.copysign(abs(target) - l1[j], target) / bend if abs(target) > l1[j] else 0.0
                    change, point[j] = value - point[j], value
                    for other in range(size):
                        inside[other] += np.float32(change) * blocks[j, other]
                    for r in range(rank):
                        moved[r] += signs[r] * low_rank[j, r] * change
                if quiet:
                    break
        if settled:
            break
    product = np.empty(count)
    for j in range(count):
        total = float(local[j])
        for r in range(rank):
            total += low_rank[j, r] * moved[r]
        product[j] = total
    return point, product
