#!/usr/bin/env python3
"""Judge results on a cohort of make_human.py against its truth. Prints `name value` pairs on one line.

    judge.py accuracy COHORT TRAIT WEIGHTS   ID, effect allele and weight in the first three columns, under a header
    judge.py scan     COHORT TRAIT TABLE     columns ID and P
    judge.py loci     COHORT TRAIT TABLE     OUT.loci.tsv
    judge.py sets     COHORT TRAIT TABLE     OUT.credible.tsv: columns SET, ID and PIP

accuracy: the score's squared correlation with the true genetic value, in the held-out samples.
scan:     the 1 Mb blocks with a variant at 5e-8, with and without a causal variant, and the mean χ² in those without.
loci:     confident loci, and those whose lead has no causal variant in its block. No LD reaches beyond a block.
sets:     credible sets, those that hold a causal variant, their sizes, and the causal variants at PIP ≥ 0.95.
Needs numpy, pandas, scipy and bed-reader.
"""

import sys

import numpy as np
import pandas as pd
from bed_reader import open_bed
from scipy.stats import chi2


def blocks(chrom, position):
    return chrom.astype(int) * 10_000 + (position - 1) // 1_000_000


def accuracy(cohort, trait, bim, truth, table):
    held_out = np.flatnonzero(pd.read_table(f"{cohort}.pheno")[trait].isna())
    rows = bim.index.get_indexer(table.iloc[:, 0])
    assert (rows >= 0).all(), "a weight names no variant of the cohort"
    weights = table.iloc[:, 2].to_numpy() * np.where(
        table.iloc[:, 1].to_numpy() == bim.A1.to_numpy()[rows], 1, -1
    )
    score, bed = np.zeros(len(held_out)), open_bed(f"{cohort}.bed")
    for start in range(0, len(rows), 5_000):
        counts = bed.read(np.s_[held_out, rows[start : start + 5_000]])
        score += np.nan_to_num(counts - np.nanmean(counts, axis=0)) @ weights[start : start + 5_000]
    genetic = pd.read_table(f"{cohort}.genetic")[trait].to_numpy()[held_out]
    return {
        "accuracy": round(np.corrcoef(score, genetic)[0, 1] ** 2, 4),
        "weights": int(np.count_nonzero(weights)),
    }


def scan(cohort, trait, bim, truth, table):
    table = table.dropna(subset="P")
    block = blocks(bim.CHROM, bim.POS)[table.ID].to_numpy()
    causal, hit = np.isin(block, blocks(truth.CHROM, truth.POS)), table.P.to_numpy() < 5e-8
    return {
        "true_blocks": len(set(block[hit & causal])),
        "false_blocks": len(set(block[hit & ~causal])),
        "null_chi2": round(chi2.isf(table.P[~causal], 1).mean(), 3) if not causal.all() else "NA",
        "significant_variants": int(hit.sum()),
    }


def loci(cohort, trait, bim, truth, table):
    block = blocks(table.CHROM, table.LEAD_POS)[table.CONFIDENT == 1]
    causal = block.isin(blocks(truth.CHROM, truth.POS))
    return {"confident": len(block), "false": int((~causal).sum()), "true_blocks": block[causal].nunique()}


def sets(cohort, trait, bim, truth, table):
    causal, sure = table.ID.isin(truth.ID), table.PIP >= 0.95
    by_set = causal.groupby(table.SET)
    return {
        "sets": by_set.ngroups,
        "with_causal": int(by_set.any().sum()),
        "median_size": by_set.size().median(),
        "sure": int(sure.sum()),
        "sure_and_causal": int((sure & causal).sum()),
    }


def judge(task, cohort, trait, path):
    trait = "mixed" if trait == "case" else trait
    bim = pd.read_table(f"{cohort}.bim", names=["CHROM", "ID", "CM", "POS", "A1", "A2"], index_col="ID")
    truth = pd.read_table(f"{cohort}.truth").query("TRAIT == @trait")
    tasks = {"accuracy": accuracy, "scan": scan, "loci": loci, "sets": sets}
    figures = tasks[task](cohort, trait, bim, truth, pd.read_csv(path, sep=r"\s+"))
    return " ".join(f"{name} {value}" for name, value in figures.items())


if __name__ == "__main__":
    print(judge(*sys.argv[1:])) if len(sys.argv) == 5 else sys.exit(__doc__)
