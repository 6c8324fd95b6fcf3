"""Regions with strong LD, and their posteriors in plain NumPy."""

from itertools import combinations

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp, softmax

from gwsel.association.marginal import NullModel
from gwsel.loci.credible import RegionMapper
from gwsel.stats import normal_deviate
from tests.support.cohorts import load


def haplotype_copies(n, p, seed=0, kept=0.985):
    """(n, p): each variant is its neighbour but on a few haplotypes, so that LD is strong and fades slowly."""
    rng = np.random.default_rng(seed)
    alleles = np.empty((p, 2, n), np.int8)
    alleles[0] = rng.random((2, n)) < 0.3
    for j in range(1, p):
        alleles[j] = np.where(rng.random((2, n)) < kept, alleles[j - 1], rng.random((2, n)) < 0.3)
    return alleles.sum(axis=1).T.astype(float)


def standardised(values):
    centred = values - values.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=0)


def trait_with(copies, deviates, seed=0):
    """Normal errors, and the effects {variant: the z that it would have alone}."""
    noise = np.random.default_rng(seed + 500).normal(size=len(copies))
    return standardised(copies)[:, list(deviates)] @ list(deviates.values()) + noise


def regions_of(copies, y, signals=None, **keywords):
    cohort = load(copies, pheno=y, mac=1, **keywords)
    null = NullModel.of(cohort, None)
    z = normal_deviate(null.test(cohort.matrix)[2])
    return RegionMapper(cohort.matrix, null.adjustment, z, np.array(signals or [np.nanargmax(z)]))


def mapping_of(copies, y, odds=1e-3, **keywords):
    return regions_of(copies, y, **keywords).map(np.arange(copies.shape[1]), odds, 0.95)


def plain_susie(copies, y, n_effects):
    """The inclusion probabilities of Wang et al.'s iterative Bayesian stepwise selection, as they describe it."""
    x, y = standardised(copies), y - y.mean()
    shares, means = np.zeros((2, n_effects, x.shape[1]))
    squares, noise = np.zeros(n_effects), y.var()
    for _ in range(20):
        for effect in range(n_effects):
            sizes = x.T @ (y - x @ (means.sum(axis=0) - means[effect]))

            def log_factors(log_prior, sizes=sizes, noise=noise):
                ratio = np.exp(log_prior) / noise
                return (sizes**2 / noise * ratio / (1 + ratio) - np.log1p(ratio)) / 2

            best = minimize_scalar(lambda each: -logsumexp(log_factors(each)), bounds=(-10, 15)).x
            shrink = 1 / (1 + noise * np.exp(-best))
            shares[effect] = softmax(log_factors(best))
            means[effect] = shares[effect] * shrink * sizes
            squares[effect] = shares[effect] @ ((shrink * sizes) ** 2 + shrink * noise)
        left = y - x @ means.sum(axis=0)
        noise = (left @ left - ((x @ means.T) ** 2).sum() + squares.sum()) / len(y)
    return 1 - np.prod(1 - shares, axis=0)


def enumerated(copies, y, size, variance):
    """The inclusion probabilities over all sets of `size` variants, whose z have this prior `variance`."""
    x, y = standardised(copies), standardised(y)
    subsets = np.array(list(combinations(range(x.shape[1]), size)))
    precisions = (x.T @ x)[subsets[:, :, None], subsets[:, None]] + np.eye(size) / variance
    scores = (x.T @ y)[subsets]
    explained = np.vecdot(scores, np.linalg.solve(precisions, scores[..., None])[..., 0])
    posterior = softmax(-(len(y) * np.log1p(-explained) + np.linalg.slogdet(precisions)[1]) / 2)
    return np.bincount(subsets.ravel(), np.repeat(posterior, size))
