"""gwsel and each peer on a job, as rows of a table."""

import json
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from measure import Usage, measure
from prepare import Job, words

import gwsel

TIMED_GRID = "--l1-ratio 1 --scale-power 1 --n-lambda 40 --no-early-stop --lambda-min-ratio"
TIMED_JOB = f"{TIMED_GRID} 0.1"
CPUS = {
    "native": {},
    "avx2": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+popcnt,+bmi2"},
}
# The peers run one process a core.
ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1"}
DRIVERS = {"adelie": "adelie_driver.py", "bigstatsr": "bigstatsr_driver.R"}


@dataclass(frozen=True)
class Row:
    """`usage.wall` is the time that counts. `quality` is a CV loss, an R² or an AUC."""

    name: str
    usage: Usage
    quality: float = np.nan
    note: str = ""


@dataclass(frozen=True)
class Contest:
    job: Job
    programs: dict[str, str | Path]
    threads: int
    timeout: float | None

    def fits(self, cpus: list[str], ratio: float) -> list[Row]:
        """The timed job, with a grid that ends at this share of its largest λ."""
        rows, out = [], self.job.folder / "gwsel"
        for cpu in cpus:
            row = self._gwsel(
                "fit", cpu, *TIMED_GRID.split(), ratio, "--fold-file", self.job.folder / "folds.tsv"
            )
            summary = json.loads(Path(f"{out}.summary.json").read_text())
            phases = ", ".join(f"{phase} {seconds:.2f}" for phase, seconds in summary["seconds"].items())
            rows.append(replace(row, quality=summary["cv_loss"], note=f"seconds by phase: {phases}"))
        np.savetxt(self.job.folder / "lambdas.txt", gwsel.load(out).cv.LAMBDA)
        return rows + [self._peer(peer, "fit") for peer in DRIVERS if peer in self.programs]

    def scans(self, cpus: list[str]) -> list[Row]:
        folder, cohort = self.job.folder, self.job.cohort
        samples = folder / "samples.tsv"
        command: list[object] = [self.programs["plink2"], "--threads", self.threads]
        command += ["--bfile", folder / "cohort", "--extract", folder / "variants.txt"]
        command += ["--pheno", samples, "--pheno-name", "Y", "--out", folder / "plink"]
        command += ["--1"] if cohort.trait.family == "binomial" else []
        command += ["--glm", "hide-covar", "allow-no-covars"]
        if n_terms := cohort.covariates.shape[1]:
            terms = [f"Z{term}" for term in range(n_terms)]
            command += ["--covar", samples, "--covar-name", *terms, "--covar-variance-standardize"]
        return [
            *(self._gwsel("scan", cpu, "--test", "plain") for cpu in cpus),
            Row("plink2 --glm", measure(command, self.timeout)),
        ]

    def predictions(self) -> list[Row]:
        """Each with its defaults. The predictions include the covariates."""
        job, cohort = self.job, self.job.cohort
        row = self._gwsel("fit", "native", "--remove", job.folder / "held_out.tsv")
        model = gwsel.load(job.folder / "gwsel")
        site = ["CHROM", "POS", "ID", "EFFECT_ALLELE", "OTHER_ALLELE"]
        weights = model.weights.merge(cohort.variants.drop_duplicates(site).reset_index(), on=site)
        beta = np.bincount(weights["index"], weights.BETA, len(cohort.variants))
        fixed = model.fixed.set_index("TERM").BETA.reindex(cohort.covariates.columns, fill_value=0)
        eta = cohort.matrix.dot(beta[None])[0] + cohort.covariates.to_numpy() @ fixed.to_numpy()
        rows = [replace(row, quality=self._accuracy(eta[job.held_out]), note=f"{len(weights):,} variants")]
        if "bigstatsr" in self.programs:
            row, path = self._peer("bigstatsr", "predict"), job.folder / "predictions.txt"
            rows.append(replace(row, quality=self._accuracy(np.loadtxt(path))) if path.exists() else row)
        return rows

    def _accuracy(self, predicted: np.ndarray) -> float:
        """The squared correlation, or the AUC."""
        y = self.job.cohort.trait.values[self.job.held_out]
        if self.job.cohort.trait.family == "gaussian":
            return float(np.corrcoef(y, predicted)[0, 1] ** 2)
        return float((pd.Series(predicted).rank()[y == 1].mean() - (y.sum() + 1) / 2) / (1 - y).sum())

    def _gwsel(self, task: str, cpu: str, *flags: object) -> Row:
        """The whole command: the median of three runs, after one that compiles the kernels and caches the files."""
        command = [sys.executable, "-m", "gwsel", task, *words(self.job.inputs), *flags]
        command += ["--threads", self.threads, "--out", self.job.folder / "gwsel"]
        runs = [measure(command, None, CPUS[cpu]) for _ in range(4)]
        for failure in filter(None, (run.failure for run in runs)):
            sys.exit(f"gwsel {task} {failure}")
        usage = sorted(runs[1:], key=lambda run: run.wall)[1]
        return Row("gwsel" + ("" if cpu == "native" else f" ({cpu})"), usage)

    def _peer(self, peer: str, step: str) -> Row:
        """The wall time is that of the fit alone."""
        driver = [self.programs[peer], Path(__file__).with_name(DRIVERS[peer])]
        arguments = [self.job.folder, self.job.cohort.trait.family, self.threads]
        conversion = measure([*driver, "convert", *arguments], None, ONE_BLAS_THREAD)
        if conversion.failure:
            return Row(peer, conversion, note="in its conversion")
        usage = measure([*driver, step, *arguments], self.timeout, ONE_BLAS_THREAD)
        note = f"conversion before it: {conversion.wall:.1f} s, {conversion.peak / 1e9:.2f} GB"
        if usage.status:
            return Row(peer, usage, note=note)
        seconds, loss = map(float, usage.output.rpartition("RESULT")[2].split()[:2])
        return Row(peer, replace(usage, wall=seconds), loss, note)
