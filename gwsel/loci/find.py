"""From the tests of variants and their LD to loci, independent signals and credible sets."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gwsel.loci.error_control import passing_deviate
from gwsel.loci.finemapping.genome_wide import FineMap, fine_map
from gwsel.loci.finemapping.tables import sets_tables
from gwsel.loci.grouping import Shortlist, choose_leads
from gwsel.loci.signals import find_signals
from gwsel.loci.tables import Discoveries, assign_variants, loci_tables, spans
from gwsel.loci.tested import Tested
from gwsel.runtime.log import Stopwatch

# Signals are those at this false discovery rate, so that a stricter `--fdr` only moves the line.
_USUAL_FDR = 0.05


@dataclass(frozen=True)
class Loci:
    """The loci among m `tested` variants.

    table:      one row a locus, strongest first; LOCUS numbers them from 1.
    members:    one row for each candidate of a locus, and for each LD proxy, indexed by position among the m.
    assignment: (m,) each variant's row in `table`, or -1.
    threshold:  the |z| of a confident locus.
    mapped:     the fine-mapping of the confident loci, if there was one. `credible` and `pip` are its tables.
    """

    tested: Tested
    table: pd.DataFrame
    members: pd.DataFrame
    assignment: np.ndarray
    threshold: float
    mapped: FineMap | None = None
    credible: pd.DataFrame | None = None
    pip: pd.DataFrame | None = None

    @property
    def leads(self) -> np.ndarray:
        """The position of each locus's lead among the m."""
        return self.members.index[self.members.ROLE == "lead"].to_numpy()


def find_loci(
    tested: Tested,
    candidates: np.ndarray,
    fdr: float | None = None,
    level: float | None = 0.95,
    own: np.ndarray | None = None,
    stopwatch: Stopwatch | None = None,
) -> Loci:
    """Group the `candidates`, which are positions in `tested`, into loci, and fine-map the confident ones.

    With an `fdr`, the false discovery rate is controlled over loci, and all are reported. Without one, only those
    are whose lead is genome-wide significant given the stronger signals, and each spans its fine-mapped variants.
    Of those, the mask `own` (m,) may pick some by their leads: the others are then only conditioned on.
    Without a `level` there is no fine-mapping.
    """
    stopwatch = stopwatch or Stopwatch()
    with stopwatch("loci"):
        discoveries = _discover(tested, candidates, fdr)
        own = np.ones(len(tested.z), bool) if own is None else own
        table, members = loci_tables(tested, discoveries, own)
        assignment = assign_variants(tested.genome, members.index.to_numpy(), members.LOCUS.to_numpy() - 1)
        is_confident, leads = table.CONFIDENT.to_numpy() == 1, members.index[members.ROLE == "lead"]
        count = len(table) if fdr is not None else int(np.count_nonzero(is_confident & own[leads]))
        reported = (
            table[:count],
            members[count >= members.LOCUS],
            np.where(assignment < count, assignment, -1),
        )
        loci = Loci(tested, *reported, discoveries.threshold)
    with stopwatch("fine-mapping"):
        if level is None:
            return loci
        signals = members.index[is_confident[members.LOCUS - 1] & members.ROLE.isin(["lead", "signal"])]
        mapped = fine_map(tested, signals.to_numpy(), assignment + 1, level, count)
        credible, pip = sets_tables(mapped, tested.variants, tested.strength)
        if fdr is None:
            covered = np.concatenate([loci.members.index, np.flatnonzero(mapped.loci)])
            rows = np.concatenate([loci.members.LOCUS, pip.LOCUS]) - 1
            starts, ends = spans(tested, covered, rows, loci.leads)
            loci = replace(loci, table=loci.table.assign(START=starts, END=ends))
        return replace(loci, mapped=mapped, credible=credible, pip=pip)


def _discover(tested: Tested, candidates: np.ndarray, fdr: float | None) -> Discoveries:
    if not len(candidates):
        return Discoveries(candidates, candidates, [], candidates, tested.n_tests, fdr)
    shortlist = Shortlist.of(candidates, tested.genome, tested.blocks, tested.z)
    tested.matrix.hold(np.concatenate(shortlist.candidates))
    # No locus can pass with less than what passes when each candidate counts as one.
    least = passing_deviate(np.nan_to_num(tested.z[candidates]), tested.n_tests, fdr and max(fdr, _USUAL_FDR))
    found = find_signals(tested, shortlist.candidates, least)
    leads = choose_leads(tested, found, least)
    return Discoveries(shortlist.selected, shortlist.deputies, found, leads, tested.n_tests, fdr)
