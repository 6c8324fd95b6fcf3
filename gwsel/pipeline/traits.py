"""The traits of one run, in groups that share their passes. One that fails does not stop the others."""

import logging
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gwsel.association.background import observed_table
from gwsel.cohort.phenotypes import Phenotypes
from gwsel.errors import ConvergenceError, InputError
from gwsel.genotypes.sharing import in_turns
from gwsel.io.sample_ids import Ids, first_rows
from gwsel.pipeline.job import Job
from gwsel.results.files import Prefix, reserved, trait_prefixes
from gwsel.results.fit import FitResult, SavedFit
from gwsel.results.traits import FitResults, Shelved
from gwsel.runtime.ledger import keeping_ledger
from gwsel.runtime.log import transcribing

log = logging.getLogger(__name__)


def each_trait(job: Job, out: Prefix | None, work: Callable[[Job, int, str | None], FitResult]) -> FitResults:
    """`work` gives one trait's result, which it has saved if it is given a prefix."""
    names, finished = job.study.traits, dict[int, Any]()
    results = no_results(names, job.traits, out)
    prefixes = [None] * len(names) if out is None else trait_prefixes(out, names)

    def one(trait: int) -> None:
        name, prefix = names[trait], prefixes[trait]
        with transcribing(f"[{name}] " if job.has_several_traits else ""):
            try:
                with nullcontext() if prefix is None else reserved(prefix):
                    finished[trait] = result = work(job, trait, prefix)
                    if prefix is not None and job.has_several_traits:
                        finished[trait] = _shelved(result, prefix, job.study.phenotypes[trait])
            except (InputError, ConvergenceError) as error:
                if not job.has_several_traits:
                    raise
                log.warning("not fitted: %s", error)
                results.failures[name] = error.with_traceback(None)

    job.study.read()
    left = job.traits
    while left:
        group = job.next_group(left)
        in_turns(one, group, len(group))
        left = left[len(group) :]
    results.update({names[trait]: finished[trait] for trait in sorted(finished)})
    return results


def no_results(names: list[str], traits: Iterable[int], out: Prefix | None) -> FitResults:
    """For the `traits` that a run takes, which are positions among the `names`."""
    results = FitResults()
    starts = names if out is None else [Path(prefix).name for prefix in trait_prefixes(out, names)]
    results.prefixes = {names[trait]: starts[trait] for trait in traits}
    return results


def _shelved(result: FitResult, prefix: str, phenotypes: Phenotypes) -> Shelved:
    # Its files are among this run's outputs, so they must not count as its inputs.
    with keeping_ledger():
        saved = SavedFit(Path(prefix).absolute())
    confident = result.loci[result.loci.CONFIDENT == 1]
    return Shelved(partial(_reopened, saved, result.log, phenotypes), saved.summary, confident)


def _reopened(saved: SavedFit, lines: list[str], phenotypes: Phenotypes) -> FitResult:
    """With what `load` cannot give: the log, and the samples' own values."""
    with keeping_ledger():
        result = replace(saved.result(), log=lines)
    if result.oof.empty:
        return result
    rows = first_rows(Ids.of(phenotypes.samples).keys, Ids.of(result.oof).keys)
    trait, covariates, weights = phenotypes.select(rows)
    return replace(result, observed=observed_table(trait, covariates.to_numpy(), weights))
