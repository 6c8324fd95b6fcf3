"""Every method and family gets a page that says what was fitted."""

import re

import numpy as np
import pandas as pd
import pytest

import gwsel
from tests.support.oracle import imputed, linked_copies, trait_of

COPIES = linked_copies(150, 12)
Y = trait_of(COPIES, causal=3)
TRAITS = pd.DataFrame({"y": Y, "case": Y > 0, "time": np.exp(-Y), "event": np.arange(150) % 3 > 0}) * 1.0
TRAITS["epistatic"] = Y + 3 * np.prod(imputed(COPIES)[:, [0, 11]], axis=1)
GROUPS = np.arange(12) // 3


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"l1_ratio": 0}, "a ridge penalty"),
        ({"l1_ratio": "0,0.5", "screen_top": "4,8"}, "first [48] variants by the marginal filter"),
        ({"method": "relaxed"}, "the relaxed lasso"),
        (
            {"method": "bayes"},
            r"Bayesian mixture(?s:.*)heritability \(95% interval 0.\d+ to(?s:.*)Gibbs sampler",
        ),
        ({"penalty": "mcp", "mcp_gamma": 4}, r"minimax concave penalty \(γ = 4\)"),
        ({"penalty": "group", "groups": GROUPS}, "the group lasso"),
        ({"method": "ols"}, "no penalty"),
        ({"method": "forward", "select": "bic"}, "size of the model was chosen by BIC"),
        ({"filter": "pcs", "screen_top": "1,2,3"}, ">Principal components<"),
        ({"pheno_name": "time", "event_name": "event"}, "C-index(?s:.*)Hazard ratio"),
        ({"pheno_name": "case", "family": "hinge", "lambdas": [0.3, 0.2]}, "support vector machine"),
        ({"pheno_name": "epistatic", "dominance": True, "interactions": 3}, r"\d pairwise product"),
    ],
)
def test_the_page_names_the_method(tmp_path, options, words):
    gwsel.fit(COPIES, TRAITS, out=tmp_path / "o", folds=3, mac=1, **{"pheno_name": "y"} | options)
    page = (tmp_path / "o.report.html").read_text()
    assert re.search(words, page) and not re.search(r"\b(nan|None)\b", page)
    gwsel.load(tmp_path / "o").save_report(tmp_path / "again")
    assert (tmp_path / "again.report.html").read_text() == page
