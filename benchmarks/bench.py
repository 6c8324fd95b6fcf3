"""What features.py makes in its folder for gwsel and the peers to read. Each is made when a row first needs it."""

import subprocess
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import open_bed
from make_sumstats import write_panel
from prepare import Job, make_job, survival_inputs

import gwsel

GROUP_SIZE, N_PAIRED, N_GENES, PANEL_SIZE = 10, 5000, 50, 2000


class Bench:
    """A word in capitals among a row's flags names the files that the property of that name makes."""

    def __init__(self, cohort: str, trait: str) -> None:
        self.cohort, self.bed = cohort, open_bed(f"{cohort}.bed", num_threads=1)
        self.inputs = {"bfile": cohort, "pheno": f"{cohort}.pheno", "pheno_name": trait}
        self.inputs["covar"] = f"{cohort}.covar"
        self._jobs: dict[str, Job] = {}

    def make(self, words: Iterable[object]) -> None:
        for word in words:
            if (name := str(word).partition(".")[0]).isupper() and hasattr(Bench, name.lower()):
                getattr(self, name.lower())

    def job(self, inputs: dict[str, str]) -> Job:
        """The drivers' folder for a trait."""
        if (trait := inputs["pheno_name"]) not in self._jobs:
            (folder := Path(f"job-{trait}").resolve()).mkdir()
            self._jobs[trait] = make_job(inputs, folder, seed=1, held_out_share=0)
        return self._jobs[trait]

    @cached_property
    def model(self) -> gwsel.FitResult:
        return gwsel.fit(**self.inputs, out="MODEL", threads=1)

    @cached_property
    def scan(self) -> gwsel.ScanResult:
        return gwsel.scan(**self.inputs, test="plain", no_fine_mapping=True, out="SCAN", threads=1)

    @cached_property
    def gwas(self) -> None:
        gwsel.sumstats(self.scan, "GWAS.tsv", genome_build="GRCh38")

    @cached_property
    def panel(self) -> None:
        write_panel(self.bed, np.arange(self.bed.iid_count)[:PANEL_SIZE], "PANEL")

    @cached_property
    def survival(self) -> None:
        Path("SURVIVAL").symlink_to(survival_inputs(self.inputs, Path.cwd(), seed=1)["pheno"])

    @cached_property
    def groups(self) -> None:
        table = pd.DataFrame({"ID": self.bed.sid, "GROUP": np.arange(self.bed.sid_count) // GROUP_SIZE})
        table.to_csv("GROUPS", sep="\t", index=False)

    @cached_property
    def half(self) -> None:
        np.savetxt("HALF", self.bed.sid[::2], "%s")

    @cached_property
    def paired(self) -> None:
        np.savetxt("PAIRED", self.bed.sid[:: -(-self.bed.sid_count // N_PAIRED)], "%s")

    @cached_property
    def frequencies(self) -> None:
        self._run("plink2", "--bfile", self.cohort, "--freq", "--out", "FREQUENCIES")

    @cached_property
    def plain(self) -> None:
        """For GEMMA: the cohort with the trait in its .fam, and the covariates without names."""
        job = self.job(self.inputs)
        for suffix in ("bed", "bim"):
            Path(f"PLAIN.{suffix}").symlink_to(f"{self.cohort}.{suffix}")
        table = pd.read_table(job.folder / "samples.tsv").set_index("IID")
        table = table.reindex(range(1, self.bed.iid_count + 1))
        fam = pd.read_table(job.folder / "cohort.fam", header=None)
        fam[5] = table.Y.to_numpy()
        covariates = table.filter(regex="^Z").assign(one=1)
        for suffix, content in {"fam": fam, "covar": covariates}.items():
            content.to_csv(f"PLAIN.{suffix}", sep="\t", header=False, index=False, na_rep="NA")

    @cached_property
    def genes(self) -> None:
        """The first chromosome as a VCF, and genes on it, of which every other one has a causal variant."""
        rng, chromosome = np.random.default_rng(1), self.bed.chromosome[0]
        export = ["--chr", chromosome, "--export", "vcf-4.2", "bgz", "id-paste=iid", "--out", "GENES"]
        self._run("plink2", "--bfile", self.cohort, *export)
        places = np.sort(rng.choice(np.flatnonzero(self.bed.chromosome == chromosome), N_GENES))
        effects = 0.35 * (np.arange(N_GENES) % 2) * np.nan_to_num(self.bed.read(np.s_[:, places]))
        values = pd.DataFrame((effects + rng.normal(size=effects.shape)).T, columns=self.bed.iid)
        ends, names = self.bed.bp_position[places], [f"G{gene}" for gene in range(N_GENES)]
        table = {
            "#chr": chromosome,
            "start": ends - 1,
            "end": ends,
            "pid": names,
            "gid": names,
            "strand": "+",
        }
        pd.DataFrame(table).join(values.round(3)).to_csv("GENES.bed", sep="\t", index=False)
        self._run("bgzip", "GENES.bed")
        self._run("tabix", "-p", "bed", "GENES.bed.gz")
        self._run("tabix", "-p", "vcf", "GENES.vcf.gz")

    @cached_property
    def regions(self) -> None:
        """For susieR: the first and last column of each locus that the model has fine-mapped."""
        job, pips = self.job(self.inputs), pd.read_table("MODEL.pip.tsv")
        columns = pd.Series(1 + pd.Index(job.cohort.variants.ID).get_indexer(pips.ID))
        np.savetxt(job.folder / "regions.txt", columns.groupby(pips.LOCUS).agg(["min", "max"]), "%d")

    @staticmethod
    def _run(*command: str) -> None:
        subprocess.run(command, check=True, capture_output=True)
