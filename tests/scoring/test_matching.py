import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gwsel.io.chromosomes import HUMAN
from gwsel.runtime.options.score import MatchOptions
from gwsel.scoring.matching import MAX_NAMESAKES, match_variants
from tests.support.scoring import ALLELES, COMPLEMENT, PAIRS, flip, swap

QUICK = settings(max_examples=40, deadline=None, derandomize=True, database=None)
INDELS = [("A", "AT"), ("AT", "A"), ("CAG", "C"), ("I", "D")]


def table(*lines):
    """Each line is CHROM POS ID EFFECT OTHER, and perhaps FREQ."""
    rows = [[*line.split(), "nan"][:6] for line in lines]
    frame = pd.DataFrame(rows, columns=["CHROM", "POS", "ID", *ALLELES, "FREQ"])
    return frame.astype({"POS": int, "FREQ": float}).assign(REF="", ALT_INDEX=1)


def match(model, cohort, **options):
    return match_variants(model, cohort, HUMAN, cohort.FREQ.to_numpy().take, MatchOptions(**options))


def masks(size):
    return st.lists(st.booleans(), min_size=size, max_size=size).map(np.array)


@st.composite
def cohorts(draw, crowded):
    """If `crowded`, variants share IDs, places and alleles in every way. The first SNP shows the strand."""
    lines = ["9 9 rs9 A G 0.01"]
    for j in range(draw(st.integers(1, 12))):
        site = f"1 {j + 1} v{j}"
        if crowded:
            choices = (["1", "chr2", "0"], ["-9", "0", "5", "6"], [".", "rs1", "rs2"])
            site = " ".join(draw(st.sampled_from(values)) for values in choices)
        effect, other = draw(st.sampled_from(PAIRS + INDELS))
        lines.append(f"{site} {effect} {other} {0.02 + 0.031 * j}")
    return table(*lines)


def relisted(cohort, swapped, flipped, order):
    cohort = flip(swap(cohort, swapped), flipped & ~cohort.EFFECT_ALLELE.isin(["I", "D"]))
    cohort["FREQ"] = np.where(swapped, 1 - cohort.FREQ, cohort.FREQ)
    return cohort.take(order).reset_index(drop=True)


@QUICK
@given(st.data(), cohorts(crowded=True))
def test_each_weight_finds_its_own_variant_in_the_training_cohort(data, cohort):
    chosen = np.flatnonzero(data.draw(masks(len(cohort))))
    found = match(cohort.take(chosen).reset_index(drop=True), cohort)
    assert found.rows.tolist() == chosen.tolist()
    assert not found.swapped.any() and not found.flipped.any()


@QUICK
@given(st.data(), cohorts(crowded=True) | cohorts(crowded=False), st.booleans())
def test_swaps_a_flip_and_a_shuffle_are_undone(data, cohort, flipped):
    swapped, order = data.draw(masks(len(cohort))), data.draw(st.permutations(range(len(cohort))))
    found = match(cohort, relisted(cohort, swapped, flipped, order))
    assert found.rows.tolist() == np.argsort(order).tolist()
    assert found.swapped.tolist() == swapped.tolist()


@QUICK
@given(st.data(), cohorts(crowded=False))
def test_with_some_variants_flipped_only_those_that_show_their_strand_are_kept(data, cohort):
    cohort = pd.concat([table("9 8 rs8 A C 0.3"), cohort], ignore_index=True)
    swapped, flipped = data.draw(masks(len(cohort))), data.draw(masks(len(cohort)))
    flipped[:2] = True, False
    found = match(cohort, relisted(cohort, swapped, flipped, range(len(cohort))))
    clear = (cohort.EFFECT_ALLELE.str.translate(COMPLEMENT) != cohort.OTHER_ALLELE).to_numpy()
    assert found.strand == "mixed"
    assert found.status.tolist() == np.where(clear, "matched", "unknown strand").tolist()
    assert found.swapped[clear].tolist() == swapped[clear].tolist()


