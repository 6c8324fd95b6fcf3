"""Genomic prediction on a panel with real traits, in outer folds that no fit sees, beside GBLUP.

    python benchmarks/panels.py PREFIX gblup lasso bayes

PREFIX has PLINK 1 files. PREFIX.pheno (FID IID and the traits) and PREFIX.folds (FID IID FOLD) list the same samples in
the same order. For each method it prints each trait's correlation with the score, as a mean over the outer folds, and
then the correlations that the fits reported of themselves.
"""

import argparse
import time

import numpy as np
import pandas as pd

import gwsel


def gblup(prefix: str, traits: pd.DataFrame) -> pd.DataFrame:
    """With VanRaden's kinship, and for each trait the ratio of the variances that is most likely."""
    copies = np.asarray(gwsel.read_genotypes(prefix).array, np.float32)
    copies = np.nan_to_num(copies - np.nanmean(copies, axis=0))
    kinship = copies @ copies.T
    # The constant stands for the intercept.
    kinship = kinship / kinship.diagonal().mean() + 10
    ratios, scores, known = np.geomspace(0.01, 100, 81)[:, None], {}, None
    for name, trait in traits.items():
        if known is None or (known != trait.notna()).any():
            known = trait.notna().to_numpy()
            values, vectors = np.linalg.eigh(kinship[known][:, known].astype(float))
        rotated, totals = (trait[known] - trait.mean()).to_numpy() @ vectors, values.clip(0) + ratios
        best = (np.log((rotated**2 / totals).sum(axis=1)) + np.log(totals).mean(axis=1)).argmin()
        scores[name] = kinship[:, known] @ (vectors @ (rotated / totals[best]))
    return pd.DataFrame(scores, traits.index)


def one_fold(prefix: str, traits: pd.DataFrame, hidden: np.ndarray, method: str) -> pd.DataFrame:
    """A row for each trait, with its `outer` correlation and those that its fit reports."""
    seen = traits.copy()
    seen[hidden] = np.nan
    if method == "gblup":
        return gblup(prefix, seen)[hidden].corrwith(traits[hidden]).to_frame("outer")
    rows = {}
    for name in traits:
        fit = gwsel.fit(prefix, seen[[name]], method=method, no_fine_mapping=True, threads=1)
        scores, reported = fit.predict(prefix, threads=1).to_numpy(), fit.summary["out_of_fold"]
        rows[name] = {
            "outer": traits[name][hidden].corr(pd.Series(scores, traits.index)) if np.ptp(scores) else 0,
            "reported": reported["score"],
            **{kind: reported[kind]["score"] for kind in ("relatives", "new_families") if kind in reported},
        }
    return pd.DataFrame(rows).T


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("prefix")
    parser.add_argument("methods", nargs="+")
    arguments = parser.parse_args()
    prefix = arguments.prefix
    traits = pd.read_table(f"{prefix}.pheno", dtype={"FID": str, "IID": str}).set_index(["FID", "IID"])
    folds = pd.read_table(f"{prefix}.folds").FOLD.to_numpy()
    for method in arguments.methods:
        start = time.process_time()
        found = pd.concat([one_fold(prefix, traits, folds == fold, method) for fold in np.unique(folds)])
        means = found.groupby(level=0, sort=False).mean().T
        print(f"{method}, {time.process_time() - start:.0f} CPU seconds")
        print(means.assign(mean=means.mean(axis=1)).round(3), flush=True)


if __name__ == "__main__":
    main()
