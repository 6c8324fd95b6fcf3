import numpy as np
import pytest

import gwsel
from gwsel.interfaces.cli.main import main
from tests.support.cohorts import plink2, plink2_table, write_bed
from tests.support.oracle import imputed, linked_copies, trait_of

N, P = 1500, 600
COPIES = linked_copies(N + 500, P, missing=0.005)
Y = trait_of(COPIES, causal=30)
GRID = {"folds": 4, "n_lambda": 15}
CHROMOSOMES = np.repeat(["1", "2", "MT"], P // 3)


def write(prefix, samples, step=1, swapped=False):
    copies, variants = COPIES[samples, ::step], np.arange(0, P, step)
    properties = {"sid": [f"rs{j}" for j in variants], "bp_position": 1000 * (variants + 1)}
    properties |= {"chromosome": CHROMOSOMES[variants], "iid": [f"i{i}" for i in np.arange(len(Y))[samples]]}
    properties |= {"allele_1": ["G"] * len(variants), "allele_2": ["A"] * len(variants)} if swapped else {}
    return write_bed(prefix, 2 - copies if swapped else copies, **properties)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("transfer")
    write(folder / "chip", slice(N, None), 2, swapped=True)
    gwsel.fit(write(folder / "train", slice(N)), Y[:N], out=folder / "m", **GRID)
    return folder


def accuracy(model, folder):
    return np.corrcoef(gwsel.score(model, folder / "chip", min_matched=0).scores.SCORE, Y[N:])[0, 1] ** 2


@pytest.mark.parametrize("l1_ratio", [1, 0], ids=["sparse", "dense"])
def test_moved_weights_predict_as_well_as_a_fit_on_the_shared_variants(folder, l1_ratio):
    ids, options = [f"rs{j}" for j in range(0, P, 2)], GRID | {"l1_ratio": l1_ratio}
    whole, shared = (gwsel.fit(folder / "train", Y[:N], extract=some, **options) for some in (None, ids))
    moved = gwsel.transfer(whole, ids)
    assert set(moved.weights.ID) <= set(ids)
    assert accuracy(moved, folder) > max(0.9 * accuracy(shared, folder), accuracy(whole, folder))


def test_a_moved_model_scores_predicts_and_exports_as_any_other(folder):
    arguments = ["--model", folder / "m", "--onto", folder / "chip.bim", "--out", folder / "t"]
    assert not main(["transfer", *map(str, arguments)])
    old, moved = gwsel.load(folder / "m"), gwsel.load(folder / "t")
    result = gwsel.score(folder / "t", folder / "chip")
    assert result.summary["share_of_variance"] == 1
    assert [result.scores.Z.mean(), result.scores.Z.std()] == pytest.approx([0, 1], abs=0.12)
    before, after = (model.predict(folder / "train", fixed=True) for model in (old, moved))
    assert after.mean() == pytest.approx(before.mean())
    # The new score is the old one's regression on the variants that are left.
    assert np.polyfit(after, before, 1)[0] == pytest.approx(1, abs=0.06)
    best = np.linalg.lstsq(np.c_[np.ones(N), imputed(COPIES[:N, ::2])], before)[1][0]
    assert np.sum((after - before) ** 2) < 1.25 * best
    moved.export(folder / "t.txt", genome_build="GRCh38")
    np.testing.assert_allclose(
        gwsel.score(folder / "t.txt", folder / "chip").scores.SCORE, result.scores.SCORE
    )
    assert "were then moved" in (folder / "t.report.html").read_text()
    with pytest.raises(gwsel.InputError, match="moved to another chip; choose from the original fit"):
        moved.reselect()


def test_plink2_takes_the_moved_weights(folder, tmp_path):
    moved = gwsel.transfer(folder / "m", folder / "chip", bfile=folder / "train", out=tmp_path / "t")
    complete = write_bed(tmp_path / "c", np.round(imputed(COPIES[:20])), chromosome=CHROMOSOMES)
    scoring = ("--score", tmp_path / "t.weights.tsv", "header", "no-mean-imputation", "cols=+scoresums")
    plink2("--bfile", complete, *scoring, "--out", tmp_path / "p")
    np.testing.assert_allclose(
        moved.predict(complete), plink2_table(tmp_path / "p.sscore").SCORE1_SUM, atol=1e-4
    )


def test_a_chip_that_has_every_variant_changes_nothing(folder):
    moved, old = gwsel.transfer(folder / "m", folder / "train.bim"), gwsel.load(folder / "m")
    assert moved.weights.equals(old.weights)


def test_what_cannot_be_moved_is_refused(folder, tmp_path):
    with pytest.raises(gwsel.InputError, match="input"):
        gwsel.transfer(folder / "m", folder / "chip.bim", out=folder / "m")
    (tmp_path / "other.bim").write_text("7 x 0 5 A G\n")
    with pytest.raises(gwsel.InputError, match="same genome build"):
        gwsel.transfer(folder / "m", tmp_path / "other.bim")
    on_array = gwsel.fit(COPIES[:200], Y[:200], **GRID)
    with pytest.raises(gwsel.InputError, match="not where it names them"):
        gwsel.transfer(on_array, ["0", "2"])
    assert set(gwsel.transfer(on_array, np.arange(P) % 2 == 0, COPIES[:200]).weights.ID.astype(int) % 2) == {
        0
    }


def test_unlinked_neighbours_are_not_said_to_keep_the_score(tmp_path):
    rng = np.random.default_rng(0)
    copies = rng.binomial(2, 0.3, (300, 200)).astype(float)
    fit = gwsel.fit(
        write_bed(tmp_path / "u", copies), 3 * copies[:, 100] + rng.normal(size=300), select="1se"
    )
    moved = gwsel.transfer(fit, onto=[f"rs{j}" for j in range(1, 200, 2)])
    assert moved.summary["transfer"]["r2"] < 0.05
