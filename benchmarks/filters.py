"""Time the F-score and mutual-information filters beside scikit-learn's, in one run.

    python benchmarks/filters.py PREFIX --pheno FILE --pheno-name NAME

Both rank all variants for a binary trait in each of 10 folds and on all samples. gwsel starts from the packed calls,
and its time includes the folds' moments. scikit-learn starts from a decoded matrix, which is not timed, and neither
is the copy of a fold's rows. It is timed on --peer-fits of the 11 fits and on --peer-variants, and scaled up.
"""

import argparse
import time

import numpy as np
from sklearn.feature_selection import f_classif, mutual_info_classif

from gwsel.cohort.load import open_study
from gwsel.models.problem import make_trainings
from gwsel.runtime.options.genotypes import GenotypeOptions, SubsetOptions
from gwsel.runtime.options.model import FilterOptions
from gwsel.runtime.options.trait import TraitOptions
from gwsel.runtime.resources import Resources
from gwsel.selection.filters import STATISTICS, rankings
from gwsel.selection.folds import random_folds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("prefix")
    parser.add_argument("--pheno")
    parser.add_argument("--pheno-name")
    parser.add_argument("--peer-fits", type=int, default=2)
    parser.add_argument("--peer-variants", type=int, default=2000, help="for mutual information only")
    flags = parser.parse_args()
    trait = TraitOptions(flags.pheno, flags.pheno_name, family="binomial")
    resources = Resources.allotted()
    cohort = open_study(flags.prefix, GenotypeOptions(), trait, SubsetOptions()).cohort()
    matrix, y = cohort.matrix, cohort.trait.values
    n, p = matrix.n_samples, matrix.n_variants
    masks, values = random_folds(cohort.trait, 10, 1).masks(n), matrix.decode(np.arange(p), np.float32)
    few = min(p, flags.peer_variants)
    # scikit-learn takes no missing call: it gets the mean, or for mutual information the nearest genotype.
    calls = np.rint(values[:few] + matrix.means[:few, None]).astype(np.int8)
    peers = {
        "f-score": (values, lambda x, y: f_classif(x, y)[0]),
        "mutual-information": (
            calls,
            lambda x, y: mutual_info_classif(x, y, discrete_features=True, n_jobs=resources.threads),
        ),
    }
    print(f"{n:,} samples, {p:,} variants, {len(masks)} fits, {resources.threads} threads")
    print(f"{'filter':20} {'gwsel, s':>9} {'scikit-learn, s':>16} {'ratio':>7} {'correlation':>12}")
    for name, (rows, peer) in peers.items():
        # The first round loads the compiled kernels, and starts scikit-learn's workers.
        for _ in range(2):
            start = time.perf_counter()
            trainings = make_trainings(cohort, masks)
            rankings(trainings, np.ones(p), FilterOptions(1000, name), 1, resources.memory // 4)
            own = time.perf_counter() - start
        peer(rows[:10].T, y)
        theirs = np.inf
        for mask in masks[: flags.peer_fits]:
            x = np.ascontiguousarray(rows.T[mask])
            start = time.perf_counter()
            expected = peer(x, y[mask])
            theirs = min(theirs, (time.perf_counter() - start) * len(masks) * p / len(rows))
        found = STATISTICS[name](trainings[flags.peer_fits - 1])[: len(rows)]
        agreement = np.corrcoef(np.nan_to_num(found), np.nan_to_num(expected))[0, 1]
        print(f"{name:20} {own:9.2f} {theirs:16.1f} {theirs / own:7.0f} {agreement:12.6f}")


if __name__ == "__main__":
    main()
