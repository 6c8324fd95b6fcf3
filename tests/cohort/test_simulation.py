import pandas as pd

from gwsel.cohort.simulation import match_loci


def test_a_locus_finds_causal_variants_near_its_lead_on_its_chromosome():
    truth = pd.DataFrame({"CHROM": [1, 1, 2], "POS": [1_000_000, 9_000_000, 1_000_000]})
    loci = pd.DataFrame({"CHROM": ["3", "1", "1", "2"], "LEAD_POS": [10**6, 1_250_000, 10**6, 1_250_001]})
    found, is_true = match_loci(truth, loci)
    assert found.tolist() == [1, -1, -1] and is_true.tolist() == [False, True, True, False]
    assert match_loci(truth, loci[:0])[0].tolist() == [-1, -1, -1]
