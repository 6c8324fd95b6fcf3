"""The peers of features.py: how each is run, and what its time covers."""

import shlex
import shutil
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from bench import GROUP_SIZE, PANEL_SIZE, Bench
from contenders import ONE_BLAS_THREAD
from measure import Usage, measure
from prepare import ENVIRONMENTS, FOLDS, peer_program

FITS = FOLDS + 1
ONE_THREAD = ONE_BLAS_THREAD | {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}
# The driver whose conversion a driver reads, if that is not its own.
_CONVERTERS = {"models_driver.R": "bigstatsr_driver.R"}


@dataclass(frozen=True)
class Peer:
    """`command` is a line for the shell, or one of the ENVIRONMENTS (or `python`), a driver and its arguments.

    The time that is measured counts `times` times. If the peer runs on only `n_variants`, it is scaled up to all.
    `size` is the bytes that it holds for each genotype, and `needs` names further files of the Bench.
    """

    name: str
    command: str
    covers: str
    times: float = 1
    size: int = 0
    n_variants: int | None = None
    needs: str = ""

    def but(self, covers: str, times: float | None = None) -> "Peer":
        return replace(self, covers=covers, times=times or self.times)


def shown(number: float) -> str:
    return f"{number:.{2 if number < 1 else 1 if number < 100 else 0}f}"


@dataclass(frozen=True)
class Timing:
    """`seconds` is NaN if the peer gave no time, and a lower bound if it `was_stopped`."""

    peer: Peer
    seconds: float = np.nan
    was_stopped: bool = False
    note: str = ""

    def __str__(self) -> str:
        return self.note or "> " * self.was_stopped + shown(self.seconds)


@dataclass
class Race:
    """`limit` is in seconds, for the part of a peer's work that is measured, and `memory` is in bytes."""

    bench: Bench
    envs: Path
    limit: float
    memory: float
    _converted: set[tuple[str, Path]] = field(default_factory=set)
    _known: dict[tuple[str, str, bytes], tuple[Usage, float]] = field(default_factory=dict)

    def run(self, peers: tuple[Peer, ...], inputs: dict[str, str], lambdas: np.ndarray) -> list[Timing]:
        """The peers' times, the least first. Each is stopped once it has clearly lost to an earlier one."""
        timings: list[Timing] = []
        for peer in peers:
            best = min((each.seconds for each in timings if each.seconds >= 0), default=np.inf)
            timings.append(self._time(peer, inputs, lambdas, best))
        return sorted(timings, key=lambda each: np.nan_to_num(each.seconds, nan=np.inf))

    def _time(self, peer: Peer, inputs: dict[str, str], lambdas: np.ndarray, best: float) -> Timing:
        (n, p), (program, *arguments) = self.bench.bed.shape, shlex.split(peer.command)
        is_driver = program in (*ENVIRONMENTS, "python")
        if not (is_driver or shutil.which(program)):
            return Timing(peer, note="not installed")
        if (need := peer.size * n * p) > self.memory:
            return Timing(peer, note=f"needs about {need / 1e9:.0f} GB")
        self.bench.make([*arguments, peer.needs])
        times = peer.times * p / min(p, peer.n_variants or p)
        # The limit is on wall time, of which a busy machine gives a peer only a part.
        limit = min(self.limit, 0.5 + 3 * best / times)
        key = peer.command, inputs["pheno_name"], lambdas.tobytes()
        usage, had = self._known.get(key, (None, 0.0))
        if usage is None or (usage.timed_out and had < limit):
            line = peer.command.format(**inputs)
            command = self._driver(line, inputs, lambdas) if is_driver else ["sh", "-c", line]
            self._known[key] = (usage := measure(command, limit, ONE_THREAD, is_driver)), limit
        if usage.failure:
            print(peer.name, usage.failure, file=sys.stderr)
            return Timing(peer, note="failed")
        return Timing(peer, times * usage.cpu, usage.timed_out)

    def _driver(self, line: str, inputs: dict[str, str], lambdas: np.ndarray) -> list[object]:
        (environment, driver, step, *rest), here = line.split(), Path(__file__).resolve().parent
        program = sys.executable if environment == "python" else peer_program(environment, self.envs)
        if driver == "ldpred2_driver.R":
            return [program, here / driver, step, *rest]
        job, converter = self.bench.job(inputs), _CONVERTERS.get(driver, driver)
        np.savetxt(job.folder / "lambdas.txt", lambdas)
        shared = job.folder, job.cohort.trait.family, 1
        if (converter, job.folder) not in self._converted:
            self._converted.add((converter, job.folder))
            measure([program, here / converter, "convert", *shared], None, ONE_THREAD)
        quota = int(np.sqrt(len(job.cohort.variants) / 2))
        return [program, here / driver, step, *shared, *(quota if word == "quota" else word for word in rest)]


def lambdas_of(prefix: str) -> np.ndarray:
    """Those that a fit followed, the largest first. An adaptive lasso's are of its second stage."""
    path = Path(f"{prefix}.cv.tsv")
    return np.unique(pd.read_table(path).LAMBDA.dropna())[::-1] if path.exists() else np.zeros(0)


def _fold(name: str, command: str, what: str = "path", **more: int) -> Peer:
    return Peer(name, command, f"one fold's {what} × {FITS}", FITS, **more)


def _python(name: str, step: str, what: str = "path", size: int = 4, environment: str = "python") -> Peer:
    return _fold(name, f"{environment} models_driver.py {step}", what, size=size)


def _r(name: str, step: str, what: str = "path", size: int = 0) -> Peer:
    return _fold(name, f"r-models models_driver.R {step}", what, size=size)


