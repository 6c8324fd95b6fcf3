"""A finished fit, as the start of a second look at it."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gwsel import __version__
from gwsel.cohort.model import Cohort
from gwsel.cohort.relatives import Relatives
from gwsel.errors import InputError
from gwsel.pipeline.job import Job
from gwsel.pipeline.marks import Mark, differs, prepared_mark
from gwsel.results.fit import FitResult
from gwsel.runtime.options.reselect import ChoiceOptions
from gwsel.runtime.run import provenance
from gwsel.selection.choice import Choice, Outputs
from gwsel.selection.curve import Step
from gwsel.selection.folds import Folds
from gwsel.selection.record import DAMAGED, Record, Search

log = logging.getLogger(__name__)

# It goes up whenever the notes or the arrays of OUT.path.npz change their meaning.
_FORMAT = 2


def notes_of(
    job: Job, cohort: Cohort, choice: Choice, marks: dict[str, Mark], pinned: int | None
) -> dict[str, Any]:
    """The method's outputs are in the result's own tables, so only their names are noted."""
    return {
        "version": [__version__, _FORMAT],
        "call": job.call,
        "marks": marks,
        "prepared": prepared_mark(cohort, choice.validation.folds),
        "folds": choice.validation.folds.labels,
        "pinned": pinned,
        "outputs": {part: list(named) for part, named in vars(choice.outputs).items()},
        "cv_loss": choice.curve.losses()[0][choice.index],
    }


@dataclass(frozen=True)
class Earlier:
    """`name` is what messages call the `fit`. `pinned` is the step that is asked for, if no rule is."""

    name: str
    fit: FitResult
    search: Search
    pinned: int | None

    @classmethod
    def of(cls, fit: FitResult, prefix: str | None, options: ChoiceOptions) -> "Earlier":
        name, file = ("this result", "its path") if prefix is None else (prefix, f"{prefix}.path.npz")
        if "transfer" in fit.summary:
            raise InputError(f"{name} was moved to another chip; choose from the original fit, and move that")
        if fit.path is None:
            raise InputError(
                f"{name} has no path to choose from: it was saved by gwsel 0.1.0, or without its "
                f"{'.path.npz' if prefix is None else file}; fit it again"
            )
        try:
            search = Search.from_bytes(fit.path)
        except DAMAGED:
            raise InputError(f"{file} is damaged, or was not written by gwsel fit; fit it again") from None
        if search.notes["version"] != [__version__, _FORMAT]:
            raise InputError(
                f"{file} was written by another version of gwsel; fit it again, or use that version"
            )
        if search.notes["cv_loss"] != fit.summary["cv_loss"]:
            raise InputError(f"{file} is of another fit than the other files of {name}; fit it again")
        pinned = None if options.select else search.notes["pinned"]
        steps = search.curves[search.place[0]]
        if options.at_lambda is not None:
            pinned = _at_lambda(steps, options.at_lambda, name)
        if options.at_size is not None:
            pinned = _at_size(steps, options.at_size, name)
        return cls(name, fit, search, pinned)

    def prepare(self, job: Job, cohort: Cohort, marks: dict[str, Mark]) -> tuple[Cohort, Folds]:
        """The fit's tables have its folds and components. They list no relatives, so any are looked for again."""
        fit, notes, n_samples = self.fit, self.search.notes, len(cohort.samples)
        for what, noted in notes["marks"].items():
            if differs(marks[what], noted):
                raise InputError(
                    f"the {what} differ from those that {self.name} was fitted with; "
                    "give the same inputs, or fit these anew"
                )
        log.info("The inputs are those of the fit, so its path is used again")
        folds = Folds.of(pd.Index(notes["folds"]).get_indexer(fit.oof.FOLD.astype(str)), notes["folds"])
        if fit.pcs is not None and len(fit.pcs) == n_samples:
            components = fit.pcs.iloc[:, 2:].apply(pd.to_numeric, errors="coerce").reset_index(drop=True)
            covariates = pd.concat([cohort.covariates, components], axis=1)
            cohort = replace(cohort, covariates=covariates, n_pcs=components.shape[1], loadings=fit.loadings)
        if differs(prepared_mark(cohort, folds), notes["prepared"]):
            raise InputError(f"the tables oof and pcs of {self.name} are not both as the fit wrote them")
        if (found := fit.summary.get("relatives")) is None:
            return cohort, folds
        if found["n_pairs"]:
            return job.structure.with_relatives(cohort), folds
        nobody = Relatives(n_samples, np.zeros((0, 2), np.int64), np.zeros(0), found["cutoff"])
        return replace(cohort, relatives=nobody), folds

    def record(self, cohort: Cohort) -> Record:
        fit, names = self.fit, self.search.notes["outputs"]
        outputs = Outputs(
            {name: fit.tables["variants"][name].to_numpy() for name in names["by_variant"]},
            {name: fit.summary[name] for name in names["summary"]},
            {name: fit.tables[name] for name in names["tables"]},
        )
        return Record(cohort, self.search, outputs, self.pinned)

    def amendments(self, cohort: Cohort) -> dict[str, Any]:
        """Where the new summary differs from that of a fit."""
        first = self.fit.summary["provenance"]
        origin = provenance("reselect", cohort.inputs) | {
            "seed": first["seed"],
            "fit": first.get("fit", first),
        }
        return {"provenance": origin} | ({} if self.pinned is None else {"select": "request"})


def _at_lambda(steps: list[Step], lam: float, name: str) -> int:
    """Within half a step of the path's ends, a rounded λ still finds its model."""
    grid = np.array([step.lam for step in steps])
    if np.isnan(grid).any():
        raise InputError(f"--at-lambda needs a penalty, and the method of {name} has no λ")
    distances = np.abs(np.log(grid / lam))
    if distances.min() > max(np.abs(np.diff(np.log(grid))).max(initial=0) * 0.5001, 1e-3):
        raise InputError(
            f"--at-lambda {lam:g} is beyond the path of {name}, which runs from {grid[0]:.4g} to {grid[-1]:.4g}; "
            "fit it again with --lambdas"
        )
    return int(distances.argmin())


def _at_size(steps: list[Step], size: int, name: str) -> int:
    sizes = np.array([step.size for step in steps])
    if sizes[0] > size:
        raise InputError(f"--at-size {size} is too few: the path of {name} starts with {sizes[0]:,} variants")
    if sizes.max() < size:
        log.warning("The path ends before it has %s variants", f"{size:,}")
    return int(np.count_nonzero(np.maximum.accumulate(sizes) <= size)) - 1
