"""Budgets, checkpoints, locks and many traits."""

import errno
import pickle
import re
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gwsel
from gwsel.genotypes import rows
from gwsel.interfaces.cli.main import main
from gwsel.results.fit import SavedFit
from gwsel.runtime import budget
from gwsel.runtime.run import COMMAND
from gwsel.selection import method as tuned
from tests.support.cohorts import write_bed
from tests.support.oracle import assert_same_model, linked_copies, trait_of

N, P = 400, 1500
COPIES = linked_copies(N, P)
Y = trait_of(COPIES, causal=20)


@pytest.fixture
def prefix(tmp_path):
    return write_bed(tmp_path / "a", COPIES, pheno=Y.astype(str))


def interrupt(monkeypatch, at, *arguments, **keywords):
    """Run until the disk is full at step `at`."""
    save = tuned.save_step

    def failing(state, curve, index):
        if index == at:
            raise OSError(errno.ENOSPC, "No space left on device")
        save(state, curve, index)

    with monkeypatch.context() as patch:
        patch.setattr(tuned, "save_step", failing)
        with pytest.raises(OSError, match="No space"):
            gwsel.fit(*arguments, **keywords)


def resumed_at(result):
    return [
        int(step) for line in result.log for step in re.findall(r"Resuming .* λ = [\d.]+, step (\d+)", line)
    ]


@pytest.mark.parametrize(
    ("cached_rows", "knots", "options"),
    [
        (0, 4, {}),
        (30, 0, {}),
        (40, 4, {}),
        (700, 12, {}),
        (1200, 3, {"l1_ratio": "0.5,1"}),
        (1200, 12, {"penalty": "mcp"}),
    ],
)
def test_streaming_gives_the_same_model(request, prefix, monkeypatch, cached_rows, knots, options):
    if cached_rows != 40:
        request.getfixturevalue("shared_passes")
    expected, divide = gwsel.fit(prefix, **options), budget.divide
    monkeypatch.setattr(
        budget, "divide", lambda *given: replace(divide(*given), room=100 * cached_rows, knots=knots)
    )
    monkeypatch.setattr(rows, "READ_BYTES", 10_000)
    streamed = gwsel.fit(prefix, **options)
    assert_same_model(streamed, expected)
    assert len(streamed.cv) == len(expected.cv)


def test_a_budget_that_cannot_work_names_one_that_can(prefix):
    with pytest.raises(gwsel.InputError, match="the least that works") as refusal:
        gwsel.plan(prefix, memory=50)
    least = int(str(refusal.value).split()[-1])
    assert gwsel.plan(prefix, memory=least).memory <= least << 20
    with pytest.raises(gwsel.InputError):
        gwsel.fit(prefix, memory=least - 1)


@pytest.mark.parametrize(
    "options", [{}, {"covar": np.cos(np.arange(N)), "l1_ratio": "0.5,1"}], ids=["plain", "more"]
)
def test_a_run_resumes_after_a_full_disk(shared_passes, prefix, tmp_path, monkeypatch, options):
    out = tmp_path / "o"
    for step in (1, 9):
        interrupt(monkeypatch, step, prefix, out=out, **options)
    result = gwsel.fit(prefix, out=out, threads=1, **options)
    # The second α saves its steps of a round after the first, which failed in that round.
    assert resumed_at(result) in ([9], [9, 8], [9, 9])
    assert_same_model(result, gwsel.fit(prefix, **options))
    assert not [path for path in tmp_path.iterdir() if path.suffix in (".checkpoint", ".lock", ".part")]


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_run_resumes_and_no_other_run_may_share_its_prefix(prefix, tmp_path, signal_number):
    out = tmp_path / "o"
    command = [sys.executable, "-m", "gwsel", "fit", "--bfile", prefix, "--out", out]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("λ 4"))
        process.send_signal(signal.SIGSTOP)
        with pytest.raises(gwsel.InputError, match="another run is writing"):
            gwsel.fit(prefix, out=out)
        process.send_signal(signal_number)
        process.send_signal(signal.SIGCONT)
    result = gwsel.fit(prefix, out=out)
    assert resumed_at(result)[0] >= 3
    assert_same_model(result, gwsel.fit(prefix))


