"""The loci of significant variants, as a scan finds them in a whole genome or in stretches of one."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm

from gwsel.io.chromosomes import HUMAN
from gwsel.loci import credible
from gwsel.loci.find import find_loci
from gwsel.results.regions import regional_plots, renumbered
from tests.support.finemapping import haplotype_copies, trait_with
from tests.support.loci import mapped, plainly_tested, remapped

N = 1500


def significant(tested, **keywords):
    return find_loci(tested, np.flatnonzero(tested.strength > -np.log10(5e-8)), **keywords)


def part_of(tested, kept):
    fields = {
        name: getattr(tested, name).take(kept)
        for name in ("variants", "matrix", "beta", "strength", "blocks")
    }
    return replace(tested, **fields, inflation=1.0)


def sets_of(loci):
    return loci.credible.groupby("SET").ID.agg(set).tolist()


@pytest.fixture(scope="module")
def echoing():
    """v30 is strong, and v450 weak. The variants from 300 to 339 echo v30 from 27 Mb away."""
    copies = np.hstack([haplotype_copies(N, 20, seed, kept=0.9) for seed in range(25)])
    copies[:, 300:340] = np.where(
        np.random.default_rng(0).random((N, 1)) < 0.4, copies[:, 10:50], copies[:, 300:340]
    )
    y = trait_with(copies, {30: 40, 450: 14})
    return plainly_tested(mapped(copies, y, 500)), copies, y


def test_an_echo_of_a_strong_signal_is_no_locus_and_has_no_set(echoing):
    tested, copies, y = echoing
    loci = significant(tested)
    assert tested.strength[320] > 15
    assert loci.table.LEAD_ID.tolist() == ["v30", "v450"]
    assert sets_of(loci) == [{"v30"}, {"v450"}]
    joint = sm.OLS(y, sm.add_constant(copies[:, [30, 450]])).fit()
    np.testing.assert_allclose(loci.table.JOINT_BETA, joint.params[1:], rtol=1e-3)
    spans = loci.table.set_index("LOCUS").loc[loci.pip.LOCUS]
    assert loci.pip.POS.between(spans.START.to_numpy(), spans.END.to_numpy()).all()


def test_stretches_have_the_loci_of_the_whole_and_their_plots_stop_at_the_gaps(echoing):
    loci = significant(part_of(echoing[0], np.r_[20:40, 310:330, 440:460]))
    assert loci.table.LEAD_ID.tolist() == ["v30", "v450"]
    assert sets_of(loci) == [{"v30"}, {"v450"}]
    assert set(loci.members.LOCUS) == set(loci.assignment + 1) - {0} == {1, 2}
    plot = regional_plots(loci, HUMAN)[1]
    assert 43 < plot["x"][0] < 45.1 < plot["x"][1] < 47
    assert (renumbered(plot, 12)["locus"], renumbered(plot, 12)["title"]) == (12, "Locus 12: v450")


def test_a_set_holds_all_of_a_long_run_in_perfect_ld():
    copies = np.repeat(haplotype_copies(300, 1), 1200, axis=1)
    cohort = remapped(mapped(copies, trait_with(copies, {0: 12}), 1200), POS=2000 * np.arange(1, 1201))
    (members,) = sets_of(significant(plainly_tested(cohort)))
    assert len(members) >= 0.95 * 1200


def test_a_chain_of_signals_is_mapped_a_few_at_a_time(monkeypatch):
    copies, sizes = np.random.default_rng(0).binomial(2, 0.3, (N, 200)).astype(float), []
    causal, fit = range(2, 200, 5), credible.fit_effects
    monkeypatch.setattr(
        credible, "fit_effects", lambda *given: sizes.append(len(found := fit(*given))) or found
    )
    tested = plainly_tested(mapped(copies, trait_with(copies, dict.fromkeys(causal, 40)), 200))
    loci = find_loci(tested, np.array(causal))
    assert sorted(sets_of(loci), key=min) == sorted(({f"v{j}"} for j in causal), key=min)
    assert max(sizes) <= 6
