import pytest

from gwsel.errors import InputError
from gwsel.io.sample_tables import read_kinship
from tests.support.sample_tables import samples_of, written

SAMPLES = samples_of("f a", "f 007", "g c", "g NA")


def read(folder, text, samples=SAMPLES):
    pairs, kinship = read_kinship(written(folder, text, "k.kin0"), samples, 0.0884)
    return list(zip(pairs.tolist(), kinship.tolist(), strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "#FID1\tIID1\tFID2\tIID2\tNSNP\tKINSHIP\nf\t007\tf\ta\t9\t0.25\ng\tNA\tg\tc\t9\t0.1\ng\tc\tf\ta\t9\t-inf\n",
        "#IID1\tIID2\tKINSHIP\n007\ta\t0.25\nNA\tc\t0.1\nc\ta\tnan\nc\t007\t0.08\n",
        "FID\tID1\tID2\tKinship\nf\ta\t007\t0.25\ng\tc\tNA\t0.1\n",
        "ID1 ID2 HetHet IBS0 Kinship\na 007 0.1 0 0.25\nc NA 0.1 0 0.1\n-1 a 0.1 0 0.3\n",
        "Relatives\r\n\r\nIID1;IID2;KINSHIP\r\na;007;0,25\r\n007;a;0,25\r\nc;c;0,5\r\nc;NA;0,1\r\n",
        "KINSHIP IID2 FID2 IID1 #FID1\n0.25 a f 007 f\n0.1 c g NA g\n",
    ],
    ids=["plink2", "plink2 without FID", "KING", "UK Biobank", "spreadsheet", "reordered"],
)
def test_common_layouts_give_the_same_pairs(tmp_path, text):
    assert read(tmp_path, text) == [([0, 1], 0.25), ([2, 3], 0.1)]


def test_a_table_without_pairs_means_no_relatives(tmp_path):
    assert read(tmp_path, "#IID1\tIID2\tKINSHIP\n") == []


def test_one_iid_in_two_families_needs_fids(tmp_path):
    samples = samples_of("f a", "g a", "g b")
    assert read(tmp_path, "#FID1 IID1 FID2 IID2 KINSHIP\ng a g b 0.2\n", samples) == [([1, 2], 0.2)]
    with pytest.raises(InputError, match="line 2: 'a' could be 'f a' or 'g a'"):
        read(tmp_path, "#IID1 IID2 KINSHIP\nb a 0.2\n", samples)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("IID1 IID2 PI_HAT\na c 0.5\n", "no column KINSHIP"),
        ("IID1 IID KINSHIP\na c 0.2\n", "no column IID2"),
        ("a c 0.2\n", "no header line"),
        ("IID1 IID2 KINSHIP\na c 0.2\na NA high\n", "line 3: KINSHIP is 'high'"),
        ("IID1 IID2 KINSHIP\na c 25\n", "line 2: KINSHIP is '25'"),
        ("IID1,IID2,KINSHIP\na,c,\na,NA,0.2\n", "line 2: KINSHIP is empty"),
        ("IID1,IID2,KINSHIP\na,c,NA\n", "no other row has a kinship"),
        ("FID1 IID1 FID2 IID2 KINSHIP\nf a f c 0.2\n", "FIDs differ"),
        ("IID1,IID2,KINSHIP\na,,0.2\n", "line 2: IID2 is empty"),
        ("IID1 IID2 KINSHIP\nx y 0.2\n", "no sample in common"),
        ("IID1 IID2 KINSHIP\na c 0.2\na 7 0.2\n", "line 3: .* saved as numbers"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
