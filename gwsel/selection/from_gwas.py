"""The methods on a GWAS and a panel: the elastic net with λ from drawn folds, and Bayes."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.ld.panel import WIDEST, Panel
from gwsel.models.agreement import NO_SIZE, Likelihood
from gwsel.models.gwas import Gwas
from gwsel.models.gwas_path import StretchPath
from gwsel.models.sampling.features import Features
from gwsel.models.sampling.from_gwas import GwasSampler
from gwsel.models.sampling.posterior import Posterior
from gwsel.models.sampling.sampler import weighty
from gwsel.runtime.log import Stopwatch
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.resources import granted, parallel
from gwsel.selection.choice import Curve, Outputs, Step, Validation
from gwsel.selection.folds import Folds
from gwsel.selection.methods.bayes import outputs_of
from gwsel.selection.methods.lasso import lambda_grid

log = logging.getLogger(__name__)

# How far an optimality condition may be off, in units of λ·s_j^k: along a path, and in the delivered model.
_PATH_TOLERANCE, _FINAL_TOLERANCE = 1e-2, 2e-4
# A ridge's grid starts at the λ that suits this heritability, and has so many steps in a decade.
_LEAST_HERITABILITY, _RIDGE_STEPS = 1e-3, 10
_RIDGE_STRICTNESS = 0.1
# A default path ends where it shrinks an effect by this share of a standard error, as on a table of winners alone.
_LEAST_BAR = 0.3
# From this Fst on, a panel is of another ancestry. Within Europe it stays below.
_OTHER_ANCESTRY = 0.01
# The least LD that is held at once, in bytes.
_LEAST_ROOM = 128 << 20
_CV_COLUMNS = ["LAMBDA", "L1_RATIO", "N_SELECTED", "CV_LOSS", "CV_SE"]


@dataclass(frozen=True)
class GwasFit:
    """`beta` (p,) is for one unit of the panel's matrix. `cv` is OUT.cv.tsv, whose loss is 1 − R²."""

    likelihood: Likelihood
    beta: np.ndarray
    cv: pd.DataFrame
    summary: dict[str, Any]
    by_variant: dict[str, np.ndarray]

    @property
    def suspects(self) -> pd.Series:
        """Fine-mapping may add to them."""
        return self.likelihood.suspects()


def gwas_memory(n_variants: int) -> int:
    """The least bytes that a fit needs beside the panel and the tables. `budget.spare` should be no less."""
    return _bytes_beside_ld(n_variants) + _LEAST_ROOM


def _bytes_beside_ld(n_variants: int) -> int:
    return 250 * n_variants + 64 * WIDEST**2 * granted().threads


def _room(n_variants: int) -> int:
    return max(granted().budget.spare - _bytes_beside_ld(n_variants), _LEAST_ROOM)


def fit_gwas(
    panel: Panel,
    gwas: Gwas,
    options: FitOptions,
    factors: np.ndarray | None = None,
    lambdas: np.ndarray | None = None,
    features: pd.DataFrame | None = None,
    stopwatch: Stopwatch | None = None,
) -> GwasFit:
    """`factors`, `lambdas` and `features` are as in a `Recipe`, for the panel's p variants."""
    stopwatch, n_variants = stopwatch or Stopwatch(), panel.matrix.n_variants
    room = _room(n_variants)
    with stopwatch("LD"):
        likelihood = Likelihood(panel, gwas)
    with stopwatch("fit"):
        if options.method.method == "bayes":
            table = pd.DataFrame(index=range(n_variants)) if features is None else features
            beta, outputs = _sample(likelihood, options, Features.of(table), room)
            cv = pd.DataFrame([{"N_SELECTED": np.count_nonzero(beta)}], columns=_CV_COLUMNS).astype(
                dict.fromkeys({*_CV_COLUMNS} - {"N_SELECTED"}, float)
            )
        else:
            beta, cv, outputs = _ElasticNet(likelihood, options, factors, lambdas, room).fit()
    absent = "lambda l1_ratio cv_loss cv_se max_kkt_violation n_folds lambda_min lambda_1se"
    summary = {
        "method": options.method_name,
        **dict.fromkeys(absent.split()),
        "scale_power": options.penalty.scale_power,
        "select": options.tuning.select,
        "n_samples": round(likelihood.size),
        "size_is_inferred": gwas.lacks_size,
        "n_variants": sum(map(len, likelihood.blocks)),
        "n_selected": int(np.count_nonzero(beta)),
        **outputs.summary,
        "agreement": _agreement(likelihood),
    }
    return GwasFit(likelihood, beta, cv, summary, outputs.by_variant)


