import gzip

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from gwsel.errors import InputError
from gwsel.io.gwas_tables import read_gwas
from gwsel.io.variant_tables import sieve_of

P, RNG = 60, np.random.default_rng(0)
SE = RNG.uniform(0.01, 0.03, P)
Z = np.r_[12, -30, RNG.normal(0, 2, P - 2)]
CELLS = pd.DataFrame(
    {
        "chr": "7",
        "pos": 1000 * np.arange(1, P + 1),
        "id": [f"rs{j}" for j in range(P)],
        "ea": np.resize(["A", "C", "AT"], P),
        "oa": np.resize(["G", "T", "A"], P),
        "beta": Z * SE,
        "se": SE,
        "or": np.exp(Z * SE),
        "z": Z,
        "p": 2 * norm.sf(abs(Z)),
        "logp": -np.log10(2 * norm.sf(abs(Z))),
        "f": RNG.uniform(0.1, 0.9, P),
        "n": 3000,
        "cases": 1000,
        "controls": 3000,
        "add": "ADD",
        "x": 0.5,
    }
)
CELLS = CELLS.assign(lower_ea=CELLS.ea.str.lower(), lower_oa=CELLS.oa.str.lower(), na="#NA")
CELLS["place"] = "chr7:" + CELLS.pos.astype(str) + ":" + CELLS.oa + ":" + CELLS.ea
LAYOUTS = {
    "GWAS-SSF": "chromosome=chr base_pair_location=pos effect_allele=ea other_allele=oa odds_ratio=or "
    "standard_error=na effect_allele_frequency=f neg_log_10_p_value=logp rsid=id n=n",
    "plink2": "#CHROM=chr POS=pos ID=id REF=ea ALT=oa A1=ea TEST=add OBS_CT=n OR=or LOG(OR)_SE=se Z_STAT=z P=p",
    "regenie": "CHROM=chr GENPOS=pos ID=id ALLELE0=oa ALLELE1=ea A1FREQ=f N=n TEST=add BETA=beta SE=se LOG10P=logp",
    "BOLT-LMM": "SNP=id CHR=chr BP=pos GENPOS=x ALLELE1=ea ALLELE0=oa A1FREQ=f BETA=beta SE=se P_BOLT_LMM_INF=p",
    "fastGWA": "CHR=chr SNP=id POS=pos A1=ea A2=oa N=n AF1=f BETA=beta SE=se P=p",
    "SAIGE": "CHR=chr POS=pos MarkerID=id Allele1=oa Allele2=ea AF_Allele2=f BETA=beta SE=se Tstat=x p.value=p "
    "N_case=cases N_ctrl=controls",
    "METAL": "MarkerName=place Allele1=lower_ea Allele2=lower_oa Freq1=f Effect=beta StdErr=se P-value=p",
    "METAL by size": "MarkerName=id Allele1=lower_ea Allele2=lower_oa Weight=n Zscore=z P-value=p Direction=x",
    "LDSC": "SNP=id A1=ea A2=oa Z=z N=n",
    "FinnGen": "#chrom=chr pos=pos ref=oa alt=ea rsids=id mlogp=logp beta=beta sebeta=se af_alt=f",
}


def frame(layout, cells=CELLS):
    return pd.DataFrame(
        {name: cells[column] for name, column in (each.split("=") for each in layout.split())}
    )


def read(folder, table, sieve=lambda ids, positions: np.ones(len(ids), bool), sep="\t"):
    text = table if isinstance(table, str) else table.to_csv(sep=sep, index=False)
    (path := folder / "gwas.txt.gz").write_bytes(gzip.compress(text.encode()))
    return read_gwas([path], sieve)


@pytest.mark.parametrize("program", LAYOUTS)
def test_each_program_gives_the_same_effects_of_the_same_alleles(tmp_path, program):
    layout = LAYOUTS[program]
    table = read(tmp_path, frame(layout), sep=" " if program == "regenie" else "\t")
    rows = table.rows
    assert rows.EFFECT_ALLELE.str.upper().tolist() == CELLS.ea.tolist()
    assert rows.OTHER_ALLELE.str.upper().tolist() == CELLS.oa.tolist()
    np.testing.assert_allclose(rows.Z, Z, rtol=1e-9)
    np.testing.assert_allclose(
        rows.SE[abs(Z) > 0.3], np.nan if "=z" in layout and "=se" not in layout else SE[abs(Z) > 0.3]
    )
    np.testing.assert_allclose(rows.FREQ, CELLS.f if "=f" in layout else np.nan)
    np.testing.assert_allclose(rows.N, np.nan if program in ("BOLT-LMM", "METAL", "FinnGen") else 3000)
    assert ((0 if program in ("METAL by size", "LDSC") else CELLS.pos) == rows.POS).all()
    assert table.family == ("binomial" if program in ("GWAS-SSF", "plink2", "SAIGE") else "gaussian")


