#!/usr/bin/env python3
"""Write GWAS summary statistics and LD reference panels from a cohort of make_human.py.

    make_sumstats.py COHORT TRAIT OUT

OUT.clean.tsv   least squares on the training samples, with the covariates: one study, and no error
OUT.meta.tsv    what a consortium publishes: five studies that each lack a fifth of the variants, joined by inverse
                variance, with three digits, with each variant's N, and with the alleles of 0.3% of the variants the
                wrong way round
OUT.bare.tsv    the same without N and frequencies; the paper would give the largest N, which is printed
OUT.ref2000, OUT.ref500   PLINK 1 panels of the first held-out samples, who are in no study
Alleles are drawn afresh for each row, as to which is the effect allele. Needs numpy, pandas, scipy and bed-reader.
"""

import argparse

import numpy as np
import pandas as pd
from bed_reader import open_bed, to_bed
from scipy.stats import norm

STUDIES, LACKING, WRONG_ALLELES, CHUNK = 5, 0.2, 0.003, 2_000


def regress(counts, trait, covariates):
    """BETA, SE and the allele's frequency for each column of `counts`, with missing calls at the mean."""
    means = np.nanmean(counts, axis=0)
    basis = np.linalg.qr(covariates)[0].astype(np.float32)
    x, y = np.nan_to_num(counts - means), (trait - basis @ (basis.T @ trait)).astype(np.float32)
    squares = np.maximum(np.einsum("ij,ij->j", x, x) - ((basis.T @ x) ** 2).sum(axis=0), 1e-6).astype(float)
    beta = y @ x / squares
    return beta, np.sqrt((y @ y / squares - beta**2) / (len(y) - basis.shape[1] - 1)), means / 2


def table(rng, bed, beta, se, frequency, n, wrong):
    """Rows in GWAS-SSF's columns. In the `wrong` rows, the effect and the frequency belong to the other allele."""
    swapped = rng.random(len(beta)) < 0.5
    negated = swapped ^ wrong
    return pd.DataFrame(
        {
            "chromosome": bed.chromosome,
            "base_pair_location": bed.bp_position,
            "effect_allele": np.where(swapped, bed.allele_2, bed.allele_1),
            "other_allele": np.where(swapped, bed.allele_1, bed.allele_2),
            "beta": np.where(negated, -beta, beta),
            "standard_error": se,
            "effect_allele_frequency": np.where(negated, 1 - frequency, frequency),
            "p_value": 2 * norm.sf(np.abs(beta / se)),
            "variant_id": bed.sid,
            "n": n,
        }
    )[(n > 0) & (se < 10)]


def write_panel(bed, rows, prefix):
    of_variants = ("chromosome", "sid", "bp_position", "allele_1", "allele_2")
    properties = {name: bed.property_item(name) for name in of_variants} | {
        "fid": bed.fid[rows],
        "iid": bed.iid[rows],
    }
    properties["pheno"] = ["-9"] * len(rows)
    to_bed(f"{prefix}.bed", bed.read(np.s_[rows, :], dtype="int8"), properties)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("cohort", "trait", "out"):
        parser.add_argument(name)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    rng, bed = np.random.default_rng(args.seed), open_bed(f"{args.cohort}.bed", num_threads=1)
    trait = pd.read_table(f"{args.cohort}.pheno")[args.trait].to_numpy()
    covariates = pd.read_table(f"{args.cohort}.covar").iloc[:, 2:].assign(one=1).to_numpy(float)
    training = np.flatnonzero(~np.isnan(trait))
    groups = [training, *np.array_split(training, STUDIES)]

    found = np.empty((len(groups), 3, bed.sid_count))
    for start in range(0, bed.sid_count, CHUNK):
        counts = bed.read(np.s_[:, start : start + CHUNK], order="C")
        for k, rows in enumerate(groups):
            found[k, :, start : start + CHUNK] = regress(counts[rows], trait[rows], covariates[rows])

    everyone, right = np.full(bed.sid_count, len(training)), np.zeros(bed.sid_count, bool)
    table(rng, bed, *found[0], everyone, right).to_csv(
        f"{args.out}.clean.tsv", sep="\t", index=False, float_format="%.6g"
    )

    beta, se, frequency = found[1:].transpose(1, 0, 2)
    sizes = np.array([len(rows) for rows in groups[1:]])[:, None] * (rng.random(beta.shape) > LACKING)
    weights, n = (sizes > 0) / se**2 + 1e-12, sizes.sum(axis=0)
    joined = (
        np.average(beta, 0, weights),
        weights.sum(axis=0) ** -0.5,
        np.average(frequency, 0, sizes + 1e-12),
    )
    meta = table(rng, bed, *joined, n, rng.random(len(n)) < WRONG_ALLELES)
    meta.to_csv(f"{args.out}.meta.tsv", sep="\t", index=False, float_format="%.3g")
    bare = meta.drop(columns=["n", "effect_allele_frequency"])
    bare.to_csv(f"{args.out}.bare.tsv", sep="\t", index=False, float_format="%.3g")

    for size in (2000, 500):
        write_panel(bed, np.flatnonzero(np.isnan(trait))[:size], f"{args.out}.ref{size}")
    print(f"N {len(training)}")


if __name__ == "__main__":
    main()
