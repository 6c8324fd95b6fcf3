"""From the tests of variants and their LD to the tables of loci, their members and their credible sets."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gwsel.ld.genome import Genome
from gwsel.ld.linkage import find_proxies
from gwsel.ld.r2 import pair_r2
from gwsel.loci.discoveries import Discoveries, discover, locus_strength, q_values
from gwsel.loci.finemapping import FineMap, fine_map, sets_tables
from gwsel.loci.source import SAMPLES, Source
from gwsel.loci.tested import Tested
from gwsel.runtime.log import Stopwatch
from gwsel.stats import Z_95, normal_neg_log10_p

ROLES = np.array(["lead", "signal", "member", "proxy"], object)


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
    stopwatch: Stopwatch | None = None,
    source: Source = SAMPLES,
) -> Loci:
    """Group the `candidates`, which are positions in `tested`, into loci, and fine-map the confident ones.

    With an `fdr`, the false discovery rate is controlled over loci, and all are reported. Without one, a locus is
    reported if its lead is genome-wide significant given the stronger signals, and spans its fine-mapped variants.
    Without a `level` there is no fine-mapping.
    """
    stopwatch = stopwatch or Stopwatch()
    with stopwatch("loci"):
        tested = source.completed(tested)
        discoveries = discover(tested, candidates, fdr, source)
        table, members = _loci_tables(tested, discoveries)
        confident = members[members.LOCUS.isin(table.LOCUS[table.CONFIDENT == 1])]
        if fdr is None:
            table, members = table[table.CONFIDENT == 1], confident
        assignment = _assign_variants(tested.genome, members.index.to_numpy(), members.LOCUS.to_numpy() - 1)
        loci = Loci(tested, table, members, assignment, discoveries.threshold)
    with stopwatch("fine-mapping"):
        if level is None:
            return loci
        signals = confident.index[confident.ROLE.isin(["lead", "signal"])].to_numpy()
        mapped = fine_map(tested, signals, assignment + 1, level, source)
        credible, pip = sets_tables(mapped, tested.variants, tested.strength)
        if fdr is None:
            covered = np.concatenate([members.index, np.flatnonzero(mapped.loci)])
            starts, ends = _spans(tested, covered, np.concatenate([members.LOCUS, pip.LOCUS]) - 1, loci.leads)
            table = table.assign(START=starts, END=ends)
        return replace(loci, table=table, mapped=mapped, credible=credible, pip=pip)


def _loci_tables(tested: Tested, discoveries: Discoveries) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The loci, and their members indexed by position in `tested`."""
    candidates, leads = discoveries.joined("variants", np.int64), np.unique(discoveries.leads)
    strength = locus_strength(discoveries.strength, discoveries.leads)
    order = np.lexsort((tested.genome.ranks[candidates[leads]], -strength))
    rows = np.argsort(order)[np.searchsorted(leads, discoveries.leads)]
    leads, strength = leads[order], strength[order]
    q, is_lead = q_values(strength, discoveries.n_tests), discoveries.leads == np.arange(len(rows))
    confident = strength >= discoveries.threshold if discoveries.fdr is None else q <= discoveries.fdr
    is_signal = confident[rows] & (is_lead | (discoveries.strength >= discoveries.threshold))
    members = _members(tested, discoveries, rows, np.where(is_lead, 0, 2 - is_signal), is_signal)
    lead, locus = tested.variants.take(candidates[leads]), members["LOCUS"].to_numpy() - 1
    starts, ends = _spans(tested, members.index.to_numpy(), locus, candidates[leads])
    is_proxy = members["ROLE"].to_numpy(object) == "proxy"
    counted = np.where(is_lead | is_signal, discoveries.joined("explained"), 0)
    beta, error = members.loc[candidates[leads], ["JOINT_BETA", "JOINT_SE"]].to_numpy(np.float64).T
    table = {
        "CHROM": lead["CHROM"].array,
        "START": starts,
        "END": ends,
        "LEAD_ID": lead["ID"].array,
        "LEAD_POS": lead["POS"].array,
        "N_SELECTED": np.bincount(locus[~is_proxy], minlength=len(leads)),
        "CONFIDENT": confident.astype(np.int64),
        "Q_VALUE": q,
        "LOCUS": np.arange(1, len(leads) + 1),
        "CALIBRATED_NEG_LOG10_P": normal_neg_log10_p(strength),
        "EFFECT_ALLELE": lead["EFFECT_ALLELE"].array,
        "FREQ": lead["FREQ"].array,
        "JOINT_BETA": beta,
        "JOINT_SE": error,
        "VARIANCE_EXPLAINED": np.bincount(rows, counted, len(leads)).astype(np.float64),
        "N_SIGNALS": np.bincount(rows[is_signal], minlength=len(leads)),
        "N_PROXIES": np.bincount(locus[is_proxy], minlength=len(leads)),
        "JOINT_L95": beta - Z_95 * error,
        "JOINT_U95": beta + Z_95 * error,
        "JOINT_NEG_LOG10_P": normal_neg_log10_p(discoveries.joined("joint")[leads]),
    }
    return pd.DataFrame(table), members


