"""The tables of loci and of their members."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gwsel.association.background import Background
from gwsel.association.marginal import table_of
from gwsel.cohort.model import Cohort
from gwsel.ld.genome import Genome
from gwsel.loci.error_control import locus_strength, passing_deviate, q_values
from gwsel.loci.members import find_proxies, r2_with_leads
from gwsel.loci.signals import Signals
from gwsel.models.problem import Estimate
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
    reach: int
    n_tests: int
    fdr: float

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
    cohort: Cohort, genome: Genome, estimate: Estimate, discoveries: Discoveries
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """OUT.loci.tsv, and OUT.members.tsv indexed by each variant's position in the cohort."""
    candidates, leads = discoveries.joined("variants", np.int64), np.unique(discoveries.leads)
    marginal = _plain_tests(cohort, candidates[leads])
    strength = locus_strength(discoveries.strength, discoveries.leads)
    order = np.lexsort((genome.ranks[candidates[leads]], -strength))
    leads, marginal, rows = (
        leads[order],
        marginal.take(order),
        np.argsort(order)[np.searchsorted(leads, discoveries.leads)],
    )
    q = q_values(strength[order], discoveries.n_tests)
    confident, is_lead = q <= discoveries.fdr, discoveries.leads == np.arange(len(rows))
    is_signal = confident[rows] & (is_lead | (discoveries.strength >= discoveries.threshold))
    members = _members(
        cohort, genome, estimate, discoveries, rows, np.where(is_lead, 0, 2 - is_signal), is_signal
    )
    lead, locus = cohort.variants.take(candidates[leads]), members["LOCUS"].to_numpy() - 1
    starts, ends = _spans(genome, members, candidates[leads], lead["POS"].to_numpy())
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
        "MARGINAL_P": marginal["P"].array,
        "NEG_LOG10_P": marginal["NEG_LOG10_P"].array,
        "CONFIDENT": confident.astype(np.int64),
        "Q_VALUE": q,
        "LOCUS": np.arange(1, len(leads) + 1),
        "CALIBRATED_NEG_LOG10_P": normal_neg_log10_p(strength[order]),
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


def _plain_tests(cohort: Cohort, variants: np.ndarray) -> pd.DataFrame:
    plain, chromosomes = Background.of_covariates(cohort), cohort.variants["CHROM"].take(variants)
    blocks = plain.blocks_of(cohort.chromosome_set.names(chromosomes))
    return table_of(*plain.test(cohort.matrix.take(variants), blocks))


def _members(
    cohort: Cohort,
    genome: Genome,
    estimate: Estimate,
    discoveries: Discoveries,
    rows: np.ndarray,
    roles: np.ndarray,
    is_signal: np.ndarray,
) -> pd.DataFrame:
    """`rows`, `roles` and `is_signal` are the candidates'. Each locus's lead comes first, and its proxies last."""
    candidates, place = discoveries.joined("variants", np.int64), np.full(len(genome.order), -1)
    place[candidates] = np.arange(len(candidates))
    proxies = find_proxies(cohort.matrix, genome, candidates[is_signal], discoveries.reach)
    proxies = proxies[~np.isin(proxies["variant"], discoveries.selected)]
    variants = np.concatenate([discoveries.selected, proxies["variant"]])
    hosts = place[np.concatenate([discoveries.deputies, proxies["signal"]])]
    role = np.where(
        place[variants] == hosts, roles[hosts], 2 + (np.arange(len(hosts)) >= len(discoveries.selected))
    )
    order = np.lexsort((genome.ranks[variants], role, rows[hosts]))
    variants, hosts, role = variants[order], hosts[order], role[order]
    beta, tested = np.zeros(len(place)), np.where(role < 2, 1, np.nan)
    beta[estimate.variants] = estimate.beta
    members = cohort.variants.take(variants)[["CHROM", "POS", "ID", "EFFECT_ALLELE", "OTHER_ALLELE", "FREQ"]]
    members.insert(0, "LOCUS", rows[hosts] + 1)
    return members.set_axis(variants).assign(
        ROLE=ROLES[role],
        R2_LEAD=r2_with_leads(cohort.matrix, variants, candidates[discoveries.leads[hosts]]),
        BETA=beta[variants] * cohort.per_copy(variants),
        JOINT_BETA=tested * cohort.per_copy(variants) * discoveries.joined("beta")[hosts],
        JOINT_SE=tested * cohort.per_copy(variants) * discoveries.joined("error")[hosts],
        CALIBRATED_NEG_LOG10_P=tested * normal_neg_log10_p(discoveries.strength[hosts]),
    )


def _spans(genome: Genome, members: pd.DataFrame, leads: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    """(2, loci): the first and last known position on the lead's chromosome, or else `fallback`."""
    positions, locus = members["POS"].to_numpy(), members["LOCUS"].to_numpy() - 1
    known = (positions > 0) & (genome.chromosomes[members.index] == genome.chromosomes[leads][locus])
    starts, ends = np.full(len(leads), np.iinfo(np.int64).max), np.zeros(len(leads), np.int64)
    np.minimum.at(starts, locus[known], positions[known])
    np.maximum.at(ends, locus[known], positions[known])
    return np.where(ends > 0, (starts, ends), fallback)
