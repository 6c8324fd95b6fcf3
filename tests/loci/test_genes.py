"""The genes of a locus."""

import numpy as np
import pandas as pd

from gwsel.io.chromosomes import set_of_codes
from gwsel.io.genes import Genes
from gwsel.loci import genes as annotation
from tests.support.cohorts import random_copies
from tests.support.loci import fixed_model, loci_of, mapped

ROWS = [("chr1", 100, 200, "A"), ("chr1", 150, 900, "B"), ("chr1", 160, 800, "B"), ("chrX", 5000, 6000, "C")]
GENES = Genes("genes.gtf", *(pd.DataFrame(ROWS)[column].to_numpy() for column in range(4)))


def columns(*loci):
    table = pd.DataFrame(loci, columns=["CHROM", "START", "END", "LEAD_POS"])
    found = annotation.gene_columns(GENES, table, table.CHROM, set_of_codes(table.CHROM)).astype(object)
    return found.where(found.notna(), None).to_numpy().tolist()


def test_overlapping_and_nearest_genes():
    assert columns(("1", 200, 400, 300), ("1", 901, 950, 950), ("23", 10, 20, 10), ("2", 1, 999, 150)) == [
        ["B", 0, 2, "B,A"],
        ["B", 50, 0, None],
        ["C", 4990, 0, None],
        [None, None, 0, None],
    ]


def test_an_unplaced_lead_is_at_the_middle_of_its_locus():
    assert columns(("1", 100, 120, -9), ("1", -9, -9, -9)) == [["A", 0, 1, "A"], [None, None, 0, None]]


def test_23_is_an_autosome_in_cattle():
    assert columns(("23", 10, 20, 10), ("27", 1, 1, 1), ("1", 1, 1, 1))[0] == [None, None, 0, None]


def test_other_chromosome_names_are_pointed_out(monkeypatch):
    warnings = []
    monkeypatch.setattr(annotation.log, "warning", lambda text, *values: warnings.append(text % values))
    columns(("scaffold_1", 10, 20, 10))
    assert "it names them chr1, chrX, and the genotypes scaffold_1" in warnings[0]


def test_the_table_of_loci_gains_the_columns():
    cohort = mapped(random_copies(200, 20), np.random.default_rng(0).normal(size=200))
    assert loci_of(cohort, fixed_model({0: 1.0}), GENES).table.GENE_DISTANCE.tolist() == [99_100]
    assert "GENES" in loci_of(cohort, fixed_model({}), GENES).table
