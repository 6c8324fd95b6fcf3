"""The peers' environments, the workloads, and one trait's job in the plain form that every peer reads."""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from gwsel.cohort.load import open_study
from gwsel.cohort.model import Cohort
from gwsel.runtime.options.base import flag, parse_options
from gwsel.runtime.options.scan import ScanOptions

WORKLOADS = {
    "tiny": "--samples 1000 --variants 3000 --causal 20",
    "S": "--samples 5000 --variants 50000 --causal 200",
    "M": "--samples 20000 --variants 100000 --causal 1000",
    "L": "--samples 100000 --variants 200000 --causal 3000",
    "sparse": "--samples 20000 --variants 100000 --causal 100 --h2 0.25",
}
FOLDS = 10
# The packages from conda-forge, and those from PyPI. adelie needs NumPy 1, and L0Learn has no wheels after Python 3.10.
ENVIRONMENTS = {
    "adelie": ("python=3.11", "adelie==1.1.52 bed-reader pandas"),
    "l0learn": ("python=3.10", "l0learn abess numpy<2 bed-reader pandas"),
    "r": ("r-bigstatsr=1.6.2 r-bigsnpr", ""),
    "r-models": ("r-bigstatsr=1.6.2 r-bigsnpr r-bglr r-glmnet r-leaps r-ranger r-susier", ""),
}


def _program(name: str) -> str:
    return shutil.which(name) or sys.exit(f"{name} is needed, and is not on the PATH")


def _install(folder: Path, *commands: list[object]) -> None:
    print(f"Setting up {folder}", flush=True)
    try:
        for command in commands:
            subprocess.run(list(map(str, command)), check=True)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def peer_program(peer: str, envs: Path) -> str | Path:
    """What runs a peer or one of the ENVIRONMENTS, installed under `envs` if it is not there."""
    if peer == "plink2":
        return _program("plink2")
    name = "r" if peer == "bigstatsr" else peer
    folder, (conda, pip) = envs / name, ENVIRONMENTS[name]
    if not folder.exists():
        create = [_program("micromamba"), "create", "-y", "-p", folder, "-c", "conda-forge", *conda.split()]
        add = [[_program("uv"), "pip", "install", "-p", folder / "bin/python", *pip.split()]] if pip else []
        _install(folder, create, *add)
    return folder / ("bin/python" if pip else "bin/Rscript")


def make_workload(workload: str, seed: int, generator: Path | None, work: Path) -> Path:
    """`workload` is a name in WORKLOADS, or else the generator's own flags. An earlier copy is used again."""
    flags = [*shlex.split(WORKLOADS.get(workload, workload)), "--seed", str(seed)]
    name = "-".join([generator.stem if generator else "simulate", *(flag.lstrip("-") for flag in flags)])
    prefix, done = work / name / "cohort", work / name / "complete"
    if not done.exists():
        prefix.parent.mkdir(exist_ok=True)
        command = [str(generator)] if generator else ["-m", "gwsel", "simulate", "--out"]
        subprocess.run([sys.executable, *command, str(prefix), *flags], check=True)
        done.touch()
    return prefix


@dataclass(frozen=True)
class Job:
    """gwsel's `inputs` as keywords, the `cohort` that it makes of them, and the peers' `folder`.

    The folder has cohort.bed, .bim and .fam, with samples numbered from 1 and variants from 0;
    variants.txt, the analysed ones; and samples.tsv: FID IID FOLD HELD_OUT Y, any EVENT, and the covariates' terms.
    """

    inputs: dict[str, str]
    cohort: Cohort
    folder: Path
    held_out: np.ndarray


def words(options: Mapping[str, object]) -> list[str]:
    """Python's keywords as the command's flags."""
    return [
        word
        for name, value in options.items()
        for word in ([flag(name)] if value is True else [flag(name), str(value)])
    ]


def survival_inputs(inputs: dict[str, str], folder: Path, seed: int) -> dict[str, str]:
    """The columns time and event of PREFIX.survival. Without that file, hazards that rise with the trait."""
    path = Path(f"{inputs['bfile']}.survival")
    if not path.exists():
        table, rng = pd.read_csv(inputs["pheno"], sep=r"\s+", dtype=str), np.random.default_rng(seed)
        quant, path = table[inputs.get("pheno_name", "quant")].astype(float), folder / "survival.tsv"
        onset, end = rng.exponential(np.exp(1.5 * (quant.mean() - quant))), rng.uniform(0.1, 1, len(table))
        table = table[["FID", "IID"]].assign(time=np.minimum(onset, end), event=(onset < end).astype(int))
        table.to_csv(path, sep="\t", index=False)
    return inputs | {"pheno": str(path), "pheno_name": "time", "event_name": "event"}


def make_job(inputs: dict[str, str], folder: Path, seed: int, held_out_share: float) -> Job:
    options = parse_options(ScanOptions, inputs)
    study = open_study(None, options.genotypes, options.trait, options.subsets)
    cohort = study.cohort()
    rows = cohort.source_samples
    held_out = np.random.default_rng(seed).permutation(len(rows)) < held_out_share * len(rows)
    (folder / "cohort.bed").symlink_to(Path(f"{inputs['bfile']}.bed").resolve())
    variants, samples = range(len(study.source.variants)), range(1, len(study.source.samples) + 1)
    (folder / "cohort.bim").write_text("".join(f"1\t{j}\t0\t{j + 1}\tA\tC\n" for j in variants))
    (folder / "cohort.fam").write_text("".join(f"{i}\t{i}\t0\t0\t0\t-9\n" for i in samples))
    np.savetxt(folder / "variants.txt", cohort.source_variants, "%d")
    table = pd.DataFrame({"FID": rows + 1, "IID": rows + 1, "FOLD": rows % FOLDS + 1})
    table = table.assign(HELD_OUT=held_out.astype(int), Y=cohort.trait.values)
    if cohort.trait.event is not None:
        table["EVENT"] = cohort.trait.event
    terms = pd.DataFrame(cohort.covariates.to_numpy()).add_prefix("Z")
    for name, content in {
        "samples.tsv": pd.concat([table, terms], axis=1),
        "folds.tsv": cohort.samples.assign(FOLD=table.FOLD),
        "held_out.tsv": cohort.samples[held_out],
    }.items():
        content.to_csv(folder / name, sep="\t", index=False)
    return Job(inputs, cohort, folder, held_out)
