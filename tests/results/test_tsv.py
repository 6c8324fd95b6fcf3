import numpy as np
import pandas as pd
import pytest

import gwsel
from gwsel.results.files import read_saved_table, write_files
from gwsel.results.tsv import parse_table, table_text
from tests.support.cohorts import plink2, plink2_table
from tests.support.scoring import Panel

ODD_IDS = ['rs"1', '"rs2"', '"rs3', 'rs4"', "#5", "a,b;c", "NA", "007", "it's", "1:5:<DEL>", "é"]


def as_pandas_writes(table):
    return table.to_csv(sep="\t", index=False, float_format="%.15g", na_rep="NA", lineterminator="\n")


def test_tables_are_written_as_pandas_would():
    rng, n = np.random.default_rng(0), 9000
    gaps = pd.Series(np.arange(n) < 5000) | (rng.random(n) < 0.9)
    table = pd.DataFrame(
        {
            "IID": pd.Series(["50%s"] * (n - 4) + ['a"b', "c\td", "e\nf", ""]),
            'A "B"': pd.Series(rng.normal(size=n) * 10.0 ** rng.integers(-300, 300, n)).where(gaps),
            "SINGLE": np.r_[np.inf, rng.random(n - 1)].astype(np.float32),
            "POS": pd.Series(rng.integers(0, 10**12, n), dtype="Int64").where(gaps),
            "COUNT": np.arange(n),
            "FLAG": gaps,
            "WORD": pd.Series(["x"] * n).where(gaps),
            "LEVEL": pd.Categorical(pd.Series(["y"] * n).where(gaps)),
        }
    )
    for part in (table, table[:0]):
        assert "".join(table_text(part)).split("\n") == as_pandas_writes(part).split("\n")


@pytest.mark.parametrize("writer", [as_pandas_writes, lambda table: "".join(table_text(table))])
def test_ids_come_back_as_they_were_also_from_the_quotes_of_the_first_release(writer):
    ids = [*ODD_IDS, "a b", ".", ".", "Height\n(cm)", "a\tb"]
    weights = Panel.random(p=len(ids)).assign(ID=ids).weights()
    assert parse_table(writer(weights).encode()).ID.tolist() == ids


def test_plink2_and_score_read_every_id_of_the_weights(tmp_path):
    panel = Panel.random(p=len(ODD_IDS), n=50).assign(ID=ODD_IDS)
    bed, weights, path = (
        panel.assign(ID="x").write(tmp_path / "g"),
        panel.weights(),
        tmp_path / "m.weights.tsv",
    )
    lines = ("{}\t{}\t0\t{}\t{}\t{}\n".format(*row) for row in panel.variants.to_numpy())
    (tmp_path / "g.bim").write_text("".join(lines), encoding="utf-8")
    write_files(tmp_path / "m", {"weights.tsv": weights})
    assert read_saved_table(path).ID.tolist() == ODD_IDS
    scores = gwsel.score(path, bed, match_by="id").scores.SCORE
    np.testing.assert_allclose(scores, panel.expected(weights), atol=1e-12)
    plink2("--bfile", bed, "--score", path, "header", "cols=+scoresums", "--out", bed)
    np.testing.assert_allclose(plink2_table(f"{bed}.sscore").SCORE1_SUM, scores, atol=1e-4)
