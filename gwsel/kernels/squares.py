"""Least squares along λ in one call: screen, solve and check, with the whole Gram matrix of the working set.

With that matrix a step needs no line search. It still only steers: a solution rests on products with its own
residual. Vectors cover the stored samples, as in `products.padded`.
"""

from typing import NamedTuple

import numpy as np

from gwsel.kernels import descent, newton, products, screening
from gwsel.kernels.jit import kernel

_MAX_ITERATIONS = 200
# A variant joins the working set from this share of its threshold, or of the strongest one's excess.
_NEAR, _OF_STRONGEST = 0.98, 0.8
# A pass is made if more than this share of the variants are suspects. A guess takes those that seem to have that share
# of their threshold.
_PASS_WORTH, _LIKELY = 0.2, 0.85
# The model is minimised until this share of the tolerance is left.
_INNER = 0.5
# The working set keeps so many members without an effect, and this share of the others.
_SPARE, _SPARE_SHARE = 64, 0.25
# In the Gram matrix, the covariates leave a variant at least this share of its variance.
_LEAST_LEFT = 1e-5


class Fit(NamedTuple):
    """The genotype rows, and the loss: `errors` are what the orthonormal `basis` (rank, n) leaves of the trait.

    `terms` (4, p) has each variant's `Training.norms` and, at λ = 1, its l1, its l2 and the unit of its condition.
    """

    encoding: int
    addresses: np.ndarray
    means: np.ndarray
    weights: np.ndarray
    inverse_weights: np.ndarray
    errors: np.ndarray
    basis: np.ndarray
    terms: np.ndarray


class Pool(NamedTuple):
    """The first `filled[0]` of `members` are the working set, in their order of entry.

    Beyond the covariates they have the standard deviations `roots`, and correlations. Those are in the `square` of
    `newton`, with the factor of the first `filled[1]` of `order`. `betas` (2, capacity) are the last two solutions.
    `vectors` and `products` are as in `models.gradients.Known`, and `lambdas` (3,) are those of the two solutions
    and of the last pass.
    """

    filled: np.ndarray
    members: np.ndarray
    loadings: np.ndarray
    roots: np.ndarray
    square: np.ndarray
    order: np.ndarray
    betas: np.ndarray
    lambdas: np.ndarray
    vectors: np.ndarray
    products: np.ndarray


