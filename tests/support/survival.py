"""Times to an event, and the Cox model's definitions in plain NumPy on the n × n matrix of risk sets."""

import numpy as np
import pandas as pd


def onsets(eta, seed=0, followed=1.0, ties=False):
    """Columns time and event, from proportional hazards with independent censoring."""
    rng = np.random.default_rng(seed + 2000)
    onset, end = rng.exponential(np.exp(-eta)), rng.uniform(0, 2 * followed, len(eta))
    time = np.minimum(onset, end)
    return pd.DataFrame({"time": time.round(1) if ties else time, "event": (onset < end).astype(float)})


def cox_keywords(table):
    ids = pd.Index(map(str, range(len(table))), name="IID")
    return {"pheno": table.set_axis(ids), "pheno_name": "time", "event_name": "event"}


def log_likelihood_and_residual(table, eta, weights):
    """Breslow's log partial likelihood, and its derivative by `eta`."""
    time, deaths = table.time.to_numpy(), weights * table.event.to_numpy()
    risks, dead = (time >= time[deaths > 0, None]) * weights * np.exp(eta), deaths[deaths > 0]
    totals = risks.sum(axis=1)
    return deaths @ eta - dead @ np.log(totals), deaths - dead / totals @ risks


def c_index(table, risk, weights=None):
    time, event = table.time.to_numpy(), table.event.to_numpy() > 0
    weights = np.ones(len(time)) if weights is None else weights
    first = event[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~event))
    pairs = first * np.outer(weights, weights)
    return (pairs * (np.sign(risk[:, None] - risk) + 1) / 2).sum() / pairs.sum()
