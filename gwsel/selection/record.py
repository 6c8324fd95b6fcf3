"""The record of a search that its result keeps, so that a later run can choose again without searching."""

import io
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from gwsel.cohort.model import Cohort
from gwsel.models.problem import Estimate, Solution, Training
from gwsel.selection.choice import Choice, Outputs
from gwsel.selection.curve import Curve, Step
from gwsel.selection.packing import (
    pack_json,
    pack_steps,
    pack_variants,
    unpack_json,
    unpack_steps,
    unpack_variants,
)

DAMAGED = (EOFError, LookupError, TypeError, ValueError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class Search:
    """A finished search, as in OUT.path.npz. It holds nothing of one sample.

    curves:   the steps of each curve, in the order in which the curves were begun. Here a `gamma` is the intercept
              and the covariates' effects, since a fit's basis can turn with the last digit of a covariate.
    place:    the number of the chosen curve, and of its step.
    finished: that step with the estimates of all its fits, if the curve's own has none.
    model:    the delivered model, which is off its optimality conditions by `violation`.
    lists:    by name, the variants that a filter or another preliminary gave each of its fits.
    notes:    what the caller adds, ready for JSON.
    """

    curves: list[list[Step]]
    place: tuple[int, int]
    finished: Step | None
    model: Estimate
    violation: float
    lists: dict[str, list[np.ndarray]]
    notes: dict[str, Any]

    def to_bytes(self) -> bytes:
        """Only the delivered model needs more than single precision, in which the other fits are applied."""
        steps = [step for curve in self.curves for step in curve] + [self.finished] * bool(self.finished)
        about = {"lengths": list(map(len, self.curves)), "place": self.place, "violation": self.violation}
        arrays: dict[str, Any] = pack_steps(steps, np.float32) | {  # type: ignore[arg-type]
            "about": pack_json(about | {"lists": list(self.lists), "notes": self.notes}),
            "model_variants": pack_variants([self.model.variants]),
            "model_beta": self.model.beta,
            "model_gamma": self.model.gamma,
            **{name: pack_variants(lists) for name, lists in self.lists.items()},
        }
        np.savez(file := io.BytesIO(), **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Search":
        """Raises one of `DAMAGED` for any other bytes."""
        with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as saved:
            about, steps = unpack_json(saved["about"]), iter(unpack_steps(saved))
            curves = [list(islice(steps, length)) for length in about["lengths"]]
            (variants,) = unpack_variants(saved["model_variants"])
            model = Estimate(variants, saved["model_beta"], saved["model_gamma"])
            lists = {name: unpack_variants(saved[name]) for name in about["lists"]}
        return cls(
            curves, tuple(about["place"]), next(steps, None), model, about["violation"], lists, about["notes"]
        )


class Record:
    """The search of one trait as it goes, which shares its steps with the curves.

    It replays an `earlier` search, whose method gave the `outputs`. Step `pinned` of that search's chosen curve
    then takes the place of the rule's.
    """

    def __init__(
        self,
        cohort: Cohort,
        earlier: Search | None = None,
        outputs: Outputs | None = None,
        pinned: int | None = None,
    ) -> None:
        self.covariates, self.earlier, self.outputs, self.pinned = cohort.covariates, earlier, outputs, pinned
        self.steps: dict[Curve, list[Step]] = {}
        self.lists: dict[str, list[np.ndarray]] = {}

    def keep(self, name: str, compute: Callable[[], list[np.ndarray]]) -> list[np.ndarray]:
        """Lists of variants that only the first search computes."""
        known = self.earlier.lists if self.earlier else {}
        self.lists[name] = known[name] if name in known else compute()
        return self.lists[name]

    def begin(self, curve: Curve) -> None:
        """A new curve gets the earlier steps, as far as it would go itself: another rule may stop it sooner."""
        if self.earlier is not None:
            for step in self._on_bases(self.earlier.curves[len(self.steps)], curve):
                if not curve.is_done:
                    curve.steps.append(step)
        self.steps[curve] = list(curve.steps)

    def _number(self, curve: Curve) -> int:
        return list(self.steps).index(curve)

    def choose(self, curve: Curve) -> int:
        if self.earlier and self.pinned is not None and self._number(curve) == self.earlier.place[0]:
            return self.pinned
        return curve.choose(curve.rule)

    def delivered(self, curve: Curve, index: int) -> tuple[Step, Solution, Outputs] | None:
        """What the earlier search made of this step, if it chose the same."""
        if self.earlier is None or self.earlier.place != (self._number(curve), index):
            return None
        earlier, full = self.earlier, curve.validation.full
        step = self._on_bases([earlier.finished], curve)[0] if earlier.finished else curve.steps[index]
        model = replace(earlier.model, gamma=self._to_basis(full) @ earlier.model.gamma)
        return step, full.solution(model, step.lam, earlier.violation), self.outputs or Outputs()

    def close(self, choice: Choice, notes: dict[str, Any]) -> Search:
        curves = [[_in_own_units(step, curve) for step in steps] for curve, steps in self.steps.items()]
        is_whole = self.steps[choice.curve][choice.index] is choice.step
        finished = None if is_whole else _in_own_units(choice.step, choice.curve)
        model = _own_units(choice.solution.estimate(), choice.full)
        place = self._number(choice.curve), choice.index
        return Search(curves, place, finished, model, choice.solution.violation, self.lists, notes)

    def _to_basis(self, training: Training) -> np.ndarray:
        """What turns an intercept and the covariates' effects into this fit's `gamma`."""
        weighted = training.fixed.basis * training.family.weights
        return np.c_[weighted.sum(axis=1), weighted @ self.covariates.to_numpy(float)]

    def _on_bases(self, steps: list[Step], curve: Curve) -> list[Step]:
        maps = list(map(self._to_basis, curve.validation.trainings))

        def moved(estimate: Estimate, to_basis: np.ndarray) -> Estimate:
            return replace(estimate, gamma=to_basis @ estimate.gamma)

        return [replace(step, estimates=list(map(moved, step.estimates, maps))) for step in steps]


def _own_units(estimate: Estimate, training: Training) -> Estimate:
    return replace(estimate, gamma=np.append(*training.fixed.coefficients(estimate.gamma)))


def _in_own_units(step: Step, curve: Curve) -> Step:
    return replace(step, estimates=list(map(_own_units, step.estimates, curve.validation.trainings)))


def kept(record: Record | None, name: str, compute: Callable[[], list[np.ndarray]]) -> list[np.ndarray]:
    """`Record.keep`, for a search that may have no record."""
    return compute() if record is None else record.keep(name, compute)
