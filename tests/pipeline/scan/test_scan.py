"""What a scan with a model finds."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from statsmodels.stats.multitest import multipletests

import gwsel
from gwsel.interfaces.cli.main import main
from gwsel.io.formats.bgen import BgenSource
from gwsel.io.formats.source import IndexedSource
from gwsel.results.report.genome_plots import manhattan_data, qq_data
from tests.support.cohorts import plink2, random_copies, write_bed
from tests.support.imputed import write_bgen


def scan(study, genotypes=None, trait="height", **keywords):
    return gwsel.scan(genotypes or study.bgen, model=study.fits[trait], **keywords)


@pytest.mark.parametrize("trait", ["height", "case", "time"])
def test_the_fits_own_variants_get_the_fits_own_tests(study, trait):
    prefix = study.folder / ("cox" if trait == "time" else f"fit.{trait}")
    table = gwsel.scan(study.folder / "array", model=prefix).table.set_index("ID")
    # A chromosome's later leads are tested given its first.
    loci = study.fits[trait].loci.drop_duplicates("CHROM")
    assert len(loci)
    assert_allclose(table.NEG_LOG10_P[loci.LEAD_ID], loci.CALIBRATED_NEG_LOG10_P, rtol=1e-3)


def test_dosages_in_another_order_get_the_regression_on_the_background(study):
    result, fit = scan(study), study.fits["height"]
    background = fit.background.join(fit.observed).take(study.order)
    table, saved = result.table, study.fits["height"].summary["background"]
    assert result.summary["exclusions"]["samples"] == {"in the fit, but not in the genotype files": 20}
    assert result.summary["dosages"] and result.summary["n_variants"] == len(table) > 550
    for row in table[table.NEG_LOG10_P < 1.3][::12].itertuples():
        dosages = pd.Series(study.dosages[study.order, int(row.ID[2:])], background.index)
        block = saved["blocks"][row.CHROM]
        columns = ["COVARIATE_0", f"SCORE_{block}"] + ["SEX"] * (row.CHROM == "X")
        terms = sm.add_constant(background[columns].assign(x=dosages))
        oracle = sm.OLS(background.TRAIT, terms, missing="drop").fit()
        assert_allclose(row.BETA, oracle.params.x, rtol=1e-3, atol=1e-6)
        # The mixed test lets the errors' spread vary with the covariates, which least squares does not.
        assert_allclose(row.SE, oracle.bse.x, rtol=0.03)
        assert_allclose([row.N, row.FREQ], [dosages.count(), dosages.mean() / 2], rtol=1e-5)
    poor = table.ID.str[2:].astype(int) % 5 == 0
    assert table.INFO[poor].mean() == pytest.approx(0.36 * table.INFO[~poor].mean(), rel=0.05)
    assert result.summary["genomic_inflation"] == pytest.approx(
        ((table.BETA / table.SE) ** 2).median() / 0.4549, rel=0.02
    )


@pytest.mark.parametrize("trait", ["height", "case"])
def test_credible_sets_hold_causal_variants_that_the_fit_never_saw(study, trait):
    result = scan(study, trait=trait)
    assert not set(study.causal) & set(study.fits[trait].weights.ID)
    assert len(result.regions) >= 1 + (trait == "height") and (result.regions.N_SETS == 1).all()
    for _, members in result.credible.groupby("SET"):
        assert members.ID.isin(study.causal).sum() == 1 and members.PIP.sum() >= 0.95
    assert result.credible.LOCUS.unique().tolist() == result.regions.LOCUS.tolist()


def test_all_traits_share_one_read_and_nothing_is_copied_or_listed(study, tmp_path, monkeypatch):
    alone = {trait: scan(study, trait=trait).table for trait in study.fits}
    decoded, read = [], BgenSource._read
    monkeypatch.setattr(BgenSource, "_read", lambda *given: decoded.append(len(given[1])) or read(*given))
    monkeypatch.setattr(IndexedSource, "listing", lambda _: pytest.fail("all variants were listed"))
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: pytest.fail("a temporary copy was made"))
    flags = f"--model {study.folder}/fit {study.folder}/cox --bgen {study.bgen} --no-fine-mapping"
    assert main(["scan", *flags.split(), f"--out={tmp_path}/o"]) == 0
    # Only what lies near a signal is decoded again, and that once for all traits.
    assert 600 < sum(decoded) < 600 + 250
    for trait, table in alone.items():
        saved = pd.read_table(tmp_path / f"o.{trait}.scan.tsv", dtype={"CHROM": str})
        assert_frame_equal(saved, table)
    assert {path.name.split(".")[1] for path in tmp_path.iterdir()} == {*alone, "scan"}


@pytest.mark.parametrize("name", ["f.pgen", "f.vcf", "f.bgen"])
def test_every_format_gives_the_same_tests(study, tmp_path, name):
    export = ("--export", "vcf", "bgen-1.2", "id-paste=iid", "--make-pgen")
    plink2("--bfile", study.folder / "calls", "--chr", "1-3", *export, "--out", tmp_path / "f")
    ours, theirs = scan(study, study.folder / "calls", chr="1-3"), scan(study, tmp_path / name)
    assert_frame_equal(theirs.table, ours.table, rtol=1e-4)
    assert_frame_equal(theirs.credible, ours.credible, atol=1e-4)


@pytest.mark.parametrize(
    "subsets",
    [
        {"maf": 0.2, "geno": 0.012, "hwe": 0.1, "mach_r2_filter": 0.97, "chr": "2-X"},
        {"extract": [f"rs{j}" for j in range(100, 500)], "exclude": ["rs120"], "mind": 0.012, "mac": 150},
        {"keep": [f"i{i}" for i in range(250)], "remove": ["i7"]},
    ],
)
def test_qc_is_that_of_any_scan(study, subsets):
    calls, traits = study.folder / "calls", study.folder / "traits"
    ours = scan(study, calls, "case", **subsets)
    theirs = gwsel.scan(calls, traits, pheno_name="case", test="plain", **subsets)
    columns = ["ID", "FREQ", "INFO", "N", "N_CASES", "N_CONTROLS"]
    assert_frame_equal(ours.table[columns], theirs.table[columns], check_dtype=False)
    assert ours.summary["exclusions"]["variants"] == theirs.summary["exclusions"]["variants"]
    assert ours.summary["n_cases"] == theirs.summary["n_cases"]


def test_a_chromosome_that_may_be_one_of_the_fits_is_not_tested(study, tmp_path):
    names = ["chr1", "7", "chrMT", "0", "NC_000001.11"]
    prefix = write_bed(tmp_path / "g", random_copies(600, 5), chromosome=names)
    result = scan(study, prefix)
    assert result.table.CHROM.tolist() == names[:3]
    assert any("named like the fit's: 1, 2, 3" in line for line in result.log)


def test_the_table_is_read_on_demand(study, tmp_path):
    first = scan(study, out=tmp_path / "a")
    first.save(tmp_path / "b")
    assert "table" not in vars(first) and "height" in repr(first)
    for suffix in ("tsv", "credible.tsv", "regions.tsv"):
        assert (tmp_path / f"a.scan.{suffix}").read_bytes() == (tmp_path / f"b.scan.{suffix}").read_bytes()
    gwsel.scan(study.folder / "array", test="plain", no_fine_mapping=True, out=tmp_path / "a")
    assert not (tmp_path / "a.scan.credible.tsv").exists()
    with pytest.raises(gwsel.InputError, match=r"a.scan.tsv .* another run"):
        _ = first.table


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--model nothing", "there is no nothing.summary.json"),
        ("--model OLD", "gwsel 0.1.0, which saved no background; run gwsel fit again"),
        ("--model bare", "has come without its background.tsv"),
        ("--model cut", "cut.background.tsv is cut short"),
        ("--model FIT --pheno-name heigt", "did you mean height?"),
        ("--model FIT FIT.case", "2 fits of case"),
        ("--model FIT --covar bare.oof.tsv", "the covariates differ from those that"),
        ("--model FIT --covar-name age", "which --covar-name cannot change"),
        ("--model FIT --test plain", "which --test cannot change"),
        ("--model FIT --batch 1/5", "in at most 4 parts"),
        ("--model FIT.case --keep controls", "case does not vary"),
        ("--model FIT.case --chr 9", "no variants are left (on another chromosome (--chr): 600)"),
        ("--model FIT.case --memory 100", "the least that works is --memory"),
        ("--batch 1/2", "need --model"),
    ],
)
def test_bad_input_gets_one_message(study, tmp_path, monkeypatch, capsys, flags, message):
    monkeypatch.chdir(tmp_path)
    for name in ("bare", "cut"):
        study.fits["case"].save(name)
    shutil.move("bare.background.tsv", "whole")
    Path("cut.background.tsv").write_text("".join(Path("whole").read_text().splitlines(keepends=True)[:-3]))
    study.fits["case"].background[study.fits["case"].observed.TRAIT == 0][["IID"]].to_csv(
        "controls", index=False
    )
    old = next((Path(__file__).parents[2] / "interfaces" / "api" / "saved").glob("**/*.summary.json"))
    flags = flags.replace("FIT", f"{study.folder}/fit").replace("OLD", str(old).removesuffix(".summary.json"))
    assert main(["scan", *flags.split(), f"--bgen={study.bgen}", "--out=o"]) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not list(Path().glob("o.*"))


def test_the_fits_own_flags_may_be_repeated(study, tmp_path):
    flags = f"--pheno {study.folder}/traits --covar {study.folder}/covar --pheno-name case --chr 2"
    assert (
        main(f"scan --model {study.folder}/fit --bgen {study.bgen} {flags} --out {tmp_path}/o".split()) == 0
    )
    assert (tmp_path / "o.scan.tsv").exists()


def test_other_samples_are_refused(study, tmp_path):
    prefix = write_bed(tmp_path / "g", random_copies(30, 5), iid=[f"other{i}" for i in range(30)])
    with pytest.raises(gwsel.InputError, match="no sample in common"):
        scan(study, prefix)


def test_plots_and_corrections_from_pieces_are_those_of_the_whole_table(study, monkeypatch):
    monkeypatch.setattr("gwsel.pipeline.imputed._ROWS_AT_ONCE", 100)
    monkeypatch.setattr("gwsel.association.table._USUAL_BAND", 100)
    monkeypatch.setattr("gwsel.pipeline.findings._RUNS", 40)
    result = scan(study)
    assert "rs61" in result._repr_html_() and result.plot_qq() and "table" not in vars(result)
    whole, shown = result.table, result.plot_data["manhattan"]
    for name, method in (("P_BONFERRONI", "bonferroni"), ("P_BH", "fdr_bh")):
        assert_allclose(whole[name], multipletests(whole.P, method=method)[1], rtol=2e-5)
    for name, values in qq_data(whole.NEG_LOG10_P.to_numpy()).items():
        assert_allclose(result.plot_data["qq"][name], values, atol=1.1e-3)
    assert_allclose(shown["confident"]["y"], result.regions.sort_values("LOCUS").NEG_LOG10_P, atol=1e-3)
    exact = manhattan_data(whole, whole.NEG_LOG10_P.to_numpy(), {"confident": np.arange(0)})
    for shade in ("odd", "even"):
        assert len(shown[shade]["x"]) < len(exact[shade]["x"])
        for x, y in zip(*exact[shade].values(), strict=True):
            is_near = np.abs(np.array(shown[shade]["x"]) - x) <= 1
            # A cell is 1/32 high in √y, and both heights are rounded to three decimals.
            allowed = 1 / 32 + np.sqrt(y + 0.001) - np.sqrt(max(y - 0.001, 0))
            assert np.abs(np.sqrt(shown[shade]["y"])[is_near] - np.sqrt(y)).min() < allowed


def test_a_dosage_that_never_varies_is_not_tested(study, tmp_path):
    variants = pd.DataFrame({"CHROM": "1", "POS": range(1, 41), "ID": "."})
    dosages = np.tile(np.arange(7, 247, 6) / 127, (600, 1))
    dosages[:, 0] = study.dosages[:, 0]
    path = write_bgen(tmp_path / "g.bgen", dosages, [f"i{i}" for i in range(600)], variants)
    for trait in ("height", "case"):
        assert scan(study, path, trait).table.P.notna().tolist() == [True] + [False] * 39


def test_the_rows_of_an_array_are_not_taken_for_ids(tmp_path):
    fit = gwsel.fit(random_copies(60, 20), np.arange(60) / 7, folds=3, n_lambda=3)
    prefix = write_bed(tmp_path / "g", random_copies(60, 5), iid=[str(i + 1) for i in range(60)])
    with pytest.raises(gwsel.InputError, match="have no chromosomes"):
        gwsel.scan(prefix, model=fit)
