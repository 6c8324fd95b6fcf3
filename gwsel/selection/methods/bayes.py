"""Bayesian variable selection: the posterior mean of every effect, under a prior that is learnt from the data."""

import logging
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from gwsel.caching import cached_property
from gwsel.errors import InputError
from gwsel.ld.blocks import BLOCK
from gwsel.ld.genome import Genome
from gwsel.models.problem import Estimate, Solution, Training, fit_null
from gwsel.models.sampling.chain import LATENT_VARIANCES, Draw, variance_beside_covariates
from gwsel.models.sampling.environment import households_of
from gwsel.models.sampling.features import Features
from gwsel.models.sampling.heritability import heritability, scale_name
from gwsel.models.sampling.posterior import Convergence, Posterior
from gwsel.models.sampling.resemblance import BYTES_A_SAMPLE, families_of, resemblance
from gwsel.models.sampling.sampler import Sampler, room_for_waves, weighty
from gwsel.runtime.budget import Shape
from gwsel.runtime.effort import Effort
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.model import GridOptions
from gwsel.runtime.resources import granted, parallel
from gwsel.selection.choice import Curve, Outputs, Step
from gwsel.selection.method import Method
from gwsel.selection.methods.lasso import Lasso

log = logging.getLogger(__name__)

# A fold's chain joins the average if it has this share of the samples. More chains on all samples make up this many.
_POOLED_SHARE, _FEWEST_POOLED = 0.85, 4
_USUAL_SWEEPS = 90
# The shares that the lasso may get in the score.
_SHARES = np.linspace(0, 1, 11)


class Bayes(Method, name="bayes"):
    """No prior suits every trait, so the lasso gets a share of the score where the folds clearly gain by that."""

    families = ("gaussian", *LATENT_VARIANCES)
    takes = ("variant_features", "prevalence", "max_sweeps")

    @classmethod
    def check_options(cls, options: FitOptions) -> None:
        super().check_options(options)
        if options.penalty.penalty_factors is not None:
            raise InputError(f"{cls.asked()} has no penalty; give --penalty-factors as --variant-features")
        for name, is_given in (("--screen-top", options.filters.filter), ("--refit", options.method.refit)):
            if is_given:
                raise InputError(f"{cls.asked()} weighs all variants, so it has no use for {name}")

    @classmethod
    def check_family(cls, options: FitOptions, family: str) -> None:
        super().check_family(options, family)
        if options.bayes.prevalence is not None and family != "binomial":
            raise InputError(f"--prevalence needs a binomial trait, not a {family} one")

    @classmethod
    def memory(cls, shape: Shape, options: FitOptions) -> int:
        """The blocks' LD, the models, the features and the heritability. The chains take the lasso's paths' room."""
        by_variant = 4 * BLOCK + 280 + 36 * shape.n_fits
        by_sample = BYTES_A_SAMPLE + 8 * (shape.n_covariates + shape.n_pcs) * shape.n_fits
        if shape.genotype_bytes > shape.n_samples * shape.n_variants // 2:
            # The LD of dosages is found from a decoded block.
            by_sample += 4 * BLOCK * granted().threads
        held = by_variant * shape.n_variants + by_sample * shape.n_samples + 40 * shape.n_feature_values
        return held + room_for_waves(shape.n_variants)

    @classmethod
    def effort(cls, shape: Shape, options: FitOptions, n_allowed: int) -> Effort:
        """Each sweep is a pass, and the variants that it moves take as long again."""
        sweeps = min(_USUAL_SWEEPS, options.bayes.max_sweeps)
        sampling = Effort.of_passes(sweeps, shape, slowness=2.2) + Effort(steps=sweeps * shape.n_fits)
        return sampling + super().effort(shape, options, n_allowed) * 0.7

    @cached_property
    def _features(self) -> Features:
        table, variants = self.task.recipe.features, self.task.cohort.source_variants
        return Features.of(pd.DataFrame(index=variants) if table is None else table.take(variants))

    @cached_property
    def _run(self) -> tuple[Posterior, Convergence]:
        task, cohort = self.task, self.task.cohort
        sizes = [np.count_nonzero(training.family.weights) for training in task.trainings]
        pooled = [chain for chain, size in enumerate(sizes) if size >= _POOLED_SHARE * sizes[-1]]
        more = range(len(sizes), len(sizes) + _FEWEST_POOLED - len(pooled))
        with task.solver.stopwatch("LD"):
            sampler = Sampler(
                [*task.trainings, *(task.full for _ in more)],
                task.options.tuning.seed,
                Genome.of(cohort.variants).order,
                self._features.values,
                households_of(cohort.relatives),
            )
        posterior = Posterior(sampler, [*pooled, *more], task.options.bayes)
        with task.solver.stopwatch("sampling"):
            return posterior, posterior.run(task.state)

    def _lasso(self) -> tuple[list[Estimate], float]:
        """Each fit's model, at the λ that the other folds choose; and the λ of the full fit."""
        task = self.task.on_grid(GridOptions()) if self.task.recipe.lasso_share is None else self.task
        lasso = Lasso(replace(task, recipe=replace(task.recipe, is_one_of_many=True), state=None))
        lasso.follow()
        steps = lasso.curves[0].steps
        places = task.validation.chosen_by_others(lasso.curves[0].votes())
        return [steps[place].estimates[fit] for fit, place in enumerate(places)], steps[places[-1]].lam

    def steps(self) -> Iterator[tuple[Curve, Step]]:
        (curve,), trainings = self.curves, self.task.trainings
        if curve.is_done:
            return
        (sparse, lam), posterior, sampler = self._lasso(), self._run[0], self._run[0].sampler
        by_chain = Draw(*np.mean(sampler.draws[-sampler.n_averaged :], axis=0).T).genetic_variance

        def models(fit: int) -> tuple[Solution, Solution]:
            chains, training = posterior.pooled if fit == len(trainings) - 1 else [fit], trainings[fit]
            beta = sum(map(sampler.beta, chains), np.zeros(1)) / len(chains)
            used = weighty(beta * training.deviations)
            score = training.matrix.gather(used).dot(beta[used])
            factor = _hedge(training, score, by_chain[chains].mean())
            mean = Solution(np.nan, used, factor * beta[used], fit_null(training.fixed, factor * score), 0)
            return mean, training.solution(sparse[fit], dtype=np.float32)

        pairs, validation = parallel(models, range(len(trainings))), self.task.validation
        etas = [(own.predictor.eta, other.predictor.eta) for own, other in pairs]
        losses = np.array([validation.losses([a + share * (b - a) for a, b in etas]) for share in _SHARES])
        shares = _SHARES[validation.chosen_by_others(losses, needs_proof=True)]
        if self.task.recipe.lasso_share is not None:
            shares[:] = self.task.recipe.lasso_share
        blends = [
            each.blend(*pair, share) for each, pair, share in zip(trainings, pairs, shares, strict=True)
        ]
        yield curve, validation.step(blends, LASSO_SHARE=shares[-1], LASSO_LAMBDA=lam)

    def outputs(self, step: Step) -> Outputs:
        task, posterior = self.task, self._run[0]
        families, rng = families_of(task.cohort), np.random.default_rng([task.options.tuning.seed, 4])
        with task.solver.stopwatch("heritability"):
            found = resemblance(task.full, Genome.of(task.cohort.variants), families, posterior.sizes(), rng)
            share, *interval = heritability(
                task.full, found, posterior.heritabilities(), task.options.bayes.prevalence
            )
        outputs = outputs_of(*self._run, self._features, task.full.family.name)
        outputs.summary.update(heritability=share, heritability_interval=interval)
        outputs.summary["lasso_share"] = step.figures["LASSO_SHARE"]
        return outputs


