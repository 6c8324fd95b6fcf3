"""What lies behind the tests, so that one variant can be judged given others."""

from dataclasses import replace

import numpy as np

from gwsel.genotypes.encoded import EncodedMatrix
from gwsel.genotypes.matrix import Matrix
from gwsel.ld.filling import filled, worth_filling
from gwsel.loci.credible import RegionMapper
from gwsel.loci.signals import Signals, find_signals
from gwsel.loci.tested import Tested
from gwsel.stats import normal_deviate


class Source:
    """The samples themselves. `loci/from_gwas.py` has the other kind."""

    def completed(self, tested: Tested) -> Tested:
        """With the missing calls near strong signals filled in. The tests stay those of the called samples."""
        matrix, order = tested.matrix, tested.genome.order
        if not (isinstance(matrix, EncodedMatrix) and matrix.n_missing.any()):
            return tested
        variants = worth_filling(matrix, order[np.argsort(tested.blocks[order], kind="stable")], tested.z)

        def squares(own: Matrix) -> np.ndarray:
            found, blocks = np.empty(len(variants)), tested.blocks[variants]
            for block in np.unique(blocks):
                places = np.flatnonzero(blocks == block)
                scores = tested.background.null(block).adjustment.scores(own.take(places))
                found[places] = scores.score**2 / scores.information
            return found

        if not len(variants):
            return tested
        return replace(tested, matrix=filled(matrix, variants, squares), filled=variants)

    def signals(self, tested: Tested, candidates: list[np.ndarray], least: float) -> list[Signals]:
        return find_signals(tested, candidates, least)

    def mapper(self, tested: Tested, variants: np.ndarray, signals: np.ndarray) -> RegionMapper:
        """For some `variants` of one block. The `signals` are positions among them."""
        null = tested.background.null(tested.blocks[variants[0]])
        matrix = tested.matrix.take(variants)
        z = tested.z[variants]
        if len(own := np.flatnonzero(np.isin(variants, tested.filled))) and isinstance(matrix, EncodedMatrix):
            # Rivals for one effect must be tested in the same samples.
            z[own] = normal_deviate(null.test(replace(matrix.take(own), n_missing=0 * own), refits=False)[2])
        return RegionMapper(matrix, null.whole, z, signals)


SAMPLES = Source()
