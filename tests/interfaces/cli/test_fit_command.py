"""The command: its files, its exit status, and one clear message for bad input."""

import os
import pty
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gwsel.interfaces.cli.main import main
from tests.support.cohorts import write_bed
from tests.support.oracle import linked_copies, trait_of

N = 120
COPIES = linked_copies(N, 200)
FIT = ["fit", "--bfile", "a", "--pheno", "t.tsv", "--pheno-name", "y", "--out", "o"]


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_bed(tmp_path / "a", COPIES)
    table = pd.DataFrame(
        {"y": trait_of(COPIES), "flat": 1.5, "rare": (np.arange(N) < 4) * 1, "age": np.arange(N)}
    )
    table = table.assign(months=12 * table.age, IID=[f"i{i}" for i in range(N)]).set_index("IID")
    table.to_csv("t.tsv", sep="\t")
    table.rename("x{}".format).to_csv("strangers.tsv", sep="\t")


def outputs():
    return {
        path.name: path.read_bytes() for path in Path().iterdir() if path.name.lstrip(".").startswith("o.")
    }


def test_the_files_and_the_log(capsys):
    assert main(FIT) == 0
    shown, files = capsys.readouterr().err, outputs()
    assert files["o.log"].decode() == shown
    assert all(words in shown for words in ("Chosen λ", "Out-of-fold R2", "LEAD_ID"))
    headers = {
        "weights": "ID EFFECT_ALLELE BETA OTHER_ALLELE CHROM POS FREQ",
        "fixed": "TERM BETA",
        "cv": "LAMBDA L1_RATIO N_SELECTED CV_LOSS CV_SE",
        "loci": "CHROM START END LEAD_ID LEAD_POS N_SELECTED MARGINAL_P NEG_LOG10_P CONFIDENT",
        "oof": "FID IID FOLD SCORE",
    }
    for name, header in headers.items():
        assert files[f"o.{name}.tsv"].decode().startswith(header.replace(" ", "\t"))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--pheno strangers.tsv", "strangers.tsv"),
        ("--pheno-name height", "height"),
        ("--pheno-name flat", "flat"),
        ("--covar t.tsv --covar-name age,months", "months"),
        ("--pheno-name rare", "4 cases, fewer than the 10 folds"),
        ("--out nowhere/o", "nowhere"),
        ("--l1-ratio 1.5", "--l1-ratio"),
        ("--memory lots", "--memory"),
        ("--lambdas absent.txt", "absent.txt"),
        ("cut a.bed", "a.bed"),
        ("cut a.bim", "a.bim"),
    ],
)
def test_bad_input_exits_2_early_and_leaves_earlier_results(flags, cause, capsys):
    assert main(FIT) == 0
    before, _, flags = outputs(), capsys.readouterr(), flags.split()
    if flags[0] == "cut":
        path, flags = Path(flags[1]), []
        path.write_bytes(
            b"".join(path.read_bytes().splitlines(keepends=True)[:-1])
            if path.suffix == ".bim"
            else path.read_bytes()[:-7]
        )
    given = dict(zip(FIT[1::2] + flags[::2], FIT[2::2] + flags[1::2], strict=True))
    assert main(["fit", *(f"{name}={value}" for name, value in given.items())]) == 2
    shown = capsys.readouterr().err
    assert cause in shown.splitlines()[-1]
    assert shown.count("error") == 1
    assert "Analysing" not in shown
    assert outputs() == before


def test_plan_prints_the_needs_and_writes_nothing(capsys):
    assert main(["plan", *FIT[1:]]) == 0
    assert [line.split(":")[0] for line in capsys.readouterr().out.splitlines()][-3:] == [
        "Memory",
        "Passes",
        "Time",
    ]
    assert not outputs()


def test_help_imports_no_library():
    script = (
        "import sys, gwsel.interfaces.cli.main as m; m.parser_of('submit').format_help(); print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numpy", "pandas", "numba", "dask", "scipy"} & set(loaded)


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    shown = b""
    with subprocess.Popen([sys.executable, "-m", "gwsel", *FIT], stderr=theirs), suppress(OSError):
        os.close(theirs)
        while data := os.read(ours, 4096):
            shown += data
    os.close(ours)
    assert b"%|" in shown
    assert "%|" not in Path("o.log").read_text()


def test_a_plain_fit_and_a_plain_score_import_no_more_than_they_need():
    def imported(*words):
        script = (
            "import sys, gwsel.interfaces.cli.main as m; assert not m.main(sys.argv[1:]); print(*sys.modules)"
        )
        return set(subprocess.check_output([sys.executable, "-c", script, *words], text=True).split())

    assert not {"scipy.stats", "dask.array", "distributed", "sklearn", "matplotlib"} & imported(*FIT)
    assert not {"numba", "scipy"} & imported("score", "--model", "o", "--bfile", "a", "--out", "s")


def test_a_closed_pipe_does_not_cost_the_results():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "gwsel", *FIT], stdout=writer, stderr=writer, check=False)
    os.close(writer)
    assert done.returncode == 0
    assert "Chosen λ" in outputs()["o.log"].decode()


def test_help_in_an_ascii_locale():
    command, locale = [sys.executable, "-m", "gwsel", "fit", "--help"], {"LC_ALL": "C", "PYTHONUTF8": "0"}
    done = subprocess.run(command, env=os.environ | locale, capture_output=True, check=True)
    assert "--l1-ratio" in done.stdout.decode("ascii")


def test_a_saved_table_without_its_columns_is_bad_input(capsys):
    assert main(FIT) == 0
    Path("o.cv.tsv").write_text(Path("o.cv.tsv").read_text().replace("\t", ","))
    assert main(["report", "--model", "o"]) == 2
    assert "o.cv.tsv is cut short, has been changed" in capsys.readouterr().err
