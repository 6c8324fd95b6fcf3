"""`gwsel.cis` on a small study in the files of QTLtools."""

import gzip
import sqlite3
from contextlib import closing, nullcontext
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import hypergeom
from sklearn.linear_model import ElasticNet

import gwsel
from gwsel.interfaces.cli.main import main
from gwsel.pipeline import cis as pipeline
from gwsel.pipeline import genes as per_gene
from tests.support.cohorts import write_bed
from tests.support.oracle import imputed, linked_copies

N, P, WINDOW = 200, 400, 30_000
CAUSAL = {"late": 330, "early": 50, "gaps": 210}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, rng, copies = tmp_path_factory.mktemp("cis"), np.random.default_rng(0), linked_copies(N, P)
    write_bed(folder / "g", copies, sid=[f"rs{j}" if j != 50 else "." for j in range(P)])
    x, ids, z = imputed(copies), [f"i{i}" for i in range(N)], rng.normal(size=(N, 2))
    traits = {name: x[:, j] / x[:, j].std() + z[:, 0] + rng.normal(size=N) for name, j in CAUSAL.items()}
    traits = pd.DataFrame(traits | {"null": rng.normal(size=N), "flat": 1.0, "far": rng.normal(size=N)}, ids)
    traits.loc[ids[:40], "gaps"] = np.nan
    ends = 1000 * np.array([331, 51, 211, 120, 120, 9000])
    bed = pd.DataFrame(
        {"#Chr": "chr1", "start": ends - 1, "end": ends, "pid": list(traits), "gid": ".", "strand": "+"}
    )
    bed = bed.join(traits.T.reset_index(drop=True)[ids[::-1]])
    bed.to_csv(folder / "e.bed.gz", sep="\t", index=False, na_rep="NA")
    pd.DataFrame(z.T, ["age", "PC1"], ids).to_csv(folder / "c.txt", sep=" ", index_label="SampleID")
    folds = pd.Series(np.arange(N) % 4, ids)
    keywords = {"bfile": folder / "g", "pheno": folder / "e.bed.gz", "covar": folder / "c.txt", "threads": 1}
    keywords |= {"window": WINDOW, "pcs": 0, "ignore_relatives": True, "fold_file": folds}
    result = gwsel.cis(**keywords, out=folder / "o")
    return SimpleNamespace(folder=folder, x=x, z=z, traits=traits, bed=bed, keywords=keywords, result=result)


def assert_same(result, other):
    for name in ("genes", "weights", "credible"):
        pd.testing.assert_frame_equal(getattr(result, name), getattr(other, name))


def test_each_gene_gets_its_test_and_its_set_or_a_note(study):
    genes, sets = study.result.genes.set_index("GENE"), study.result.credible
    assert list(genes.index) == list(study.traits)
    assert list(genes.N_VARIANTS[:4]) == [61] * 4 and list(genes.N[:3]) == [N, N, N - 40]
    assert (genes.Q_VALUE[:3] < 1e-10).all() and genes.P["null"] > 0.05
    assert genes.R2[:3].between(0.3, 0.6).all() and genes.R2["null"] < 0.02
    assert list(genes.NOTE[4:]) == ["the trait is constant", "no variant in its window"]
    for name, causal in CAUSAL.items():
        assert genes.LEAD_POS[name] == 1000 * (causal + 1) and genes.LEAD_POS[name] in set(
            sets[name == sets.GENE].POS
        )
    assert sorted(each.name[2:] for each in study.folder.glob("o.*")) == sorted(gwsel.CisResult._FILES)


def test_a_model_and_its_cv_loss_are_those_of_scikit_learn(study):
    gene, y, x = study.result.genes.iloc[0], study.traits.late.to_numpy(), study.x[:, 300:361]
    z, errors = np.c_[np.ones(N), study.z], np.empty(N)
    for fold in range(5):
        seen = np.arange(N) % 4 != fold
        both, scales = np.c_[y, x], x[seen].std(axis=0)
        left = both - z @ np.linalg.lstsq(z[seen], both[seen])[0]
        l1, l2 = gene.LAMBDA / 2, gene.LAMBDA / 2 / y[seen].std()
        net = ElasticNet(l1 + l2, l1_ratio=l1 / (l1 + l2), fit_intercept=False, tol=1e-10)
        beta = net.fit(left[seen, 1:] / scales, left[seen, 0]).coef_ / scales
        errors[~seen] = (left[:, 0] - left[:, 1:] @ beta)[~seen]
    assert np.mean(errors**2) == pytest.approx(gene.CV_LOSS, rel=1e-4)
    found = study.result.weights.query("GENE == 'late'").set_index("POS").BETA
    np.testing.assert_allclose(found.reindex(1000 * np.arange(301, 362), fill_value=0), beta, atol=2e-4)


