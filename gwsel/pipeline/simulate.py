"""`gwsel.simulate`: PLINK files of a cohort whose truth is known."""

import logging
import os
import shutil

import pandas as pd

from gwsel.cohort.simulation import Tables, bed_bytes, simulate_cohort, simulation_bytes
from gwsel.errors import InputError
from gwsel.results.files import Prefix, path_of, reserved, write_files
from gwsel.results.simulation import Simulation
from gwsel.runtime.budget import FEW_KERNELS, Need, Shape, divide
from gwsel.runtime.ledger import writing_in
from gwsel.runtime.options.simulate import SimulateOptions
from gwsel.runtime.run import running

log = logging.getLogger(__name__)

_INPUT_SUFFIXES = ("bed", "bim", "fam", "pheno", "covar")


def simulate(options: SimulateOptions, out: Prefix, verbose: bool) -> Simulation:
    n, p = options.population.samples, options.population.variants
    bed = path_of(out, "bed")
    draft = bed.with_name(f".{bed.name}.part")
    with running(verbose, options), reserved(out):
        _check_destination(out, bed_bytes(n, p))
        divide(Shape(n, p), Need(simulation_bytes(n, p), program=FEW_KERNELS))
        log.info("Simulating %s samples and %s variants", f"{n:,}", f"{p:,}")
        try:
            with writing_in(bed.parent), draft.open("wb") as file:
                tables = simulate_cohort(file, options)
            write_files(out, _contents(tables))
            draft.replace(bed)
        finally:
            draft.unlink(missing_ok=True)
        log.info("Wrote %s with .bim, .fam, .pheno (quant, case), .covar, .truth.tsv and .samples.tsv", bed)
    return Simulation(os.fspath(out), tables.truth, tables.samples)


def _check_destination(out: Prefix, size: int) -> None:
    if not _is_simulated(out):
        for path in filter(os.path.lexists, (path_of(out, suffix) for suffix in _INPUT_SUFFIXES)):
            raise InputError(f"{path} exists and is not from gwsel simulate; choose another --out")
    folder = path_of(out, "bed").parent
    if size > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"the .bed would take {size / 1e9:,.1f} GB, and {folder} has {free / 1e9:,.1f} GB free"
        )


def _is_simulated(prefix: Prefix) -> bool:
    return all(path_of(prefix, suffix).exists() for suffix in ("truth.tsv", "samples.tsv"))


def _contents(tables: Tables) -> dict[str, pd.DataFrame | str]:
    def headless(table: pd.DataFrame) -> str:
        return table.to_csv(sep="\t", header=False, index=False, lineterminator="\n")

    samples, ids = tables.samples, ["FID", "IID"]
    bim = tables.variants.assign(CM=0)[["CHROM", "ID", "CM", "POS", "EFFECT_ALLELE", "OTHER_ALLELE"]]
    return {
        "bim": headless(bim),
        "fam": headless(samples[ids].assign(FATHER=0, MOTHER=0, SEX=samples.sex, PHENO=-9)),
        "pheno": samples[[*ids, "quant", "case"]],
        "covar": samples[[*ids, "age", "sex"]],
        "truth.tsv": tables.truth,
        "samples.tsv": samples[[*ids, "POPULATION", "GENETIC"]],
    }
