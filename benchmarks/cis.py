"""`gwsel cis` beside its peers on Debian's qtltools-example, and on large simulated studies.

    cis.py tests FOLDER              beside `QTLtools cis --permute 1000`, and with the samples' labels shuffled
    cis.py models FOLDER             beside glmnet, on every tenth gene, with a quarter of the people held out
    cis.py scale FOLDER PEOPLE GENES [JOBS]
                                     time and peak memory of a simulated study, or of one of its jobs, under 4G

The first two need /usr/share/doc/qtltools/examples/examples.tar.xz unpacked in FOLDER. RSCRIPT names an R with glmnet.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from measure import measure
from scipy.stats import kstest

import gwsel
from gwsel.pipeline import genes as per_gene
from gwsel.stats import benjamini_hochberg

FILES = {"vcf": "genotypes.chr22.vcf.gz", "pheno": "genes.50percent.chr22.bed.gz"}
FILES |= {"covar": "genes.covariates.pc50.txt.gz"}


def example() -> tuple[pd.DataFrame, pd.DataFrame]:
    return pd.read_table(FILES["pheno"]), pd.read_table(FILES["covar"], sep=" ", index_col=0).T


def tests() -> None:
    if not Path("qtltools.txt").exists():
        files = ["--vcf", FILES["vcf"], "--bed", FILES["pheno"], "--cov", FILES["covar"]]
        used = measure(["QTLtools", "cis", *files, "--permute", 1000, "--seed", 1, "--out", "qtltools.txt"])
        print(f"QTLtools: {used.user + used.system:.0f} CPU s")
    theirs = pd.read_table("qtltools.txt", sep=" ", header=None, index_col=0).iloc[:, -1]
    ours = gwsel.cis(**FILES).genes.set_index("GENE").loc[theirs.index]
    counts = (ours.Q_VALUE <= 0.05).sum(), (benjamini_hochberg(theirs.to_numpy(), len(theirs)) <= 0.05).sum()
    print("found by gwsel and by QTLtools:", *counts, "r:", ours.NEG_LOG10_P.corr(-np.log10(theirs)).round(4))
    bed, covariates = example()
    names = dict(zip(covariates.index, np.random.default_rng(11).permutation(covariates.index), strict=True))
    bed.rename(columns=names).to_csv("shuffled.bed", sep="\t", index=False)
    null = gwsel.cis(FILES["vcf"], "shuffled.bed", covar=covariates.rename(names)).genes
    print(
        f"shuffled: {(null.P < 0.05).mean():.3f} below 0.05, uniform with P = {kstest(null.P, 'uniform')[1]:.2f},"
    )
    print(f"  {(null.Q_VALUE <= 0.05).sum()} found, {null.N_SETS.sum()} sets, mean R² {null.R2.mean():.4f}")


def models() -> None:
    """Both predict what the covariates, as fitted to the others, leave of the held-out people's traits."""
    (bed, covariates), genotypes, curves = example(), gwsel.read_genotypes(FILES["vcf"]), []
    bed, ids, x = bed[::10], genotypes.samples.IID, np.asarray(genotypes.array, float)
    seen, z = np.arange(len(ids)) % 4 > 0, np.c_[np.ones(len(ids)), covariates.loc[ids]]
    folds, search = pd.Series(np.arange(seen.sum()) % 10 + 1, ids[seen].to_numpy()), per_gene.search

    def noting(task):  # type: ignore[no-untyped-def]
        choice = search(task)
        lambdas = [step.lam for step in choice.curve.steps]
        curves.append((task.cohort.trait.name, task.cohort.variants.ID, lambdas, choice.curve.losses()[0]))
        return choice

    per_gene.search = noting
    ours = gwsel.cis(**FILES, pheno_name=list(bed.gene), keep=list(ids[seen]), fold_file=folds, threads=1)
    places, rows = pd.Index(genotypes.variants.ID), []
    for gene, variants, lambdas, losses in curves:
        y, own = bed.set_index("gene").loc[gene, ids].to_numpy(float), x[:, places.get_indexer(variants)]
        np.c_[folds, y[seen], z[seen, 1:], own[seen]].T.tofile("gene.bin")
        driver = [os.environ.get("RSCRIPT", "Rscript"), Path(__file__).with_name("cis_driver.R")]
        subprocess.run([*driver, *map(str, [seen.sum(), z.shape[1] - 1, *lambdas])], check=True)
        theirs, beta = np.split(np.fromfile("glmnet.bin"), [len(lambdas)])
        weights = ours.weights[gene == ours.weights.GENE].set_index("ID").BETA.reindex(variants, fill_value=0)
        left = y[:, None] - own @ np.c_[np.zeros(len(beta)), weights, beta]
        errors = ((left - z @ np.linalg.lstsq(z[seen], left[seen])[0])[~seen] ** 2).mean(axis=0)
        rows.append([np.abs(losses / theirs - 1).max(), *(1 - errors[1:] / errors[0])])
        print(gene, *rows[-1], flush=True)
    table = pd.DataFrame(rows, columns=["CV curves differ by", "held-out R² of gwsel", "of glmnet"])
    print(table.describe().to_string(), f"\nmean R2 of OUT.genes.tsv: {ours.genes.R2.mean():.4f}")


def scale(n_people: int, n_genes: int, n_jobs: int = 1) -> None:
    """Windows have 4,000 variants, as in the example. Half of the genes have one to three causal variants."""
    rng, n_variants = np.random.default_rng(1), min(4000 + 150 * n_genes, 4_000_000_000 // n_people // 10)
    cohort = f"cohort{n_people}x{n_variants}"
    if not Path(f"{cohort}.bed").exists():
        gwsel.simulate(cohort, samples=n_people, variants=n_variants, causal=1)
    bim = pd.read_table(f"{cohort}.bim", sep=r"\s+", header=None)
    bim[0], bim[3] = 1, 500 * (1 + bim.index)
    bim.to_csv(f"{cohort}.bim", sep="\t", header=False, index=False)
    from bed_reader import open_bed

    with open_bed(f"{cohort}.bed") as bed, Path("traits.bed").open("w") as file:
        z, samples = rng.normal(size=(n_people, 20)), "\t".join(bed.iid)
        pd.DataFrame(z.T, columns=bed.iid).add_prefix("factor", axis=0).to_csv("covariates.txt", sep="\t")
        file.write(f"#chr\tstart\tend\tgene\t{samples}\n")
        for gene, place in enumerate(np.sort(rng.integers(200, n_variants - 200, n_genes))):
            x = np.nan_to_num(bed.read(np.s_[:, place + rng.integers(-200, 200, rng.integers(1, 4))]))
            y = (
                x @ rng.normal(0, 0.35 * (gene % 2), x.shape[1])
                + z @ rng.normal(0, 0.2, 20)
                + rng.normal(size=n_people)
            )
            file.write(
                f"1\t{500 * place}\t{500 * place + 1}\tG{gene}" + ("\t%.3f" * n_people) % tuple(y) + "\n"
            )
    flags = f"--bfile {cohort} --pheno traits.bed --covar covariates.txt --memory 4G --batch 1/{n_jobs}"
    used = measure([sys.executable, "-m", "gwsel", "cis", *flags.split(), "--threads", 1, "--out", "scale"])
    print(used.failure or used.output.splitlines()[-2])
    print(f"{n_genes} genes: {used.user + used.system:.1f} CPU s, and {used.peak >> 20} MiB at the peak")


if __name__ == "__main__":
    os.chdir(sys.argv[2])
    {"tests": tests, "models": models, "scale": scale}[sys.argv[1]](*map(int, sys.argv[3:]))