def test_the_database_and_the_covariances_serve_predixcan(study):
    with closing(sqlite3.connect(study.folder / "o.db")) as db:
        weights = pd.read_sql("SELECT rsid, gene, weight, ref_allele, eff_allele FROM weights", db)
        names = "gene, genename, `n.snps.in.model`, `pred.perf.R2`, `pred.perf.pval`, `pred.perf.qval`"
        extra = pd.read_sql(f"SELECT {names} FROM extra", db, index_col="gene")
    assert extra["n.snps.in.model"].to_dict() == weights.gene.value_counts().to_dict()
    assert set(weights.eff_allele + weights.ref_allele) == {"AG"}
    x = pd.DataFrame(study.x).add_prefix("rs").rename(columns={"rs50": "chr1_51000_G_A"})
    covariances = pd.read_table(study.folder / "o.covariances.txt.gz", sep=r"\s+").query("GENE == 'early'")
    own = weights[weights.gene == "early"]
    assert len(covariances) == len(own) * (len(own) + 1) / 2 and "chr1_51000_G_A" in set(own.rsid)
    expected = [x[one].cov(x[other]) for one, other in zip(covariances.RSID1, covariances.RSID2, strict=True)]
    np.testing.assert_allclose(covariances.VALUE, expected, atol=1e-5)
    listed = study.result.weights.query("GENE == 'early'")
    np.testing.assert_allclose(
        x[own.rsid] @ own.weight.to_numpy(), study.x[:, listed.POS // 1000 - 1] @ listed.BETA
    )


def test_an_ordinary_table_with_an_annotation_gives_the_same(study, tmp_path):
    line = 'chr1\t.\tgene\t{0}\t{0}\t.\t+\t.\tgene_id "{1}"; gene_name "{2}";\n'
    places = zip(study.bed.end, study.bed.pid, ["late", *"ABCDE"], strict=True)
    (tmp_path / "g.gtf").write_text("".join(line.format(*each) for each in places))
    given = {"pheno": study.traits, "covar": study.z, "genes": tmp_path / "g.gtf"}
    assert_same(gwsel.cis(**study.keywords | given), study.result)


def test_processes_and_the_jobs_of_an_array_give_the_same(study, tmp_path):
    assert gwsel.cis(**study.keywords, batch="2/2", out=tmp_path / "o") is None
    assert_same(gwsel.cis(**study.keywords | {"threads": 2}, batch="1/2", out=tmp_path / "o"), study.result)
    for suffix in ("db", "covariances.txt.gz"):
        assert (tmp_path / f"o.{suffix}").read_bytes() == (study.folder / f"o.{suffix}").read_bytes()
    assert not (tmp_path / "o.checkpoint").exists()


def test_a_cluster_gives_the_same(study):
    from distributed import Client

    with Client(
        processes=False, n_workers=1, dashboard_address="127.0.0.1:0", set_as_default=False
    ) as client:
        assert_same(gwsel.cis(**study.keywords, scheduler=client), study.result)


def test_a_run_resumes_unless_its_inputs_differ(study, tmp_path, monkeypatch):
    analyse, calls = pipeline.analyse_block, []

    def stopping(block):
        calls.append(block)
        if len(calls) in (3, 6):
            raise KeyboardInterrupt
        return analyse(block)

    monkeypatch.setattr(pipeline, "analyse_block", stopping)
    for seed in (2, 1):
        with pytest.raises(KeyboardInterrupt):
            gwsel.cis(**study.keywords, seed=seed, out=tmp_path / "o")
    assert_same(gwsel.cis(**study.keywords, out=tmp_path / "o"), study.result)
    assert len(calls) == 8


def test_a_gene_whose_model_fails_keeps_its_test_and_spares_the_others(study, monkeypatch):
    search = per_gene.search
    monkeypatch.setattr(
        per_gene, "search", lambda task: 1 / 0 if task.cohort.trait.name == "early" else search(task)
    )
    genes = gwsel.cis(**study.keywords).genes
    assert "ZeroDivisionError" in genes.NOTE[1] and genes.P.equals(study.result.genes.P)
    assert genes.R2.drop(1).equals(study.result.genes.R2.drop(1))


@pytest.mark.parametrize("method", ["ridge", "forward"])
def test_other_methods_predict_as_well(study, method):
    assert 0.2 < gwsel.cis(**study.keywords, method=method, pheno_name="late").genes.R2.item() < 0.6


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("i5", "high", "e.bed, line 3, column 201: early is 'high', which is not a number"),
        ("start", "x", "e.bed, line 3: START is 'x'"),
        ("pid", "late", "e.bed, line 3: NAME is 'late', as on an earlier line"),
    ],
)
def test_a_faulty_cell_is_named(study, tmp_path, column, cell, message):
    bed = study.bed.astype(object)
    bed.loc[1, column] = cell
    bed.to_csv(tmp_path / "e.bed", sep="\t", index=False, na_rep="NA")
    with pytest.raises(gwsel.InputError, match=message):
        gwsel.cis(**study.keywords | {"pheno": tmp_path / "e.bed"})


