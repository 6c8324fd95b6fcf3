"""X, Y and the pseudoautosomal regions, and INFO and FREQ, against plink2: in a scan, a streamed scan and a score."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gwsel
from tests.support.cohorts import load, plink2, plink2_table, random_copies, write_bed, write_vcf

N = 300
MALES = np.arange(N) % 2 == 0
NAMES = [f"i{i}" for i in range(N)]
PLAIN = {"test": "plain", "threads": 1}


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """The autosomes, a file for Y with males alone, both with females called on Y, and a fit to the autosomes."""
    folder, rng = tmp_path_factory.mktemp("ploidy"), np.random.default_rng(0)
    copies, on_y = random_copies(N, 30, missing=0), 2.0 * rng.binomial(1, 0.3, (N, 6)) * MALES[:, None]
    y = pd.Series(2.0 * MALES + copies[:, 0] / 2 + on_y[:, 0] + rng.normal(size=N), NAMES, name="y")
    sites = {"chromosome": ["1"] * 15 + ["2"] * 15 + ["Y"] * 6, "sid": [f"rs{j}" for j in range(36)]}
    write_bed(folder / "all", np.c_[copies, on_y], pheno=y.astype(str), **sites)
    write_bed(folder / "autosomes", copies, pheno=y.astype(str), chromosome=sites["chromosome"][:30])
    males = {"fid": [f"f{i}" for i in range(0, N, 2)], "iid": NAMES[::2], "sex": [1] * (N // 2)}
    write_bed(folder / "y", on_y[MALES], **males, **{name: own[30:] for name, own in sites.items()})
    return folder, y, gwsel.fit(folder / "autosomes", folds=3, threads=1)


def test_y_is_tested_in_males_whatever_the_files_hold_for_females(cohort):
    folder, y, fit = cohort
    plink2(
        "--bfile", folder / "all", "--chr", "Y", "--glm", "allow-no-covars", "omit-ref", "--out", folder / "k"
    )
    right, files = plink2_table(folder / "k.PHENO1.glm.linear"), [folder / "y", folder / "autosomes"]
    table = gwsel.scan(folder / "all", **PLAIN).table.query("CHROM == 'Y'")
    assert_allclose(table[["BETA", "N"]], right[["BETA", "OBS_CT"]], rtol=1e-4)
    assert_allclose(table.SE, right.SE, rtol=0.15)
    joined = gwsel.scan(files, y, **PLAIN)
    assert joined.summary["n_samples"] == N
    assert_allclose(joined.table.query("CHROM == 'Y'").P, table.P, rtol=1e-4)
    whole, parts = (gwsel.scan(each, model=fit, chr="Y").table for each in (folder / "all", files))
    assert whole.N.tolist() == [N // 2] * 6
    assert_allclose(whole.P, parts.P, rtol=1e-4)


def test_a_score_takes_no_call_of_a_female_on_y(cohort):
    folder = cohort[0]
    fit = gwsel.fit(folder / "all", covar=pd.Series(1.0 * MALES, NAMES, name="male"), folds=3, threads=1)
    assert "rs30" in set(fit.weights.ID)
    assert_allclose(fit.predict(folder / "all"), fit.predict([folder / "autosomes", folder / "y"]))


@pytest.mark.parametrize("name", ["X", "PAR1"])
def test_a_pseudoautosomal_variant_is_diploid_under_any_name(tmp_path, name):
    copies = random_copies(N, 40, missing=0)
    cohorts = [
        load(write_bed(tmp_path / each, copies, chromosome=[each] * 40), hwe=0.2, mac=100)
        for each in ("1", name)
    ]
    pd.testing.assert_frame_equal(*(each.variants[["ID", "FREQ", "INFO"]] for each in cohorts))


def test_a_pseudoautosomal_signal_survives_another_name(tmp_path):
    copies, names = random_copies(N, 30, missing=0), ["1", "2"] * 13
    y = copies[:, 28] + np.random.default_rng(0).normal(size=N)
    fit = gwsel.fit(write_bed(tmp_path / "a", copies, chromosome=names + ["25"] * 4), y, folds=3, threads=1)
    for name in ("PAR1", "chrX"):
        imputed = write_bed(tmp_path / name, copies, chromosome=names + [name] * 4)
        assert gwsel.scan(imputed, model=fit).table.BETA[28] == pytest.approx(1, abs=0.25)
    # As 0.2.0 saved it: the region is a block of its own, and so a part of the score for X.
    fit.summary["background"]["blocks"]["XY"] = 2
    fit.background["SCORE_1"] = fit.background["SCORE_0"]
    assert gwsel.scan(imputed, model=fit).table.BETA[28] == pytest.approx(1, abs=0.25)


@pytest.fixture(scope="module")
def imputed(tmp_path_factory):
    """Rare variants whose non-carriers have dosages that round to 0, but only in the first 200 samples; and X."""
    pytest.importorskip("cyvcf2")
    folder, rng = tmp_path_factory.mktemp("imputed"), np.random.default_rng(1)
    dosages = np.where(rng.random((4, N)) < 0.03, 0.4, 0.003 * (np.arange(N) < 200))
    dosages[1::2] = 2 - dosages[1::2]
    records = [f"1 {j + 1} rs{j} G A DS " + " ".join(f"{x:g}" for x in row) for j, row in enumerate(dosages)]
    haplotypes = np.where(rng.random((N, 2)) < 0.5, rng.binomial(1, 0.3, (N, 2)), 0.3)
    cells = (f"0:{a:g}" if male else f"0|0:{a + b:g}" for (a, b), male in zip(haplotypes, MALES, strict=True))
    write_vcf(folder / "x.vcf", NAMES, ["X 5000000 x G A GT:DS " + " ".join(cells)])
    write_vcf(folder / "a.vcf", NAMES, records)
    plink2("--vcf", folder / "a.vcf", "dosage=DS", "--make-pgen", "--out", folder / "a")
    plink2("--pfile", folder / "a", "--export", "bgen-1.2", "id-paste=iid", "--out", folder / "a")
    return folder, haplotypes


@pytest.mark.parametrize("suffix", ["vcf", "pgen", "bgen"])
@pytest.mark.parametrize("first", [0, 120])
def test_info_and_freq_are_those_of_the_analysed_samples_before_rounding(cohort, imputed, suffix, first):
    pytest.importorskip({"vcf": "cyvcf2", "pgen": "pgenlib", "bgen": "deflate"}[suffix])
    (_, y, fit), folder = cohort, imputed[0]
    (folder / "keep").write_text("\n".join(["#IID", *NAMES[first:]]))
    plink2(
        "--pfile", folder / "a", "--keep", folder / "keep", "--freq", "cols=+machr2", "--out", folder / "k"
    )
    right, path = plink2_table(folder / "k.afreq"), folder / f"a.{suffix}"
    held, streamed = (
        gwsel.scan(path, y[first:], mac=1, **PLAIN),
        gwsel.scan(path, model=fit, keep=NAMES[first:], mac=1),
    )
    for table in (held.table, streamed.table):
        assert_allclose(table.FREQ, right.ALT_FREQS, atol=2e-5)
        assert_allclose(table.INFO, right.MACH_R2, rtol=5e-3)


def test_haploid_calls_on_x_show_the_sex_that_the_file_does_not_give(cohort, imputed):
    (folder, haplotypes), y = imputed, cohort[1]
    pytest.importorskip("deflate")
    sexes = pd.DataFrame({"#IID": NAMES, "SEX": 2 - MALES})
    sexes.to_csv(folder / "x.psam", sep="\t", index=False)
    given = "--vcf", folder / "x.vcf", "dosage=DS", "--psam", folder / "x.psam"
    plink2(*given, "--export", "bgen-1.2", "id-paste=iid", "--out", folder / "x")
    (folder / "x.sample").unlink()
    copies = np.where(MALES, 2 * haplotypes[:, 0], haplotypes.sum(axis=1))
    info = copies.var() / (1.5 * copies.mean() * (1 - copies.mean() / 2))
    for files in (folder / "x.vcf", folder / "x.bgen", [folder / "a.vcf", folder / "x.vcf"]):
        found = load(files, pheno=y, mac=1)
        assert found.sex.tolist() == sexes.SEX.tolist()
        assert found.variants.INFO.iloc[-1] == pytest.approx(info, rel=1e-3)
