"""From the trials of several methods to the tables of an assessment."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gwsel.cohort.model import Cohort
from gwsel.selection.assessment.schemes import Draw
from gwsel.selection.assessment.trials import Prediction, Trial, correlations
from gwsel.selection.choice import mean_of_folds
from gwsel.selection.metrics import METRICS, concordance, gain

BASELINE = "covariates"
_RANDOM = ("SIGNATURE_R", "RANDOM_R", "RANDOM_P")


@dataclass(frozen=True)
class Outcome:
    """`trials` has, for each method and each of `draws`, a `Trial` for each test."""

    cohort: Cohort
    draws: list[Draw]
    trials: dict[str, list[list[Trial]]]

    @property
    def metric(self) -> str:
        trait = self.cohort.trait
        return METRICS[trait.kind].upper().replace("-", "_")

    def _predictions(self, method: str, repeat: int) -> list[Prediction]:
        if method == BASELINE:
            return [trial.covariates for trial in next(iter(self.trials.values()))[repeat]]
        return [trial.model for trial in self.trials[method][repeat]]

    def _losses(self, method: str, repeat: int) -> np.ndarray:
        return np.concatenate([prediction.losses for prediction in self._predictions(method, repeat)])

    def _average(self, repeat: int, values: np.ndarray) -> np.ndarray:
        """The mean of one value for each block, and its standard error. Blocks with none are left out."""
        blocks, known = list(itertools.chain(*self.draws[repeat].blocks)), np.flatnonzero(~np.isnan(values))
        if not len(known):
            return np.full(2, np.nan)
        sizes = np.array([self.cohort.weights[blocks[block]].sum() for block in known])
        mean, error = mean_of_folds(values[known], sizes)
        return np.array([mean, error if len(known) > 1 else np.nan])

    def _scores(self, method: str, repeat: int) -> tuple[float, np.ndarray]:
        """The metric over all tests of one repeat, and in each block."""
        trait, weights, draw = self.cohort.trait, self.cohort.weights, self.draws[repeat]
        tested = np.concatenate(draw.tests.held_out)
        if self.metric == "R2":
            squares = (trait.values - np.average(trait.values[tested], weights=weights[tested])) ** 2
            totals = np.array(
                [squares[b] @ weights[b] / weights[b].sum() for b in itertools.chain(*draw.blocks)]
            )
            losses, variance = self._losses(method, repeat), self._average(repeat, totals)[0] or np.nan
            left = self._average(repeat, losses)[0] / variance
            # The ratio is linearised, since a block that varies more also has the larger loss.
            return 1 - left, 1 - left - (losses - left * totals) / variance
        # Leaving out a case lowers the intercept, which alone would make a pooled AUC fall.
        eta, predictions = np.zeros(len(weights)), self._predictions(method, repeat)
        eta[tested] = np.concatenate([each.eta - each.centre for each in predictions]).round(10)
        events = trait.values if trait.event is None else trait.event

        def measure(groups: Sequence[np.ndarray]) -> float:
            return concordance(trait, weights, groups, [eta[samples] for samples in groups]).value

        def has_pairs(block: np.ndarray) -> bool:
            return not draw.leaves_one_out and events[block].any() and np.ptp(trait.values[block]) > 0

        blocks = [measure([block]) if has_pairs(block) else np.nan for block in itertools.chain(*draw.blocks)]
        return measure([tested] if draw.leaves_one_out else draw.tests.held_out), np.array(blocks)

    def performance(self) -> pd.DataFrame:
        """Repeats use the same samples, so a standard error is their mean and does not shrink with them."""
        repeats, metric, rows = range(len(self.draws)), self.metric, []
        baselines = [self._scores(BASELINE, repeat) for repeat in repeats]
        for method in [*self.trials, BASELINE]:
            figures = []
            for repeat, (baseline, baseline_blocks) in zip(repeats, baselines, strict=True):
                score, blocks = self._scores(method, repeat)
                errors = [self._average(repeat, values)[1] for values in (blocks, blocks - baseline_blocks)]
                loss = self._average(repeat, self._losses(method, repeat))
                added = 0.0 if method == BASELINE else gain(self.cohort.trait.kind, score, baseline)
                figures.append([score, errors[0], added, errors[1], *loss])
            table = pd.DataFrame(
                figures, columns=[metric, f"{metric}_SE", "GAIN", "GAIN_SE", "LOSS", "LOSS_SE"]
            )
            chosen = pd.DataFrame([trial.chosen for trial in itertools.chain(*self.trials.get(method, []))])
            means = chosen.mean().reindex(["TUNING_LOSS", "N_SELECTED"]).fillna({"N_SELECTED": 0})
            row = {"METHOD": method, **table.mean(), **means}
            rows.append(row | ({"REPEAT_SD": table[metric].std()} if len(repeats) > 1 else {}))
        return pd.DataFrame(rows)

    def pairs(self) -> pd.DataFrame:
        """The difference in loss of every two methods, block by block: negative where METHOD is the better."""
        rows = []
        for one, other in itertools.combinations([*self.trials, BASELINE], 2):
            differences = [
                self._average(repeat, self._losses(one, repeat) - self._losses(other, repeat))
                for repeat in range(len(self.draws))
            ]
            rows.append((one, other, *np.mean(differences, axis=0)))
        return pd.DataFrame(rows, columns=["METHOD", "OTHER", "LOSS_DIFFERENCE", "SE"])

    def folds(self) -> pd.DataFrame:
        rows = []
        for method, repeats in self.trials.items():
            for repeat, (draw, trials) in enumerate(zip(self.draws, repeats, strict=True)):
                for label, blocks, trial in zip(draw.tests.labels, draw.blocks, trials, strict=True):
                    sizes = [self.cohort.weights[block].sum() for block in blocks]
                    place = {"METHOD": method, "REPEAT": repeat + 1, "FOLD": label}
                    losses = {
                        "N_SAMPLES": len(trial.model.eta),
                        "LOSS": np.average(trial.model.losses, weights=sizes),
                        "COVARIATES_LOSS": np.average(trial.covariates.losses, weights=sizes),
                    }
                    rows.append(place | losses | trial.chosen)
        return pd.DataFrame(rows)

    def predictions(self) -> pd.DataFrame:
        parts = []
        for method, (repeat, draw) in itertools.product([*self.trials, BASELINE], enumerate(self.draws)):
            tests = draw.tests
            part = self.cohort.samples.take(np.concatenate(tests.held_out)).assign(
                METHOD=method,
                REPEAT=repeat + 1,
                FOLD=np.repeat(tests.labels, [len(samples) for samples in tests.held_out]),
                PREDICTOR=np.concatenate([each.eta for each in self._predictions(method, repeat)]),
            )
            parts.append(part.sort_index())
        return pd.concat(parts, ignore_index=True)

    def random(self) -> pd.DataFrame:
        """Set 0 is the selected one. A method whose sets were too large to match has no rows."""
        rows = []
        for method, repeats in self.trials.items():
            products = [trial.products for trial in itertools.chain(*repeats)]
            if all(each is not None for each in products):
                rows += [(method, *row) for row in enumerate(correlations(np.array(products).sum(axis=0)))]
        return pd.DataFrame(rows, columns=["METHOD", "SET", "R"])


def with_standing(performance: pd.DataFrame, random: pd.DataFrame) -> pd.DataFrame:
    """Add where each method's selected set stands among the random ones."""
    rows = {
        method: (r.iloc[0], r.iloc[1:].mean(), (r >= r.iloc[0]).mean())
        for method, r in random.groupby("METHOD").R
    }
    return performance.join(pd.DataFrame.from_dict(rows, "index", float, list(_RANDOM)), on="METHOD")
