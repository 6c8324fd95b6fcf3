"""A model's training genotypes, which it names but never holds."""

from contextlib import suppress
from dataclasses import fields

import numpy as np

from gwsel.errors import InputError
from gwsel.io.formats import GenotypeSource, open_genotypes
from gwsel.runtime.options.genotypes import GenotypeOptions
from gwsel.scoring.model import Model
from gwsel.scoring.target import Target


def training_samples(model: Model, source: GenotypeSource) -> Target:
    """Those of the source's samples that the model names, or all of them if it names none of them."""
    everyone = Target(source, np.arange(len(source.samples)), {})
    trained = everyone.among(model.training)
    return everyone if trained is None or not trained.any() else everyone.only(np.flatnonzero(trained))


def named_genotypes(model: Model) -> GenotypeSource | None:
    """The files that the fit was given, if they are still there and hold its samples."""
    given = {
        each.name: model.inputs[each.name] for each in fields(GenotypeOptions) if each.name in model.inputs
    }
    with suppress(InputError):
        if holds_training(
            model, source := open_genotypes(model.inputs.get("genotypes"), GenotypeOptions(**given))
        ):
            return source
    return None


def holds_training(model: Model, source: GenotypeSource) -> bool:
    trained = Target(source, np.zeros(0, int), {}).among(model.training)
    return trained is not None and model.training is not None and trained.sum() >= len(model.training)
