"""Regional plots: their numbers, and that the page draws what the result does."""

import re
from dataclasses import replace
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import gwsel
from gwsel.errors import InputError
from gwsel.interfaces.cli.main import main
from gwsel.io.chromosomes import HUMAN
from gwsel.io.genes import Genes
from gwsel.ld.linkage import Window
from gwsel.loci.find import find_loci
from gwsel.results.regions import Surroundings, regional_plots, regions_data
from gwsel.results.report.marks import Layout
from gwsel.results.report.region_plots import region_figure
from tests.support.browser import browser_tab
from tests.support.cohorts import load, write_bed
from tests.support.loci import plainly_tested
from tests.support.oracle import imputed, linked_copies

N, P = 600, 240
# Missing calls near a signal would be filled in from LD.
COPIES = imputed(linked_copies(N, P)).round()
IDS = [f"</script><i>{j}\"'" for j in range(P)]
GENE = "<!--<script>$a$"
POSITIONS = 10_000 * np.tile(np.arange(1, P // 2 + 1), 2)
QUICK = {"folds": 3, "n_lambda": 8, "lambda_min_ratio": 0.15}


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder, chromosomes = tmp_path_factory.mktemp("regions"), np.repeat(["1", "<b>"], P // 2)
    bed = write_bed(folder / "g", COPIES, sid=IDS, chromosome=chromosomes, bp_position=POSITIONS)
    x = imputed(COPIES)
    y = (x / x.std(axis=0))[:, [50, 62, 170]] @ [0.6, 0.5, 0.5] + np.random.default_rng(0).normal(size=N)
    (folder / "genes.bed").write_text(f"chr1\t449999\t600000\t{GENE}\nchr1\t500000\t500010\tTINY\n")
    result = gwsel.fit(bed, y, out=folder / "o", genes=folder / "genes.bed", **QUICK)
    return SimpleNamespace(result=result, folder=folder, bed=bed, y=y)


def named(figure):
    return {mark.name or mark.kind: mark for mark in figure.marks}


def variants_at(mark, first=0):
    """The variants of the chromosome that starts with `first`, from their positions."""
    return first + np.round(mark.x * 100).astype(int) - 1


@pytest.mark.parametrize("options", [{}, {"no_fine_mapping": True}])
def test_a_plot_has_the_tests_the_ld_and_the_sets_of_its_locus(fitted, options):
    result = (
        gwsel.fit(fitted.bed, fitted.y, **QUICK, **options) if options else gwsel.load(fitted.folder / "o")
    )
    r2, tests = np.corrcoef(imputed(COPIES).T) ** 2, fitted.result.pip.set_index("ID").NEG_LOG10_P
    confident = result.loci[result.loci.CONFIDENT == 1]
    assert len(confident) >= 2
    for locus in confident.itertuples():
        figure, lead = result.plot_locus(locus.LOCUS), IDS.index(locus.LEAD_ID)
        first = lead // (P // 2) * (P // 2)
        assert variants_at(named(figure)["lead"], first).tolist() == [lead]
        assert sum(len(mark.x) for mark in figure.marks[:5]) > 80
        for shade, mark in enumerate(figure.marks[:5]):
            variants = variants_at(mark, first)
            assert (np.abs(r2[lead, variants] - 0.2 * shade - 0.1) < 0.1001).all()
            known = tests.reindex(np.take(IDS, variants))
            np.testing.assert_allclose(mark.y[known.notna()], known.dropna(), atol=0.01)
        rings = [set(np.take(IDS, variants_at(mark, first))) for mark in figure.marks if mark.kind == "rings"]
        sets = [] if options else result.credible.query(f"LOCUS == {locus.LOCUS}").groupby("SET").ID.agg(set)
        assert rings == list(sets) and bool(rings) != bool(options)
    with pytest.raises(
        InputError, match=f"no regional plot of locus 99; it has those of loci 1 to {len(confident)}"
    ):
        result.plot_locus(99)


def test_genes_lie_below_the_tests_at_their_places(fitted):
    loci = fitted.result.loci
    figure = fitted.result.plot_locus(loci.LOCUS[loci.CHROM == "1"].iloc[0])
    genes = named(figure)["segments"]
    np.testing.assert_allclose(np.sort(genes.x), [0.45, 0.5, 0.5, 0.6], atol=0.005)
    assert (genes.y < 0).all() and len(set(genes.y)) == 2
    assert {GENE, "TINY"} < {label.text for label in Layout.of(figure).labels}


def drawing(svg):
    """The texts and the shapes that show, each as its words and its numbers."""
    root = ElementTree.fromstring(svg)
    for hidden in root.iterfind(".//*[@style='display: none;']"):
        hidden.clear()
    texts = [(each.text, [each.get("x"), each.get("y")]) for each in root.iterfind(".//{*}text")]
    paths = [
        (each.get("stroke"), re.findall(r"[\d.]+", each.get("d"))) for each in root.iterfind(".//{*}path")
    ]
    return [(name, np.array(numbers, float)) for name, numbers in texts + paths if numbers]


def show(tab, selector):
    """Follow a link within the page, and return the plot that it opens."""
    tab.click(selector)
    tab.evaluate("new Promise(done => setTimeout(done))")
    assert tab.evaluate("document.querySelector('dialog').open")
    return drawing(
        tab.evaluate("new XMLSerializer().serializeToString(document.querySelector('dialog svg'))")
    )


def assert_same(shown, figure):
    expected = drawing(figure.svg())
    assert [name for name, _ in shown] == [name for name, _ in expected]
    for (_, ours), (_, theirs) in zip(shown, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=0.11)


def test_in_a_browser_the_table_opens_the_plots_of_the_result(fitted, tmp_path):
    result, page = fitted.result, fitted.folder / "o.report.html"
    scan = gwsel.scan(
        fitted.bed, pd.Series(fitted.y, [f"i{i}" for i in range(N)], name=GENE), out=tmp_path / "s"
    )
    with browser_tab(tmp_path / "profile") as tab:
        tab.open(page)
        assert len(tab.texts("td a")) == result.loci.CONFIDENT.sum()
        assert_same(show(tab, "td a[href='#locus-2']"), result.plot_locus(2))
        assert_same(show(tab, "[rel=prev]"), result.plot_locus(1))
        sets = result.credible.query("LOCUS == 1").drop_duplicates("SET")
        assert all(name in line for name, line in zip(sets.ID, tab.texts("dialog li"), strict=True))
        assert "usually untyped" in tab.texts("dialog .note")[0] and not tab.overflows_a_phone()
        assert not tab.texts("i, td b") and not tab.complaints() and tab.fetched() == [page.as_uri()]

        tab.open(page := tmp_path / "s.scan.report.html", "#locus-1")
        assert tab.evaluate("document.querySelector('dialog').open") and tab.texts("h1") == [GENE]
        assert_same(show(tab, "[rel=next]"), scan.plot_locus(2))
        tab.click("dialog button")
        assert not tab.evaluate("document.querySelector('dialog').open") and not tab.overflows_a_phone()
        assert tab.texts("td a")[0] == scan.table.ID[scan.table.NEG_LOG10_P.idxmax()]
        assert not tab.texts("i, td b") and not tab.complaints() and len(tab.fetched()) == 1


@pytest.mark.parametrize(("kind", "start"), [("svg", b"<svg"), ("pdf", b"%PDF"), ("png", b"\x89PNG")])
def test_report_saves_the_figures(fitted, tmp_path, kind, start):
    replace(fitted.result, plot_data={"regions": fitted.result.plot_data["regions"]}).save(tmp_path / "m")
    flags = ["report", "--model", str(tmp_path / "m"), "--locus"]
    assert main([*flags, "1"]) == main([*flags, "99", "--figures", kind]) == 2
    assert main([*flags, "1", "--figures", kind]) == 0
    assert sorted(path.stem for path in tmp_path.glob(f"*.{kind}")) == ["m.cv", "m.locus-1"]
    assert (tmp_path / f"m.locus-1.{kind}").read_bytes().startswith(start)


def dense_region(text="rs1", p=20_000):
    rng = np.random.default_rng(0)
    variants = pd.DataFrame({"CHROM": "7", "POS": np.sort(rng.integers(10**8, 102 * 10**6, p)), "ID": text})
    strength, starts = rng.exponential(3, p), rng.integers(10**8, 102 * 10**6, 200)
    names = np.array([f"{i}{text}" for i in range(200)], object)
    genes = Genes("genes", np.full(200, "chr7", object), starts, starts + 9000, names)
    around = Surroundings(1, 77, np.arange(p), rng.random(p) ** 9, [np.array([77, 5]), np.array([900])])
    return variants, strength, regions_data(variants, strength, [around], HUMAN, genes)


def test_thinning_keeps_a_point_close_to_every_variant_and_each_gene_shown_has_its_name():
    variants, strength, regions = dense_region()
    figure = region_figure(regions, 1)
    layout, points = Layout.of(figure), [mark for mark in figure.marks if mark.kind == "points"]
    x, y = (np.concatenate([getattr(layout, axis)(getattr(mark, axis)) for mark in points]) for axis in "xy")
    assert len(x) < len(strength) / 2
    for variant in np.r_[np.argsort(-strength)[:50], :20_000:200]:
        assert np.hypot(x - layout.x(variants.POS[variant] / 1e6), y - layout.y(strength[variant])).min() < 6
    assert len(layout.labels) - 1 == len(named(figure)["segments"].x) / 2 > 5


@pytest.mark.parametrize("text", ["rs123456789", '<"\U0001f9ec' * 200], ids=["usual", "longest"])
def test_a_page_of_thousands_of_dense_loci_stays_under_10_mb(fitted, tmp_path, text):
    result, numbers, (region,) = fitted.result, np.arange(1, 3501), dense_region(text, 3000)[2]

    def repeated(table, **columns):
        return table.iloc[[0] * len(numbers)].assign(LOCUS=numbers, **columns)

    summary = result.summary | {"loci": result.summary["loci"] | {"n_confident": len(numbers)}}
    replace(
        result,
        summary=summary,
        loci=repeated(result.loci, LEAD_ID=text, NEAREST_GENE=text),
        members=repeated(result.members, EFFECT_ALLELE=text, OTHER_ALLELE=text),
        credible=repeated(result.credible, SET=numbers, ID=text),
        plot_data=result.plot_data | {"regions": [region | {"locus": int(number)} for number in numbers]},
    ).save_report(tmp_path / "o")
    page = (tmp_path / "o.report.html").read_bytes()
    assert len(page) < 10e6 and b"leave out their weakest" in page
    assert page.count(b'<a href="#locus-') >= (3000 if text.isascii() else 300)


def test_predictors_without_positions_are_drawn_in_file_order():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 5))
    figure = gwsel.fit(x, x[:, 2] + rng.normal(size=200), **QUICK).plot_locus(1)
    assert figure.x.label == "Variant, in file order" and named(figure)["lead"].x == pytest.approx(
        [3], abs=1e-3
    )


def test_a_set_beyond_the_window_of_the_lead_widens_the_plot(fitted):
    tested = plainly_tested(load(fitted.bed, pheno=imputed(COPIES)[:, 10] + fitted.y / 9), 50_000)
    window, sets = Window(10, np.arange(20), np.zeros(20)), [SimpleNamespace(variants=np.array([115]))]
    mapped = SimpleNamespace(windows={1: window}, sets=sets, loci_of_sets=[1])
    loci = replace(find_loci(tested, np.array([10]), level=None), mapped=mapped)
    figure = region_figure(regional_plots(loci, HUMAN), 1)
    assert [variants_at(named(figure)[name]).tolist() for name in ("lead", "first credible set")] == [
        [10],
        [115],
    ]
