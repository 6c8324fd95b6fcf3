"""What defines a model: its method and penalty, the variants and terms on offer, and how λ is chosen."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gwsel.errors import InputError
from gwsel.runtime.options.base import option, require
from gwsel.runtime.options.registry import METHODS, PENALTIES
from gwsel.runtime.options.trait import check_prevalence, prevalence_option
from gwsel.runtime.options.types import Table

RIDGE_SOLVERS = ("auto", "direct", "cg")
CRITERIA = ("aic", "bic", "ebic")
RULES = ("min", "1se", *CRITERIA)
MAX_LAMBDAS = 10_000
FIRST_SWEEPS = 36
FILTERS = ("marginal", "variance", "f-score", "mutual-information", "iterated", "forest", "pcs")
MAX_COMPONENTS = 500
MAX_TREES = 10_000
_USUAL_POOL = 1000
MAX_INTERACTING = 200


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


@dataclass(frozen=True)
class BayesOptions:
    """Bayesian selection (--method bayes)"""

    variant_features: Table | Mapping[str, float] | None = option(
        None,
        "numbers by variant, such as annotations or another study's p-values; their weight is learnt",
        metavar="FILE",
    )
    prevalence: float | None = prevalence_option("heritability")
    max_sweeps: int = option(
        200,
        "most sweeps over the genome, if the chains have not converged (default: 200)",
        type=int,
        metavar="N",
    )

    def __post_init__(self) -> None:
        check_prevalence(self.prevalence)
        sweeps = self.max_sweeps
        require(
            sweeps >= FIRST_SWEEPS and sweeps % 1 == 0,
            "max_sweeps",
            sweeps,
            f"a whole number from {FIRST_SWEEPS}",
        )
        object.__setattr__(self, "max_sweeps", int(sweeps))


@dataclass(frozen=True)
class FilterOptions:
    """Filters (each runs inside every fold)"""

    screen_top: int | str | Sequence[int] | None = option(
        None,
        "fit only the N variants that the filter ranks first; CV chooses among several",
        metavar="N[,N...]",
    )
    filter: str | None = option(
        None, "how to rank them (default: marginal); pcs regresses on N principal components", choices=FILTERS
    )
    forest_pool: int | None = option(
        None,
        f"variants that the marginal filter hands to the forest (default: {_USUAL_POOL}, or twice N if more)",
        type=int,
        metavar="M",
    )
    forest_trees: int = option(100, "trees in the forest (default: 100)", type=int, metavar="T")

    def __post_init__(self) -> None:
        require(self.filter in (None, *FILTERS), "filter", self.filter, "one of " + ", ".join(FILTERS))
        trees = self.forest_trees
        require(trees in range(1, MAX_TREES + 1), "forest_trees", trees, f"a whole number up to {MAX_TREES}")
        if self.screen_top is None:
            if self.filter is not None:
                raise InputError(f"--filter {self.filter} needs --screen-top, the number to keep")
            return
        counts = self.counts
        # One spelling for each choice, since a checkpoint is known by its options.
        object.__setattr__(self, "screen_top", ",".join(map(str, counts)))
        object.__setattr__(self, "filter", self.filter or "marginal")
        require(
            self.pool >= counts[-1], "forest_pool", self.pool, f"at least the {counts[-1]} of --screen-top"
        )
        if self.filter == "pcs":
            require(
                counts[-1] <= MAX_COMPONENTS, "screen_top", counts[-1], f"at most {MAX_COMPONENTS} for pcs"
            )

    def check_use(self, method: str, stability: int) -> None:
        """Components are a method of their own, which only the default gives way to."""
        if self.filter == "pcs" and (stability or method != "lasso"):
            clash = "--stability" if stability else f"--method {method}"
            raise InputError(
                f"--filter pcs regresses on components and selects no variants; leave out {clash}"
            )

    @property
    def counts(self) -> list[int]:
        """The numbers to keep, increasing; none without a filter."""
        given = self.screen_top
        if given is None:
            return []
        items = (
            given.split(",") if isinstance(given, str) else given if isinstance(given, Iterable) else [given]
        )
        texts = [str(item).strip().removesuffix(".0") for item in items]
        # 1,000 is more likely a thousand than 1 and 0.
        sound = bool(texts) and all(text.isdecimal() and text[0] != "0" for text in texts)
        require(sound, "screen_top", given, "whole numbers from 1, such as 1000 or 10,100,1000")
        return sorted({int(text) for text in texts})

    @property
    def pool(self) -> int:
        return max(_USUAL_POOL, 2 * self.counts[-1]) if self.forest_pool is None else self.forest_pool


def filter_note(summary: dict[str, Any]) -> str:
    """What the log and the report say of a fit with --screen-top."""
    name = summary.get("filter", "marginal")
    kept = "principal components" if name == "pcs" else f"variants by the {name} filter"
    return f"A hard filter was used: each fit saw only the first {summary['screen_top']:,} {kept} of its own samples"


@dataclass(frozen=True)
class TermOptions:
    """Non-additive terms (a model that selects one is scored by gwsel score, and not by PLINK)"""

    dominance: bool = option(False, "also offer each variant's heterozygosity")
    interactions: int | None = option(
        None,
        "also offer all products of the first K variants that each fit's lasso selects",
        type=int,
        metavar="K",
    )

    def __post_init__(self) -> None:
        count = self.interactions
        is_sound = count is None or count in range(2, MAX_INTERACTING + 1)
        require(is_sound, "interactions", count, f"a whole number from 2 to {MAX_INTERACTING}")

    def check_use(self, method: str, filter: str | None, l1_ratios: list[float]) -> None:
        is_lasso = method == "lasso" and filter != "pcs" and all(l1_ratios)
        if (self.dominance or self.interactions) and not is_lasso:
            raise InputError("--dominance and --interactions need the lasso or the elastic net as the method")
