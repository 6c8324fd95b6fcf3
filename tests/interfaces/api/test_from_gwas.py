"""Fits of summary statistics, alone and beside a cohort."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import linregress

import gwsel
from gwsel.errors import InputError
from gwsel.interfaces.cli.main import main
from tests.support.cohorts import write_bed

P, RNG = 1200, np.random.default_rng(5)
STUDY, PANEL, COHORT, NEW = (slice(*ends) for ends in ((0, 2000), (2000, 2400), (2400, 2900), (2900, 3400)))
# In runs of six variants, each is the one before it in most haplotypes.
HAPLOTYPES = RNG.random((P, 2, 3400)) < np.repeat(RNG.uniform(0.15, 0.85, P // 6), 6)[:, None, None]
for j in np.flatnonzero(np.arange(P) % 6):
    np.copyto(HAPLOTYPES[j], HAPLOTYPES[j - 1], where=RNG.random((2, 3400)) < 0.93)
COPIES = HAPLOTYPES.sum(axis=1).T.astype(float)
GENETIC = COPIES[:, 30::60] @ RNG.normal(0, 0.3, P // 60)
Y = 10 * (GENETIC + RNG.normal(size=3400))
VARIANTS = pd.DataFrame(
    {
        "chromosome": np.repeat(["1", "2"], P // 2),
        "sid": [f"rs{j}" for j in range(P)],
        "bp_position": 5000 * np.arange(1, P + 1),
    }
)


def write(prefix, samples, variants=slice(None), swapped=False):
    alleles = {"allele_1": "AG"[swapped], "allele_2": "GA"[swapped]}
    copies = 2 - COPIES[samples, variants] if swapped else COPIES[samples, variants]
    return write_bed(prefix, copies, **VARIANTS[variants].assign(**alleles).to_dict("list"))


def gwas(samples, y=Y):
    x, y = COPIES[samples] - COPIES[samples].mean(axis=0), y[samples] - y[samples].mean()
    beta = y @ x / (squares := (x**2).sum(axis=0))
    table = VARIANTS.set_axis(["CHR", "SNP", "POS"], axis=1).assign(A1="A", A2="G", BETA=beta, N=len(y))
    return table.assign(
        SE=np.sqrt((y @ y / squares - beta**2) / (len(y) - 2)), AF1=COPIES[samples].mean(axis=0) / 2
    )


TABLE = gwas(STUDY)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gwas")
    for name, samples in {"panel": PANEL, "new": NEW}.items():
        write(folder / name, samples)
    write(folder / "cohort", COHORT, swapped=True)
    TABLE.to_csv(folder / "height.tsv.gz", sep="\t", index=False)
    words = f"fit --sumstats {folder}/height.tsv.gz --ld {folder}/panel --method bayes --out {folder}/m"
    assert main(words.split()) == 0
    return folder


def fitted(folder, table=TABLE, **options):
    return gwsel.fit(sumstats=table, **{"ld": folder / "panel", "n_lambda": 8, "folds": 3} | options)


def beside_cohort(folder, table, **options):
    return gwsel.fit(
        folder / "cohort",
        Y[COHORT],
        sumstats=table,
        ld=None if table is None else folder / "panel",
        folds=4,
        **options,
    )


def regression(model, folder):
    return linregress(gwsel.score(model, folder / "new").scores.SCORE, 10 * GENETIC[NEW])


def test_the_model_predicts_in_the_unit_of_the_trait_and_serves_as_any_other(folder):
    model = gwsel.load(folder / "m")
    found = regression(folder / "m", folder)
    assert found.rvalue > 0.9 and 0.85 < found.slope < 1.15
    assert model.summary["trait"] == "height" and model.oof.empty and model.loci.CONFIDENT.sum() >= 8
    assert model.summary["heritability"] == pytest.approx(100 * GENETIC.var() / Y.var(), abs=0.08)
    assert (folder / "m.suspect.tsv").read_text().startswith("CHROM\tPOS\tID\tREASON\n")
    assert "panel of 400 samples" in (folder / "m.report.html").read_text()
    model.export(folder / "pgs.txt", genome_build="GRCh38")
    assert regression(folder / "pgs.txt", folder).rvalue == pytest.approx(found.rvalue)
    moved = gwsel.transfer(folder / "m", VARIANTS.sid[1::2].tolist())
    assert set(moved.weights.ID) <= set(VARIANTS.sid[1::2]) and regression(moved, folder).rvalue > 0.85
    with pytest.raises(InputError, match="summary statistics"):
        model.reselect(fdr=0.01)


def test_order_alleles_strand_build_and_files_by_chromosome_change_nothing(folder, tmp_path):
    turned, other = (
        TABLE.assign(A1="C", A2="T", BETA=-TABLE.BETA, AF1=1 - TABLE.AF1),
        TABLE.assign(A1="T", A2="C"),
    )
    table = pd.concat([turned[::2], other[1::2], other[:5]]).assign(POS=lambda each: each.POS + 77)
    for name, rows in table.groupby("CHR"):
        rows.to_csv(tmp_path / f"t.chr{name}.csv", index=False)
        write(tmp_path / f"panel{name}", PANEL, VARIANTS.chromosome.eq(name).to_numpy())
    expected, panels = fitted(folder).weights, [tmp_path / "panel1", tmp_path / "panel2"]
    for files in (tmp_path / "t.chr{1:2}.csv", sorted(tmp_path.glob("t.*"))):
        result = fitted(folder, files, ld=panels)
        pd.testing.assert_frame_equal(result.weights, expected, rtol=1e-6)
        assert result.summary["trait"] == "t"
        assert result.summary["exclusions"]["rows"] == {"a copy of another row": 5}


def test_z_alone_gives_the_model_in_standard_deviations(folder):
    table = TABLE[["SNP", "A1", "A2"]].assign(Z=TABLE.BETA / TABLE.SE)
    with pytest.raises(InputError, match="give --n"):
        fitted(folder, table)
    found, expected = (regression(each, folder) for each in (fitted(folder, table, n=2000), fitted(folder)))
    assert found.slope / expected.slope == pytest.approx(Y.std(), rel=0.15)


def test_several_tables_are_several_traits(folder, tmp_path):
    results = fitted(folder, [folder / "height.tsv.gz", gwas(NEW)], out=tmp_path / "run")
    assert list(results) == ["height", "trait"] and (tmp_path / "run.overview.html").exists()
    pd.testing.assert_frame_equal(results["height"].weights, fitted(folder).weights)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": TABLE.assign(A1="G", A2="A")}, "which allele has the effect is in doubt"),
        ({"table": TABLE.drop(columns="SNP").assign(POS=TABLE.POS + 1)}, "same genome build"),
        ({"table": pd.concat([TABLE, gwas(NEW)])}, "several rows for most variants"),
        ({"ld": None}, "needs a table, and --ld"),
        ({"n": [100, 200]}, "one --n for all tables"),
        ({"method": "forward"}, "lasso, ridge or bayes"),
        ({"screen_top": 10}, "no use for --screen-top"),
        ({"pheno": Y}, "--pheno needs a cohort"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_its_cause(folder, options, message):
    with pytest.raises(InputError, match=message):
        fitted(folder, **options)


def test_a_cohort_borrows_from_a_useful_gwas_and_loses_nothing_to_a_useless_one(folder, tmp_path):
    useless, alone = gwas(STUDY, np.random.default_rng(1).permutation(Y)), beside_cohort(folder, None)
    pd.testing.assert_frame_equal(beside_cohort(folder, useless).weights, alone.weights)
    both = beside_cohort(folder, [useless, TABLE.assign(BETA=-TABLE.BETA)], out=tmp_path / "both")
    assert [np.sign(each["weight"]) for each in both.summary["borrowed"]] == [0, -1]
    assert regression(both, folder).rvalue ** 2 > regression(alone, folder).rvalue ** 2 + 0.03
    # The weights and the intercept are the whole model, with no term for the borrowed score.
    residuals = Y[COHORT] - both.predict(folder / "cohort", fixed=True).to_numpy()
    assert abs(residuals.mean()) < 1e-3 and both.fixed.TERM.tolist() == ["INTERCEPT"]
    assert np.corrcoef(both.oof.SCORE, Y[COHORT])[0, 1] ** 2 == pytest.approx(
        both.summary["out_of_fold"]["model"], abs=0.01
    )
    again = gwsel.reselect(tmp_path / "both", pheno=Y[COHORT], fdr=0.2)
    pd.testing.assert_frame_equal(again.weights, both.weights)
    assert again.summary["borrowed"] == both.summary["borrowed"]


def test_a_gwas_that_includes_the_cohort_is_refused(folder):
    with pytest.raises(InputError, match="overlap with the cohort"):
        beside_cohort(folder, gwas(slice(2000, 2900)))


@pytest.mark.parametrize("columns", [list(TABLE), ["SNP", "A1", "A2", "BETA", "SE", "N"]])
@pytest.mark.parametrize(
    ("names", "traits"), [("ldl hdl", "ldl hdl"), ("t.chr1 t.chr2", "t"), ("p7 p8", "p7 p8")]
)
def test_only_files_that_are_named_as_chromosomes_are_one_table(folder, tmp_path, columns, names, traits):
    paths = [tmp_path / f"{name}.tsv" for name in names.split()]
    for path, (_, rows) in zip(paths, TABLE.groupby("CHR"), strict=True):
        rows[columns].to_csv(path, sep="\t", index=False)
    found = fitted(folder, paths)
    assert (list(found) if " " in traits else [found.summary["trait"]]) == traits.split()


def test_a_count_of_cases_and_controls_together_gives_way_to_their_effective_size(folder):
    is_case = (np.quantile(Y, 0.9) < Y).astype(float)
    table, variance = gwas(STUDY, is_case), is_case[STUDY].var()
    table = table.assign(BETA=table.BETA / variance, SE=table.SE / variance)
    for rows, options in ((table, {"family": "binomial"}), (table.rename(columns={"BETA": "LOG_OR"}), {})):
        summary = fitted(folder, rows, **options).summary
        assert summary["family"] == "binomial"
        assert summary["n_samples"] == pytest.approx(4 * 2000 * variance, rel=0.05)
    assert fitted(folder, table, n=700).summary["n_samples"] == pytest.approx(700, rel=0.01)


def test_the_lasso_keeps_a_second_signal_beside_a_huge_one(folder):
    effects = np.array([0.7, 0.2]) / COPIES[:, [301, 310]].std(axis=0)
    y = COPIES[:, [301, 310]] @ effects + np.random.default_rng(1).normal(0, 0.7, len(Y))
    table = gwas(STUDY, y)
    table = table.assign(
        SE=table.SE / 10**0.5, N=20_000, BETA=gwas(STUDY, COPIES[:, [301, 310]] @ effects).BETA
    )
    weights = gwsel.fit(sumstats=table, ld=folder / "panel", folds=3).weights.set_index("ID").BETA
    assert weights.reindex([f"rs{j}" for j in range(306, 312)]).sum() > effects[1] / 2


def test_a_fit_of_statistics_can_be_submitted(folder, tmp_path, capsys):
    inputs = f"--sumstats={folder}/height.tsv.gz --ld={folder}/panel"
    assert not main(f"submit {inputs} --system=slurm --dry-run --out={tmp_path}/o".split())
    assert f"gwsel fit --out={tmp_path}/o {inputs}" in capsys.readouterr().out


@pytest.mark.parametrize("method", ["lasso", "bayes"])
def test_unlinked_winners_keep_their_marginal_effects(folder, method):
    table = TABLE[30::60].query("abs(BETA / SE) > 4")
    weights = gwsel.fit(sumstats=table, ld=folder / "panel", method=method).weights.set_index("ID").BETA
    assert weights[table.SNP].to_numpy() == pytest.approx(table.BETA.to_numpy(), rel=0.3)


def test_a_panel_s_variant_with_many_missing_calls_is_left_out(tmp_path):
    copies = COPIES[PANEL].copy()
    copies[:200, ::3] = np.nan
    sites = VARIANTS.assign(allele_1="A", allele_2="G").to_dict("list")
    panel = write_bed(tmp_path / "chips", copies, **sites)
    counts = [fitted(tmp_path, ld=panel, geno=geno).summary["n_variants"] for geno in (None, 0.6)]
    assert counts == [2 * P // 3, P]
