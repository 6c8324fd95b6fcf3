import numpy as np
import pandas as pd
import pytest

import gwsel
from gwsel.errors import InputError
from gwsel.results.files import write_files
from gwsel.results.tsv import read_pieces, read_table, table_text
from tests.support.cohorts import plink2, plink2_table
from tests.support.scoring import Panel

ODD_IDS = ['rs"1', '"rs2"', '"rs3', 'rs4"', "#5", "a,b;c", "NA", "007", "it's", "1:5:<DEL>", "é"]


def as_pandas_writes(table):
    return table.to_csv(sep="\t", index=False, float_format="%.15g", na_rep="NA", lineterminator="\n")


def text_of(table, digits=15):
    return b"".join(table_text(table, digits)).decode()


def test_tables_are_written_as_pandas_would():
    rng, n = np.random.default_rng(0), 18_000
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
        assert text_of(part).split("\n") == as_pandas_writes(part).split("\n")


@pytest.mark.parametrize("writer", [as_pandas_writes, text_of])
def test_ids_come_back_as_they_were_also_from_the_quotes_of_the_first_release(tmp_path, writer):
    ids = [*ODD_IDS, "a b", ".", ".", "Height\n(cm)", "a\tb"]
    weights = Panel.random(p=len(ids)).assign(ID=ids).weights()
    (tmp_path / "w").write_bytes(writer(weights).encode())
    assert read_table(tmp_path / "w").ID.tolist() == ids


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
    assert read_table(path).ID.tolist() == ODD_IDS
    scores = gwsel.score(path, bed, match_by="id").scores.SCORE
    np.testing.assert_allclose(scores, panel.expected(weights), atol=1e-12)
    plink2("--bfile", bed, "--score", path, "header", "cols=+scoresums", "--out", bed)
    np.testing.assert_allclose(plink2_table(f"{bed}.sscore").SCORE1_SUM, scores, atol=1e-4)


@pytest.mark.parametrize("digits", [1, 6, 10, 12, 15])
def test_numbers_are_written_as_c_writes_them(digits):
    rng = np.random.default_rng(digits)
    edges = [0, 1, 0.1, 1e-4, 1e-5, 9.99999999999e-5, 999999.99999, 1e6, 1e100, 5e-324, 1.7e308, np.inf]
    powers = np.concatenate([rng.uniform(-320, 308, 20_000), rng.uniform(-6, 12, 20_000)])
    ties = np.r_[0.5, 2.5, 0.125, rng.integers(0, 10**digits, 2000) + 0.5]
    near = np.r_[ties, 10.0 ** np.arange(-20, 20)]
    edges += [*ties, *np.nextafter(near, 0), *np.nextafter(near, np.inf), -np.inf]
    values = np.concatenate([edges, 10.0 ** np.arange(-300, 300), 10**powers * rng.choice([-1, 1], 40_000)])
    lines = text_of(pd.DataFrame({"X": values}), digits).splitlines()
    assert lines == ["X", *(f"%.{digits}g" % value for value in values)]


def test_whole_numbers_have_all_their_digits():
    powers = [10**power + step for power in range(19) for step in (-1, 0, 1)]
    values = [*powers, *(-each for each in powers), 2**63 - 1]
    assert text_of(pd.DataFrame({"N": values}), 6).split() == ["N", *map(str, values)]


@pytest.mark.parametrize("dtype", ["int8", "int64", "uint64", "Int64", "UInt64"])
def test_the_limits_of_a_type_of_whole_numbers_are_written(dtype):
    values = [np.iinfo(dtype.lower()).min, 7, np.iinfo(dtype.lower()).max]
    table = pd.DataFrame({"N": np.array(values, dtype.lower())}, dtype=dtype)
    assert text_of(table, 6).split() == ["N", *map(str, values)]


def test_times_are_written_as_text():
    table = pd.DataFrame({"WHEN": pd.to_datetime(["2020-01-02", None]).as_unit("ns")})
    assert text_of(table, 6) == "WHEN\n2020-01-02 00:00:00\nNA\n"


def test_fewer_digits_change_no_other_cell():
    ids = ["rs1", "", "NA", "größe", 'a"b', "a\tb", "a\nb"] * 10_000
    table = pd.DataFrame({"ID": ids, "POS": 10**12 - np.arange(len(ids)) ** 2 * 999, "CHROM": "X"})
    table["BETA"] = np.resize([np.nan, -0.25, 3], len(ids))
    for part in (table, table[:4], table[:0]):
        assert text_of(part, 6) == text_of(part)


@pytest.mark.parametrize("digits", [12, 15])
@pytest.mark.parametrize("rows", [0, 1, 40])
def test_a_table_comes_back_whole_or_in_pieces(tmp_path, digits, rows):
    rng = np.random.default_rng(rows)
    table = pd.DataFrame({"IID": rng.choice(ODD_IDS, rows), "POS": rng.integers(0, 10**12, rows)})
    table["BETA"] = np.where(
        rng.random(rows) < 0.2, np.nan, rng.normal(size=rows) * 10.0 ** rng.integers(-99, 99, rows)
    )
    write_files(tmp_path / "o", {"tsv": table_text(table, digits)})
    path, columns = tmp_path / "o.tsv", "IID POS BETA"
    for read in (read_table(path, columns), pd.concat(read_pieces(path, columns, 7))):
        pd.testing.assert_frame_equal(read, table, check_dtype=False, rtol=10.0 ** (2 - digits), atol=0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"", "No columns"),
        (b"ID\tbeta\nx\t1\n", "no column BETA"),
        (b"ID\tBETA\nx\t1\ny\tNA\nz\t1,5\n", "line 4 has no number in the column BETA"),
        (b"ID\tBETA\nx\t1\ny\n", "line 3 has no number"),
        (b"ID\tBETA\n\xff\t1\n", "utf-8"),
    ],
)
def test_a_faulty_table_is_named_with_the_cause(tmp_path, text, cause):
    (tmp_path / "o.tsv").write_bytes(text)
    with pytest.raises(InputError, match=f"o.tsv: .*{cause}"):
        read_table(tmp_path / "o.tsv", "ID BETA")
