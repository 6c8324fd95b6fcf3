"""The first steps of the commands that analyse a study."""

from gwsel.cohort.load import Study
from gwsel.runtime.budget import Shape


def study_shape(study: Study, n_covariates: int = 0, **further: int) -> Shape:
    """`further` has those fields of a `Shape` that the study does not tell."""
    sizes = len(study.source.samples), len(study.variants.kept), study.genotype_bytes()
    return Shape(*sizes, n_covariates, **{"n_traits": len(study.traits)} | further)
