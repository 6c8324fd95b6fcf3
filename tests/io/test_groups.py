"""Each variant's group, from a table or from genes."""

import numpy as np
import pandas as pd
import pytest

from gwsel.errors import InputError
from gwsel.io.chromosomes import HUMAN
from gwsel.io.genes import Genes
from gwsel.io.variant_tables import groups_of_genes, read_groups

VARIANTS = pd.DataFrame(
    {"ID": ["a", "b", "c", "007", "a"], "CHROM": ["1", "1", "1", "23", "1"], "POS": [30, 10, 20, 10, 41]}
)
NAMES = ["1", "2", "", "2", "1"]


@pytest.mark.parametrize(
    "text",
    [
        "ID GROUP\na 1\nb 2\n007 2\nelsewhere 3\n",
        "a\t1\nb\t2\n007\t2\na\t1\n",
        "My sets\n\ngene;snp;note\n1;a;x\n2;b;\nNA;c;\n2;007;\n",
    ],
)
def test_a_file_is_read_as_it_is_saved(tmp_path, text):
    (path := tmp_path / "groups.txt").write_text(text)
    assert list(read_groups(path, VARIANTS)) == NAMES


@pytest.mark.parametrize(
    "source",
    [
        {"a": 1, "b": 2, "007": 2},
        pd.DataFrame({"ID": ["a", "b", "007", "c"], "GROUP": [1, 2, 2, np.nan]}),
        [1, 2, None, 2, 1],
    ],
)
def test_python_objects_are_read(source):
    assert list(read_groups(source, VARIANTS)) == NAMES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "ID GROUP\na 1\nb 1\na 2\n",
            "line 4: GROUP is '2', but an earlier row gives this ID another group",
        ),
        ("ID GROUP\na APOE\nb Apoe\n", "line 3: GROUP is 'Apoe', but an earlier row spells this name"),
        ("ID GROUP\nx 1\n", "a group to none of the variants"),
        ("ID GROUP\n", "has no rows of data"),
        ("ID FACTOR\na 1\n", "no column GROUP"),
        ("a 1 x\n", "needs two columns"),
    ],
)
def test_a_fault_is_named(tmp_path, text, message):
    (path := tmp_path / "groups.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_groups(path, VARIANTS)


def genes(*rows):
    return Genes(
        "genes.bed",
        *(
            np.array(column, type(column[0]) if i % 3 else object)
            for i, column in enumerate(zip(*rows, strict=True))
        ),
    )


def test_a_variant_in_two_genes_goes_to_the_shorter():
    nested = genes(("chr1", 20, 25, "INNER"), ("chr1", 10, 40, "OUTER"), ("chrX", 1, 10, "ON_X"))
    assert list(groups_of_genes(nested, VARIANTS, HUMAN)) == ["OUTER", "OUTER", "INNER", "ON_X", ""]


def test_genes_that_hold_no_variant_are_refused():
    with pytest.raises(InputError, match=r"no variant lies in a gene of genes\.bed"):
        groups_of_genes(genes(("scaffold", 1, 99, "G")), VARIANTS, HUMAN)
