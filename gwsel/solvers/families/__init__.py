"""Loss functions, one a file."""

from gwsel.solvers.families.base import Family
from gwsel.solvers.families.binomial import Binomial
from gwsel.solvers.families.cox import Cox
from gwsel.solvers.families.gaussian import Gaussian
from gwsel.solvers.families.hinge import Hinge

FAMILIES: dict[str, type[Family]] = {"gaussian": Gaussian, "binomial": Binomial, "cox": Cox, "hinge": Hinge}
# What tests use. The hinge loss is no likelihood, so its two classes get the logistic one.
LIKELIHOODS = FAMILIES | {"hinge": Binomial}

__all__ = ["FAMILIES", "LIKELIHOODS", "Binomial", "Cox", "Family", "Gaussian", "Hinge"]