def _members(
    tested: Tested, discoveries: Discoveries, rows: np.ndarray, roles: np.ndarray, is_signal: np.ndarray
) -> pd.DataFrame:
    """`rows`, `roles` and `is_signal` are the candidates'. Each locus's lead comes first, and its proxies last."""
    candidates, place = discoveries.joined("variants", np.int64), np.full(len(tested.z), -1)
    place[candidates] = np.arange(len(candidates))
    proxies = find_proxies(tested.matrix, tested.genome, candidates[is_signal], tested.linkage.reach)
    proxies = proxies[~np.isin(proxies["variant"], discoveries.selected)]
    variants = np.concatenate([discoveries.selected, proxies["variant"]])
    hosts = place[np.concatenate([discoveries.deputies, proxies["signal"]])]
    role = np.where(
        place[variants] == hosts, roles[hosts], 2 + (np.arange(len(hosts)) >= len(discoveries.selected))
    )
    order = np.lexsort((tested.genome.ranks[variants], role, rows[hosts]))
    variants, hosts, role = variants[order], hosts[order], role[order]
    has_test, per_copy = np.where(role < 2, 1, np.nan), tested.per_copy(variants)
    members = tested.variants.take(variants)[["CHROM", "POS", "ID", "EFFECT_ALLELE", "OTHER_ALLELE", "FREQ"]]
    members.insert(0, "LOCUS", rows[hosts] + 1)
    return members.set_axis(variants).assign(
        ROLE=ROLES[role],
        R2_LEAD=np.where(
            role == 0, 1, pair_r2(tested.matrix, variants, candidates[discoveries.leads[hosts]])
        ),
        JOINT_BETA=has_test * per_copy * discoveries.joined("beta")[hosts],
        JOINT_SE=has_test * per_copy * discoveries.joined("error")[hosts],
        CALIBRATED_NEG_LOG10_P=has_test * normal_neg_log10_p(discoveries.strength[hosts]),
    )


def _spans(tested: Tested, variants: np.ndarray, rows: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """(2, loci): the first and last known position on each lead's chromosome, or else the lead's own.

    Each of the `variants` is in the locus of its entry of `rows`.
    """
    positions, chromosomes = tested.variants["POS"].to_numpy(), tested.genome.chromosomes
    known = (positions[variants] > 0) & (chromosomes[variants] == chromosomes[leads][rows])
    starts, ends = np.full(len(leads), np.iinfo(np.int64).max), np.zeros(len(leads), np.int64)
    np.minimum.at(starts, rows[known], positions[variants[known]])
    np.maximum.at(ends, rows[known], positions[variants[known]])
    return np.where(ends > 0, (starts, ends), positions[leads])


def _assign_variants(genome: Genome, variants: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(p,): `rows` at `variants`, and at any located variant between two of one locus; elsewhere -1."""
    assignment = np.full(len(genome.order), -1)
    assignment[variants] = rows
    marks = genome.sorted(variants[genome.located[variants]])
    if len(marks) > 1:
        following = np.searchsorted(genome.ranks[marks], genome.ranks)
        before, after = marks[np.maximum(following - 1, 0)], marks[np.minimum(following, len(marks) - 1)]
        between = (before != after) & (assignment[before] == assignment[after]) & genome.located
        between &= (genome.chromosomes[before] == genome.chromosomes[after]) & (assignment < 0)
        assignment[between] = assignment[before[between]]
    return assignment
