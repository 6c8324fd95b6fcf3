"""New samples on a model's principal components."""

import logging

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.sample_ids import Ids, find_samples
from gwsel.runtime.options.score import MatchOptions
from gwsel.scoring.model import Model
from gwsel.scoring.sums import Addends
from gwsel.scoring.target import Target

log = logging.getLogger(__name__)

# With less of a component's loadings than this share, its noise would be over twenty times the usual.
_LEAST_SHARE = 0.05
# The projection of training samples is this close to a multiple of their own components.
_MOST_GROWTH, _MOST_DISTANCE = 3, 0.3


class TooFewMarkers(InputError):
    """The cohort lacks the variants that tell its ancestry."""


def project(model: Model, target: Target, options: MatchOptions) -> pd.DataFrame:
    """A column for each component, and a row for each kept sample.

    Where markers are absent, the components are those that best explain the others, so they do not shrink.
    """
    names, table = model.pc_names, model.loadings
    if table is None:
        return pd.DataFrame(index=range(len(target.kept)))
    matches = target.match(table, options)
    loadings, means, found = table[names].to_numpy(), 2 * table.FREQ.to_numpy(), matches.rows >= 0
    # General predictors have no variance that their means would tell, and a model needs all of them.
    weighted = loadings * (np.abs(means * (1 - means / 2))[:, None] if not found.all() else 1)
    whole, present = weighted.T @ loadings, weighted[found].T @ loadings[found]
    if (present.diagonal() < _LEAST_SHARE * whole.diagonal()).any():
        raise TooFewMarkers(
            f"{target.name} has {found.sum():,} of the {len(table):,} variants from which the model tells "
            "ancestry, and that is too few; its table of loadings lists them"
        )
    log.info("Ancestry from %s of the model's %s markers", f"{found.sum():,}", f"{len(table):,}")
    target.require_range(matches.rows[found], model.weights.has_alleles)
    zeros = np.zeros(found.sum())
    terms = [
        Addends(column, zeros, means[found], zeros, matches.swapped[found]) for column in loadings[found].T
    ]
    sums = target.sums(matches.counts[found], terms) - (means[found] @ loadings[found])[:, None]
    pcs = (whole @ np.linalg.solve(present, sums)).T
    if model.pcs is not None and not target.source.samples.attrs.get("numbered"):
        _restore_trained(
            pcs,
            model.pcs[names].to_numpy(),
            find_samples(Ids.of(model.pcs), Ids.of(target.source.samples))[target.kept],
        )
    return pd.DataFrame(pcs, columns=names)


def _restore_trained(pcs: np.ndarray, saved: np.ndarray, rows: np.ndarray) -> None:
    """The loadings are for new samples, so those at `rows` of the training set get back their own components.

    Another cohort may use the same IDs, but then it does not have the same components.
    """
    trained = rows >= 0
    projected, own = pcs[trained, 0], saved[rows[trained], 0]
    growth = np.clip(projected @ own / (own @ own or 1), 1, _MOST_GROWTH)
    if np.linalg.norm(projected - growth * own) < _MOST_DISTANCE * np.linalg.norm(projected):
        pcs[trained] = saved[rows[trained]]