ANCHOR = "9 9 rs9 A G"


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ("1 5 a a g", ["chr1 5 b G A"], (0, True)),
        ("X 5 a A G", ["23 5 . A G"], (0, False)),
        ("X 5 a A G", ["XY 5 . A G"], (0, False)),
        ("1 5 a A G", ["2 5 b A G"], "absent"),
        ("1 5 a A G", ["1 5 a A C"], "other alleles"),
        ("1 5 a C A", ["1 5 a G A", "1 5 a C A", "1 5 a T A"], (1, False)),
        ("1 5 a A AT", ["1 5 . AT A", "1 5 . A AT"], "several candidates"),
        ("1 5 a A AT 0.7", ["1 5 . AT A 0.28", "1 5 . A AT 0.05"], (0, True)),
        ("1 5 a A AT 0.1", ["1 5 . AT A 0.28", "1 5 . A AT 0.05"], (1, False)),
        ("1 5 a A AT 0.5", ["1 5 . AT A 0.49", "1 5 . A AT 0.47"], (1, False)),
        ("1 5 a AT A", ["1 5 . ATT AT"], (0, False)),
        ("1 5 a ATT AT", ["1 5 . A AT", "1 5 . ATT AT"], (1, False)),
        ("1 5 a G A", ["1 5 . A AT", "1 5 . GT AT"], (1, False)),
        ("1 5 a A AT", ["1 5 a AT A", "1 5 b A AT"], (0, True)),
        ("1 5 a A AT", ["1 5 a A ATT"], "other alleles"),
        ("1 5 a A G", ["1 5 a 0 G"], (0, False)),
        ("1 5 a A G", ["1 5 a 0 A"], (0, True)),
        ("1 5 a A G", ["1 5 a 0 C"], "other alleles"),
        ("1 5 a A T", ["1 5 a T A"], (0, True)),
        ("1 5 a A .", ["1 5 a G A"], (0, True)),
        ("1 5 a A C/G", ["1 5 a A G"], (0, False)),
        ("1 5 a A .", ["1 5 a T G"], "other alleles"),
        ("1 5 a A .", ["1 5 a G A", "1 5 a C A"], "several candidates"),
        ("0 0 a A G", ["1 5 a G A"], (0, True)),
        ("1 5 a A G", ["1 -9 a A G"], (0, False)),
        ("1 -9 a A G", ["1 -9 b A G"], "absent"),
        ("0 0 a A G", ["1 5 a A G", "1 6 a A G"], "several candidates"),
        ("1 5 a A G", ["1 6 a A G", "1 5 a A G"], (1, False)),
        ("0 0 . A G 0.2", ["0 0 . A G 0.3"], "several candidates"),
        ("1 5 a A G 0.2", ["1 5 a A G 0.4", "1 5 a A G 0.25"], (1, False)),
    ],
)
def test_one_variant_where_the_strands_agree(ours, theirs, expected):
    anchors = [f"9 {j} s{j} A G" for j in range(1, 201)]
    found = match(table(ours, *anchors), table(*theirs, *anchors))
    outcome = (found.rows[0], found.swapped[0]) if found.status[0] == "matched" else found.status[0]
    assert outcome == expected


def test_ids_take_over_in_another_build_and_a_chance_position_does_not_mislead():
    model = table(*(f"1 {j} rs{j} A G" for j in range(1, 21)))
    cohort = model.assign(POS=model.POS + 19)
    found = match(model, cohort)
    assert (found.key, found.rows.tolist()) == ("id", list(range(20)))
    assert (match(model, cohort, match_by="position").rows >= 0).sum() == 1
    assert (match(model, cohort.assign(CHROM="2")).rows < 0).all()


def test_without_other_snps_a_t_needs_the_same_listing_or_the_option():
    model, cohort = table("1 5 a A T", "1 6 b C G"), table("1 5 a A T", "1 6 b G C")
    assert match(model, cohort).status.tolist() == ["matched", "unknown strand"]
    assert match(model, cohort, same_strand=True).swapped.tolist() == [False, True]
    assert match(table(ANCHOR), table("9 9 rs9 T C"), same_strand=True).rows.tolist() == [-1]


def test_a_name_that_hundreds_share_names_none():
    cohort = table(*["0 0 snp A G 0.2"] * (MAX_NAMESAKES + 1))
    assert set(match(cohort, cohort).status) == {"several candidates"}


@QUICK
@given(cohorts(crowded=True), cohorts(crowded=True))
def test_keys_that_collide_change_no_match(model, cohort):
    expected = match(model, cohort)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gwsel.scoring.matching._SCATTER", 0)
        np.testing.assert_equal(vars(match(model, cohort)), vars(expected))
