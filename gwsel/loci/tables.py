"""The tables of loci and of their members."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gwsel.ld.genome import Genome
from gwsel.ld.r2 import pair_r2
from gwsel.ld.windows import find_proxies
from gwsel.loci.error_control import locus_strength, passing_deviate, q_values
from gwsel.loci.signals import Signals
from gwsel.loci.tested import Tested
from gwsel.stats import Z_95, normal_neg_log10_p

ROLES = np.array(["lead", "signal", "member", "proxy"], object)


@dataclass(frozen=True)
class Discoveries:
    """Each `selected` variant is in the locus of its entry of `deputies`, which is a candidate.

    The candidates are the variants of `found`, laid end to end, and `leads` gives the position of each one's lead.
    """

    selected: np.ndarray
    deputies: np.ndarray
    found: list[Signals]
    leads: np.ndarray
    n_tests: int
    fdr: float | None

    def joined(self, name: str, dtype: type = np.float64) -> np.ndarray:
        """A field of `Signals`, over all candidates."""
        return np.concatenate([np.zeros(0, dtype), *(getattr(signals, name) for signals in self.found)])

    @cached_property
    def strength(self) -> np.ndarray:
        return self.joined("strength")

    @cached_property
    def threshold(self) -> float:
        """The `strength` of a confident locus."""
        return passing_deviate(locus_strength(self.strength, self.leads), self.n_tests, self.fdr)


def loci_tables(
    tested: Tested, discoveries: Discoveries, own: np.ndarray
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The loci, and their members indexed by position in `tested`. Loci whose lead is not `own` (m,) come last."""
    candidates, leads = discoveries.joined("variants", np.int64), np.unique(discoveries.leads)
    strength = locus_strength(discoveries.strength, discoveries.leads)
    order = np.lexsort((tested.genome.ranks[candidates[leads]], -strength, ~own[candidates[leads]]))
    rows = np.argsort(order)[np.searchsorted(leads, discoveries.leads)]
    leads, strength = leads[order], strength[order]
    q, is_lead = q_values(strength, discoveries.n_tests), discoveries.leads == np.arange(len(rows))
    confident = strength >= discoveries.threshold if discoveries.fdr is None else q <= discoveries.fdr
    is_signal = confident[rows] & (is_lead | (discoveries.strength >= discoveries.threshold))
    members = _members(tested, discoveries, rows, np.where(is_lead, 0, 2 - is_signal), is_signal)
    lead, locus = tested.variants.take(candidates[leads]), members["LOCUS"].to_numpy() - 1
    starts, ends = spans(tested, members.index.to_numpy(), locus, candidates[leads])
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


def spans(tested: Tested, variants: np.ndarray, rows: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """(2, loci): the first and last known position on each lead's chromosome, or else the lead's own.

    Each of the `variants` is in the locus of its entry of `rows`.
    """
    positions, chromosomes = tested.variants["POS"].to_numpy(), tested.genome.chromosomes
    known = (positions[variants] > 0) & (chromosomes[variants] == chromosomes[leads][rows])
    starts, ends = np.full(len(leads), np.iinfo(np.int64).max), np.zeros(len(leads), np.int64)
    np.minimum.at(starts, rows[known], positions[variants[known]])
    np.maximum.at(ends, rows[known], positions[variants[known]])
    return np.where(ends > 0, (starts, ends), positions[leads])


def assign_variants(genome: Genome, variants: np.ndarray, rows: np.ndarray) -> np.ndarray:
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
