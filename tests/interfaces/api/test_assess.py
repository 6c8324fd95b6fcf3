"""Each scheme against a loop of scikit-learn fits, and the ways in which a test set could leak."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gwsel
from gwsel.interfaces.cli.main import main
from tests.support.cohorts import write_bed
from tests.support.oracle import imputed, linked_copies, trait_of

N, P = 240, 80
COPIES = linked_copies(N, P)
X, Y, CASE = imputed(COPIES), trait_of(COPIES), trait_of(COPIES, "binomial")
FOLD, LAMBDAS = np.arange(N) % 4, [0.3, 0.1, 0.03]
GRID = {"lambdas": LAMBDAS, "no_early_stop": True, "mac": 1}


def tuned(seen, folds):
    lasso = make_pipeline(StandardScaler(), Lasso(tol=1e-9, max_iter=100_000))
    cv = PredefinedSplit(folds[seen])
    return GridSearchCV(lasso, {"lasso__alpha": LAMBDAS}, scoring="neg_mean_squared_error", cv=cv).fit(
        X[seen], Y[seen]
    )


def predicted(result, method="lasso"):
    return result.predictions.query("METHOD == @method").PREDICTOR.to_numpy()


def test_nested_cv_matches_a_grid_search_in_each_fold():
    result, expected = gwsel.assess(COPIES, Y, fold_file=FOLD, **GRID), np.empty(N)
    for fold, row in enumerate(result.folds.itertuples()):
        search = tuned(fold != FOLD, FOLD)
        expected[fold == FOLD] = search.predict(X[fold == FOLD])
        assert search.best_params_["lasso__alpha"] == row.LAMBDA
        assert pytest.approx(-search.best_score_, rel=1e-3) == row.TUNING_LOSS
    assert_allclose(predicted(result), expected, atol=2e-3)
    assert result.performance.R2[0] == pytest.approx(r2_score(Y, expected), abs=1e-4)


@pytest.mark.parametrize("trait", ["gaussian", "binomial", "cox"])
def test_plain_cv_is_that_of_fit(trait):
    pheno = {
        "gaussian": Y,
        "binomial": CASE,
        "cox": pd.DataFrame({"t": np.exp(-Y), "e": FOLD > 0}).astype(float),
    }
    options = {"folds": 3, "seed": 4, **GRID} | ({"event_name": "e"} if trait == "cox" else {})
    result, fit = (
        gwsel.assess(COPIES, pheno[trait], scheme="cv", **options),
        gwsel.fit(COPIES, pheno[trait], **options),
    )
    row, expected = result.performance.iloc[0], fit.summary["out_of_fold"]
    found = [row[result.summary["metric"]], row.GAIN, row.LOSS, row.LOSS_SE]
    assert_allclose(
        found, [expected["model"], expected["gain"], fit.summary["cv_loss"], fit.summary["cv_se"]], 1e-5
    )


def test_repeats_are_averaged_and_methods_are_paired():
    methods = {"all": {}, "few": "lasso screen-top=2"}
    result = gwsel.compare(COPIES, Y, methods=methods, scheme="cv", repeats=3, folds=4, **GRID)
    losses = result.folds.pivot(index=["REPEAT", "FOLD"], columns="METHOD", values="LOSS")
    differences = (losses["all"] - losses["few"]).groupby("REPEAT")
    pair = result.pairs.set_index(["METHOD", "OTHER"]).loc["all", "few"]
    assert_allclose(pair, [differences.mean().mean(), differences.sem().mean()])
    r2 = 1 - losses["all"].groupby("REPEAT").mean() / Y.var()
    assert_allclose(result.performance.loc[0, ["R2", "REPEAT_SD"]].astype(float), [r2.mean(), r2.std()])
    assert r2.std() > 0 and result.predictions.groupby(["IID", "REPEAT"]).FOLD.nunique().max() == 1


def test_split_tests_once_and_refits_on_all():
    roles = np.array(["train", "train", "validation", "test"])[FOLD]
    methods = {"few": {"screen_top": 1}, "all": {}}
    result = gwsel.compare(COPIES, Y, methods=methods, scheme="split", fold_file=roles, **GRID)
    expected = tuned(FOLD < 3, np.where(FOLD == 2, 0, -1)).predict(X[FOLD == 3])
    assert_allclose(predicted(result, "all"), expected, atol=2e-3)
    assert result.performance.R2[1] == pytest.approx(r2_score(Y[FOLD == 3], expected), abs=1e-3)
    assert result.summary["final_method"] == "all" and result.final.summary["n_samples"] == N
    assert result.performance.R2_SE[1] > 0


def test_a_random_split_has_its_shares_of_each_class():
    result = gwsel.assess(COPIES, CASE, split=[0.5, 0.25, 0.25], folds=3, **GRID)
    tested = result.predictions.query("METHOD == 'lasso'").IID.astype(int)
    assert len(tested) == N // 4 and abs(CASE[tested].sum() - CASE.sum() / 4) < 1
    assert result.performance.AUC[0] == pytest.approx(roc_auc_score(CASE[tested], predicted(result)))


def test_leave_one_out():
    n, options = 24, {"scheme": "loo", "fold_file": FOLD[:24] % 2, "lambdas": [0.1], "mac": 1}
    x = np.random.default_rng(0).normal(size=(n, 4)) + Y[:n, None]
    lasso = make_pipeline(StandardScaler(), Lasso(0.1, tol=1e-9))
    expected = [lasso.fit(np.delete(x, i, 0), np.delete(Y[:n], i)).predict(x[[i]])[0] for i in range(n)]
    assert_allclose(predicted(gwsel.assess(x, Y[:n], **options)), expected, atol=1e-3)
    # The intercept alone would put every left-out case below every control.
    assert gwsel.assess(x, CASE[:n], **options).performance.AUC[1] == 0.5


@pytest.mark.parametrize(
    "method",
    [
        "lasso filter=iterated screen-top=2,8 n-lambda=4",
        "lasso filter=pcs screen-top=2,9",
        "lasso interactions=3 n-lambda=4",
        "ridge n-lambda=4",
        "adaptive n-lambda=4",
        "forward select=bic max-size=4",
    ],
)
def test_a_test_fold_s_trait_changes_none_of_its_predictions(method):
    changed = np.where(FOLD == 0, 9.5 * X[:, 50], Y)
    one, other = (gwsel.assess(COPIES, y, compare=method, fold_file=FOLD) for y in (Y, changed))
    difference = np.abs(predicted(one, method) - predicted(other, method))
    assert difference[FOLD == 0].max() < 1e-5 < difference[FOLD > 0].max()


@pytest.mark.parametrize("scheme", ["nested", "split", "loo"])
def test_relatives_stay_together(scheme, tmp_path):
    n, kinship = 60, tmp_path / "pairs.kin0"
    kinship.write_text(
        "#IID1\tIID2\tKINSHIP\n" + "".join(f"{i}\t{i + 1}\t0.25\n" for i in range(n - 1) if i % 3 < 2)
    )
    result = gwsel.assess(COPIES[:n], Y[:n], scheme=scheme, kinship=kinship, folds=3, lambdas=[0.3], mac=1)
    tested = result.predictions.query("METHOD == 'lasso'")
    assert set(tested.groupby([tested.IID.astype(int) // 3, "FOLD"]).size()) == {3}


def test_the_command_writes_its_tables(tmp_path):
    prefix = write_bed(tmp_path / "c", COPIES, pheno=Y.astype(str))
    flags = f"--bfile {prefix} --split 2,1,1 --folds 3 --random-sets 5 --out {tmp_path}/o --compare lasso"
    assert main(["assess", *flags.split(), "lasso l1-ratio=0.5 n-lambda=5 no-early-stop=yes"]) == 0
    table = pd.read_csv(tmp_path / "o.assess.tsv", sep="\t")
    assert table.METHOD.tolist()[::2] == ["lasso", "covariates"] and table.RANDOM_P[0] == pytest.approx(1 / 6)
    assert len(pd.read_csv(tmp_path / "o.assess.random.tsv", sep="\t")) == 12
    assert json.loads((tmp_path / "o.assess.summary.json").read_text())["scheme"] == "split"
    assert gwsel.load(tmp_path / "o.final").summary["n_samples"] == N


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"folds": 2}, "at least 3 folds"),
        ({"repeats": 2, "fold_file": FOLD}, "leave one out"),
        ({"split": "60,40"}, "three shares"),
        ({"split": "60,20,20", "scheme": "loo"}, "split when"),
        ({"scheme": "split", "fold_file": FOLD}, "train, validation or test"),
        ({"compare": ["lasso folds=3"]}, "not an option of one method"),
        ({"compare": ["lasso 3"]}, "OPTION=VALUE"),
        ({"compare": ["lasso n-lambda=x"]}, "not a value of --n-lambda"),
        ({"compare": ["lasso", "ols l1-ratio=0.5"]}, "has no use for"),
        ({"dominance": True, "random_sets": 5}, "matches variants"),
        ({"compare": ["laso"]}, "--compare 'laso': --method must be"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(gwsel.InputError, match=message):
        gwsel.assess(COPIES, Y, **keywords)


def test_leave_one_out_has_a_limit_unless_it_has_a_closed_form():
    x, y = np.split(np.random.default_rng(0).normal(size=(1001, 4)), [3], axis=1)
    with pytest.raises(gwsel.InputError, match="the limit is 1,000"):
        gwsel.assess(x, y[:, 0], scheme="loo")
    assert gwsel.assess(x, y[:, 0], scheme="loo", method="ols").summary["n_tests"] == 1001


def test_least_squares_leaves_out_each_family_in_closed_form(tmp_path):
    n, kinship, rng = 40, tmp_path / "pairs.kin0", np.random.default_rng(1)
    kinship.write_text("#IID1\tIID2\tKINSHIP\n0\t1\t0.25\n1\t2\t0.25\n")
    # Only sample 9 has the last column, so without it that column drops out.
    x = np.column_stack([rng.normal(size=(n, 3)), np.arange(n) == 9])
    y, weights, families, expected = Y[:n], rng.uniform(0.5, 2, n), np.arange(n).clip(2), np.empty((2, n))
    for family in np.unique(families):
        out = families == family
        for row, columns in zip(expected, (x, x[:, :1]), strict=True):
            row[out] = LinearRegression().fit(columns[~out], y[~out], weights[~out]).predict(columns[out])
    result = gwsel.assess(
        x[:, 1:], y, covar=x[:, 0], sample_weights=weights, method="ols", scheme="loo", kinship=kinship
    )
    assert_allclose([predicted(result, "ols"), predicted(result, "covariates")], expected, atol=1e-7)
    assert result.performance.R2[0] == pytest.approx(r2_score(y, expected[0], sample_weight=weights))
