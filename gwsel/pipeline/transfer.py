"""`gwsel.transfer`: a model for a cohort that has other variants."""

import logging
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gwsel.cohort.subsets import listed_samples
from gwsel.errors import InputError
from gwsel.genotypes.encoded import EncodedMatrix
from gwsel.io.formats import SUFFIXES as FORMATS
from gwsel.io.formats import open_genotypes, read_chip
from gwsel.io.variant_tables import read_variant_list
from gwsel.io.weights import read_weights
from gwsel.ld.genome import Genome
from gwsel.ld.stand_ins import MOST_SAMPLES, stand_ins, transfer_bytes
from gwsel.results.files import Prefix, reserved
from gwsel.results.fit import SUFFIXES, FitResult, load, model_of
from gwsel.results.tables import weights_of
from gwsel.runtime.options.score import AlleleOptions, MatchOptions, SampleOptions, TransferOptions
from gwsel.runtime.resources import granted
from gwsel.runtime.run import provenance, running
from gwsel.scoring.apply import apply_model
from gwsel.scoring.matching import match_listed
from gwsel.scoring.memory import grant_for_score
from gwsel.scoring.model import ScoringModel
from gwsel.scoring.partial import moments_table
from gwsel.scoring.projection import project
from gwsel.scoring.target import Target, find_training, training_samples

log = logging.getLogger(__name__)

_LEAST_SAMPLES = 50


def transfer(
    model: FitResult | Prefix,
    onto: Any,
    genotypes: Any,
    options: TransferOptions,
    out: Prefix | None,
    verbose: bool,
) -> FitResult:
    with (
        running(verbose, options) as lines,
        nullcontext() if out is None else reserved(out, (*SUFFIXES, "pcs.tsv")),
    ):
        fit = model if isinstance(model, FitResult) else load(model)
        if "TERM" in fit.weights:
            raise InputError(
                "a model with dominance or interaction terms cannot be moved onto other variants"
            )
        opened = model_of(fit)
        panel = _open_panel(opened, genotypes, options)
        available = _available(onto, panel, options.matching)
        grant_for_score(panel, [opened], None, transfer_bytes(len(available), granted().threads))
        result = replace(_moved(fit, opened, panel, available), log=lines)
        if out is not None:
            log.info("Writing %s.*", out)
            result.save(out)
    return result


def _open_panel(model: ScoringModel, genotypes: Any, options: TransferOptions) -> Target:
    """The samples whose LD is used."""
    if genotypes is not None or any(getattr(options.genotypes, name) for name in FORMATS):
        panel = training_samples(model, open_genotypes(genotypes, options.genotypes))[0]
    elif "ld" in model.inputs:
        try:
            source = open_genotypes(model.inputs["ld"])
        except InputError as error:
            raise InputError(
                f"the fit's panel cannot be opened ({error}); give it with --bfile or the like"
            ) from None
        listed = listed_samples(source, SampleOptions(model.inputs.get("keep"), model.inputs.get("remove")))
        panel = Target(source, listed.kept, listed.excluded)
    elif (named := find_training(model)) is not None:
        panel = named
    else:
        raise InputError(
            "the genotypes of the fit are not where it names them; give them with --bfile or the like"
        )
    if not panel.holds_genotypes:
        raise InputError(
            f"weights are moved by LD, which needs genotypes, but {panel.name} holds other numbers"
        )
    if len(panel.kept) < _LEAST_SAMPLES:
        raise InputError(
            f"{panel.name} has {len(panel.kept)} samples to measure LD in, and {_LEAST_SAMPLES} are needed"
        )
    return panel.only(np.sort(np.random.default_rng(0).permutation(panel.kept)[:MOST_SAMPLES]))


