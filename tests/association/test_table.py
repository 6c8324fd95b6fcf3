import numpy as np
import pandas as pd
import pytest

import gwsel
from tests.support.cohorts import random_copies


@pytest.mark.parametrize("kind", ["quantitative", "binary", "survival"])
def test_a_scan_counts_the_samples_of_each_variant(kind):
    rng, copies = np.random.default_rng(0), random_copies(300, 20, missing=0.1)
    copies[:, :5] = np.nan_to_num(copies[:, :5])
    traits = pd.DataFrame({"time": rng.exponential(size=300), "case": 1.0 * (rng.random(300) < 0.3)})
    traits[::7] = np.nan
    keywords, groups = {
        "quantitative": ({"pheno_name": "time"}, {}),
        "binary": ({"pheno_name": "case"}, {"N_CASES": traits.case == 1, "N_CONTROLS": traits.case == 0}),
        "survival": ({"pheno_name": "time", "event_name": "case"}, {"N_EVENTS": traits.case == 1}),
    }[kind]
    result = gwsel.scan(copies, traits, test="plain", mac=1, **keywords)
    groups = {"N": traits.time.notna()} | groups
    assert list(result.table.filter(regex="^N(_[CE].*)?$")) == list(groups)
    for name, mask in groups.items():
        assert result.table[name].tolist() == np.isfinite(copies[mask]).sum(axis=0).tolist()
        assert result.summary["n_samples" if name == "N" else name.lower()] == mask.sum()
