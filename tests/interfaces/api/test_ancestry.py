import numpy as np
import pandas as pd
import pytest

import gwsel
from gwsel.cohort.structure import shared
from gwsel.interfaces.cli.main import main
from gwsel.selection import method as tuned
from tests.support.cohorts import write_bed
from tests.support.pedigrees import families

N, P = 500, 1500
COPIES = families(0, N, P, n_populations=2, fst=0.1)[0]
POPULATION = np.arange(N) % 2
Y = POPULATION + np.random.default_rng(0).normal(size=N)
GRID = {"n_lambda": 5, "lambda_min_ratio": 0.5, "folds": 4}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return write_bed(tmp_path_factory.mktemp("ancestry") / "a", COPIES)


@pytest.fixture
def searches(monkeypatch):
    """The names of the searches that were run."""
    calls = []
    for name in ("find_relatives", "ancestry_axes"):
        search = getattr(shared, name)
        monkeypatch.setattr(
            shared, name, lambda *given, search=search: calls.append(search.__name__) or search(*given)
        )
    return calls


def test_ancestry_is_not_reported_as_genetic_prediction(prefix):
    default, old = gwsel.fit(prefix, Y, **GRID), gwsel.fit(prefix, Y, pcs=0, **GRID)
    assert (default.summary["n_pcs"], list(default.fixed.TERM)) == (1, ["INTERCEPT", "PC1"])
    assert (old.summary["n_pcs"], old.pcs, old.loadings) == (0, None, None)
    assert default.summary["out_of_fold"]["gain"] < 0.01
    assert old.summary["out_of_fold"]["gain"] > 0.05


def test_traits_with_nearly_the_same_samples_share_the_searches_and_each_is_as_if_alone(prefix, searches):
    traits = pd.DataFrame({"a": Y, "b": -Y, "few": Y}, pd.Index([f"i{i}" for i in range(N)], name="IID"))
    traits = traits.mask(np.random.default_rng(0).random((N, 3)) < [0.05, 0.1, 0.5])
    together = gwsel.fit(prefix, traits, pheno_name="all", **GRID)
    assert searches == ["find_relatives", "ancestry_axes"] * 2
    alone = gwsel.fit(prefix, traits, pheno_name="b", **GRID)
    pd.testing.assert_frame_equal(together["b"].pcs, alone.pcs)
    assert list(alone.pcs.IID) == list(traits.b.dropna().index)


def test_a_resumed_run_does_not_search_again(prefix, searches, monkeypatch, tmp_path):
    expected = gwsel.fit(prefix, Y, **GRID)
    with monkeypatch.context() as patch:
        patch.setattr(tuned, "save_step", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            gwsel.fit(prefix, Y, out=tmp_path / "o", **GRID)
    searches.clear()
    resumed = gwsel.fit(prefix, Y, out=tmp_path / "o", **GRID)
    assert not searches
    for name in ("oof", "pcs", "loadings"):
        pd.testing.assert_frame_equal(getattr(resumed, name), getattr(expected, name))


def test_relatives_can_be_ignored_by_the_folds():
    copies = families(20, 20, 2000)[0]
    assert "relatives" in gwsel.fit(copies, Y[:120], **GRID).summary
    assert "relatives" not in gwsel.fit(copies, Y[:120], ignore_relatives=True, **GRID).summary


def test_pca_writes_components_that_a_fit_takes_as_its_own(prefix, tmp_path):
    assert not main(["pca", "--bfile", str(prefix), "--out", str(tmp_path / "o")])
    pcs = pd.read_table(tmp_path / "o.pcs.tsv")
    assert list(pcs.columns[2:]) == [f"PC{number}" for number in range(1, 11)]
    assert "The first stands out" in (tmp_path / "o.pca.html").read_text()
    assert gwsel.fit(prefix, Y, covar=tmp_path / "o.pcs.tsv", **GRID).summary["n_pcs"] == 0
    np.testing.assert_allclose(gwsel.fit(prefix, Y, out=tmp_path / "f", **GRID).pcs.PC1, pcs.PC1, atol=1e-3)
    with pytest.raises(gwsel.InputError, match="belongs to a fit"):
        gwsel.pca(prefix, out=tmp_path / "f")


def test_pca_of_one_population_and_of_a_given_count():
    plain, three = gwsel.pca(COPIES[::2]), gwsel.pca(COPIES, pcs=3)
    assert (plain.summary["n_pcs"], plain.summary["n_ancestry"]) == (10, 0)
    assert (three.summary["n_pcs"], three.summary["n_ancestry"]) == (3, None)
    assert abs(np.corrcoef(three.pcs.PC1, POPULATION)[0, 1]) > 0.99
    assert "PC3" in three.plot_samples("PC1", "PC3").svg()
    with pytest.raises(gwsel.InputError, match="auto or at least 1"):
        gwsel.pca(COPIES, pcs=0)
