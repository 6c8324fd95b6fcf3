import numpy as np
import pandas as pd
import pytest
from bed_reader import open_bed

import gwsel
from gwsel.interfaces.cli.main import main


def made(folder, **options):
    cohort = gwsel.simulate(folder / "c", **options)
    with open_bed(f"{cohort.prefix}.bed", num_threads=1) as bed:
        return cohort, pd.DataFrame(bed.read(), columns=bed.sid)


def test_the_truth_is_what_made_the_traits(tmp_path):
    cohort, x = made(tmp_path, samples=3001, variants=600, causal=15, h2=0.3, prevalence=0.1, missing=0)
    genetic = x[cohort.truth.ID].to_numpy(float) @ cohort.truth.BETA
    np.testing.assert_allclose(genetic - genetic.mean(), cohort.samples.GENETIC, atol=1e-9)
    assert len(cohort.truth) == 15 and genetic.var() == pytest.approx(0.3)
    files = pd.read_csv(tmp_path / "c.pheno", sep="\t").merge(pd.read_csv(tmp_path / "c.covar", sep="\t"))
    design = np.column_stack([genetic, files.age, files.sex, np.ones(3001)])
    effects, squares, *_ = np.linalg.lstsq(design, files.quant)
    assert (effects[0], squares[0] / 3001) == pytest.approx((1, 0.7), rel=0.1)
    assert (files.case == 2).sum() == 300
    assert files.quant[files.case == 2].min() > files.quant[files.case == 1].max()


def test_genotypes_have_local_ld_and_the_rates_asked_for(tmp_path):
    _, x = made(tmp_path, samples=2000, variants=4400, missing=0.2, rare=0.3)
    frequency = x.mean() / 2
    assert x.isna().mean(axis=None) == pytest.approx(0.2, rel=0.01)
    assert (frequency < 0.01).mean() == pytest.approx(0.3, abs=0.03)
    common = x.loc[:, frequency > 0.05]
    assert (common.var() / (2 * frequency * (1 - frequency))).mean() == pytest.approx(1, abs=0.01)
    z = ((common - common.mean()) / common.std()).to_numpy()
    near, far = (np.mean(np.nanmean(z[:, gap:] * z[:, :-gap], axis=0) ** 2) for gap in (1, 100))
    assert near > 0.1 and far < 0.002


def test_two_populations_have_their_fst_and_shift(tmp_path):
    cohort, x = made(tmp_path, samples=2000, variants=3000, fst=0.05, shift=0.8, causal=0, missing=0)
    a, b = x.groupby(cohort.samples.POPULATION).mean().to_numpy() / 2
    hudson = np.sum((a - b) ** 2 - (a * (1 - a) + b * (1 - b)) / 1999) / np.sum(a * (1 - b) + b * (1 - a))
    assert hudson == pytest.approx(0.05, rel=0.15)
    assert cohort.samples.groupby("POPULATION").quant.mean().diff()[2] == pytest.approx(0.8, abs=0.15)
    assert cohort.truth.empty and not cohort.samples.GENETIC.any()


def test_siblings_share_half_of_their_genomes(tmp_path):
    cohort, x = made(tmp_path, samples=600, variants=2000, siblings=3, missing=0)
    z = (x - x.mean()).to_numpy()
    kinship, family = z @ z.T / x.var().sum(), cohort.samples.FID.to_numpy()
    related = family[:, None] == family
    assert kinship[related & ~np.eye(600, dtype=bool)].mean() == pytest.approx(0.5, abs=0.03)
    assert kinship[~related].mean() == pytest.approx(0, abs=0.01)


def test_only_the_seed_decides_the_files(tmp_path):
    def files(*flags):
        assert (
            main(["simulate", "--samples", "50", "--variants", "300", *flags, "--out", f"{tmp_path}/c"]) == 0
        )
        return {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    first = files("--threads", "1")
    assert len(first) == 7 and files("--threads", "3") == first
    assert files("--seed", "2")["c.bed"] != first["c.bed"]


def test_fewer_variants_than_chromosomes(tmp_path):
    assert made(tmp_path, samples=2, variants=3, causal=1)[1].shape == (2, 3)


def test_real_files_are_never_overwritten(tmp_path):
    (tmp_path / "c.bed").write_bytes(b"real")
    with pytest.raises(gwsel.InputError, match=r"c\.bed exists"):
        gwsel.simulate(tmp_path / "c")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"real"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variants": 5}, "--causal must be at most the 5"),
        ({"h2": float("nan")}, "--h2"),
        ({"samples": 1000.5}, "--samples"),
        ({"samples": 10**9, "variants": 10**9}, "GB free"),
    ],
)
def test_bad_options_are_refused(tmp_path, options, message):
    with pytest.raises(gwsel.InputError, match=message):
        gwsel.simulate(tmp_path / "c", **options)