def _agreement(likelihood: Likelihood) -> dict[str, Any]:
    n_suspects, fst = len(likelihood.suspects()), likelihood.fst
    if n_suspects:
        log.info("Suspect variants, which were mended or dropped: %s", f"{n_suspects:,}")
    if 2 * (size := likelihood.panel.size) < likelihood.panel.matrix.n_samples:
        log.info("The panel's samples are related, so its LD is trusted as that of %s", f"{size:,}")
    if fst >= _OTHER_ANCESTRY:
        log.warning(
            "The panel is of another ancestry than the GWAS (Fst at least %.2f). Its LD is trusted less for that, "
            "but a panel of the GWAS's own ancestry would give a better score and sharper sets",
            fst,
        )
    return {
        "n_panel": likelihood.panel.matrix.n_samples,
        "n_blocks": len(likelihood.blocks),
        "n_suspects": n_suspects,
        "fst": fst,
        "is_other_ancestry": fst >= _OTHER_ANCESTRY,
    }


def _sample(
    likelihood: Likelihood, options: FitOptions, features: Features, room: int
) -> tuple[np.ndarray, Outputs]:
    sampler = GwasSampler(likelihood, options.tuning.seed, features.values, room)
    posterior = Posterior(sampler, list(range(len(sampler.chains))), options.bayes)
    convergence = posterior.run(None)
    sampler.finish()
    if likelihood.gwas.lacks_size and np.median(posterior.heritabilities()) == 1:
        raise InputError(NO_SIZE)
    whole, beta = posterior.beta(), np.zeros(len(likelihood.z))
    used = weighty(whole * likelihood.panel.variances**0.5)
    beta[used] = whole[used]
    return beta, outputs_of(
        posterior, convergence, features, "binomial" if likelihood.gwas.is_binary else "gaussian"
    )


class _DrawnFolds(Validation):
    """Folds of equal size, in which one sample stands for each."""

    @property
    def null_loss(self) -> float:
        return 1.0