def exact_paths(alpha: float = 1) -> tuple[Peer, Peer]:
    return _r("glmnet", f"glmnet {alpha}", size=16), _fold("adelie", f"adelie adelie_driver.py fold {alpha}")


def paths(alpha: float = 1) -> tuple[Peer, ...]:
    covers = "the 10 folds, each stopped early, with no full fit"
    return Peer("bigstatsr", f"r-models bigstatsr_driver.R fit {alpha}", covers), *exact_paths(alpha)


def lasso_alone(without: str, times: int = 1) -> tuple[Peer, ...]:
    """For a feature whose peers would run a lasso, and more."""
    return tuple(peer.but(f"{peer.covers}; {without}", peer.times * times) for peer in paths())


def subsets(method: str, count: int) -> Peer:
    return _r("leaps", f"{method} {count}", "search, without the filter,")


_PLINK = "--threads 1 --memory 4000 --bfile {bfile} --out PEER"
_TRAIT = "--pheno {pheno} --pheno-name {pheno_name}"
_BOLT = "bolt --bfile {bfile} --phenoFile {pheno} --phenoCol {pheno_name} --lmmInfOnly --statsFile PEER.bolt"
_GEMMA = "gemma -bfile PLAIN -outdir . -o PEER"
_LDPRED = f"r-models ldpred2_driver.R PANEL {PANEL_SIZE} %d window 0.95 GWAS.tsv"
_PRUNE = f"plink2 {_PLINK} --maf 0.01 --indep-pairwise 500kb 0.2 && plink2 {_PLINK} --extract PEER.prune.in"

HINGE = _python("scikit-learn", "hinge", "squared hinge at the last λ alone", size=28)
RIDGE = _python("scikit-learn", "ridge", size=8).but("RidgeCV once, by leave-one-out in place of folds", 1)
LOGISTIC_RIDGE = _python("scikit-learn", "logistic_ridge"), _r("glmnet", "glmnet 0", size=16)
MCP = _python("skglm", "mcp")
GROUPS = (
    _python("adelie, dense", f"dense_groups {GROUP_SIZE}", size=8, environment="adelie"),
    _python("adelie, sparse", f"sparse_groups {GROUP_SIZE}", size=2, environment="adelie"),
)
BAYES = Peer(
    "BGLR",
    "r-models models_driver.R bayes 3000",
    "one chain of 100 sweeps, scaled from 3,000 variants",
    n_variants=3000,
)
RELAXED = _r("glmnet", "relaxed", size=16)
PURSUIT = _python("scikit-learn", "pursuit 100", "orthogonal matching pursuit, which drops nothing,")
L0 = (
    _python("L0Learn", "swaps 100", "path with swaps", size=24, environment="l0learn"),
    _python("abess", "splicing 100", size=24, environment="l0learn"),
)
GLM = Peer(
    "plink2",
    f"plink2 {_PLINK} {_TRAIT} --covar {{covar}} --covar-variance-standardize --glm hide-covar",
    "the whole command, with no regions or sets",
)
MARGINAL = _r("bigstatsr", "marginal", "ranking alone"), GLM.but(f"one ranking alone × {FITS}", FITS)
F_SCORE = _python("scikit-learn", "f_score", "ranking alone")
INFORMATION = replace(
    _python("scikit-learn", "mutual_information 1000", "ranking alone, scaled from 1,000 variants,", size=0),
    n_variants=1000,
)
FOREST = _r("ranger", "forest 1000", "forest alone")
COMPONENTS = _r("bigsnpr", "components 10", "components alone")
HALVES = _r("glmnet", "half quota", size=8).but("one half-sample's path × 100, without the fit", 100)
MIXED = (
    Peer("BOLT-LMM", _BOLT, "the infinitesimal linear model, without covariates, regions or sets"),
    Peer(
        "GEMMA",
        f"{_GEMMA} -gk && {_GEMMA} -c PLAIN.covar -k PEER.cXX.txt -lmm 3",
        "kinship and score tests, with no chromosome left out, and no regions or sets",
    ),
)
SCORE = Peer(
    "plink2",
    f"plink2 {_PLINK} --score MODEL.weights.tsv header --read-freq FREQUENCIES.afreq",
    "the whole command, given the frequencies, with no matching by position and no percentiles",
)
PCA = tuple(
    Peer(
        f"plink2 {flag}",
        f"{_PRUNE} --pca 10 {flag}",
        "pruning and 10 components, with no search for relatives",
    )
    for flag in ("biallelic-var-wts", "approx biallelic-var-wts")
)
PAIRS = Peer(
    "plink 1.9",
    f"plink1.9 {_PLINK} {_TRAIT} --extract PAIRED --allow-no-sex --fast-epistasis",
    "--fast-epistasis, without covariates or exact tests",
)
CLUMP = Peer(
    "plink 1.9",
    f"plink1.9 {_PLINK} --clump SCAN.scan.tsv --clump-snp-field ID",
    "--clump of tests that are given",
)
SUSIE = Peer(
    "susieR", "r-models models_driver.R susie", "the sets alone, in the same regions", needs="REGIONS"
)
LASSOSUM = Peer("lassosum2", _LDPRED % 0, "LD and its grid, with no choice of a model, loci or sets")
LDPRED = Peer("LDpred2-auto", _LDPRED % 3, "LD and 3 of the 30 advised chains, with no loci or sets")
CIS = Peer(
    "QTLtools",
    "QTLtools cis --vcf GENES.vcf.gz --bed GENES.bed.gz --permute 1000 --out PEER.cis",
    "the tests alone, with no models or sets",
)
