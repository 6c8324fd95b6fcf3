"""gwsel beside glmnet's answers for a simulated cohort, which scripts/glmnet_answers.py wrote."""

from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gwsel

FOLDER = Path(__file__).with_name("glmnet")


@pytest.mark.parametrize(
    ("model", "trait", "l1_ratio"), [("lasso", "quant", 1), ("net", "quant", 0.5), ("logistic", "case", 1)]
)
def test_the_curve_and_the_chosen_model_are_glmnet_s(model, trait, l1_ratio):
    samples = pd.read_table(FOLDER / "samples.tsv", index_col=["FID", "IID"])
    expected = pd.read_table(FOLDER / "cv.tsv").query("MODEL == @model")
    grid = {"lambdas": expected.LAMBDA.to_numpy(), "no_early_stop": True, "l1_ratio": l1_ratio}
    result = gwsel.fit(
        FOLDER / "g", samples[trait], covar=samples[["age", "sex"]], fold_file=samples.FOLD, mac=1, **grid
    )
    assert_allclose(result.cv.CV_LOSS, expected.CV_LOSS, rtol=1e-3)
    assert_allclose(result.cv.CV_SE, expected.CV_SE, rtol=1e-2)
    assert result.summary["lambda"] == pytest.approx(expected.LAMBDA[expected.CV_LOSS.idxmin()])
    scores = pd.read_table(FOLDER / "scores.tsv")[model]
    assert_allclose(result.predict(FOLDER / "g"), scores, atol=5e-3 * scores.std())
