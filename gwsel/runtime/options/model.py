"""The penalty, the grid of λ, and how λ is chosen."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from gwsel.errors import InputError
from gwsel.runtime.options.base import option, require
from gwsel.runtime.options.registry import METHODS, PENALTIES
from gwsel.runtime.options.types import Table

RIDGE_SOLVERS = ("auto", "direct", "cg")
CRITERIA = ("aic", "bic", "ebic")
RULES = ("min", "1se", *CRITERIA)
MAX_LAMBDAS = 10_000


@dataclass(frozen=True)
class MethodOptions:
    """Method"""

    method: str = option("lasso", "how variants are selected (default: lasso)", choices=METHODS)
    max_size: int | None = option(None, "most variants that a search by size selects", type=int, metavar="N")
    adaptive_power: float = option(
        1.0,
        "the adaptive lasso divides a penalty by the first effect to this power (default: 1)",
        type=float,
        metavar="G",
    )
    ridge_solver: str = option(
        "auto", "decompose, or use conjugate gradients (default: auto, the faster)", choices=RIDGE_SOLVERS
    )
    refit: bool = option(False, "refit the selected variants without a penalty, for OUT.coefficients.tsv")

    def __post_init__(self) -> None:
        require(self.method in METHODS, "method", self.method, "one of " + ", ".join(METHODS))
        size, power = self.max_size, self.adaptive_power
        require(size is None or (size >= 1 and size % 1 == 0), "max_size", size, "a whole number from 1")
        object.__setattr__(self, "max_size", size and int(size))
        require(0 < power <= 2, "adaptive_power", power, "above 0 and at most 2")
        require(self.ridge_solver in RIDGE_SOLVERS, "ridge_solver", self.ridge_solver, "auto, direct or cg")


@dataclass(frozen=True)
class PenaltyOptions:
    """Penalty"""

    penalty: str = option(
        "lasso",
        "mcp shrinks large effects less, and group selects whole genes or sets (default: lasso)",
        choices=PENALTIES,
    )
    mcp_gamma: float = option(
        3.0, "MCP does not shrink an effect above this many λ (default: 3)", type=float, metavar="G"
    )
    groups: Table | Mapping[str, str] | None = option(
        None, "table ID GROUP for --penalty group, in place of --genes", metavar="FILE"
    )
    l1_ratio: float | str | Sequence[float] = option(
        1.0,
        "share α of the lasso in the penalty, 0 for ridge; CV chooses among several (default: 1)",
        metavar="A[,A...]",
    )
    penalty_factors: Table | Mapping[str, float] | None = option(
        None, "table ID FACTOR; 1 by default, and 0 is unpenalised", metavar="FILE"
    )
    scale_power: float = option(
        1.0,
        "penalise each effect by its variant's standard deviation to this power (default: 1)",
        type=float,
        metavar="K",
    )

    def __post_init__(self) -> None:
        require(self.penalty in PENALTIES, "penalty", self.penalty, "one of " + ", ".join(PENALTIES))
        require(1 < self.mcp_gamma < float("inf"), "mcp_gamma", self.mcp_gamma, "a number above 1")
        ratios = self.l1_ratios
        require(
            bool(ratios) and all(0 <= a <= 1 for a in ratios),
            "l1_ratio",
            self.l1_ratio,
            "between 0 and 1",
        )
        require(-2 <= self.scale_power <= 2, "scale_power", self.scale_power, "between -2 and 2")

    @property
    def l1_ratios(self) -> list[float]:
        given = self.l1_ratio
        items = (
            given.split(",") if isinstance(given, str) else given if isinstance(given, Iterable) else [given]
        )
        try:
            return list(dict.fromkeys(float(item) for item in items))
        except ValueError:
            raise InputError(f"--l1-ratio must be numbers such as 0.5,1, not {given!r}") from None


@dataclass(frozen=True)
class GridOptions:
    """Grid (by default it goes on until the CV loss has clearly passed its minimum)"""

    n_lambda: int | None = option(None, "number of λ, evenly spaced on a log scale", type=int, metavar="N")
    lambda_min_ratio: float | None = option(
        None, "last λ as a share of the smallest one that selects nothing", type=float, metavar="R"
    )
    lambdas: Table | None = option(None, "your own values of λ, one a line", metavar="FILE")
    no_early_stop: bool = option(False, "fit every λ of the grid")

    def __post_init__(self) -> None:
        count, ratio = self.n_lambda, self.lambda_min_ratio
        require(count is None or 1 <= count <= MAX_LAMBDAS, "n_lambda", count, f"between 1 and {MAX_LAMBDAS}")
        require(ratio is None or 0 < ratio < 1, "lambda_min_ratio", ratio, "above 0 and below 1")
        if self.lambdas is not None and (count is not None or ratio is not None):
            raise InputError("--lambdas is the whole grid: leave out --n-lambda and --lambda-min-ratio")

    @property
    def is_default(self) -> bool:
        return self.n_lambda is None and self.lambda_min_ratio is None and self.lambdas is None


@dataclass(frozen=True)
class TuningOptions:
    """Cross-validation"""

    folds: int | None = option(None, "number of folds (default: 10)", type=int, metavar="K")
    fold_file: Table | None = option(None, "table FID IID FOLD, in place of random folds", metavar="FILE")
    select: str = option(
        "min",
        "least CV loss, the simplest model within one SE of it, or a criterion for a size (default: min)",
        choices=RULES,
    )
    seed: int = option(1, "seed of all that is random (default: 1)", type=int, metavar="N")

    def __post_init__(self) -> None:
        require(self.n_folds >= 2, "folds", self.folds, "at least 2")
        require(self.select in RULES, "select", self.select, "one of " + ", ".join(RULES))
        require(self.seed >= 0, "seed", self.seed, "at least 0")

    @property
    def n_folds(self) -> int:
        """How many are drawn where there is no `fold_file`."""
        return 10 if self.folds is None else self.folds
