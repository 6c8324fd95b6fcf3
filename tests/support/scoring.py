"""A cohort with every kind of SNP, a model on it, and the same cohort as another chip would list it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tests.support.cohorts import random_copies, write_bed

COMPLEMENT = str.maketrans("ACGT", "TGCA")
PAIRS = [(a, b) for a in "ACGT" for b in "ACGT" if a != b]
ALLELES = ["EFFECT_ALLELE", "OTHER_ALLELE"]


def swap(variants, mask):
    variants = variants.copy()
    variants.loc[mask, ALLELES] = variants.loc[mask, ALLELES[::-1]].to_numpy()
    return variants


def flip(variants, mask):
    variants = variants.copy()
    for name in ALLELES:
        variants.loc[mask, name] = [a.translate(COMPLEMENT)[::-1] for a in variants.loc[mask, name]]
    return variants


@dataclass(frozen=True)
class Panel:
    copies: np.ndarray
    variants: pd.DataFrame

    @classmethod
    def random(cls, n=101, p=60, seed=0):
        effect, other = zip(*(PAIRS[j % len(PAIRS)] for j in range(p)), strict=True)
        variants = {
            "CHROM": [str(1 + 3 * j // p) for j in range(p)],
            "ID": [f"rs{j}" for j in range(p)],
            "POS": 1000 * np.arange(1, p + 1),
            "EFFECT_ALLELE": effect,
            "OTHER_ALLELE": other,
        }
        return cls(random_copies(n, p, seed), pd.DataFrame(variants))

    @property
    def ambiguous(self):
        return (
            self.variants.EFFECT_ALLELE.str.translate(COMPLEMENT) == self.variants.OTHER_ALLELE
        ).to_numpy()

    def weights(self, seed=0):
        beta = np.random.default_rng(seed).normal(size=len(self.variants))
        table = self.variants.assign(BETA=beta, FREQ=np.nanmean(self.copies, axis=0) / 2)
        return table[["ID", "EFFECT_ALLELE", "BETA", "OTHER_ALLELE", "CHROM", "POS", "FREQ"]]

    def expected(self, weights, absent=()):
        """The scores by plain NumPy; the index of `weights` gives each one's column."""
        copies = self.copies.copy()
        copies[:, list(absent)] = np.nan
        copies = copies[:, weights.index]
        return np.where(np.isnan(copies), 2 * weights.FREQ, copies) @ weights.BETA.to_numpy()

    def swapped(self, mask):
        return Panel(np.where(mask, 2 - self.copies, self.copies), swap(self.variants, mask))

    def flipped(self, mask):
        return replace(self, variants=flip(self.variants, mask))

    def take(self, order):
        return Panel(self.copies[:, order], self.variants.iloc[order].reset_index(drop=True))

    def assign(self, **columns):
        return replace(self, variants=self.variants.assign(**columns))

    def write(self, prefix, **properties):
        names = ("chromosome", "sid", "bp_position", "allele_1", "allele_2")
        columns = {name: self.variants[c].tolist() for name, c in zip(names, self.variants, strict=True)}
        return write_bed(prefix, self.copies, **columns, **properties)
