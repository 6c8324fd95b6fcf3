import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gwsel.errors import InputError
from gwsel.io.sample_tables import read_folds, read_sample_list, read_sample_table
from tests.support.sample_tables import samples_of, written

SAMPLES = samples_of("f 007", "f NA", "g c")
TWO_FAMILIES = samples_of("f a", "g a", "g b")
IIDS = ["c", "007", "NA"]


def values(source, samples=SAMPLES):
    table = read_sample_table(source, samples, "pheno")
    return table.by_sample(table.table.numbers(table.value_column("Y")))


@pytest.mark.parametrize(
    "text",
    [
        "FID IID Y\ng c 3\nf 007 1\nf NA 2\nh other 9\n",
        "#IID Y\nc 3\n007 1\nNA 2\n",
        "eid,Y\nc,3\n007,1\nNA,2\n",
        "f.eid\tf.21001.0.0\nc\t3\n007\t1\nNA\t2\n",
        "Participant ID,Body mass index (BMI) | Instance 0\nc,3\n007,1\nNA,2\n",
        "participant.eid,participant.p21001_i0\nc,3\n007,1\nNA,2\n",
        "ID1 ID2 Y\ng c 3\nf 007 1\nf NA 2\n",
        "ID_1 ID_2 missing BMI\n0 0 0 P\ng c 0 3\nf 007 0 1\nf NA 0 2\n",
        "ID_1 missing BMI\n0 0 P\nc 0 3\n007 0 1\nNA 0 2\n",
        "ID BMI\n0 P\nc 3\n007 1\nNA 2\n",
        "Y IID FID\n3 c g\n1 007 f\n2 NA f\n",
        "FID IID Y\n0 c 3\n0 007 1\n0 NA 2\n",
        "FID,IID,Y\n,,cm\ng,c,3\nf,007,1\nf,NA,2\nTotal,all,six\n",
        "g c 3\nf 007 1\nf NA 2\n",
        "g c 3,0\nf 007 1,0\nf NA 2,0\n",
        "c,3\n007,1\nNA,2\n",
        '"Y" "AGE"\n"c" 3 50\n"007" 1 50\n"NA" 2 50\n',
        '"Y"\n"c" 3,0\n"007" 1,0\n"NA" 2,0\n',
        '"";"Y"\n"c";3\n"007";1\n"NA";2\n',
        '"FID" "Y"\n"c" "g" 3\n"007" "f" 1\n"NA" "f" 2\n',
        "Y\tAGE\nc\t3\t50\n007\t1\t50\nNA\t2\t50\n",
        ",Y\nc,3\n007,1\nNA,2\n",
    ],
)
def test_rows_reach_their_samples(tmp_path, text):
    assert_array_equal(values(written(tmp_path, text)), [1, 2, 3])


@pytest.mark.parametrize(
    "source",
    [
        np.array([1, 2, 3]),
        pd.Series([1.0, 2, 3]),
        pd.Series([3, 1, 2], IIDS),
        pd.Series([3, 1, 2], pd.MultiIndex.from_arrays([list("gff"), IIDS]), dtype="Int64"),
        pd.DataFrame({"iid": IIDS, "FID": list("gff"), "Y": ["3", "1", "2"]}),
    ],
)
def test_pandas_and_numpy(source):
    assert_array_equal(values(source), [1, 2, 3])


def test_integer_ids_and_row_numbers_are_told_apart():
    samples = samples_of("f 2", "f 1", "f 0")
    assert_array_equal(values(pd.Series([5, 6, 7]).rename_axis("IID"), samples), [7, 6, 5])
    with pytest.raises(InputError, match="row numbers or IDs"):
        values(pd.Series([5, 6, 7])[::-1], samples)
    with pytest.raises(InputError, match="2 rows and no sample IDs"):
        values(np.ones(2), samples)


def test_row_names_that_may_be_row_numbers_or_data_are_refused(tmp_path):
    with pytest.raises(InputError, match="could hold row numbers or IDs"):
        values(written(tmp_path, '"person" "Y"\n"1" 3 5\n"3" 1 6\n'), samples_of("f 1", "f 3"))
    with pytest.raises(InputError, match="a cell fewer than the others"):
        read_sample_list(written(tmp_path, "c\nf 007\nf NA\n"), SAMPLES)


def test_one_iid_in_two_families(tmp_path):
    assert_array_equal(values(written(tmp_path, "FID IID Y\ng a 2\nf a 1\n"), TWO_FAMILIES), [1, 2, np.nan])
    assert_array_equal(values(written(tmp_path, "IID Y\nb 3\n"), TWO_FAMILIES), [np.nan, np.nan, 3])
    with pytest.raises(InputError, match=r"line 2: 'a' could be 'f a' or 'g a' in cohort\.fam"):
        values(written(tmp_path, "IID Y\na 2\n"), TWO_FAMILIES)


