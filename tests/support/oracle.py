"""The model of docs/model.md in plain NumPy, to check fits against."""

import numpy as np
import pandas as pd


def linked_copies(n, p, seed=0, missing=0.02):
    """(n, p) allele counts with LD between neighbours, and NaN for missing."""
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(2, n, p))
    for j in range(1, p):
        latent[..., j] = 0.85 * latent[..., j - 1] + np.sqrt(1 - 0.85**2) * latent[..., j]
    copies = (latent < rng.uniform(-1.3, 1.3, p)).sum(axis=0).astype(float)
    copies[rng.random((n, p)) < missing] = np.nan
    return copies


def imputed(copies):
    return np.where(np.isnan(copies), np.nanmean(copies, axis=0), copies)


def trait_of(copies, family="gaussian", seed=0, causal=8):
    rng = np.random.default_rng(seed + 1000)
    score = imputed(copies)[:, rng.choice(copies.shape[1], causal, replace=False)] @ rng.normal(size=causal)
    y = (score - score.mean()) / score.std() + rng.normal(size=len(score))
    return y if family == "gaussian" else (y > 0.5).astype(float)


def beta_of(result, names):
    """The weights over all of `names`, or over that many columns of an array."""
    names = map(str, range(names)) if isinstance(names, int) else names
    return result.weights.set_index("ID").BETA.reindex(list(names), fill_value=0.0).to_numpy()


def violation(x, y, z, beta, gamma, lam, family="gaussian", alpha=1.0, power=1.0, factors=1.0, weights=None):
    """The most that an optimality condition is off, in units of λ·s^k. `z` includes the intercept."""
    weights = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    eta = x @ beta + z @ gamma
    residual = weights * (y - (eta if family == "gaussian" else 1 / (1 + np.exp(-eta))))
    deviation = np.sqrt(weights @ (x - weights @ x) ** 2)
    varies = deviation > 1e-9
    scale, factors = deviation[varies] ** power, np.broadcast_to(factors, beta.shape)[varies]
    y_scale = np.sqrt(weights @ (y - weights @ y) ** 2) if family == "gaussian" else 1
    b = beta[varies] * scale
    pull = residual @ x[:, varies] / scale / lam - factors * (1 - alpha) * b / y_scale
    off = np.where(b != 0, np.abs(pull - factors * alpha * np.sign(b)), np.abs(pull) - factors * alpha)
    assert not beta[~varies].any()
    return max(off.max(), (np.abs(residual @ z) / np.sqrt(weights @ z**2).clip(1e-300)).max() / lam)


def result_violation(result, copies, y, covariates=None, **model):
    summary = result.summary
    z = np.column_stack([np.ones(len(y)), *([] if covariates is None else [covariates])])
    fitted = (
        beta_of(result, copies.shape[1]),
        result.fixed.BETA.to_numpy(),
        summary["lambda"],
        summary["family"],
    )
    return violation(imputed(copies), y, z, *fitted, summary["l1_ratio"], summary["scale_power"], **model)


def assert_same_model(one, other):
    """The same λ, the CV loss within 1e-4, and scores correlated above 0.9999."""
    np.testing.assert_allclose(one.summary["lambda"], other.summary["lambda"], rtol=1e-5)
    np.testing.assert_allclose(one.summary["cv_loss"], other.summary["cv_loss"], rtol=1e-4)
    both = pd.merge(one.oof, other.oof, on="IID")
    assert len(both) == len(one.oof) == len(other.oof)
    assert np.corrcoef(both.SCORE_x, both.SCORE_y)[0, 1] > 0.9999