class _ElasticNet:
    """λ is chosen on as many blocks as fit the `room`, and has the unit that it has for the samples themselves."""

    def __init__(
        self,
        likelihood: Likelihood,
        options: FitOptions,
        factors: np.ndarray | None,
        lambdas: np.ndarray | None,
        room: int,
    ) -> None:
        self.likelihood, self.options, self.lambdas = likelihood, options, lambdas
        self.n_folds, lengths = options.tuning.n_folds, np.array([len(each) for each in likelihood.blocks])
        self.batches = likelihood.batches(lengths * (4 * lengths.max() + 40 * (self.n_folds + 1)), room)
        deviations = np.where(likelihood.panel.variances > 0, likelihood.panel.variances, 1) ** 0.5
        self.scales = deviations ** (options.penalty.scale_power - 1)
        self.factors = np.ones(len(deviations)) if factors is None else factors
        # The trait's standard deviation, over the root of the study's size.
        self.unit = np.nanmedian(likelihood.units * deviations)
        self.paths = self._load(0, self.n_folds)
        self.share = sum(len(path.variants) for path in self.paths) / lengths.sum()

    def _load(self, batch: int, n_folds: int) -> list[StretchPath]:
        def load(task: tuple[int, list[np.ndarray]]) -> StretchPath:
            rng = np.random.default_rng([self.options.tuning.seed, 5, task[0]])
            return StretchPath(self.likelihood, task[1], n_folds, rng)

        return parallel(load, enumerate(self.batches[batch]))

    def _terms(self, lam: float, l1_ratio: float) -> np.ndarray:
        """Those of `StretchPath.solve`."""
        units, size = lam / self.unit * self.scales, self.likelihood.size
        ridge = (1 - l1_ratio) * self.scales / np.sqrt(size)
        return np.array([l1_ratio * self.factors * units, ridge * self.factors * units, units])

    def _grid(self, l1_ratio: float) -> np.ndarray:
        likelihood, grid = self.likelihood, self.options.grid
        if self.lambdas is not None:
            return self.lambdas
        if not l1_ratio:
            ridge = sum(map(len, likelihood.blocks)) / likelihood.size / _LEAST_HERITABILITY
            return lambda_grid(
                ridge * self.unit * np.sqrt(likelihood.size), grid, steps_a_decade=_RIDGE_STEPS
            )
        bars = self._terms(1, l1_ratio)[0]
        bars[bars == 0] = np.inf
        largest = max(
            np.max(np.abs(path.pulls[-1]) / bars[path.variants] / path.trusts) for path in self.paths
        )
        if not largest:
            return np.array([self.unit])
        lambdas = lambda_grid(largest, grid)
        return lambdas[lambdas >= grid.is_default * min(_LEAST_BAR * self.unit, largest)]

    def _curve(self, l1_ratio: float) -> Curve:
        grid, size = self._grid(l1_ratio), self.likelihood.size * self.share
        folds = _DrawnFolds(Folds([], list(np.arange(self.n_folds)[:, None])), [], np.ones(self.n_folds))
        curve = Curve(folds, l1_ratio, length=len(grid), stops_early=not self.options.grid.no_early_stop)
        parallel(StretchPath.restart, self.paths)
        while not curve.is_done:
            lam, tasks = grid[len(curve.steps)], list(np.ndindex(len(self.paths), self.n_folds + 1))
            terms, tolerance = self._terms(lam, l1_ratio), _PATH_TOLERANCE * self._strictness(l1_ratio)
            found = parallel(lambda task: self.paths[task[0]].solve(task[1], terms, tolerance)[1], tasks)  # noqa: B023
            losses = 1 - np.reshape(found, (len(self.paths), -1)).sum(axis=0) / size
            count = round(sum(np.count_nonzero(path.effects[-1]) for path in self.paths) / self.share)
            curve.steps.append(Step(lam, [], losses[:-1], losses[-1], {"N_SELECTED": count}))
            log.info(
                "λ %d: %.4g, %s selected, CV loss %.5g",
                *(len(curve.steps), lam, f"{count:,}", losses[:-1].mean()),
                extra={"progress": (len(curve.steps), None)},
            )
        return curve

    def _strictness(self, l1_ratio: float) -> float:
        """A ridge's λ is far larger than any of its gradients."""
        return l1_ratio or _RIDGE_STRICTNESS / np.sqrt(self.likelihood.size)

    def fit(self) -> tuple[np.ndarray, pd.DataFrame, Outputs]:
        curves = [self._curve(l1_ratio) for l1_ratio in self.options.penalty.l1_ratios]
        curve = min(curves, key=Curve.least)
        curve.warn_if_cut_short()
        step = curve.steps[index := curve.choose(self.options.tuning.select)]
        terms, beta = self._terms(step.lam, curve.l1_ratio), np.zeros(len(self.scales))
        tolerance = _FINAL_TOLERANCE * self._strictness(curve.l1_ratio)

        def deliver(path: StretchPath) -> float:
            path.restart()
            violation = path.solve(-1, terms, tolerance)[0]
            beta[path.variants] = path.effects[-1] * self.likelihood.units[path.variants]
            return violation

        violations = parallel(deliver, self.paths)
        self.paths = []
        for batch in range(1, len(self.batches)):
            violations += parallel(deliver, self._load(batch, 0))
        step.figures["N_SELECTED"], (losses, errors) = int(np.count_nonzero(beta)), curve.losses()
        rows = [
            (step.lam, each.l1_ratio, step.size, *figures)
            for each in curves
            for step, *figures in zip(each.steps, *each.losses(), strict=True)
        ]
        summary = {
            "lambda": float(step.lam),
            "l1_ratio": curve.l1_ratio,
            "cv_loss": float(losses[index]),
            "cv_se": float(errors[index]),
            "max_kkt_violation": max(violations),
            "n_folds": self.n_folds,
            **{f"lambda_{rule}": float(curve.steps[curve.choose(rule)].lam) for rule in ("min", "1se")},
        }
        table = pd.DataFrame(rows, columns=_CV_COLUMNS)
        table = table.sort_values("LAMBDA", ascending=False, kind="stable", ignore_index=True)
        return beta, table, Outputs(summary=summary)
