"""GWAS-SSF. The Catalog's own validator is `gwas-ssf`, of the package gwas-sumstats-tools."""

import hashlib
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_allclose

import gwsel
from gwsel.interfaces.cli.main import main
from tests.support.cohorts import random_copies, run, write_bed

N = 2000
CHROMOSOMES = [*(f"chr{each}" for each in range(1, 23)), "X", "XY", "Y", "MT", "0", "5", "5", "5"]
KEYWORDS = {
    "beta": {"pheno_name": "height"},
    "odds_ratio": {"pheno_name": "case"},
    "hazard_ratio": {"pheno_name": "time", "event_name": "case"},
}
HOSTILE = 'a: "b" #c\\\n- größe \U0001f9ec'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The first variant's P underflows. The last four are unplaced, symbolic, in lower case and a covariate."""
    folder, rng, p = tmp_path_factory.mktemp("sumstats"), np.random.default_rng(0), len(CHROMOSOMES)
    copies = random_copies(N, p, missing=0.01)
    copies[:, [0, -1]] = rng.binomial(2, 0.4, (N, 2))
    alleles, names = (
        ["A"] * (p - 3) + ["<DEL>", "at", "A"],
        ["rs1", "1:2000", *(f"rs{j}" for j in range(2, p))],
    )
    write_bed(folder / "g", copies, chromosome=CHROMOSOMES, allele_1=alleles, sid=names)
    height = 5 * copies[:, 0] + rng.normal(size=N)
    traits = pd.DataFrame({"height": height, "case": 1 * (height > 4), "time": rng.exponential(size=N)})
    for name, keywords in KEYWORDS.items():
        covar = pd.DataFrame({"known": copies[:, -1]}).set_axis([f"i{i}" for i in range(N)])
        pheno = traits.set_axis(covar.index)
        gwsel.scan(folder / "g", pheno, covar=covar, test="plain", out=folder / name, **keywords)
    return folder


@pytest.mark.parametrize("effect", KEYWORDS)
def test_the_file_holds_the_scan(folder, tmp_path, monkeypatch, effect):
    monkeypatch.setattr("gwsel.results.scan.ROWS_AT_ONCE", 7)
    out, scan = tmp_path / "o.tsv.gz", pd.read_table(folder / f"{effect}.scan.tsv").drop([26, 27, 29])
    flags = [f"--scan={folder / effect}", f"--out={out}", "--genome-build=hg19", f"--trait={HOSTILE}"]
    assert main(["sumstats", *flags, "--ancestry", "European", "East Asian"]) == 0
    table = pd.read_table(out, dtype={"p_value": str}, keep_default_na=False)
    assert table.chromosome.tolist() == [*range(1, 24), 23, 24, 25, 5]
    assert table.rsid[:3].tolist() == ["rs1", "#NA", "rs2"] and table.effect_allele.iloc[-1] == "AT"
    assert table.n.tolist() == scan.N.tolist() and "info" not in table
    scale = np.positive if effect == "beta" else np.exp
    expected = [scale(scan.BETA), scan.SE, scale(scan.BETA - 1.96 * scan.SE), scan.FREQ]
    ours = table[[effect, "standard_error", "ci_lower", "effect_allele_frequency"]]
    assert_allclose(ours.T, expected, rtol=1e-4, atol=1e-5)
    parts = [f"{text}e0".split("e")[:2] for text in table.p_value]
    assert_allclose([-np.log10(float(a)) - int(b) for a, b in parts], scan.NEG_LOG10_P, atol=3e-3)
    assert effect != "beta" or scan.P[0] == 0

    metadata = yaml.safe_load(Path(f"{out}-meta.yaml").read_text())
    assert metadata["data_file_md5sum"] == hashlib.md5(out.read_bytes()).hexdigest()
    assert (metadata["trait_description"], metadata["genome_assembly"]) == ([HOSTILE], "GRCh37")
    assert (metadata["is_sorted"], metadata["adjusted_covariates"]) == (False, ["known"])
    (samples,) = metadata["samples"]
    assert (samples["sample_ancestry_category"], samples["sample_size"]) == (["European", "East Asian"], N)
    assert samples.get("case_count") == (scan.N_CASES[0] if effect == "odds_ratio" else None)


@pytest.mark.skipif(not shutil.which("gwas-ssf"), reason="needs gwas-ssf")
def test_the_catalogs_validator_accepts_it(folder, tmp_path):
    dosages = np.rint(127 * np.random.default_rng(1).uniform(0, 2, (N, 22))).astype(np.float32) / 127
    scan = gwsel.scan(dosages, np.arange(N) / 7, test="plain")
    for name, cells in {
        "CHROM": CHROMOSOMES[:22],
        "POS": 5,
        "EFFECT_ALLELE": "A",
        "OTHER_ALLELE": "C",
    }.items():
        scan.table[name] = cells
    scan.table.loc[:1, "INFO"] = 1.02
    sources = {"dosages.tsv": scan} | {f"{name}.tsv.gz": folder / name for name in KEYWORDS}
    for name, source in sources.items():
        gwsel.sumstats(source, tmp_path / name, genome_build="GRCh38", trait=HOSTILE)
    assert pd.read_table(tmp_path / "dosages.tsv")["info"].max() == 1
    check = """
import sys, yaml
from pathlib import Path
from gwas_sumstats_tools.schema.metadata import SumStatsMetadata
from gwas_sumstats_tools.validate import validate
for path in sys.argv[1:]:
    is_valid, *why = validate(Path(path), minimum_rows=22)
    assert is_valid, why
    metadata = yaml.safe_load(Path(path + "-meta.yaml").read_text())
    assert SumStatsMetadata(**metadata).dict(exclude_none=True) == metadata
"""
    python = Path(shutil.which("gwas-ssf")).resolve().with_name("python")
    run(python, "-I", "-c", check, *(tmp_path / name for name in sources))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--scan beta --out o.txt --genome-build 38", "ends in .tsv or .tsv.gz"),
        ("--scan beta --out o.tsv", "with --genome-build"),
        ("--scan beta --out o.tsv --genome-build mm10", "is for humans"),
        ("--scan nothing --out o.tsv --genome-build 38", "cannot read nothing.scan.summary.json"),
        ("--scan beta --out beta.scan.tsv --genome-build 38", "is an input of this run"),
        ("--scan cut --out o.tsv --genome-build 38", "cut short"),
    ],
)
def test_bad_input_gets_one_message(folder, monkeypatch, capsys, flags, message):
    monkeypatch.chdir(folder)
    shutil.copy("beta.scan.summary.json", "cut.scan.summary.json")
    Path("cut.scan.tsv").write_text("".join(Path("beta.scan.tsv").read_text().splitlines(True)[:9]))
    assert main(["sumstats", *flags.split()]) == 2
    assert message in capsys.readouterr().err and not list(folder.glob("o.t*"))
