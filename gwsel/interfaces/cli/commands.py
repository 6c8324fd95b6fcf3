"""The commands. Most are a function of `gwsel.interfaces.api`, with the few flags that are not among its options."""

import sys
from argparse import SUPPRESS
from collections.abc import Callable
from typing import Any, NamedTuple

from gwsel.errors import ConvergenceError, InputError
from gwsel.interfaces import api
from gwsel.interfaces.cli.demo import demo
from gwsel.runtime.options.base import parse_options, takes
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.resources import CompileOptions
from gwsel.runtime.options.submit import SubmitOptions

Flags = dict[str, dict[str, Any]]


def _raise_failures(result: Any) -> None:
    if failures := getattr(result, "failures", None):
        is_input = all(isinstance(each, InputError) for each in failures.values())
        error = InputError if is_input else ConvergenceError
        raise error(f"no result for {', '.join(failures)}; the lines above say why")


class Command(NamedTuple):
    """`function` is called with the flags and `verbose`, and `then` with its result.

    `flags` holds the arguments of argparse's `add_argument`, by keyword. The help opens with `example`, and then
    lists `flags`, the flags of the example and those in `common` before all others.
    """

    function: Callable[..., Any]
    flags: Flags
    example: str
    common: str = ""
    then: Callable[[Any], None] = _raise_failures

    @property
    def summary(self) -> str:
        return (self.function.__doc__ or "").partition("\n")[0]


def _flag(name: str, metavar: str, help: str, **argument: Any) -> Flags:
    return {name: {"metavar": metavar, "help": help, **argument}}


def _out(default: str = "gwsel") -> Flags:
    return _flag("out", "PREFIX", f"prefix of the files to write (default: {default})", default=default)


def _report(model: str, out: str | None, figures: str | None, locus: list[int] | None, verbose: bool) -> None:
    """Rebuild the page of a fit, or the overview of several traits, from the saved results."""
    from gwsel.pipeline.report import report

    report(model, model if out is None else out, figures, locus or [], verbose)


@takes(SubmitOptions, FitOptions)
def _submit(verbose: bool, **flags: Any) -> None:
    """Run a fit, a scan with --model, or with --cis many genes, as a batch job on Slurm, PBS, SGE or LSF."""
    from gwsel.interfaces.hpc.scripts import SYSTEMS
    from gwsel.interfaces.hpc.submit import prepare_submission

    job, script = prepare_submission(**flags)
    print(
        f"A job of {job.threads} thread(s), {job.mebibytes:,} MiB and {job.clock}; log: {job.out}.job-ID.log",
        file=sys.stderr,
    )
    print(script.removesuffix("\n") if flags.get("dry_run") else SYSTEMS[job.system].submit(script))


@takes(CompileOptions)
def _compile(verbose: bool, **flags: Any) -> None:
    """Compile all kernels for this CPU now, so that no later run has to."""
    from gwsel.kernels.ahead import compile_all
    from gwsel.runtime.run import running

    with running(verbose, parse_options(CompileOptions, flags)):
        print(f"The kernels for this CPU are in {compile_all()}")


_FIT = _flag("model", "PREFIX", "the --out of a fit", required=True)
_WEIGHTS = _flag(
    "model",
    "MODEL",
    "the --out of a fit, a table of weights, or a PGS Catalog scoring file; or several",
    nargs="+",
    required=True,
)
_ONTO = _flag(
    "onto",
    "FILE",
    "the other cohort's .bim, .pvar or genotypes, or a list of its IDs",
    nargs="+",
    required=True,
)
_SCORING_FILE = (
    _flag(
        "genome_build",
        "BUILD",
        "build of the fit's genotypes, such as GRCh38 (default: the fit's --genome-build)",
    )
    | _flag("out", "FILE", "file to write; gzipped if it ends in .gz", required=True)
    | _flag("name", "NAME", "name of the score (default: that of the file)")
    | _flag("trait", "TEXT", "the trait in words (default: the name of its column)")
)
_SUMSTATS = _flag("scan", "PREFIX", "the --out of a scan", required=True) | _flag(
    "out", "FILE", "file to write, which ends in .tsv or .tsv.gz", required=True
)
_PAGE = _flag("out", "PREFIX", "prefix of the files to write (default: the model's prefix)")
_SECOND = _flag("out", "PREFIX", "prefix of the files to write, other than the model's", required=True)
_FIGURES = _flag(
    "figures",
    "FORMAT",
    "also save each figure as PREFIX.NAME.FORMAT: svg, pdf or png",
    choices=("svg", "pdf", "png"),
) | _flag("locus", "N", "with --figures, save the regional plots of these loci too", type=int, nargs="+")
_KEPT = _flag("out", "PREFIX", "keep the cohort and the results under this prefix (default: keep none)")
_SCANNED = _flag(
    "model",
    "PREFIX",
    "scan with the backgrounds of the fits that had these --out",
    nargs="+",
    default=SUPPRESS,
)

_TRAIT = "--bfile cohort --pheno traits.tsv --pheno-name height --covar covariates.tsv"

COMMANDS = {
    "fit": Command(api.fit, _out(), f"{_TRAIT} --out height", "--keep --maf --method --genes"),
    "reselect": Command(
        api.reselect, _FIT | _SECOND, "--model height --select 1se --out small", "--fdr --genes"
    ),
    "assess": Command(api.assess, _out(), f"{_TRAIT} --compare lasso bayes --out height"),
    "scan": Command(api.scan, _out(), f"{_TRAIT} --out height", "--keep --maf --test --model --genes"),
    "cis": Command(
        api.cis,
        _out(),
        "--vcf genotypes.vcf.gz --pheno expression.bed.gz --covar covariates.txt --out tissue",
        "--genes --window --method",
    ),
    "epistasis": Command(api.epistasis, _out(), f"{_TRAIT} --focus leads.txt --out pairs"),
    "pca": Command(api.pca, _out(), "--bfile cohort --pcs 10 --out ancestry"),
    "score": Command(api.score, _WEIGHTS | _out(), "--model height --bfile other --out other", "--pheno"),
    "transfer": Command(
        api.transfer, _FIT | _ONTO | _out("transferred"), "--model height --onto other.bim --out moved"
    ),
    "export": Command(
        api.export, _FIT | _SCORING_FILE, "--model height --genome-build GRCh38 --out pgs.txt.gz"
    ),
    "sumstats": Command(api.sumstats, _SUMSTATS, "--scan height --genome-build GRCh38 --out height.tsv.gz"),
    "report": Command(_report, _FIT | _PAGE | _FIGURES, "--model height --figures pdf"),
    "diagnose": Command(api.diagnose, _out(), f"{_TRAIT} --out height"),
    "plan": Command(api.plan, _out(), f"{_TRAIT} --memory 16G", "--method", print),
    "submit": Command(
        _submit,
        _SCANNED | _out(),
        f"{_TRAIT} --threads 16 --out height",
        "--queue --walltime --dry-run",
    ),
    "simulate": Command(
        api.simulate, _out("simulated"), "--samples 5000 --variants 20000 --causal 20 --out cohort"
    ),
    "demo": Command(demo, _KEPT, "--out gwsel-demo"),
    "compile": Command(_compile, {}, "--threads 4"),
}