@kernel
def _rows(fit: Fit, variants: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    addresses, means = np.empty(len(variants), np.int64), np.empty(len(variants))
    for place, variant in enumerate(variants):
        addresses[place], means[place] = fit.addresses[variant], fit.means[variant]
    return addresses, means


@kernel
def _tdot(fit: Fit, variants: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    addresses, means = _rows(fit, variants)
    return products.tdot(fit.encoding, addresses, means, vectors, np.int64(1))


@kernel
def admit(fit: Fit, pool: Pool, variants: np.ndarray) -> bool:
    """Add these to the working set, and say if there was room."""
    first, basis, weights, roots = pool.filled[0], fit.basis, fit.weights, pool.roots
    size, square, loadings = first + len(variants), pool.square, pool.loadings
    if size > len(pool.members):
        return False
    for start in range(first, size, products.GROUP):
        stop, pulled = min(start + products.GROUP, size), np.zeros((products.GROUP, len(weights)), np.float32)
        for new in range(start, stop):
            pool.members[new] = variant = variants[new - first]
            row, own = fit.addresses[variant : variant + 1], pulled[new - start]
            products.decode(fit.encoding, row, fit.means[variant:], pulled[new - start :])
            for i in range(len(own)):
                own[i] *= weights[i]
        for r in range(len(basis)):
            a = b = c = d = np.float32(0)
            for i in range(len(weights)):
                a, b = a + basis[r, i] * pulled[0, i], b + basis[r, i] * pulled[1, i]
                c, d = c + basis[r, i] * pulled[2, i], d + basis[r, i] * pulled[3, i]
            for new in range(start, stop):
                loadings[r, new] = (a, b, c, d)[new - start]
        gram = _tdot(fit, pool.members[:stop], pulled)
        for new in range(start, stop):
            left = gram[new - start]
            for r in range(len(basis)):
                loading, others = loadings[r, new], loadings[r]
                for old in range(new + 1):
                    left[old] -= loading * others[old]
            floor = _LEAST_LEFT * fit.terms[0, pool.members[new]] ** 2
            roots[new] = root = np.sqrt(max(left[new], 0) + floor)
            for old in range(new):
                square[old, new] = left[old] / (root * roots[old])
    pool.filled[0] = size
    return True


@kernel
def _retire(pool: Pool) -> None:
    """Take the members that have no effect out of the working set, if they are many enough to slow the others."""
    size, betas, square = pool.filled[0], pool.betas, pool.square
    stays = betas[1, :size] != 0
    for j in pool.order[: pool.filled[1]]:
        stays[j] = True
    kept = np.nonzero(stays)[0]
    if size - len(kept) <= min(_SPARE + _SPARE_SHARE * len(kept), len(pool.members) - size):
        return
    places = np.empty(size, np.int64)
    for new, old in enumerate(kept):
        places[old], pool.members[new], pool.roots[new] = new, pool.members[old], pool.roots[old]
        for rows in (betas[0], betas[1]):
            rows[new] = rows[old]
        for loadings in pool.loadings:
            loadings[new] = loadings[old]
        for later in range(new + 1, len(kept)):
            square[new, later] = square[old, kept[later]]
    for row in range(pool.filled[1]):
        pool.order[row] = places[pool.order[row]]
    betas[:, len(kept) :], pool.filled[0] = 0, len(kept)


@kernel
def _predict(fit: Fit, pool: Pool, beta: np.ndarray, shift: np.ndarray, added: np.ndarray) -> None:
    """What `beta` has `added` (1, n) to the null model once the covariates' effects have fallen by `shift`."""
    addresses, means = _rows(fit, pool.members[: len(beta)])
    added.fill(0)
    products.dot(fit.encoding, addresses, means, beta.reshape(1, len(beta)), added)
    for r in range(len(shift)):
        total = 0.0
        for j in range(len(beta)):
            total += pool.loadings[r, j] * beta[j]
        shift[r] = amount = np.float32(total)
        for i in range(added.shape[1]):
            added[0, i] -= amount * fit.basis[r, i]


@kernel
def _advance(pair: np.ndarray, shares: np.ndarray, addition: np.ndarray, moved: bool) -> None:
    new = screening.advance_pair(pair, shares, addition, moved)
    for i in range(len(addition)):
        pair[0, i], pair[1, i] = new[0, i], new[1, i]


@kernel
def _suspects(
    fit: Fit, pool: Pool, residual: np.ndarray, lam: float, may_guess: bool
) -> tuple[np.ndarray, bool]:
    """The variants outside the working set that cannot be proved to stay out, after a pass if they were many.

    If it `may_guess`, it takes the likeliest instead of making a pass. It says whether the others are proved.
    """
    norms, held, alone = fit.terms[0], pool.members[: pool.filled[0]], np.zeros(0, np.int32)
    for has_passed in (False, True):
        shares, remainder, distance, _ = screening.project(pool.vectors, residual, fit.inverse_weights)
        errors = (norms, distance, norms, 0.0)
        found = screening.screen(pool.products, shares, errors, fit.terms[1], lam, alone, held)
        if has_passed or len(found) <= _PASS_WORTH * len(norms):
            break
        if may_guess:
            errors = (norms, 0.0, norms, 0.0)
            found = screening.screen(pool.products, shares, errors, fit.terms[1], _LIKELY * lam, alone, held)
            return found, False
        sketch = products.tdot(fit.encoding, fit.addresses, fit.means, _single(remainder), np.int64(1))
        _advance(pool.vectors, shares, remainder, lam != pool.lambdas[2])
        _advance(pool.products, shares, sketch[0], lam != pool.lambdas[2])
        pool.lambdas[2] = lam
    return found, True


@kernel
def _single(vector: np.ndarray) -> np.ndarray:
    out = np.empty((1, len(vector)), np.float32)
    for i in range(len(vector)):
        out[0, i] = vector[i]
    return out


@kernel
def _entering(fit: Fit, suspects: np.ndarray, gradient: np.ndarray, lam: float) -> tuple[np.ndarray, float]:
    """The suspects that are to join the working set, and the most that any is off. Most of a flood are proxies."""
    worst, highest, count = 0.0, 0.0, 0
    for place, j in enumerate(suspects):
        worst = max(worst, (abs(gradient[place]) / lam - fit.terms[1, j]) / fit.terms[3, j])
        if fit.terms[1, j] > 0:
            highest = max(highest, abs(gradient[place]) / fit.terms[1, j])
    for place, j in enumerate(suspects):
        if abs(gradient[place]) >= max(_NEAR * lam, _OF_STRONGEST * highest) * fit.terms[1, j]:
            suspects[count], count = j, count + 1
    return suspects[:count], worst


@kernel
def solve(fit: Fit, pool: Pool, lam: float, tolerance: float, shift: np.ndarray, added: np.ndarray) -> float:
    """Move the pool on to the optimum at `lam` over all variants, and fill the arguments of `_predict` for it.

    Returns the most that a condition is off, or infinity if the pool is full or the solve does not converge.
    """
    _retire(pool)
    before, last, earlier, later = pool.betas[0], pool.betas[1], pool.lambdas[0], pool.lambdas[1]
    reach = min((later - lam) / (earlier - later), 1.0) if np.inf > earlier > later > lam else 0.0
    for j in range(pool.filled[0]):
        continued = last[j] + reach * (last[j] - before[j])
        before[j], last[j] = last[j], continued if continued * last[j] > 0 else 0.0
    pool.lambdas[0], pool.lambdas[1] = later, lam
    residual = np.empty(len(fit.errors))
    for iteration in range(_MAX_ITERATIONS):
        _predict(fit, pool, last[: pool.filled[0]], shift, added)
        for i in range(len(residual)):
            residual[i] = fit.weights[i] * (fit.errors[i] - added[0, i])
        suspects, is_proved = _suspects(fit, pool, residual, lam, reach > 0 and not iteration)
        vector = _single(residual)
        entering, outside = _entering(fit, suspects, _tdot(fit, suspects, vector)[0], lam)
        if (outside > tolerance or not iteration) and not admit(fit, pool, entering):
            break
        size = pool.filled[0]
        beta, gradient, terms = last[:size], _tdot(fit, pool.members[:size], vector)[0], np.empty((4, size))
        for j in range(size):
            terms[0, j] = pool.roots[j]
            for row in range(1, 4):
                terms[row, j] = lam * fit.terms[row, pool.members[j]]
        violation = max(descent.worst_violation(gradient, beta, terms[1], terms[2], terms[3]), outside)
        if violation <= tolerance and is_proved:
            return violation
        factor = pool.square, pool.order, pool.filled[1]
        pool.filled[1] = newton.minimise(*factor, terms, gradient, beta, _INNER * tolerance)
    return np.inf
