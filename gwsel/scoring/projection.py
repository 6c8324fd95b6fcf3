"""A cohort's place on a model's principal components."""

import logging

import numpy as np

from gwsel.errors import InputError
from gwsel.io.sample_ids import Ids, find_samples
from gwsel.runtime.options.score import MatchOptions
from gwsel.scoring.model import ScoringModel
from gwsel.scoring.sums import Addends, Gaps, Sum
from gwsel.scoring.target import Target

log = logging.getLogger(__name__)

# With less of a component's loadings than this share, its noise would be over twenty times the usual.
_LEAST_SHARE = 0.05
# A training sample's genotypes give its own components again to within this much. Fewer samples could by chance.
_MOST_DISTANCE, _FEWEST_TRAINED = 0.01, 3
_RIDGE = 1e-9


class TooFewMarkers(InputError):
    """The cohort lacks the variants that tell its ancestry."""


class Projection:
    """A model's loadings, matched with a cohort. `pcs` is ready once the target has added up the `sums`.

    Each sample gets the components that best explain the markers that it has, so they do not shrink.
    """

    def __init__(self, model: ScoringModel, target: Target, options: MatchOptions) -> None:
        table, n = model.loadings, len(target.kept)
        assert table is not None
        matches = target.match(table, options)
        loadings = table[model.pc_names].to_numpy()
        means = 2 * table.FREQ.to_numpy()
        found = matches.rows >= 0
        # General predictors have no variance that their means would tell, so a missing one stays at its mean.
        are_genotypes = model.weights.has_alleles or target.holds_genotypes
        weighted = loadings * (means * (1 - means / 2))[:, None] if are_genotypes else loadings
        self.target, self._whole = target, weighted.T @ loadings
        if not self._tells(weighted[found].T @ loadings[found]):
            raise TooFewMarkers(
                f"{target.name} has {found.sum():,} of the {len(table):,} variants from which the model tells "
                "ancestry, and that is too few; its table of loadings lists them"
            )
        log.info("Ancestry from %s of the model's %s markers", f"{found.sum():,}", f"{len(table):,}")
        target.require_range(matches.rows[found], model.weights.has_alleles)
        lacking = Sum.of_gaps(matches.counts, found, Gaps(loadings[:, :0], weighted, loadings), n)
        self._lacking, self.sums = lacking.total, [lacking] if are_genotypes else []
        self._products, zeros = np.tile(-(means[found] @ loadings[found])[:, None], n), np.zeros(found.sum())
        for column, total in zip(loadings[found].T, self._products, strict=True):
            terms = Addends(column, zeros, means[found], zeros, matches.swapped[found])
            self.sums.append(Sum(lacking.variants, terms, total))

    def _tells(self, present: np.ndarray) -> np.ndarray:
        return (np.diagonal(present, 0, -2, -1) >= _LEAST_SHARE * self._whole.diagonal()).all(axis=-1)

    def pcs(self, model: ScoringModel) -> np.ndarray:
        """(n, k), for any model with these loadings. A sample with too few of the markers has NaN."""
        whole, products = self._whole, self._products.T
        present = (1 + _RIDGE) * whole - self._lacking.reshape(-1, *whole.shape)
        told, pcs = self._tells(present), np.full(products.shape, np.nan)
        pcs[told] = np.linalg.solve(present[told], products[told, :, None])[:, :, 0] @ whole
        samples = self.target.source.samples
        if model.pcs is not None and not samples.attrs.get("numbered"):
            rows = find_samples(Ids.of(model.pcs), Ids.of(samples))[self.target.kept]
            named, own = np.flatnonzero(rows >= 0), model.pcs[model.pc_names].to_numpy()[rows[rows >= 0]]
            same = _are_trained(products[named], own)
            pcs[named[same]] = own[same]
        return pcs


def _are_trained(products: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Which samples with the IDs of training samples are those, and so get back their `own` components (m, k).

    The loadings are enlarged to suit new samples. So a training sample's `products` with them are its own components,
    each times a factor that all those samples share. Another cohort may have the same IDs, but not that.
    """
    if len(own) < _FEWEST_TRAINED:
        return np.zeros(len(own), bool)
    growth = np.median(products / np.where(own == 0, 1, own), axis=0).clip(1)
    agree = (np.abs(products / growth - own) < _MOST_DISTANCE).all(axis=1)
    return agree & (agree.sum() >= max(_FEWEST_TRAINED, len(own) / 2))


def project(model: ScoringModel, target: Target, options: MatchOptions) -> np.ndarray:
    """(kept samples, components)."""
    if model.loadings is None:
        return np.zeros((len(target.kept), 0))
    projection = Projection(model, target, options)
    target.add_up(projection.sums)
    return projection.pcs(model)