def test_a_p_value_below_the_range_of_floats_keeps_its_deviate(tmp_path):
    rows = read(
        tmp_path, "SNP A1 A2 OR P\na A G 0.5 2.16E-545\nb A G 2.5 0\nc A G 1.00 0.4\nd A G NA NA\n"
    ).rows
    np.testing.assert_allclose(rows.Z, [-50, np.inf, 0], atol=1e-3)


def test_p_mends_rounded_effects_but_only_within_their_rounding(tmp_path):
    cells = CELLS.round({"beta": 3, "se": 3})
    cells.loc[0, "p"] = 0.5
    z = read(tmp_path, frame(LAYOUTS["fastGWA"], cells)).rows.Z
    np.testing.assert_allclose(z, np.r_[cells.beta[0] / cells.se[0], Z[1:]] * (cells.beta != 0))


def test_covariates_repeated_headers_and_other_variants_are_passed_over(tmp_path):
    table, sieve = frame(LAYOUTS["plink2"]), sieve_of(pd.DataFrame({"ID": ["rs1", "x"], "POS": [5, 4000]}))
    text = table.to_csv(sep="\t", index=False) + table.assign(TEST="AGE").to_csv(sep="\t", index=False)
    found = read(tmp_path, text, sieve)
    assert (found.rows.ID.tolist(), found.n_rows) == (["rs1", "rs3"], P)
    assert read(tmp_path, 2 * frame(LAYOUTS["LDSC"]).to_csv(index=False)).n_rows == 2 * P


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("SNP=id Allele1=ea Allele2=oa BETA=beta SE=se", "belongs to Allele1 or to Allele2"),
        ("SNP=id REF=oa ALT=ea BETA=beta SE=se", "belongs to ALT or to REF"),
        ("SNP=id A1=oa A2=ea AF2=f BETA=beta SE=se", "belongs to A1 or to A2"),
        ("SNP=id BETA=beta SE=se", "no column for the effect allele"),
        ("SNP=id A1=ea A2=oa P=p", "no column for the effect, "),
        ("SNP=id A1=ea A2=oa BETA=beta", "no column for the precision"),
        ("A1=ea A2=oa BETA=beta SE=se", "names no variants"),
        ("SNP=id A1=ea A2=oa BETA=or SE=se", "rename that column OR"),
        ("SNP=id A1=ea A2=oa OR=beta SE=se", "line 3: OR is .* cannot be negative"),
        ("SNP=id A1=ea A2=oa BETA=beta P=logp", "line 2: P is .* between 0 and 1"),
        ("SNP=id A1=ea A2=oa BETA=beta SE=id", "line 2: SE is 'rs0', which is not a number"),
        ("SNP=id A1=ea A2=oa Z=z TEST=ea", "no rows of data of the additive test"),
    ],
)
def test_what_is_ambiguous_or_absent_is_refused_with_its_cause(tmp_path, layout, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, frame(layout))


PLAIN = "SNP=id A1=ea A2=oa BETA=beta SE=se N=n"


@pytest.mark.parametrize("column", ["odds_ratio", "hazard_ratio", "N_CASES", "N_EFF", "Z", "NEG_LOG10_P"])
def test_a_column_without_values_changes_nothing(tmp_path, column):
    plain, padded = (read(tmp_path, frame(each)) for each in (f"{PLAIN} P=p", f"{column}=na {PLAIN} P=p"))
    pd.testing.assert_frame_equal(padded.rows, plain.rows)
    assert padded.family == "gaussian"


@pytest.mark.parametrize("column", ["af_alt_cases=f", "Z_STAT=z", "A1FREQ_CASES=f", "Is.SPA=x"])
def test_a_test_of_cases_is_known_by_its_other_columns(tmp_path, column):
    assert read(tmp_path, frame(f"{PLAIN} {column}")).family == "binomial"


def test_of_several_ids_the_known_one_counts(tmp_path):
    table = frame(PLAIN).assign(SNP="rs999999," + CELLS.id)
    sieve = sieve_of(pd.DataFrame({"ID": CELLS.id, "POS": 1}))
    assert list(read(tmp_path, table, sieve).rows.ID) == list(CELLS.id)