def test_a_damaged_step_is_done_again(prefix, tmp_path, monkeypatch):
    interrupt(monkeypatch, 6, prefix, out=tmp_path / "o")
    (step,) = tmp_path.glob("o.checkpoint/0-4.npz")
    step.write_bytes(step.read_bytes()[:200])
    assert resumed_at(gwsel.fit(prefix, out=tmp_path / "o")) == [4]


@pytest.mark.parametrize("change", ["seed", "trait", "genotypes", "scale_power"])
def test_a_checkpoint_of_other_inputs_is_not_used(prefix, tmp_path, monkeypatch, change):
    interrupt(monkeypatch, 5, prefix, Y, out=tmp_path / "o")
    if change == "genotypes":
        write_bed(prefix, np.column_stack([COPIES[::-1, 0], COPIES[:, 1:]]))
    options = {"seed": {"seed": 2}, "scale_power": {"scale_power": 0.5}}.get(change, {})
    result = gwsel.fit(prefix, Y + 1e-6 * (change == "trait"), out=tmp_path / "o", **options)
    assert not resumed_at(result)
    assert any(line.startswith("Ignoring") and change.replace("_", "-") in line for line in result.log)


@pytest.fixture
def traits():
    table = pd.DataFrame(
        {f"t{seed}": trait_of(COPIES, seed=seed) for seed in range(5)}, [f"i{i}" for i in range(N)]
    )
    table["a/b"] = trait_of(COPIES, "binomial")
    return table.mask(np.random.default_rng(0).random(table.shape) < 0.1).rename_axis("IID")


def test_many_traits_share_passes_and_each_is_as_if_alone(prefix, traits):
    together = gwsel.fit(prefix, traits, pheno_name="all")
    alone = {name: gwsel.fit(prefix, traits, pheno_name=name) for name in traits}
    assert list(together) == list(traits)
    for name, result in alone.items():
        pd.testing.assert_frame_equal(together[name].weights, result.weights, atol=1e-6)
    passes = [max(result.summary["work"]["passes"] for result in each.values()) for each in (together, alone)]
    assert passes[0] <= 2 * passes[1]


def test_streamed_traits_share_passes_only_while_the_process_is_small(
    shared_passes, prefix, traits, monkeypatch
):
    expected, divide, passes = gwsel.fit(prefix, traits, pheno_name="all"), budget.divide, []
    for peak in (1 << 40, 0):
        streamed = {"room": 70_000, "knots": 1, "for_groups": 1 << 30, "peak": peak}
        monkeypatch.setattr(budget, "divide", lambda *given, own=streamed: replace(divide(*given), **own))
        results = gwsel.fit(prefix, traits, pheno_name="all")
        for name, result in results.items():
            assert_same_model(result, expected[name])
        passes.append(max(result.summary["work"]["passes"] for result in results.values()))
    assert 2 * passes[0] < passes[1]


def test_one_bad_trait_loses_no_other_and_batches_cover_all(prefix, traits, tmp_path, capsys):
    traits.assign(t0=3.5).to_csv(tmp_path / "traits.csv")
    flags = [
        "fit",
        "--bfile",
        str(prefix),
        "--pheno",
        str(tmp_path / "traits.csv"),
        "--pheno-name",
        "t0,t1,a/b",
    ]
    assert main([*flags, "--batch", "3/3", "--out", str(tmp_path / "x")]) == 0
    assert main([*flags, "--out", str(tmp_path / "y")]) == 2
    assert "no result for t0" in capsys.readouterr().err
    written = sorted(
        path.name.removesuffix(".summary.json") for path in tmp_path.glob("*.json") if "summary" in path.name
    )
    assert written == ["x.a_b", "y.a_b", "y.t1"]


