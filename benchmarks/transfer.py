"""The accuracy of a model on a chip that has a random half of its variants.

    transfer.py COHORT TRAIT [L1_RATIO]

COHORT is a prefix of make_human.py. Accuracy is the score's squared correlation with the true genetic value in
the held-out samples.
"""

import sys

import numpy as np
import pandas as pd

import gwsel


def main(cohort: str, trait: str, l1_ratio: str = "1") -> None:
    held_out = pd.read_table(f"{cohort}.genetic")[pd.read_table(f"{cohort}.pheno")[trait].isna()]
    half = pd.read_table(f"{cohort}.bim", header=None)[1].sample(frac=0.5, random_state=1).to_numpy()
    options = {"pheno_name": trait, "covar": f"{cohort}.covar", "l1_ratio": float(l1_ratio)}
    whole, shared = (gwsel.fit(cohort, f"{cohort}.pheno", extract=some, **options) for some in (None, half))
    models = {
        "all variants": whole.weights,
        "absent variants dropped": whole.weights[whole.weights.ID.isin(half)],
        "weights moved": gwsel.transfer(whole, half).weights,
        "fitted on the shared variants": shared.weights,
    }
    for name, weights in models.items():
        scores = gwsel.score(weights, cohort, keep=held_out[["FID", "IID"]]).scores
        print(f"{name}: {np.corrcoef(scores.SCORE, held_out[trait])[0, 1] ** 2:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
