"""What each method can serve."""

import math

from gwsel.errors import InputError
from gwsel.options.fit import FitOptions
from gwsel.options.model import CRITERIA, UNPENALISED

MOST_VARIANTS = {"ols": 5000, "backward": 1000, "best-subset": 2000}
MOST_SUBSETS = 10**8
_REFIT_PAIR_BYTES = 64
# Those whose loss is a sum over samples and a likelihood.
REFIT_FAMILIES = ("gaussian", "binomial")


def check_method(options: FitOptions, family: str) -> None:
    method, rule, ratios = options.method.method, options.tuning.select, options.penalty.l1_ratios
    families = ("gaussian",) if method == "best-subset" else REFIT_FAMILIES
    if (method in UNPENALISED or options.method.refit) and family not in families:
        asked = f"--method {method}" if method in UNPENALISED else "--refit"
        advice = "; use --method l0" if family == "binomial" else ""
        raise InputError(f"{asked} needs a {' or '.join(families)} trait, not a {family} one{advice}")
    if rule in CRITERIA and method not in UNPENALISED:
        raise InputError(
            f"--select {rule} chooses a size, so it needs one of --method {', '.join(UNPENALISED)}"
        )
    if 0 in ratios and method in ("relaxed", "adaptive"):
        raise InputError(f"--method {method} needs a lasso to start from, so --l1-ratio must be above 0")
    if options.method.ridge_solver == "direct" and family != "gaussian":
        raise InputError(f"--ridge-solver direct needs a gaussian trait, not a {family} one")


def check_flags(options: FitOptions) -> None:
    """Refuse what the method would ignore."""
    own, ratios = options.method, options.penalty.l1_ratios
    has_components = options.filters.filter == "pcs"
    has_penalty = own.method not in UNPENALISED and not has_components
    ignored = {
        "--l1-ratio": not has_penalty and ratios != [1],
        "--scale-power": not has_penalty and options.penalty.scale_power != 1,
        "a grid of λ": not has_penalty and not options.grid.is_default,
        "--max-size": own.max_size is not None and (own.method not in UNPENALISED or own.method == "ols"),
        "--adaptive-power": own.adaptive_power != 1 and own.method != "adaptive",
    }
    for name, is_ignored in ignored.items():
        if is_ignored:
            asked = "--filter pcs" if has_components else f"--method {own.method}"
            raise InputError(f"{asked} has no use for {name}")
    if own.ridge_solver != "auto" and 0 not in ratios:
        raise InputError("--ridge-solver needs --l1-ratio 0")


def check_size(method: str, n_variants: int, freedom: int) -> None:
    """`freedom` is the number of samples in the smallest fit, less its fixed effects."""
    most = MOST_VARIANTS.get(method, n_variants)
    is_short = method in ("ols", "backward") and freedom <= most
    most = max(freedom - 1, 0) if is_short else most
    if n_variants > most:
        raise InputError(
            f"--method {method} takes at most {most:,} variants{' with so few samples' if is_short else ''}, "
            f"not {n_variants:,}; choose some with --extract or --screen-top"
        )


def largest_refit(freedom: int, spare: int) -> int:
    """The most variants in a table of coefficients, with `spare` bytes."""
    return min(MOST_VARIANTS["ols"], freedom - 1, math.isqrt(spare // _REFIT_PAIR_BYTES))


def largest_subset(n_variants: int) -> int:
    """The largest size up to which all subsets can be tried."""
    total = 0
    for size in range(1, n_variants + 1):
        total += math.comb(n_variants, size)
        if total > MOST_SUBSETS:
            return size - 1
    return n_variants