def test_traits_that_were_finished_are_not_fitted_again(prefix, traits, tmp_path, monkeypatch):
    save = gwsel.FitResult.save
    with monkeypatch.context() as patch:
        patch.setattr(
            gwsel.FitResult, "save", lambda self, out: save(self, out) if out.endswith("t0") else 1 / 0
        )
        with pytest.raises(ZeroDivisionError):
            gwsel.fit(prefix, traits, pheno_name="t0,t1", out=tmp_path / "o")
    before = (tmp_path / "o.t0.log").read_text()
    assert list(gwsel.fit(prefix, traits, pheno_name="t0,t1", out=tmp_path / "o")) == ["t0", "t1"]
    assert (tmp_path / "o.t0.log").read_text() == before
    assert "Resuming" in (tmp_path / "o.t1.log").read_text()


def test_a_finished_trait_whose_files_were_damaged_is_fitted_again(prefix, traits, tmp_path, monkeypatch):
    options = {"pheno_name": "t0,t1", "out": tmp_path / "o", "folds": 3, "lambdas": [0.3, 0.2]}
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", lambda *given, **more: None)
        expected = gwsel.fit(prefix, traits, **options)["t0"].weights
    (tmp_path / "o.t0.weights.tsv").write_text("ID\n")
    again = gwsel.fit(prefix, traits, **options)
    pd.testing.assert_frame_equal(again["t0"].weights, expected, atol=1e-3)
    assert resumed_at(again["t0"]) == [2]


def test_saved_results_of_many_traits_are_whole_and_are_read_on_demand(prefix, traits, tmp_path, monkeypatch):
    options = {"pheno_name": "t0,a/b", "covar_name": "t4", "folds": 3, "n_lambda": 4, "lambda_min_ratio": 0.4}
    expected, read, result = gwsel.fit(prefix, traits, **options), [], SavedFit.result
    monkeypatch.setattr(SavedFit, "result", lambda self: read.append(self.prefix) or result(self))
    monkeypatch.chdir(tmp_path)
    results = gwsel.fit(prefix, traits, out="o", **options)
    monkeypatch.chdir("..")
    assert isinstance(results, dict) and repr(results) == repr(expected) and not read
    for held in (results, dict(results), dict(results.items()), pickle.loads(pickle.dumps(results))):
        for name, own in zip(expected, held.values(), strict=True):
            assert own.path and own.log[-1].startswith("Writing")
            for table in ("weights", "loci", "oof", "observed"):
                pd.testing.assert_frame_equal(getattr(own, table), getattr(expected[name], table))
    (tmp_path / "o.t0.weights.tsv").write_text("ID\n")
    with pytest.raises(gwsel.InputError, match=r"o\.t0\.weights\.tsv"):
        results["t0"]


def test_a_fit_returns_the_same_whoever_calls_it(prefix):
    expected, token = gwsel.fit(prefix, folds=3), COMMAND.set(["gwsel", "demo"])
    try:
        result = gwsel.fit(prefix, folds=3)
    finally:
        COMMAND.reset(token)
    assert result.path == expected.path
    for table in ("weights", "loci", "oof"):
        pd.testing.assert_frame_equal(getattr(result, table), getattr(expected, table))


def test_a_finished_trait_takes_the_build_of_the_new_run(prefix, traits, tmp_path, monkeypatch):
    options = {
        "pheno_name": "t0,t1",
        "out": tmp_path / "o",
        "folds": 3,
        "n_lambda": 2,
        "lambda_min_ratio": 0.5,
    }
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", lambda *given, **more: None)
        gwsel.fit(prefix, traits, genome_build="GRCh37", **options)
    gwsel.fit(prefix, traits, genome_build="GRCh38", **options)
    assert gwsel.load(tmp_path / "o.t0").summary["genome_build"] == "GRCh38"


def test_the_plan_counts_the_grid_and_the_method(prefix):
    def passes(**options):
        return gwsel.plan(prefix, **options).passes

    grids = [passes(lambdas=np.geomspace(1, 0.1, count), no_early_stop=True) for count in (10, 200)]
    assert grids[0] < passes() < passes(no_early_stop=True) < grids[1]
    assert passes() < passes(method="adaptive") < passes(method="bayes")
