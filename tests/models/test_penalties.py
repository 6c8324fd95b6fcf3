"""Each penalty against its optimality conditions over all variants, in plain NumPy, and against skglm."""

import numba
import numpy as np
import pandas as pd
import pytest

import gwsel
from gwsel.errors import InputError
from gwsel.genotypes import encoded
from gwsel.ld.neighbours import Neighbours
from gwsel.models.path import Path
from gwsel.models.path_solver import PathSolver
from gwsel.models.penalties import Penalty
from gwsel.models.problem import Problem, make_trainings
from gwsel.runtime.options.model import PenaltyOptions
from gwsel.runtime.options.registry import PENALTIES
from gwsel.selection import method as tuned
from tests.support.cohorts import load, write_bed
from tests.support.oracle import assert_same_model, beta_of, imputed, linked_copies, trait_of
from tests.support.survival import cox_keywords, log_likelihood_and_residual, onsets

SLOPES = {
    "mcp": lambda size: max(1 - size / 3, 0),
    "group": lambda size: 1,
    "log": lambda size: 1 / (1 + size / 4),
}


class Logarithmic(Penalty, name="log"):
    def cost(self, sizes):
        return 4 * np.log1p(sizes / 4)

    def slope(self, sizes):
        return 1 / (1 + sizes / 4)


def violation(x, residual, beta, lam, weights, slope, groups, factors, alpha=1, power=1, bend=1, y_scale=1):
    """The most that a condition is off, in units of λ·s^k."""
    deviations, worst = np.sqrt(weights @ (x - weights @ x) ** 2), 0
    usable = deviations > 1e-9
    assert not beta[~usable].any()
    sets = np.where((groups >= 0) & (factors > 0), groups, -1 - np.arange(len(beta)))
    for label in np.unique(sets[usable]):
        own = usable & (sets == label)
        scales, level = deviations[own] ** power, lam * alpha * np.linalg.norm(factors[own])
        b = beta[own] * scales
        pull = residual @ x[:, own] / scales - lam * (1 - alpha) * factors[own] * b / y_scale
        if size := np.linalg.norm(b):
            off = pull - (level and level * slope(bend * size / level)) * b / size
        else:
            off = pull * max(1 - level / np.linalg.norm(pull), 0)
        worst = max(worst, np.abs(off).max() / lam)
    return worst


