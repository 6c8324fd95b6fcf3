"""The regions and the credible sets of a scan, with a model and without."""

import pickle

import numpy as np
import pandas as pd
import psutil
import pytest
from pandas.testing import assert_frame_equal

import gwsel
from tests.support.cohorts import write_bed

N = 600


@pytest.fixture(params=["plain", "mixed", "model"])
def scan(request, study):
    def scan(genotypes, **keywords):
        if request.param == "model":
            return gwsel.scan(genotypes, model=study.fits["height"], **keywords)
        tables = {"pheno": study.folder / "traits", "covar": study.folder / "covar", "pheno_name": "height"}
        return gwsel.scan(genotypes, test=request.param, pcs=0, **tables, **keywords)

    return scan


@pytest.fixture
def causal(study):
    return np.nan_to_num(study.dosages[:, 61]).round()


def written(folder, copies, positions):
    return write_bed(folder / "g", copies, chromosome=["1"] * len(positions), bp_position=positions)


def test_every_scan_has_regions_sets_genes_and_plots(study, scan, tmp_path):
    (tmp_path / "genes.bed").write_text("chr3\t1650000\t1670000\tSECOND\nchr1\t1250000\t1260000\tFIRST\n")
    result = scan(study.folder / "calls", genes=tmp_path / "genes.bed", out=tmp_path / "o")
    regions, tests = result.regions, result.table.set_index("ID")
    assert regions.NEAREST_GENE.tolist() == ["FIRST", "SECOND"]
    assert ((regions.START <= regions.LEAD_POS) & (regions.LEAD_POS <= regions.END)).all()
    for name in ("BETA", "SE", "NEG_LOG10_P"):
        assert regions[name].tolist() == pytest.approx(tests[name][regions.LEAD_ID].tolist(), rel=1e-5)
    assert result.credible.ID.isin(study.causal).groupby(result.credible.SET).sum().tolist() == [1, 1]
    assert tests.NEG_LOG10_P.idxmax() in result.plot_locus(1).title
    page = (tmp_path / "o.scan.report.html").read_text()
    assert "#locus-2" in page and "SECOND" in page
    assert result.summary["n_bh"] == (tests.P_BH <= 0.05).sum() >= result.summary["n_bonferroni"] > 0
    assert_frame_equal(pickle.loads(pickle.dumps(result)).table, result.table)


def test_a_set_holds_all_of_a_long_stretch_in_perfect_ld(scan, causal, tmp_path):
    copies = np.repeat(causal[:, None], 1200, axis=1)
    result = scan(written(tmp_path, copies, 1 + 4000 * np.arange(1200)))
    assert len(result.regions) == 1 and len(result.credible) >= 0.95 * 1200


def test_the_echo_of_a_distant_locus_is_no_region(scan, causal, tmp_path):
    rng = np.random.default_rng(0)
    copies = rng.binomial(2, 0.3, (N, 200)).astype(float)
    copies[:, 20], copies[:, 180] = causal, np.where(rng.random(N) < 0.85, causal, rng.permutation(causal))
    result = scan(written(tmp_path, copies, 1 + 100_000 * np.arange(200)))
    assert (result.table.P[[20, 180]] < 5e-8).all()
    assert result.regions.LEAD_POS.tolist() == result.credible.POS.tolist() == [2_000_001]


def test_no_file_stays_open_for_each_trait(study, tmp_path, monkeypatch):
    counts, save = [], gwsel.ScanResult.save
    monkeypatch.setattr(
        gwsel.ScanResult, "save", lambda *given: counts.append(psutil.Process().num_fds()) or save(*given)
    )
    for models in (study.fits["case"], study.fits):
        gwsel.scan(study.bgen, model=models, chr=2, out=tmp_path / "o")
    assert len(counts) == 4 and max(counts) <= counts[0] + 1


def test_a_scan_without_a_signal_has_empty_tables(scan, tmp_path):
    copies = np.random.default_rng(1).binomial(2, 0.3, (N, 20)).astype(float)
    result = scan(written(tmp_path, copies, 1 + np.arange(20)), out=tmp_path / "o")
    for name in ("regions", "credible"):
        saved = pd.read_table(tmp_path / f"o.scan.{name}.tsv")
        assert saved.empty and {"LOCUS", "CHROM"} < set(saved)
    assert "No variant has" in result._repr_html_()