def test_a_gene_s_name_stays_text_in_every_file(study, tmp_path):
    study.bed[:1].assign(pid="<i>5% a</i>").to_csv(tmp_path / "e.bed", sep="\t", index=False)
    gwsel.cis(**study.keywords | {"pheno": tmp_path / "e.bed"}, out=tmp_path / "o")
    assert "&lt;i&gt;5% a" in (page := (tmp_path / "o.report.html").read_text()) and "<i>5" not in page
    lines = gzip.decompress((tmp_path / "o.covariances.txt.gz").read_bytes()).decode().splitlines()
    assert {len(line.split()) for line in lines} == {4}


def test_submit_divides_the_genes_among_an_array(study, tmp_path, capsys):
    inputs = [f"--{name}={study.keywords[name]}" for name in ("bfile", "pheno", "covar", "window")]
    assert not main(
        ["submit", "--cis", *inputs, "--system=slurm", "--array=3", "--dry-run", f"--out={tmp_path}/o"]
    )
    (line,) = (line for line in capsys.readouterr().out.splitlines() if "gwsel cis" in line)
    assert f"--window={WINDOW}" in line and line.endswith('/3"') and "--cis" not in line


def test_wide_kinship_makes_no_false_genes(tmp_path):
    rng, n_groups = np.random.default_rng(1), 40
    frequencies = rng.beta(3, 3, (n_groups, 1200)).repeat(8, axis=0)
    write_bed(
        tmp_path / "g",
        rng.binomial(2, frequencies).astype(float),
        chromosome=np.arange(1200) // 100 + 1,
        bp_position=200_000 * np.arange(1, 1201),
    )
    traits = pd.DataFrame(
        rng.normal(size=(n_groups, 24)).repeat(8, axis=0) * 2 + rng.normal(size=(320, 24))
    ).add_prefix("g")
    (tmp_path / "genes").write_text(
        "".join(f"1\t{k * 800_000}\t{k * 800_000 + 1}\tg{k}\n" for k in range(24))
    )
    genes = gwsel.cis(
        tmp_path / "g", traits, genes=tmp_path / "genes", pcs=0, ignore_relatives=True, threads=1
    ).genes
    assert genes.P.min() > 0.002 and 0.25 < genes.P.median() < 0.75


def test_a_score_knows_the_training_samples_and_other_commands_say_what_the_result_is(study):
    scored = gwsel.score(study.folder / "o", study.folder / "g")
    assert scored.summary["models"]["o"]["n_in_training"] == N
    pd.testing.assert_frame_equal(
        gwsel.score(study.result, study.folder / "g").scores, scored.scores, rtol=1e-4
    )
    with pytest.raises(gwsel.InputError, match="is of gwsel cis"):
        gwsel.load(study.folder / "o")


def test_covariates_may_be_as_r_writes_a_matrix(study, tmp_path):
    text = (study.folder / "c.txt").read_text().removeprefix("SampleID ")
    (tmp_path / "r.txt").write_text(text)
    assert_same(gwsel.cis(**study.keywords | {"covar": tmp_path / "r.txt"}), study.result)


@pytest.mark.parametrize(("value", "is_code"), [(-3, False), (-999, True)])
def test_a_number_is_a_code_only_if_it_stands_out_in_the_whole_table(study, tmp_path, value, is_code):
    bed = study.bed.copy()
    bed.iloc[3, 6:] = np.where(np.arange(N) < 5, value, 2 + bed.iloc[3, 6:].to_numpy(float) / 10)
    bed.to_csv(path := tmp_path / "e.bed", sep="\t", index=False, na_rep="NA")
    with pytest.raises(gwsel.InputError, match="missing code") if is_code else nullcontext():
        assert gwsel.cis(**study.keywords | {"pheno": path}).genes.N[3] == N


def test_rare_carriers_of_a_mostly_zero_trait_get_no_less_than_their_exact_p(tmp_path):
    rng, y = np.random.default_rng(0), np.where(np.arange(400) < 20, 5.0, 0)
    copies = rng.binomial(2, 0.3, (400, 40)).astype(float)
    copies[:, 0] = np.isin(np.arange(400), [*range(5), *range(20, 25)])
    write_bed(tmp_path / "g", copies)
    (tmp_path / "genes").write_text("1\t100\t101\tg\n")
    genes = gwsel.cis(tmp_path / "g", pd.DataFrame({"g": y}), genes=tmp_path / "genes", threads=1).genes
    assert hypergeom.sf(4, 400, 20, 10) / 2 < genes.P[0] < 0.01
