"""The table and the page of several traits."""

import shutil
import threading
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import numpy as np
import pandas as pd
import pytest

import gwsel
from gwsel.errors import InputError
from gwsel.interfaces.cli.main import main
from gwsel.results.files import locked
from gwsel.results.overview import peaks_of
from gwsel.results.tsv import read_table
from tests.support.browser import browser_tab
from tests.support.cohorts import random_copies, write_bed

N, P = 300, 30
MARKUP = '<img src=x onerror=alert(1)>"'
# Variants are 3 Mb apart, so each is a locus of its own.
CAUSES = {MARKUP: [2, 20], "NA": [2, 9, 25], "007": [2, 25]}
OUT = 'a "<b>#1:%20&[x]'
QUICK = {"folds": 3, "n_lambda": 6, "lambda_min_ratio": 0.1, "fdr": 1e-4}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, copies, rng = (
        tmp_path_factory.mktemp("traits"),
        random_copies(N, P, missing=0),
        np.random.default_rng(0),
    )
    names = {"sid": [f"<i>{j}" for j in range(P)], "chromosome": np.repeat(["1", "2"], P // 2)}
    bed = write_bed(folder / "g", copies, bp_position=3_000_000 * np.arange(1, P + 1), **names)
    scaled = copies / copies.std(axis=0)
    traits = {name: scaled[:, causes].sum(axis=1) + rng.normal(size=N) for name, causes in CAUSES.items()}
    pheno = pd.DataFrame({"flat": 3.5} | traits, [f"i{i}" for i in range(N)])

    def fit(out, **more):
        return gwsel.fit(bed, pheno, pheno_name="all", out=out, **QUICK | more)

    return SimpleNamespace(fit=fit, results=fit(folder / OUT), folder=folder, bed=bed, pheno=pheno)


def saved(prefix, suffix="tsv"):
    return read_table(Path(f"{prefix}.overview.{suffix}")).drop(columns="DATE", errors="ignore")


def test_each_trait_has_a_row_and_a_failed_one_has_its_cause(run):
    table = saved(run.folder / OUT).set_index("TRAIT")
    assert table.index.tolist() == ["flat", *CAUSES] and table.STATUS.tolist() == ["failed", *["fitted"] * 3]
    assert table.CAUSE["flat"] == str(run.results.failures["flat"])
    assert table.N_CONFIDENT.tolist()[1:] == [2, 3, 2] and table.N_SHARED.tolist()[1:] == [1, 2, 2]
    for name, result in run.results.items():
        assert table.OUT_OF_FOLD[name] == pytest.approx(result.summary["out_of_fold"]["model"])
        assert gwsel.load(run.folder / table.PREFIX[name]).summary["trait"] == name


def test_the_shared_loci_are_those_of_the_shared_causes(run):
    shared = saved(run.folder / OUT, "shared.tsv").groupby(["SHARED", "LEAD_ID"]).TRAIT.agg(set)
    assert shared.to_dict() == {(1, "<i>2"): set(CAUSES), (2, "<i>25"): {"NA", "007"}}
    overview = run.results.overview()
    assert [len(mark.x) for mark in overview.plot_loci().marks[-2:]] == [2, 5]
    assert "<img" not in overview._repr_html_() and "2 shared loci" in repr(overview)


def test_in_a_browser_names_stay_text_and_links_lead_to_the_traits(run, tmp_path):
    assert main(["report", "--model", str(run.folder / OUT), "--out", str(tmp_path / "elsewhere")]) == 0
    with browser_tab(tmp_path / "profile") as tab:
        for page in (run.folder / f"{OUT}.overview.html", tmp_path / "elsewhere.overview.html"):
            tab.open(page)
            assert tab.texts("td:first-child")[:4] == ["flat", *CAUSES] and "<i>25" in tab.texts("td")
            assert not tab.texts("img, i, td b") and not tab.complaints() and tab.fetched() == [page.as_uri()]
            links = tab.evaluate("[...document.links].map(a => [a.textContent, a.href])")
            assert len(links) == 3 + 5 and not tab.overflows_a_phone()
            for name, address in links:
                prefix = unquote(urlsplit(address).path).removesuffix(".report.html")
                assert gwsel.load(prefix).summary["trait"] == name
        assert str(run.results.failures["flat"]) not in tab.texts("body")[0]


def test_report_rebuilds_the_overview_and_finds_fits_that_no_run_listed(run, tmp_path):
    out = shutil.copytree(run.folder, tmp_path / "copy") / OUT
    page = Path(f"{out}.overview.html")
    page.unlink()
    assert main(["report", "--model", str(out)]) == 0
    assert page.read_text() == (run.folder / page.name).read_text()
    pd.testing.assert_frame_equal(saved(out), saved(run.folder / OUT))

    gwsel.fit(run.bed, run.pheno["NA"].rename("flat"), out=f"{out}.flat", **QUICK)
    gwsel.scan(run.bed, run.pheno["NA"], out=out)
    assert main(["report", "--model", str(out)]) == 0
    assert saved(out).STATUS.tolist() == ["fitted"] * 4


def test_the_last_job_of_an_array_writes_the_overview_of_all(run, tmp_path):
    out = tmp_path / OUT
    run.fit(out, batch="3/4")
    with pytest.raises(InputError, match="flat"):
        run.fit(out, batch="1/4")
    run.fit(out, batch="4/4")
    assert not Path(f"{out}.overview.tsv").exists()
    assert main(["report", "--model", str(out)]) == 0
    assert saved(out).TRAIT.tolist() == ["flat", "NA", "007"]
    run.fit(out, batch="2/4")
    for suffix in ("tsv", "shared.tsv"):
        pd.testing.assert_frame_equal(saved(out, suffix), saved(run.folder / OUT, suffix), atol=1e-4)


def test_a_job_waits_for_its_turn(tmp_path):
    order = []

    def second():
        with locked(tmp_path / "o.lock", wait=True):
            order.append("second")

    with locked(tmp_path / "o.lock"):
        (thread := threading.Thread(target=second)).start()
        thread.join(0.15)
        order.append("first")
    thread.join()
    assert order == ["first", "second"]


def test_the_overview_replaces_no_input(run, tmp_path):
    run.pheno.rename_axis("IID").to_csv(path := tmp_path / "o.overview.tsv", sep="\t")
    with pytest.raises(InputError, match="is an input"):
        gwsel.fit(run.bed, path, pheno_name="all", out=tmp_path / "o")
    assert main(["report", "--model", str(tmp_path / "o")]) == 2


def test_traits_without_any_locus_have_an_overview(run, tmp_path):
    overview = run.fit(tmp_path / "o", n_lambda=1).overview()
    assert overview.traits.N_SHARED.tolist()[1:] == [0, 0, 0]
    assert "No two traits" in (tmp_path / "o.overview.html").read_text()


def test_peaks_do_not_chain_and_unplaced_variants_go_by_their_id():
    rows = ["1 100 a", "chr1 200 b", "1 300 c", "1 400 d", "2 100 e", "1 0 f", "1 0 f", "0 5 .", "0 5 ."]
    variants = pd.DataFrame(map(str.split, rows), columns=["CHROM", "POS", "ID"]).astype({"POS": int})
    assert peaks_of(variants, -np.arange(9.0), 100).tolist() == [0, 0, 2, 2, 4, 5, 5, 7, 8]