def test_names_without_families_match_iid_or_fid_iid(tmp_path):
    path = written(tmp_path, "FID IID Y\nf a 1\ng a 2\ng b 3\n")
    assert_array_equal(values(path, samples_of("g_a", "b", "f_a")), [2, 3, 1])
    with pytest.raises(InputError, match="could be 'g a' or 'f a'"):
        values(path, samples_of("a", "b"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("IID Y\nc 1\nNA 1\nc 2\n", "line 4: sample 'c' is already on line 2"),
        ("IID Y\nx 1\n", "no sample in common: their first are 'x' and 'f 007'"),
        ("IID Y\nc 1\n7 2\n", "line 3: '7' is not in cohort.fam, but 'f 007' is"),
        ("person height\nc 1\nNA 2\n", "must call the column of sample IDs IID"),
        ("FID Y\nf 1\n", "no IID column"),
        ("FID IID\nf NA\n", "no column beside"),
        ("FID IID Y\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_faults(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        values(written(tmp_path, text))


def test_another_fid_is_another_sample(tmp_path, caplog):
    assert_array_equal(values(written(tmp_path, "FID IID Y\nf NA 2\nh c 3\n")), [np.nan, 2, np.nan])
    assert "FIDs differ" in caplog.text and "h c" not in caplog.text


def test_a_row_stands_for_all_samples_of_its_individual(tmp_path):
    samples = samples_of("f a", "f a", "f b").assign(SID=["blood", "saliva", "blood"])
    assert_array_equal(values(written(tmp_path, "IID Y\na 1\nb 2\n"), samples), [1, 1, 2])
    assert list(read_sample_list([("f", "a")], samples)) == [True, True, False]


@pytest.mark.parametrize(
    "source",
    [
        "f 007\ng c\ng c\n",
        "007\nc\n",
        "#IID\n007\nc\n",
        "f 007 0 0 1 -9\ng c 0 0 2 -9\n",
        "FID;IID\nf;007\ng;c\n",
        ["c", "007"],
        {("f", "007"), ("g", "c")},
        np.array([True, False, True]),
        pd.Series([True, True, False], IIDS),
    ],
)
def test_sample_lists(tmp_path, source):
    source = written(tmp_path, source) if isinstance(source, str) else source
    assert list(read_sample_list(source, SAMPLES)) == [True, False, True]


def test_samples_that_are_called_like_a_header(tmp_path):
    path = written(tmp_path, "id1 id1 1\nid2 id2 2\n")
    assert_array_equal(values(path, samples_of("id2 id2", "id1 id1")), [2, 1])
    assert_array_equal(values(written(tmp_path, "ID Y\n0 0\n1 5\n"), samples_of("0", "1")), [0, 5])


@pytest.mark.parametrize(
    ("true", "saved"),
    [
        ("007", "7"),
        ("7", "7.0"),
        ("2000000", "2e+06"),
        ("1e+05", "100000"),
        ("1000011", "1,000,011"),
        ("12E3", "12000"),
        ("123456789012", "1.23457E+11"),
        ("123456789012", "1,23457E+11"),
        ("1-2", "02-Jan"),
        ("3/12", "2024-03-12 00:00:00"),
        ("1-2-3", "01/02/2003"),
        ("SEPT2", "Sep-02"),
        ("1001-a", "X1001.a"),
        ("ab12", "AB12"),
    ],
)
def test_an_id_that_was_changed_on_the_way_is_refused(tmp_path, true, saved):
    message = f"line 3: .*{re.escape(saved)}"
    for samples, row in [
        (samples_of("a a", f"{true} {true}"), f"{saved}\t{saved}"),
        (samples_of("a a", f"{true} kid"), f"{saved}\tkid"),
        (samples_of("a_a", f"{true}_{true}"), f"{saved}\t{saved}"),
    ]:
        path = written(tmp_path, f"FID\tIID\tY\na\ta\t1\n{row}\t2\n")
        for read in (read_sample_list, values, read_folds):
            with pytest.raises(InputError, match=message):
                read(path, samples)


@pytest.mark.parametrize("mark", ["\ufeff", "\u200b"])
def test_an_id_behind_an_invisible_mark_is_refused(tmp_path, mark):
    with pytest.raises(InputError, match=r"line 2: .*but 'f 007' is"):
        read_sample_list(written(tmp_path, f"c\n{mark}007\n"), SAMPLES)


def test_a_list_may_name_samples_as_a_vcf_does():
    assert list(read_sample_list(["f_007", "c", "h_NA"], SAMPLES)) == [True, False, True]
    assert list(read_sample_list(["f_a"], samples_of("f a", "g f_a"))) == [False, True]


def test_other_peoples_ids_are_no_changed_ones(tmp_path):
    samples = samples_of("-1", "1000011", "12-3", "2010-03-15", "b")
    path = written(tmp_path, "1\n1000012\n12-4\nb\n")
    assert list(read_sample_list(path, samples)) == [False] * 4 + [True]
    assert not read_sample_list({"2010-03-16"}, samples_of("2010-03-15")).any()
    for stranger in ("MAYO-12", "SEPSIS-01", "MAR-1234"):
        assert list(read_sample_list([stranger, "b"], samples)) == [False] * 4 + [True]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('"1" "c"\n"2" "007"\n', "FIDs differ"),
        ("FID,IID\ng,\n", "line 2: IID is empty"),
        ("c withdrawn\n", "line 1: FID is 'c', a sample's IID"),
        ("1 g c\n", "line 1: column 3 is 'c', a sample's IID"),
    ],
)
def test_a_list_whose_ids_are_in_another_column_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_sample_list(written(tmp_path, text), SAMPLES)


def test_a_list_may_name_nobody(tmp_path):
    for source in (written(tmp_path, ""), [], {"x"}):
        assert not read_sample_list(source, SAMPLES).any()


def test_folds(tmp_path):
    path = written(tmp_path, "FID IID FOLD\ng c 2\nf 007 10\n")
    folds, labels = read_folds(path, SAMPLES, np.array([0, 2]))
    assert (list(folds), labels) == ([1, 0], ["2", "10"])
    assert read_folds(["north", "east", "north"], SAMPLES)[1] == ["east", "north"]
    for source, message in [
        (path, "no fold for sample 'f NA'"),
        ([1, 1, 1], "one fold"),
        ([1, 2, np.nan], "needs a fold"),
        (["1", "2", "x"], "not a fold number"),
    ]:
        with pytest.raises(InputError, match=message):
            read_folds(source, SAMPLES)
