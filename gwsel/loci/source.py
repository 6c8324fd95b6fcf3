"""What lies behind the tests, so that one variant can be judged given others."""

import numpy as np

from gwsel.loci.credible import RegionMapper
from gwsel.loci.signals import Signals, find_signals
from gwsel.loci.tested import Tested


class Source:
    """The samples themselves. `loci/from_gwas.py` has the other kind."""

    def signals(self, tested: Tested, candidates: list[np.ndarray], least: float) -> list[Signals]:
        return find_signals(tested, candidates, least)

    def mapper(self, tested: Tested, variants: np.ndarray, signals: np.ndarray) -> RegionMapper:
        """For some `variants` of one block. The `signals` are positions among them."""
        adjustment = tested.background.null(tested.blocks[variants[0]]).whole
        return RegionMapper(tested.matrix.take(variants), adjustment, tested.z[variants], signals)


SAMPLES = Source()
