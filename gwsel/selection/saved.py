"""A search as entries of a `State`, from which a killed run resumes and a second look chooses again.

CURVE-STEP:  a step of a curve. Curves are numbered in the order in which they are begun.
choice:      the delivered model, and the place of its step.
chosen_step: that step with the estimates of all its fits, if the curve's own is another.
request:     the curve and the step that the user has asked for, in place of the rule's.
outputs:     the method's `Outputs`. A path has them in its fit's tables, from which a second look adds them.
Any other:   the variants that a filter or another preliminary gave each of its fits.

None holds anything of one sample. A saved `gamma` is the intercept and the covariates' effects, since a fit's basis
can turn with the last digit of a covariate.
"""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count, islice
from typing import Any

import numpy as np
import pandas as pd

from gwsel.models.problem import Estimate, Solution, Training
from gwsel.runtime.state import Arrays, State, pack_json, unpack_json
from gwsel.selection.choice import Choice, Curve, Outputs, Step


def kept(state: State | None, name: str, compute: Callable[[], list[np.ndarray]]) -> list[np.ndarray]:
    """Lists of variants that only the first search computes."""
    if state is None:
        return compute()
    entry = state.keep(name, lambda: {"variants": _pack_variants(compute())}, lasting=True)
    return _unpack_variants(entry["variants"])


def save_step(state: State, curve: Curve, index: int) -> None:
    state.write(f"{curve.number}-{index}", _step_entry(curve.steps[index], curve), lasting=True)


def saved_steps(state: State, number: int) -> Iterator[Step]:
    """Those of one curve, up to the first that cannot be read. Each `gamma` is as it was saved."""
    for index in count():
        if (entry := state.read(f"{number}-{index}", lasting=True)) is None:
            return
        yield _unpack_step(entry)


def restore(state: State, curve: Curve, covariates: pd.DataFrame) -> None:
    """Give a new curve its saved steps, as far as it would go itself: another rule may stop it sooner."""
    steps, maps = saved_steps(state, curve.number), None
    while not curve.is_done and (step := next(steps, None)):
        maps = maps or [_to_basis(training, covariates) for training in curve.validation.trainings]
        curve.steps.append(_on_bases(step, maps))


def choice_entries(choice: Choice) -> dict[str, Arrays]:
    """Only the delivered model needs more than single precision, in which the other fits are applied."""
    model = _in_own_units(choice.solution.estimate(), choice.full)
    entry = _choice_entry((choice.curve.number, choice.index), model, choice.solution.violation)
    return {"choice": entry} | (
        {"chosen_step": _step_entry(choice.step, choice.curve)} if choice.has_new_step else {}
    )


def chosen_place(state: State) -> tuple[int, ...]:
    """The numbers of the curve and of the step that a finished search chose. Any other search has none."""
    return tuple(unpack_json(entry["about"])[:2]) if (entry := state.read("choice")) else ()


def chosen_index(state: State | None, curve: Curve) -> int:
    """The step that was asked for, or else that of the curve's rule."""
    request = state.read("request", lasting=True) if state else None
    if request and request["curve"] == curve.number:
        return request["step"]
    return curve.choose(curve.rule)


def saved_choice(state: State, curve: Curve, covariates: pd.DataFrame) -> tuple[Step, Solution, Outputs]:
    """What the method made of the step at the `chosen_place`, which is on this curve."""
    entry = state.read("choice")
    assert entry is not None
    _, index, violation = unpack_json(entry["about"])
    maps = [_to_basis(training, covariates) for training in curve.validation.trainings]
    step = (
        _on_bases(_unpack_step(whole), maps) if (whole := state.read("chosen_step")) else curve.steps[index]
    )
    model = Estimate(_unpack_variants(entry["variants"])[0], entry["beta"], maps[-1] @ entry["gamma"])
    solution = curve.validation.full.solution(model, step.lam, violation)
    return step, solution, Outputs(**state.read("outputs") or {})


