"""What defines a model: its method and penalty, the variants and terms on offer, and how λ is chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gwsel.errors import InputError
from gwsel.runtime.options.base import Group, listed, option, require, seed_option
from gwsel.runtime.options.registry import METHODS, PENALTIES
from gwsel.runtime.options.trait import prevalence_option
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
class MethodOptions(Group):
    """Method"""

    method: str = option("lasso", "how variants are selected", choices=METHODS)
    max_size: int | None = option(None, "most variants that a search by size selects", "N", within="[1, inf)")
    adaptive_power: float = option(
        1.0, "the adaptive lasso divides a penalty by the first effect to this power", "G", within="(0, 2]"
    )
    ridge_solver: str = option(
        "auto", "decompose, or use conjugate gradients (default: auto, the faster)", choices=RIDGE_SOLVERS
    )
    refit: bool = option(False, "refit the selected variants without a penalty, for OUT.coefficients.tsv")


@dataclass(frozen=True)
class PenaltyOptions(Group):
    """Penalty"""

    penalty: str = option(
        "lasso", "mcp shrinks large effects less, and group selects whole genes or sets", choices=PENALTIES
    )
    mcp_gamma: float = option(3.0, "MCP does not shrink an effect above this many λ", "G", within="(1, inf)")
    groups: Table | Mapping[str, str] | None = option(
        None, "table ID GROUP for --penalty group, in place of --genes", "FILE"
    )
    l1_ratio: float | str | Sequence[float] = option(
        1.0, "share α of the lasso in the penalty, 0 for ridge; CV chooses among several", "A[,A...]"
    )
    penalty_factors: Table | Mapping[str, float] | None = option(
        None, "table ID FACTOR; 1 by default, and 0 is unpenalised", "FILE"
    )
    scale_power: float = option(
        1.0, "penalise each effect by its variant's standard deviation to this power", "K", within="[-2, 2]"
    )

    def check(self) -> None:
        ratios = self.l1_ratios
        require(
            bool(ratios) and all(0 <= a <= 1 for a in ratios), "l1_ratio", self.l1_ratio, "between 0 and 1"
        )

    @property
    def l1_ratios(self) -> list[float]:
        try:
            return list(dict.fromkeys(map(float, listed(self.l1_ratio))))
        except ValueError:
            raise InputError(f"--l1-ratio must be numbers such as 0.5,1, not {self.l1_ratio!r}") from None


@dataclass(frozen=True)
class GridOptions(Group):
    """Grid (by default it goes on until the CV loss has clearly passed its minimum)"""

    n_lambda: int | None = option(
        None, "number of λ, evenly spaced on a log scale", "N", within=f"[1, {MAX_LAMBDAS}]"
    )
    lambda_min_ratio: float | None = option(
        None, "last λ as a share of the smallest one that selects nothing", "R", within="(0, 1)"
    )
    lambdas: Table | None = option(None, "your own values of λ, one a line", "FILE")
    no_early_stop: bool = option(False, "fit every λ of the grid")

    def check(self) -> None:
        if self.lambdas is not None and (self.n_lambda, self.lambda_min_ratio) != (None, None):
            raise InputError("--lambdas is the whole grid: leave out --n-lambda and --lambda-min-ratio")

    @property
    def is_default(self) -> bool:
        return self.n_lambda is None and self.lambda_min_ratio is None and self.lambdas is None


@dataclass(frozen=True)
class TuningOptions(Group):
    """Cross-validation"""

    folds: int | None = option(None, "number of folds (default: 10)", "K", within="[2, inf)")
    fold_file: Table | None = option(None, "table FID IID FOLD, in place of random folds", "FILE")
    select: str = option(
        "min",
        "least CV loss, the simplest model within one SE of it, or a criterion for a size",
        choices=RULES,
    )
    seed: int = seed_option()

    @property
    def n_folds(self) -> int:
        """How many are drawn where there is no `fold_file`."""
        return 10 if self.folds is None else self.folds


@dataclass(frozen=True)
class BayesOptions(Group):
    """Bayesian selection (--method bayes)"""

    variant_features: Table | Mapping[str, float] | None = option(
        None,
        "numbers by variant, such as annotations or another study's p-values; their weight is learnt",
        "FILE",
    )
    prevalence: float | None = prevalence_option("heritability")
    max_sweeps: int = option(
        200,
        "most sweeps over the genome, if the chains have not converged",
        "N",
        within=f"[{FIRST_SWEEPS}, inf)",
    )


@dataclass(frozen=True)
class FilterOptions(Group):
    """Filters (each runs inside every fold)"""

    screen_top: int | str | Sequence[int] | None = option(
        None, "fit only the N variants that the filter ranks first; CV chooses among several", "N[,N...]"
    )
    filter: str | None = option(
        None, "how to rank them (default: marginal); pcs regresses on N principal components", choices=FILTERS
    )
    forest_pool: int | None = option(
        None,
        f"variants that the marginal filter hands to the forest (default: {_USUAL_POOL}, or twice N if more)",
        "M",
    )
    forest_trees: int = option(100, "trees in the forest", "T", within=f"[1, {MAX_TREES}]")

    def check(self) -> None:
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
        if (given := self.screen_top) is None:
            return []
        texts = [word.removesuffix(".0") for word in listed(given)]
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
class TermOptions(Group):
    """Non-additive terms (a model that selects one is scored by gwsel score, and not by PLINK)"""

    dominance: bool = option(False, "also offer each variant's heterozygosity")
    interactions: int | None = option(
        None,
        "also offer all products of the first K variants that each fit's lasso selects",
        "K",
        within=f"[2, {MAX_INTERACTING}]",
    )

    def check_use(self, method: str, filter: str | None, l1_ratios: list[float]) -> None:
        is_lasso = method == "lasso" and filter != "pcs" and all(l1_ratios)
        if (self.dominance or self.interactions) and not is_lasso:
            raise InputError("--dominance and --interactions need the lasso or the elastic net as the method")
