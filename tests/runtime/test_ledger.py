"""No command replaces a file that it reads, and none gives a result from an input that changed."""

import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gwsel
from gwsel.cohort.load import Study
from gwsel.errors import InputError
from gwsel.results import files
from gwsel.scoring.target import Target
from gwsel.selection.method import Method
from tests.support.cohorts import write_bed
from tests.support.oracle import linked_copies, trait_of

N = 120
COPIES = linked_copies(N, 40, seed=3)
QUICK = {"folds": 3, "n_lambda": 4, "lambda_min_ratio": 0.3}
COMMANDS = {
    "fit": QUICK | {"stability": 2, "refit": True, "pcs": 1},
    "assess": QUICK | {"scheme": "split", "random_sets": 2},
    "diagnose": QUICK | {"replicates": 2},
    "scan": {},
    "epistasis": {"gap": 0},
}


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_bed("g", COPIES)
    table = pd.DataFrame({"IID": [f"i{i}" for i in range(N)], "y": trait_of(COPIES)})
    table.to_csv("p.tsv", sep="\t", index=False)


def meanwhile(monkeypatch, action):
    """Do something once, after the path's steps are taken."""
    choose = Method.choose
    monkeypatch.setattr(Method, "choose", lambda self: (action() and None) or choose(self))


@pytest.mark.parametrize("command", COMMANDS)
def test_each_file_that_a_command_writes_is_refused_as_its_input(command, monkeypatch):
    run, options = getattr(gwsel, command), COMMANDS[command]
    run("g", "p.tsv", out="o", **options)
    monkeypatch.setattr(Method, "follow", lambda self: pytest.fail("the long work had begun"))
    written = sorted(Path().glob("o.*"))
    assert len(written) >= 3
    for path in written:
        shutil.copy("p.tsv", path)
        with pytest.raises(InputError, match=f"{path} is an input"):
            run("g", path, out="o", **options)
        assert path.read_bytes() == Path("p.tsv").read_bytes()


def test_score_and_export_replace_no_input(monkeypatch):
    gwsel.fit("g", "p.tsv", out="m", **QUICK)
    gwsel.score("m", "g", out="o")
    for path in sorted(Path().glob("o.*")):
        shutil.copy("m.weights.tsv", path)
        for inputs in ({"model": path}, {"model": "m", "pheno": path}, {"model": "m", "keep": path}):
            with pytest.raises(InputError, match=f"{path} is an input"):
                gwsel.score(genotypes="g", out="o", **inputs)
    for path in ("m.weights.tsv", "m.summary.json"):
        with pytest.raises(InputError, match=f"{path} is an input"):
            gwsel.export("m", path, genome_build="GRCh38")
    summed = Target.add_up
    monkeypatch.setattr(Target, "add_up", lambda *given: os.utime("m.weights.tsv", (1, 1)) or summed(*given))
    with pytest.raises(OSError, match=r"m\.weights\.tsv changed"):
        gwsel.score("m", "g", out="new")
    assert not list(Path().glob("new.*"))


def test_transfer_replaces_neither_its_list_of_variants_nor_its_model():
    gwsel.fit("g", "p.tsv", out="m", **QUICK)
    Path("t.variants.tsv").write_text("rs1\nrs2\n")
    for out in ("t", "m"):
        with pytest.raises(InputError, match=rf"{out}\.\S+ is an input"):
            gwsel.transfer("m", "t.variants.tsv", out=out)
    assert Path("t.variants.tsv").read_text() == "rs1\nrs2\n"


def test_an_input_that_only_gets_another_inode_has_not_changed(monkeypatch):
    meanwhile(monkeypatch, lambda: Path(shutil.copy2("p.tsv", "copy")).replace("p.tsv"))
    assert gwsel.fit("g", "p.tsv", **QUICK).summary["n_samples"] == N