@pytest.mark.parametrize("seed", range(12))
def test_every_fit_is_stationary_over_all_variants(seed, monkeypatch):
    monkeypatch.setattr(encoded, "_ROUGH_GENOTYPES", 0 if seed < 8 else 1 << 30)
    rng, name = np.random.default_rng(seed), ("group", "mcp", "group", "log")[seed % 4]
    family, alpha, power = (
        ("gaussian", "binomial", "cox")[seed % 3],
        (1, 0.5)[seed // 8],
        (1, 0)[seed % 5 == 4],
    )
    n, p = rng.integers(150, 400), rng.integers(300, 900)
    copies = linked_copies(n, p, seed)
    copies[:, 5], copies[:, 9] = copies[:, 4], np.arange(n) == 0
    x, y = imputed(copies), trait_of(copies, "gaussian" if family == "cox" else family, seed)
    times = onsets(y / 2, seed)
    cohort = load(copies, mac=0, **(cox_keywords(times) if family == "cox" else {"pheno": y}))
    factors = rng.choice([0, 0.5, 1, 2], p, p=[0.005, 0.2, 0.595, 0.2]) ** (seed % 5 < 2)
    # Runs of neighbours, or sets from all over the genome; a fifth of the variants stand alone.
    groups = np.cumsum(rng.random(p) < 0.1) if seed % 4 == 0 else rng.integers(0, p // 8, p)
    groups = np.where((rng.random(p) < 0.8) & (name == "group"), groups, -1)
    penalty, neighbours = PENALTIES[name](PenaltyOptions()), Neighbours(cohort.matrix)
    paths = [
        Path(Problem(each, alpha, power, factors, penalty, groups if name == "group" else None), neighbours)
        for each in make_trainings(cohort, [np.arange(n) % 3 != fold for fold in (0, 3)])
    ]
    grid, solver = (
        paths[-1].largest_lambda()
        * np.geomspace(1, 0.1 if name == "group" or family == "gaussian" else 0.4, 12),
        PathSolver(),
    )
    sizes = []
    for ahead in grid.reshape(-1, 2):
        for path, solutions in zip(paths, solver.advance(paths, [ahead] * 2), strict=True):
            training = path.problem.training
            weights = training.family.weights
            for solution in solutions:
                beta = solution.beta_of(np.arange(p))
                eta = (x - x.mean(axis=0)) @ beta + training.fixed.coefficients(solution.predictor.gamma)[0]
                if family == "cox":
                    residual, bend = (
                        log_likelihood_and_residual(times, eta, weights)[1],
                        weights @ times.event,
                    )
                elif family == "binomial":
                    residual, bend = weights * (y - 1 / (1 + np.exp(-eta))), weights @ y * (1 - weights @ y)
                else:
                    residual, bend = weights * (y - eta), 1
                model = (SLOPES[name], groups, factors, alpha, power, bend, training.family.scale)
                assert violation(x, residual, beta, solution.lam, weights, *model) < 1e-3
                sizes.append(np.count_nonzero(beta[factors > 0]))
    assert sizes[2] == 0 < min(sizes[3], sizes[-1] - 3)


@pytest.mark.parametrize("name", ["mcp", "group"])
def test_the_model_is_that_of_skglm(name, monkeypatch):
    # Without LD and with few variants MCP is convex, so it has one minimum.
    copies = linked_copies(600, 600, missing=0)[:, :: 1 if name == "group" else 15]
    y, p, lam = trait_of(copies), copies.shape[1], 0.04
    keywords = {"groups": np.arange(p) // 10} if name == "group" else {}
    result = gwsel.fit(copies, y, penalty=name, lambdas=[lam], folds=3, **keywords)
    # skglm caches nothing, and runs in plain Python far sooner than it compiles.
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
    skglm = pytest.importorskip("skglm")
    monkeypatch.setattr(skglm.penalties.separable, "bool_", np.bool_)
    if name == "group":
        peer = skglm.GroupLasso(10, lam, weights=np.full(p // 10, 10**0.5), tol=1e-9, max_epochs=10**5)
    else:
        peer = skglm.MCPRegression(lam, gamma=3, tol=1e-9)
    expected = peer.fit((copies - copies.mean(axis=0)) / copies.std(axis=0), y).coef_
    assert 3 < np.count_nonzero(expected) < p
    np.testing.assert_allclose(beta_of(result, p) * copies.std(axis=0), expected, atol=2e-4)


def test_a_penalty_from_outside_runs_a_whole_fit():
    copies = linked_copies(300, 400)
    x, y = imputed(copies), trait_of(copies)
    result = gwsel.fit(copies, y, penalty="log", folds=3)
    beta, lam = beta_of(result, 400), result.summary["lambda"]
    residual, weights = (y - x @ beta - result.fixed.BETA[0]) / 300, np.full(300, 1 / 300)
    assert result.summary["penalty"] == "log"
    assert result.summary["n_selected"] > 3
    assert violation(x, residual, beta, lam, weights, SLOPES["log"], np.full(400, -1), np.ones(400)) < 1e-3


def test_mcp_selects_fewer_variants_than_the_lasso_and_shrinks_them_less():
    copies = linked_copies(800, 500, seed=3)
    y = imputed(copies)[:, 50::100].sum(axis=1) / 2 + np.random.default_rng(0).normal(size=800)
    lasso, mcp = (beta_of(gwsel.fit(copies, y, penalty=name, folds=3), 500) for name in ("lasso", "mcp"))
    assert np.count_nonzero(mcp) < np.count_nonzero(lasso) / 2
    assert abs(mcp[50::100].mean() - 0.5) < abs(lasso[50::100].mean() - 0.5) / 2


def test_a_path_of_mcp_ends_where_the_variants_separate_the_classes():
    copies = linked_copies(80, 400)
    result = gwsel.fit(copies, trait_of(copies, "binomial"), penalty="mcp", folds=3, no_early_stop=True)
    assert any("separate the samples" in line for line in result.log)
    assert 3 < len(result.cv) < 70
    assert result.summary["max_kkt_violation"] < 1e-3


def test_whole_genes_are_selected_also_after_a_kill(tmp_path, monkeypatch):
    copies = linked_copies(400, 300)
    y = imputed(copies)[:, 100:110].sum(axis=1) / 8 + np.random.default_rng(0).normal(size=400)
    (genes := tmp_path / "genes.bed").write_text(
        "".join(f"chr1\t{20_000 * g}\t{20_000 * g + 10_000}\tG{g}\n" for g in range(15))
    )
    keywords = {
        "bfile": write_bed(tmp_path / "c", copies, pheno=y.astype(str)),
        "penalty": "group",
        "folds": 3,
    }
    whole = gwsel.fit(**keywords, genes=genes)
    table = whole.tables["groups"]
    assert table.iloc[0].GROUP == "G5"
    assert (table.N_VARIANTS == 10).all()
    assert whole.summary["n_groups_selected"] == len(table) < 15
    assert {f"rs{j}" for j in range(100, 110)} <= set(whole.weights.ID)

    sets = pd.Series({f"rs{j}": f"G{j // 20}" for j in range(300) if j % 20 < 10})
    save = tuned.save_step
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(tuned, "save_step", lambda *step: (save(*step), 1 / (step[2] - 6)))
        gwsel.fit(**keywords, groups=sets, out=tmp_path / "out")
    resumed = gwsel.fit(**keywords, groups=sets, out=tmp_path / "out")
    assert any("Resuming" in line for line in resumed.log)
    assert_same_model(whole, resumed)
    assert list(gwsel.load(tmp_path / "out").tables["groups"].GROUP) == list(table.GROUP)
    assert "group lasso" in (tmp_path / "out.report.html").read_text()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"penalty": "group"}, "needs --genes FILE or --groups FILE"),
        ({"groups": np.arange(20)}, "--penalty lasso has no use for --groups"),
        ({"mcp_gamma": 2}, "--penalty lasso has no use for --mcp-gamma"),
        ({"penalty": "mcp", "mcp_gamma": 1}, "above 1"),
        ({"penalty": "mcp", "l1_ratio": 0}, "--method ridge has no use for --penalty"),
        ({"penalty": "mcp", "method": "adaptive"}, "--method adaptive has no use for --penalty"),
        ({"penalty": "group", "groups": np.arange(20), "dominance": True}, "cannot take --dominance"),
        ({"penalty": "scad"}, "one of group, lasso, mcp"),
    ],
)
def test_options_that_do_not_go_together_are_refused(keywords, message):
    copies = linked_copies(50, 20)
    with pytest.raises(InputError, match=message):
        gwsel.fit(copies, trait_of(copies), **keywords)