def _available(onto: Any, panel: Target, options: AlleleOptions) -> np.ndarray:
    """The mask of the panel's variants that the other cohort has."""
    if (chip := read_chip(onto)) is None:
        return read_variant_list(onto, panel.variants)
    available = match_listed(panel.variants, chip, panel.source.chromosome_set, None, options).rows >= 0
    if not available.any():
        raise InputError(
            f"{chip.attrs['source']} has no variant of {panel.name}; are both on the same genome build?"
        )
    return available


def _moved(fit: FitResult, model: ScoringModel, panel: Target, available: np.ndarray) -> FitResult:
    # The model must be whole in the panel, or its old scores there would not be known.
    exact = MatchOptions(min_matched=1.0)
    before = apply_model(model, panel, exact)
    weights, rows, n_moved, flattery = _weights(fit.weights, panel, available)
    if len(fit.weights) and not len(weights):
        raise InputError("the other cohort has no variant on the chromosomes of the model")
    log.info("Moved %s of the weights; %s variants now have one", f"{n_moved:,}", f"{len(weights):,}")
    after = apply_model(replace(model, weights=read_weights(weights)), panel, exact)
    shift, summary = after.mean() - before.mean(), fit.summary | {"n_selected": len(weights)}
    kept = (
        float(np.corrcoef(before, after - flattery)[0, 1] ** 2) if np.ptp(before) and np.ptp(after) else 1.0
    )
    log.info("In samples that are left out, the new score has an r² of %.3f with the old one", kept)
    moments = None
    if model.distribution is not None:
        pcs = pd.DataFrame(project(model, panel, exact), columns=model.pc_names).dropna()
        told = pcs.index.to_numpy()
        summary["score_distribution"] = model.distribution.changed(
            before[told], after[told], pcs.to_numpy()
        ).to_json()
        matrix = EncodedMatrix.of(panel.read(rows), told)
        beta = weights.BETA.to_numpy() * panel.source.chromosome_set.ploidies(weights.CHROM) / 2
        moments = moments_table(weights, matrix, np.arange(len(rows)), beta, pcs)
    summary["transfer"] = {
        "n_fitted": len(fit.weights),
        "n_moved": n_moved,
        "n_available": int(available.sum()),
        "n_samples": len(after),
        "r2": kept,
        "provenance": provenance("transfer", {"genotypes": panel.name}),
    }
    fixed = fit.fixed.assign(BETA=fit.fixed.BETA - shift * (fit.fixed.TERM == "INTERCEPT"))
    oof = fit.oof.assign(**fit.oof.filter(["SCORE", "WITH_PCS"]).astype(float) + shift)
    # A moved model is for another cohort, which must not get the background or the traits of this one.
    # The path has the weights as they were fitted, so a second look at it would undo the move.
    fit = replace(fit, background=None, kin_pairs=None, kin_markers=None, observed=None, path=None)
    return replace(fit, weights=weights, fixed=fixed, oof=oof, moments=moments, summary=summary)


def _weights(
    old: pd.DataFrame, panel: Target, available: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray, int, np.ndarray | float]:
    """The new table, in the panel's order and with its alleles; its rows there; how many weights moved; and what
    `stand_ins` says of the samples.
    """
    variants, chromosome_set = panel.variants, panel.source.chromosome_set
    matches = panel.match(old, MatchOptions())
    rows, beta = matches.rows, old.BETA.to_numpy() * np.where(matches.swapped, -1, 1)
    # Genotypes count a haploid copy as two.
    stays, copies = available[rows], chromosome_set.ploidies(variants.CHROM) / 2
    weights, means, flattery = stand_ins(
        Genome.of(variants),
        lambda some: EncodedMatrix.of(panel.read(some)),
        rows[~stays],
        (beta * copies[rows])[~stays],
        available,
    )
    weights = weights / copies + np.bincount(rows[stays], beta[stays], len(variants))
    means[rows] = 2 * np.where(matches.swapped, 1 - old.FREQ, old.FREQ)
    used = np.flatnonzero(weights)
    return (
        weights_of(variants.assign(FREQ=means / 2), used, weights[used]),
        used,
        int(np.sum(~stays)),
        flattery,
    )