def test_the_overview_quotes_no_sample():
    table = pd.read_table("p.tsv").assign(tube=[f"O'Neil-{i}" for i in range(N)], z=np.arange(N) % 7)
    folds = pd.Series(np.arange(N) % 3, table.IID)[1:]
    table.loc[0, "y"] = np.nan
    results = gwsel.fit("g", table, pheno_name="all", fold_file=folds, n_lambda=3, out="o")
    assert "Neil" in str(results.failures["tube"]) and "i0" in str(results.failures["z"])
    causes = pd.read_table("o.overview.tsv", index_col="TRAIT").CAUSE
    assert "tube is …, but a trait" in causes["tube"] and "no fold for sample … (" in causes["z"]
    assert "Neil" not in Path("o.overview.html").read_text()


def test_an_input_is_known_under_another_name_and_among_several_traits(monkeypatch):
    pd.read_table("p.tsv").assign(z=np.arange(N) % 7).to_csv("o.z.oof.tsv", sep="\t", index=False)
    Path("link").symlink_to("o.z.oof.tsv")
    monkeypatch.setattr(Study, "read", lambda self: pytest.fail("the genotypes were read"))
    for run in (gwsel.fit, gwsel.plan):
        with pytest.raises(InputError, match=r"o\.z\.oof\.tsv is an input"):
            run("g", "link", pheno_name="all", out="o")


def test_an_input_in_the_checkpoint_is_refused_and_one_that_only_shares_the_prefix_is_not():
    Path("g.checkpoint").mkdir()
    shutil.copy("p.tsv", "g.checkpoint/p.tsv")
    with pytest.raises(InputError, match="is an input"):
        gwsel.fit("g", "g.checkpoint/p.tsv", out="g")
    shutil.copy("p.tsv", "g.pheno.tsv")
    assert gwsel.fit("g", "g.pheno.tsv", out="g", **QUICK).summary["n_samples"] == N


@pytest.mark.parametrize("name", ["g.bim", "g.bed", "p.tsv"])
@pytest.mark.parametrize("out", ["o", None])
def test_a_run_names_an_input_that_changes_and_has_no_result(name, out, monkeypatch):
    meanwhile(monkeypatch, lambda: os.utime(name, (1, 1)))
    with pytest.raises(OSError, match=f"{name} changed during the run"):
        gwsel.fit("g", "p.tsv", out=out, **QUICK)
    assert not list(Path().glob("o.*.tsv"))


@pytest.mark.parametrize("writer", [(files, "_written"), (np, "savez")])
def test_a_full_disk_names_its_folder(writer, tmp_path, monkeypatch):
    def full(*arguments, **arrays):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(*writer, full)
    with pytest.raises(OSError, match=f"cannot write in {tmp_path}.*No space"):
        gwsel.fit("g", "p.tsv", out="o", **QUICK)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [("g.bim", "rs", "v"), ("g.bim", "A\tG", "C\tT"), ("g.fam", "f1", "h1"), ("genes.bed", "ONE", "TWO")],
)
def test_a_checkpoint_depends_on_names_alleles_and_genes(name, before, after, monkeypatch):
    def resumes():
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            meanwhile(patch, lambda: 1 / 0)
            gwsel.fit("g", "p.tsv", out="o", genes="genes.bed", **QUICK)
        Path(name).write_text(Path(name).read_text().replace(before, after))
        return any(
            "Resuming" in line for line in gwsel.fit("g", "p.tsv", out="o", genes="genes.bed", **QUICK).log
        )

    Path("genes.bed").write_text("1\t100\t9000\tONE\n")
    # The second time, the change is already made.
    assert [resumes(), resumes()] == [False, True]


def test_a_checkpoint_depends_on_the_samples_that_only_serve_the_components(monkeypatch):
    table = pd.read_table("p.tsv")
    table.loc[:1, "y"] = np.nan

    def resumes(remove):
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            meanwhile(patch, lambda: 1 / 0)
            gwsel.fit("g", table, out="o", remove=["i0"], pcs=1, **QUICK)
        return any(
            "Resuming" in line for line in gwsel.fit("g", table, out="o", remove=remove, pcs=1, **QUICK).log
        )

    assert [resumes(["i1"]), resumes(["i0"])] == [False, True]