def outputs_of(posterior: Posterior, convergence: Convergence, features: Features, family: str) -> Outputs:
    if not convergence.converged:
        log.warning(
            "The sampler has not converged in %d sweeps, so its results are rough; try --max-sweeps %d",
            convergence.sweeps,
            3 * convergence.sweeps,
        )
    prevalence, sampler = posterior.options.prevalence, posterior.sampler
    _, power, on_size, on_odds = posterior.coefficients()
    enrichments = np.exp((on_size + on_odds) * features.steps).T
    summary = {
        **_with_interval("heritability", posterior.heritabilities()),
        "heritability_scale": scale_name(family, prevalence),
        "prevalence": prevalence,
        **_with_interval("polygenicity", posterior.draws().polygenicity),
        **_with_interval("frequency_power", power - 1),
        "features": [
            {"feature": name, "term": kind, **_with_interval("enrichment", draws)}
            for (name, kind), draws in zip(features.labels, enrichments, strict=True)
        ],
        "sampler": {"chains": len(sampler.chains), **asdict(convergence)},
    }
    return Outputs({"PIP": posterior.chances()}, summary)


def _hedge(training: Training, score: np.ndarray, genetic_variance: float) -> float:
    """What shrinks a mean score to predict risks: the part of the genetic value that it misses acts as more noise."""
    if (latent := LATENT_VARIANCES.get(training.family.name)) is None:
        return 1.0
    missed = max(0.0, genetic_variance - variance_beside_covariates(training, score))
    return float(np.sqrt(latent / (latent + missed)))


def _with_interval(name: str, draws: np.ndarray) -> dict[str, Any]:
    low, middle, high = np.quantile(draws, [0.025, 0.5, 0.975]).tolist()
    return {name: middle, f"{name}_interval": [low, high]}
