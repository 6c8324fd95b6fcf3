"""A second look at a fit gives what a fresh fit with those options gives, without its search."""

import io
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gwsel
from gwsel.cohort.structure import shared
from gwsel.interfaces.cli.main import main
from gwsel.results.report.fit_page import fit_page
from gwsel.selection import stability
from gwsel.selection.methods.bayes import Bayes
from tests.support.cohorts import write_bed
from tests.support.oracle import linked_copies, result_violation, trait_of
from tests.support.pedigrees import families

N, P = 300, 600
COPIES = linked_copies(N, P, seed=2)
AGE = np.random.default_rng(5).normal(50, 8, N).round(1)
TRAITS = pd.DataFrame(
    {
        "IID": [f"i{i}" for i in range(N)],
        "y": trait_of(COPIES, causal=12) + 0.05 * AGE,
        "case": trait_of(COPIES, "binomial", causal=4),
        "time": np.argsort(np.argsort(-trait_of(COPIES, seed=3, causal=3))) + 1.0,
        "event": np.arange(N) % 4 > 0,
        "age": AGE,
    }
).astype({"event": int})
INPUTS = {"bfile": "a", "pheno": "t.tsv", "pheno_name": "y", "covar_name": "age", "folds": 3, "threads": 1}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_bed("a", COPIES, chromosome=1 + np.arange(P) // 200, bp_position=50_000 * np.arange(1, P + 1))
    TRAITS.to_csv("t.tsv", sep="\t", index=False)
    Path("genes.bed").write_text(
        "".join(f"{1 + j // 20}\t{500_000 * j}\t{500_000 * j + 400_000}\tG{j}\n" for j in range(60))
    )


def fit(**options):
    return gwsel.fit(**INPUTS | options)


def assert_same(one, other, tolerance):
    """A model that is solved anew is the same within the solver's tolerance, as a share of each column's range."""
    named = [
        {name: getattr(each, name) for name in ("weights", "fixed", "cv", "loci", "members", "oof")}
        for each in (one, other)
    ]
    ours, theirs = (tables | each._further_tables() for tables, each in zip(named, (one, other), strict=True))
    assert ours.keys() == theirs.keys()
    for name, table in ours.items():
        assert list(table) == list(theirs[name]) and len(table) == len(theirs[name]), name
        for column, values in table.items():
            if values.dtype.kind in "fi" and values.notna().any():
                allowed = tolerance * values[np.isfinite(values)].abs().max() * (values.dtype.kind == "f")
                np.testing.assert_allclose(
                    values, theirs[name][column], atol=allowed, err_msg=f"{name} {column}"
                )
            else:
                assert values.to_csv(index=False) == theirs[name][column].to_csv(index=False), (name, column)
    for key in ("lambda", "cv_loss", "n_selected", "select", "n_pcs", "relatives", "heritability"):
        assert one.summary.get(key) == pytest.approx(other.summary.get(key)), key
    assert one.summary.keys() == other.summary.keys()


@pytest.mark.parametrize(
    ("options", "rule"),
    [
        ({}, "1se"),
        ({"l1_ratio": [0, 0.5, 1], "n_lambda": 12}, "1se"),
        ({"pheno_name": "case"}, "1se"),
        ({"pheno_name": "time", "event_name": "event"}, "1se"),
        ({"method": "ridge"}, "1se"),
        ({"method": "relaxed", "n_lambda": 12}, "1se"),
        ({"method": "adaptive"}, "1se"),
        ({"penalty": "group", "genes": "genes.bed", "n_lambda": 12}, "1se"),
        ({"method": "forward"}, "ebic"),
        ({"method": "forward", "select": "ebic", "max_size": 30}, "aic"),
        ({"screen_top": [10, 50], "n_lambda": 12}, "1se"),
        ({"filter": "pcs", "screen_top": [2, 5, 20]}, "1se"),
        ({"dominance": True, "interactions": 4, "n_lambda": 12}, "1se"),
    ],
    ids=str,
)
def test_another_rule_and_another_rate_give_what_a_fresh_fit_does(options, rule):
    first = fit(**options, out="first")
    fresh = fit(**options | {"select": rule, "fdr": 0.2})
    second = gwsel.load("first").reselect(select=rule, fdr=0.2, threads=1)
    assert_same(second, fresh, 2e-3)
    assert_same(gwsel.reselect("first", threads=1), first, 1e-5)
    assert_same(second.reselect(select=first.summary["select"], fdr=0.05, threads=1), first, 2e-3)


def test_a_second_look_takes_a_few_passes(shared_passes):
    first = fit(folds=10, screen_top=300, filter="iterated")
    same, other = first.reselect(fdr=0.2), first.reselect(select="1se")
    assert other.summary["lambda"] == first.summary["lambda_1se"] > first.summary["lambda"]
    assert (same.summary["work"].get("solves", 0), other.summary["work"]["solves"]) == (0, 1)
    # The QC, the marks, the folds' moments and the loci read the genotypes as they do in any fit.
    passes = [each.summary["work"]["passes"] for each in (first, same, other, fit(lambdas=[1.0]))]
    assert passes[2] <= passes[1] + 2 and passes[1] <= passes[3] + 2 and passes[2] < passes[0] / 2


def test_the_sampler_does_not_run_again(monkeypatch):
    options = {"method": "bayes", "max_sweeps": 40, "genes": "genes.bed"}
    fresh = fit(**options, fdr=0.3)
    fit(**options | {"genes": None}, out="first")
    monkeypatch.setattr(Bayes, "_run", None)
    assert_same(gwsel.reselect("first", fdr=0.3, genes="genes.bed"), fresh, 1e-5)
    with pytest.raises(gwsel.InputError, match="the method of first has no λ"):
        gwsel.reselect("first", at_lambda=0.1)
    with pytest.raises(gwsel.InputError, match=r"starts with \d+ variants"):
        gwsel.reselect("first", at_size=10)


def test_the_half_samples_are_not_fitted_again(monkeypatch):
    first, fresh = fit(stability=4), fit(stability=4, select="1se")
    assert_same(fit().reselect(stability=4), first, 1e-5)
    monkeypatch.setattr(stability, "_select", lambda *_: 1 / 0)
    assert_same(first.reselect(select="1se"), fresh, 2e-3)


def test_a_model_by_its_lambda_or_its_size():
    first = fit()
    lam = first.cv.LAMBDA[10]
    asked = first.reselect(at_lambda=1.02 * lam)
    assert (asked.summary["lambda"], asked.summary["select"]) == (lam, "request")
    assert asked.summary["cv_loss"] == first.cv.CV_LOSS[10] and "chosen by request" in fit_page(asked)
    np.testing.assert_allclose(asked.weights.BETA, fit(lambdas=[lam]).weights.BETA, atol=1e-3)
    numbered = replace(asked, weights=asked.weights.assign(ID=asked.weights.ID.str[2:]))
    assert result_violation(numbered, COPIES, TRAITS.y.to_numpy(), AGE[:, None]) < 1e-3
    assert asked.reselect(fdr=0.1).summary["lambda"] == lam
    assert asked.reselect(select="min").summary["lambda"] == first.summary["lambda"]
    assert (
        first.reselect(at_size=12).summary["lambda"]
        == first.cv.LAMBDA[(first.cv.N_SELECTED > 12).argmax() - 1]
    )
    assert len(first.reselect(at_size=0).weights) == 0
    assert len(fit(method="forward").reselect(at_size=3).weights) == 3
    with pytest.raises(gwsel.InputError, match="beyond the path"):
        first.reselect(at_lambda=first.cv.LAMBDA.min() / 2)
    with pytest.raises(gwsel.InputError, match="--select and --at-size both"):
        first.reselect(select="min", at_size=3)
    with pytest.raises(gwsel.InputError, match="chooses a size"):
        first.reselect(select="bic")


def test_the_components_and_the_folds_come_from_the_result(monkeypatch):
    copies = families(20, 400, 3000, n_populations=3, fst=0.1)[0]
    n = len(copies)
    write_bed("b", copies, chromosome=1 + np.arange(3000) // 500, bp_position=100_000 * np.arange(1, 3001),
              pheno=(trait_of(copies) + np.arange(n) % 3).astype(str))  # fmt: skip
    options = {"n_lambda": 10, "lambda_min_ratio": 0.2, "folds": 3, "threads": 1}
    first, fresh = gwsel.fit("b", **options, out="first"), gwsel.fit("b", **options, select="1se")
    assert first.summary["n_pcs"] == 2 and first.summary["relatives"]["n_pairs"]
    monkeypatch.setattr(shared, "ancestry_axes", None)
    second = gwsel.reselect("first", select="1se", threads=1)
    assert_same(second, fresh, 2e-3)
    assert second.summary["out_of_fold"]["gain"] == pytest.approx(
        fresh.summary["out_of_fold"]["gain"], abs=1e-6
    )
    for edited in (
        replace(first, pcs=first.pcs[::-1]),
        replace(first, oof=first.oof[1:]),
        replace(first, pcs=None),
    ):
        with pytest.raises(gwsel.InputError, match="not both as the fit wrote them"):
            edited.reselect()


def test_a_file_of_folds_is_not_needed_again():
    TRAITS[["IID"]].assign(FOLD=np.resize([7, 10, 2], N)).to_csv("f.tsv", sep="\t", index=False)
    first = fit(fold_file="f.tsv", folds=10, out="first")
    Path("f.tsv").unlink()
    assert_same(gwsel.reselect("first"), first, 1e-5)


def test_the_command_from_another_folder_and_after_a_move(tmp_path, monkeypatch, capsys):
    first = fit(out="first", select="1se")
    Path("moved").mkdir()
    monkeypatch.chdir("moved")
    assert main(["reselect", "--model", "../first", "--genes", "../genes.bed", "--out", "second"]) == 0
    second = gwsel.load("second")
    assert_same(replace(second, loci=second.loci[list(first.loci)]), first, 1e-5)
    assert "GENES" in second.loci and second.summary["provenance"]["fit"] == first.summary["provenance"]
    assert {each.name[6:] for each in Path().iterdir()} == {
        each.name[5:] for each in tmp_path.glob("first.*")
    }
    for name in ("a.bed", "a.bim", "a.fam", "t.tsv"):
        shutil.move(tmp_path / name, name)
    assert main(["reselect", "--model", "second", "--out", "third"]) == 2
    assert "t.tsv, which is gone; say where it is now with --pheno" in capsys.readouterr().err
    assert main(["reselect", "--model", "second", "--bfile", "a", "--pheno", "t.tsv", "--out", "third"]) == 0
    assert main(["reselect", "--model", "third", "--out", "third"]) == 2
    assert "choose another --out" in capsys.readouterr().err


def test_a_project_that_has_moved_as_a_whole(tmp_path, monkeypatch):
    shutil.copytree(tmp_path, old := tmp_path / "old", ignore=lambda *_: ["old"])
    monkeypatch.chdir(old)
    first = fit(out="first")
    monkeypatch.chdir(old.rename(tmp_path / "new"))
    assert_same(gwsel.reselect("first"), first, 1e-5)


def test_arrays_are_given_again_and_are_not_kept():
    inputs = {"genotypes": COPIES, "pheno": TRAITS.y.to_numpy(), "covar": AGE}
    first = gwsel.fit(**inputs, folds=3)
    assert_same(first.reselect(**inputs, select="1se"), gwsel.fit(**inputs, folds=3, select="1se"), 2e-3)
    with pytest.raises(gwsel.InputError, match="not given genotypes and covar as files"):
        first.reselect(pheno=inputs["pheno"])


def test_the_file_holds_nothing_of_a_sample():
    path = fit(keep=list(TRAITS.IID[7:]), sample_weights=AGE, fold_file=np.arange(N) % 3).path
    assert b"i123" not in path
    # Twice the samples, and the same path: nothing may grow with them.
    once, twice = (
        gwsel.fit(
            np.tile(COPIES, (k, 1)),
            np.tile(TRAITS.y, k),
            fold_file=np.arange(k * N) % 3,
            lambdas=[0.2],
            mac=1,
            pcs=0,
        ).path
        for k in (1, 2)
    )
    assert abs(len(twice) - len(once)) < N / 8
    with np.load(io.BytesIO(path), allow_pickle=False) as saved:
        assert all(array.dtype.kind in "uf" for array in saved.values())


def swapped(values, column=...):
    """The same values, with two of them in each other's places."""
    changed = np.array(values, float)
    cells = changed[:, column] if changed.ndim == 2 else changed
    places = [np.nanargmin(cells), np.nanargmax(cells)]
    cells[places] = cells[places[::-1]]
    return changed


@pytest.mark.parametrize(
    ("what", "change"),
    [
        ("genotypes", {"genotypes": swapped(COPIES, 555)}),
        ("samples", {"keep": np.arange(N) > 0}),
        ("variants", {"exclude": np.arange(P) == 5}),
        ("values of the trait", {"pheno": swapped(TRAITS.y)}),
        ("values of the trait", {"pheno": TRAITS.y.to_numpy() + 1e-3}),
        ("covariates", {"covar": swapped(AGE)}),
        ("covariates", {"covar": 2 * AGE}),
        ("sample weights", {"sample_weights": AGE}),
        ("penalty factors", {"penalty_factors": np.arange(P) % 2 + 1}),
    ],
)
def test_other_inputs_are_refused(what, change):
    inputs = {"genotypes": COPIES, "pheno": TRAITS.y.to_numpy(), "covar": AGE}
    first = gwsel.fit(**inputs, folds=3, n_lambda=2, lambda_min_ratio=0.8)
    with pytest.raises(gwsel.InputError, match=f"the {what}.* differ from those"):
        first.reselect(**inputs | change, out="second")
    assert not list(Path().glob("second*"))


def test_among_many_variants_one_changed_call_or_two_swapped_samples_are_refused():
    copies, y = np.random.default_rng(0).binomial(2, 0.4, (60, 9000)), TRAITS.y.to_numpy()[:60]
    first = gwsel.fit(copies, y, lambdas=[10.0], folds=2, pcs=0, ignore_relatives=True)
    changed = copies.copy()
    changed[7, 8999] = (changed[7, 8999] + 1) % 3
    for other in (changed, copies[[1, 0, *range(2, 60)]]):
        with pytest.raises(gwsel.InputError, match=r"the genotypes.* differ"):
            first.reselect(other, y)


def test_a_fit_without_credible_sets_can_have_them_later():
    assert_same(fit(no_fine_mapping=True).reselect(credible_level=0.9), fit(credible_level=0.9), 1e-5)


def test_the_final_fit_of_a_comparison_has_the_options_of_the_best_method():
    methods = {"few": {"method": "forward", "max_size": 1}, "many": {"n_lambda": 8, "lambda_min_ratio": 0.2}}
    result = gwsel.compare(**INPUTS, methods=methods, scheme="split")
    assert result.summary["final_method"] == "many"
    assert_same(result.final.reselect(threads=1), result.final, 1e-5)


def test_a_run_of_several_traits():
    options = {"pheno_name": "y,case", "covar": "t.tsv", "covar_name": "age"}
    first, fresh = fit(**options, out="run"), fit(**options, select="1se")
    assert main(["reselect", "--model", "run", "--select", "1se", "--out", "second", "--threads", "1"]) == 0
    in_memory = gwsel.reselect(first, select="1se")
    for trait in ("y", "case"):
        assert_same(gwsel.load(f"second.{trait}"), fresh[trait], 2e-3)
        assert_same(in_memory[trait], fresh[trait], 2e-3)
    assert list(pd.read_csv("second.overview.tsv", sep="\t").TRAIT) == ["y", "case"]
    assert_same(gwsel.reselect("run.case", select="1se", out="one"), fresh["case"], 2e-3)
    assert Path("one.weights.tsv").exists()


def test_a_model_without_its_own_path_is_refused():
    with pytest.raises(gwsel.InputError, match=r"saved by gwsel 0\.1\.0"):
        gwsel.reselect(Path(__file__).parent / "saved/version1")
    first = fit(out="first")
    for path, cause in (
        (first.path[:-50], "is damaged"),
        (b"", "is damaged"),
        (
            first.path.replace(b"PK\x01\x02-\x03-\x00\x00\x00\x00", b"PK\x01\x02-\x03-\x00\x00\x00A"),
            "is damaged",
        ),
        (fit(seed=2).path, "is of another fit"),
    ):
        replace(first, path=path).save("first")
        with pytest.raises(gwsel.InputError, match=rf"first\.path\.npz {cause}"):
            gwsel.reselect("first")


def test_a_moved_model_is_not_silently_moved_back():
    Path("ids.txt").write_text("".join(f"rs{j}\n" for j in range(0, P, 2)))
    moved = gwsel.transfer(fit(), onto="ids.txt")
    assert moved.path is None
    with pytest.raises(gwsel.InputError, match="moved to another chip"):
        moved.reselect(select="1se")
