"""The page and the plots of real fits."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import gwsel
from gwsel.errors import InputError
from gwsel.interfaces.cli.main import main
from gwsel.results.report.genome_plots import manhattan_data, qq_data
from tests.support.browser import browser_tab
from tests.support.cohorts import write_bed
from tests.support.oracle import linked_copies, trait_of

N, P = 400, 240
TRAIT = "</title><img src=x onerror=alert(1)>$\\a$&amp;"
PLOTS = ("cv", "paths", "manhattan", "qq", "deciles", "roc")


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder, copies = tmp_path_factory.mktemp("secret_folder"), linked_copies(N, P)
    ids, samples = [f"<script>{j}\"'&lt;" for j in range(P)], [f"person{i}" for i in range(N)]
    chromosomes = np.repeat(["10", "2", "X"], P // 3)
    positions = 400_000 * np.tile(np.arange(1, P // 3 + 1), 3)
    files = {"sid": ids, "iid": samples, "fid": samples, "chromosome": chromosomes, "bp_position": positions}
    bed = write_bed(folder / "secret_cohort", copies, **files)
    (folder / "genes.bed").write_text("".join(f"{name}\t0\t99000000\t<b>gene</b>\n" for name in ("10", "2")))
    pheno = pd.Series(trait_of(copies, "binomial"), samples, name=TRAIT)
    covar = pd.DataFrame({"<i>mother": np.resize(samples[:2], N)}, samples)
    options = {"covar": covar, "genes": folder / "genes.bed", "l1_ratio": "0.5,1", "folds": 4}
    options |= {"genome_build": "<u>GRCh38"}
    result = gwsel.fit(bed, pheno, out=folder / "out", **options)
    assert 0 < result.loci.CONFIDENT.sum() < len(result.loci)
    return SimpleNamespace(
        result=result, folder=folder, page=folder / "out.report.html", bed=bed, pheno=pheno
    )


def texts_of(figure):
    return [element.text for element in ElementTree.fromstring(figure.svg()).iterfind(".//{*}text")]


def test_the_page_and_its_data_name_no_sample_and_no_file(fitted):
    for text in (fitted.page.read_text(), (fitted.folder / "out.plots.json").read_text()):
        assert not re.search("person|secret|genes.bed", text)


def test_report_rebuilds_the_same_page(fitted, tmp_path):
    assert main(["report", "--model", str(fitted.folder / "out"), "--out", str(tmp_path / "again")]) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["again.report.html"]
    assert (tmp_path / "again.report.html").read_text() == fitted.page.read_text()
    assert main(["report", "--model", str(tmp_path / "absent")]) == 2


def test_in_a_browser_text_stays_text_the_table_sorts_and_nothing_is_fetched(fitted, tmp_path):
    loci = fitted.result.loci
    with browser_tab(tmp_path) as tab:
        tab.open(fitted.page)
        texts = tab.texts

        def sorted_by(heading):
            number = texts(".rows th").index(heading)
            tab.evaluate(f"document.querySelectorAll('.rows th button')[{number}].click()")
            return loci.set_index("LEAD_ID").loc[texts(".rows td:nth-child(2)")]

        assert texts("h1") == [TRAIT] and TRAIT in tab.evaluate("document.title")
        assert "<b>gene</b>" in texts("td") and "<i>mother" in texts(".methods")[0]
        assert not texts("img, i, u, td b") and len(texts("script:not(#regions)")) == 1
        assert len(texts(".gallery svg")) == len(PLOTS)
        assert len(sorted_by("Odds ratio")) == len(loci)
        assert sorted_by("Odds ratio").JOINT_BETA.is_monotonic_decreasing
        assert sorted_by("Position").LEAD_POS.is_monotonic_increasing
        assert sorted_by("Marginal P").MARGINAL_P.is_monotonic_increasing
        assert sorted_by("Chr").CHROM.unique().tolist() == ["2", "10", "X"]
        assert tab.fetched() == [fitted.page.as_uri()] and not tab.complaints()
        assert not tab.overflows_a_phone()


def test_plots_show_the_results_own_numbers(fitted):
    result, summary = fitted.result, fitted.result.summary
    cv, chosen = result.plot_cv(), result.cv[summary["l1_ratio"] == result.cv.L1_RATIO]
    np.testing.assert_array_equal([cv.marks[-1].x, cv.marks[-1].y], chosen[["LAMBDA", "CV_LOSS"]].T)
    assert {mark.name for mark in cv.marks} == {"", "α = 0.5", "α = 1"}
    assert [rule.value for rule in cv.rules] == [summary["lambda_1se"], summary["lambda_min"]]

    paths, copies = result.plot_data["paths"], pd.DataFrame(linked_copies(N, P))
    deviations = copies.fillna(copies.mean()).std(ddof=0)[
        [int(re.search(r"\d+", name)[0]) for name in paths["ids"]]
    ]
    expected = result.weights.set_index("ID").BETA[paths["ids"]] * deviations.to_numpy()
    np.testing.assert_allclose(
        np.array(paths["effects"])[:, paths["x"].index(summary["lambda"])], expected, atol=2e-3
    )

    manhattan, confident = result.plot_manhattan(), result.loci[result.loci.CONFIDENT == 1]
    assert manhattan.rules[-1].value == pytest.approx(-np.log10(5e-8))
    middles = {name: x for x, name in manhattan.x.ticks}
    assert list(middles) == ["2", "10", "X"]
    places = confident.CHROM.map(middles) + confident.LEAD_POS / 1e6 - 0.4 * (P // 3 + 1) / 2
    np.testing.assert_allclose(manhattan.marks[-1].x, places, atol=1e-5)

    by_score = fitted.pheno[result.oof.sort_values("SCORE").IID].to_numpy()
    deciles = result.plot_data["deciles"]
    np.testing.assert_allclose(
        deciles["mean"], [part.mean() for part in np.split(by_score, np.cumsum(deciles["n"])[:-1])]
    )


@pytest.mark.parametrize("name", PLOTS)
def test_each_plot_is_valid_svg_and_draws_in_matplotlib(fitted, name, tmp_path):
    figure = getattr(fitted.result, f"plot_{name}")()
    assert figure.title in texts_of(figure)
    figure.save(tmp_path / "plot.svg")
    assert (tmp_path / "plot.svg").read_text() == figure._repr_svg_()
    ax = figure.matplotlib(pytest.importorskip("matplotlib.figure").Figure().subplots())
    assert ax.get_ylabel() == figure.y.label
    assert any(np.array_equal(line.get_ydata(), figure.marks[-1].y) for line in ax.lines)
    if name == "manhattan":
        figure.save(tmp_path / "plot.png", dpi=30)
        assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_notebook_views_and_the_plots_of_a_scan(fitted):
    scan = gwsel.scan(fitted.bed, fitted.pheno)
    top = scan.table.loc[scan.table.NEG_LOG10_P.idxmax()]
    assert top.ID in texts_of(scan.plot_manhattan())
    assert scan.plot_qq().marks[-1].y[0] == pytest.approx(top.NEG_LOG10_P, abs=1e-3)
    for view in (scan._repr_html_(), fitted.result._repr_html_()):
        assert "<svg" in view and "<script" not in view and "<img" not in view


def test_an_empty_model_of_plain_predictors_has_a_page(tmp_path):
    rng = np.random.default_rng(0)
    result = gwsel.fit(rng.normal(size=(30, 1)), rng.normal(size=30), lambdas=[100.0], out=tmp_path / "o")
    assert "The model has none of the 1 variant." in (tmp_path / "o.report.html").read_text()
    assert all("nan" not in getattr(result, f"plot_{name}")().svg() for name in ("cv", "manhattan", "qq"))
    with pytest.raises(InputError, match="no deciles"):
        result.plot_deciles()


def test_a_method_tuned_by_size_has_that_axis(fitted):
    cv = pd.DataFrame({"LAMBDA": np.nan, "L1_RATIO": np.nan, "N_SELECTED": [0, 1, 2] * 2, "CV_SE": 0.1})
    cv = cv.assign(CV_LOSS=[3, 2, 1, 3, 2.5, 2], SCREEN_TOP=np.repeat([10, 20], 3), BIC=np.arange(6))
    absent = dict.fromkeys(["lambda", "lambda_min", "lambda_1se", "l1_ratio"])
    summary = fitted.result.summary | absent | {"method": "forward", "settings": {"SCREEN_TOP": 20}}
    result = replace(fitted.result, cv=cv, summary=summary, plot_data={})
    points = result.plot_cv().marks[-1]
    assert (points.x.tolist(), points.y.tolist(), points.name) == ([0, 1, 2], [3, 2.5, 2], "screen top = 20")
    assert "forward selection" in result._repr_html_() and "λ" not in repr(result)


def test_a_million_variants_with_a_tenth_selected_stay_under_5_mb(fitted, tmp_path):
    rng, p, k = np.random.default_rng(0), 1_000_000, 100_000
    variants = pd.DataFrame({"CHROM": np.repeat(list("12345678"), p // 8), "POS": np.arange(1, p + 1)})
    # Every cell of the plot is taken, and every text is as long as it gets when escaped.
    strength, leads, text = rng.uniform(0, 40, p), rng.choice(p, k, replace=False), '"' * 500
    marked = {"confident": leads[: k // 2], "selected": leads[k // 2 :]}
    data = {"manhattan": manhattan_data(variants, strength, marked), "qq": qq_data(strength)}
    loci = fitted.result.loci.sample(k, replace=True, random_state=0, ignore_index=True)
    loci = loci.assign(
        CONFIDENT=np.repeat([1, 0], k // 2), LEAD_ID=text, NEAREST_GENE=text, EFFECT_ALLELE=text
    )
    summary = json.loads(json.dumps(fitted.result.summary))
    summary["loci"] |= {"n_loci": k, "n_confident": k // 2}
    replace(fitted.result, loci=loci, summary=summary, plot_data=fitted.result.plot_data | data).save_report(
        tmp_path / "o"
    )
    assert (tmp_path / "o.report.html").stat().st_size < 5e6


def test_writing_the_page_does_not_import_matplotlib(fitted, tmp_path):
    script = (
        "import sys, gwsel; gwsel.load(sys.argv[1]).save(sys.argv[2]); sys.exit('matplotlib' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, fitted.folder / "out", tmp_path / "o"], check=True)


def test_a_page_of_release_0_1_0_claims_nothing_that_it_lacks(tmp_path):
    gwsel.load(Path(__file__).parents[2] / "interfaces/api/saved/version1").save_report(tmp_path / "o")
    page = (tmp_path / "o.report.html").read_text()
    assert "genome build not stated" in page and "its R² is 0.809, against −0.085" in page
    assert (
        "0.53 to 0.83" in page
        and "plain test, inflation" not in page
        and "credible set" not in page.split("<script")[0]
    )
