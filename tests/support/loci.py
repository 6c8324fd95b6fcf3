"""Cohorts with a map, and models of them that scikit-learn fitted, for the tests of loci."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from sklearn.linear_model import Lasso

from gwsel.association.background import Background
from gwsel.ld.linkage import Linkage
from gwsel.loci.tested import Tested
from gwsel.models.problem import Estimate, Solution, make_trainings
from gwsel.pipeline import loci as pipeline
from gwsel.runtime.log import Stopwatch
from gwsel.runtime.options.loci import FineMappingOptions, LociOptions
from gwsel.runtime.options.model import TuningOptions
from gwsel.selection.choice import Choice, Curve, Step, Validation
from gwsel.selection.folds import Folds
from tests.support.cohorts import load

SPACING = 100_000


def mapped(copies, y, per_chromosome=200, **keywords):
    """A cohort whose variants v0, v1, ... lie `SPACING` apart."""
    cohort, index = load(copies, pheno=y, mac=1, **keywords), np.arange(copies.shape[1])
    assert len(cohort.variants) == len(index)
    return remapped(
        cohort,
        CHROM=(index // per_chromosome + 1).astype(str),
        POS=SPACING * (index % per_chromosome + 1),
        ID=[f"v{j}" for j in index],
    )


def remapped(cohort, **columns):
    return replace(cohort, variants=cohort.variants.assign(**columns))


def values_of(cohort):
    return cohort.matrix.decode(np.arange(len(cohort.variants))).T


def lasso(z=2.8):
    """A lasso that takes in the variants of about this |z|."""

    def fit(x, y):
        scales = np.maximum(x.std(axis=0), 1e-3)
        return Lasso(z * y.std() / np.sqrt(len(y)), tol=1e-3).fit(x / scales, y).coef_ / scales

    return fit


def fixed_model(effects):
    """The model {variant: effect}, whatever the data."""

    def fit(x, y):
        beta = np.zeros(x.shape[1])
        beta[list(effects)] = list(effects.values())
        return beta

    return fit


def choice_of(cohort, fit=None, n_folds=3):
    x, n, fit = values_of(cohort), len(cohort.samples), fit or lasso()
    folds = Folds.of(np.arange(n) % n_folds)
    trainings = make_trainings(cohort, folds.masks(n))
    betas = [fit(x[mask], cohort.trait.values[mask]) for mask in folds.masks(n)]
    estimates = [
        Estimate(np.flatnonzero(beta), beta[beta != 0], training.null.gamma)
        for beta, training in zip(betas, trainings, strict=True)
    ]
    curve = Curve(
        Validation(folds, trainings, cohort.weights), 1.0, [Step(1.0, estimates, np.zeros(n_folds), 0.0)]
    )
    full = estimates[-1]
    return Choice([curve], curve, 0, Solution(1.0, full.variants, full.beta, trainings[-1].null, 0.0))


def loci_of(cohort, fit=None, genes=None, **options):
    """The fields of a fit's `Loci`, and their `summary`."""
    choice, unmapped = choice_of(cohort, fit), FineMappingOptions(no_fine_mapping=True)
    options = SimpleNamespace(loci=LociOptions(**options), fine_mapping=unmapped, tuning=TuningOptions())
    found, summary, *_ = pipeline.loci_of(cohort, cohort, choice, options, genes, Stopwatch())
    loci = SimpleNamespace(**vars(found), summary=summary["loci"])
    check_consistency(loci, cohort, choice)
    return loci


def plainly_tested(cohort, reach=250_000):
    background = Background.of_covariates(cohort)
    blocks = background.blocks_of(cohort.variants.CHROM.to_numpy())
    beta, _, log_p = background.test(cohort.matrix, blocks)
    return Tested(
        cohort.variants, cohort.matrix, beta, -log_p / np.log(10), background, blocks, Linkage(reach)
    )


def confident(loci):
    return loci.table[loci.table.CONFIDENT == 1]


def check_consistency(loci, cohort, choice):
    """What holds for the loci of any model."""
    table, members = loci.table, loci.members
    variants = cohort.variants.reset_index().set_index("ID")["index"][members.ID].to_numpy()
    selected = (members.ROLE != "proxy").to_numpy()
    assert sorted(variants[selected]) == list(choice.solution.estimate().variants)
    assert members.ID.is_unique
    assert list(table.LOCUS) == list(range(1, len(table) + 1))
    assert list(table.N_SELECTED) == list(members[selected].groupby("LOCUS").size())
    assert list(table.LEAD_ID) == list(members.ID[members.ROLE == "lead"])
    assert table.CALIBRATED_NEG_LOG10_P.is_monotonic_decreasing
    assert table.LEAD_POS.between(table.START, table.END)[table.LEAD_POS > 0].all()
    assert list(table.CONFIDENT) == list(loci.summary["fdr"] >= table.Q_VALUE)
    assert list(table.N_SIGNALS > 0) == list(table.CONFIDENT == 1)
    assert list(loci.assignment[variants] + 1) == list(members.LOCUS)
    assert len(loci.tested.strength) == len(loci.assignment) == len(cohort.variants)