def upgraded(arrays: Arrays) -> dict[str, Arrays]:
    """The entries in a path of gwsel 0.2.0, where all steps share four arrays."""
    about, rows = unpack_json(arrays["about"]), unpack_json(arrays["steps"])
    variants = _unpack_variants(arrays["variants"])
    gammas = _cut(arrays["gamma"], [rank for row in rows for rank in row[1]])
    estimates = map(Estimate, variants, _cut(arrays["beta"], list(map(len, variants))), gammas)
    names = [f"{curve}-{step}" for curve, length in enumerate(about["lengths"]) for step in range(length)]
    entries = {
        name: _pack_step(Step(lam, list(islice(estimates, len(ranks))), *rest))
        for name, (lam, ranks, *rest) in zip([*names, "chosen_step"], rows, strict=False)
    }
    model = Estimate(
        _unpack_variants(arrays["model_variants"])[0], arrays["model_beta"], arrays["model_gamma"]
    )
    entries["choice"] = _choice_entry(about["place"], model, about["violation"])
    notes = about["notes"]
    if (step := notes["pinned"]) is not None:
        entries["request"] = {"curve": about["place"][0], "step": step}
    # The options are read from the notes themselves, and a later release may have more of them.
    del notes["marks"]["options"]
    entries["notes"] = {"about": pack_json(notes)}
    return entries | {name: {"variants": arrays[name]} for name in about["lists"]}


def _choice_entry(place: Sequence[int], model: Estimate, violation: float) -> Arrays:
    about, variants = pack_json([*place, violation]), _pack_variants([model.variants])
    return {"about": about, "variants": variants, "beta": model.beta, "gamma": model.gamma}


def _step_entry(step: Step, curve: Curve) -> Arrays:
    estimates = list(map(_in_own_units, step.estimates, curve.validation.trainings))
    return _pack_step(replace(step, estimates=estimates))


def _in_own_units(estimate: Estimate, training: Training) -> Estimate:
    return replace(estimate, gamma=np.append(*training.fixed.coefficients(estimate.gamma)))


def _to_basis(training: Training, covariates: pd.DataFrame) -> np.ndarray:
    """What turns an intercept and the covariates' effects into this fit's `gamma`."""
    return training.fixed.gamma_of(np.vstack([np.ones(len(covariates)), covariates.to_numpy(float).T])).T


def _on_bases(step: Step, maps: list[np.ndarray]) -> Step:
    pairs = zip(step.estimates, maps, strict=False)
    return replace(step, estimates=[replace(each, gamma=to_basis @ each.gamma) for each, to_basis in pairs])


def _pack_step(step: Step) -> Arrays:
    return {
        "about": pack_json([step.lam, step.losses, step.training_loss, step.figures]),
        "variants": _pack_variants([each.variants for each in step.estimates]),
        "beta": np.concatenate([[], *(each.beta for each in step.estimates)], dtype=np.float32),
        "gamma": np.array([each.gamma for each in step.estimates]),
    }


def _unpack_step(entry: Arrays) -> Step:
    lam, losses, training_loss, figures = unpack_json(entry["about"])
    variants = _unpack_variants(entry["variants"])
    betas = _cut(entry["beta"].astype(np.float64), list(map(len, variants)))
    return Step(
        lam, list(map(Estimate, variants, betas, entry["gamma"])), np.array(losses), training_loss, figures
    )


def _pack_variants(lists: Sequence[np.ndarray]) -> np.ndarray:
    """The number of lists, their lengths, and the gaps between their variants, which are small and deflate well."""
    gaps = (np.diff(variants, prepend=0) for variants in lists)
    parts = [part.astype("<i4") for part in (np.array([len(lists), *map(len, lists)]), *gaps)]
    return np.frombuffer(zlib.compress(np.concatenate(parts).data, 1), np.uint8)


def _unpack_variants(packed: np.ndarray) -> list[np.ndarray]:
    numbers = np.frombuffer(zlib.decompress(packed.data), "<i4")
    lengths, gaps = np.split(numbers[1:], [numbers[0]])
    return [part.cumsum(dtype=np.int64) for part in _cut(gaps, lengths)]


def _cut(values: np.ndarray, lengths: Any) -> list[np.ndarray]:
    return np.split(values, np.cumsum(lengths, dtype=int))[:-1]
