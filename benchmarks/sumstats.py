"""`gwsel fit --sumstats` on the tables and panels that `make_sumstats.py COHORT TRAIT PREFIX` writes.

sumstats.py tables COHORT TRAIT PREFIX [FLAG ...]   scores, loci, sets and CPU time, for each table and panel
sumstats.py large COHORT TRAIT PREFIX [FLAG ...]    the same for a GWAS of 500,000, if all causal variants are typed
sumstats.py both COHORT TRAIT PREFIX                3,000 samples as the cohort, and the others as the GWAS
sumstats.py minority COHORT TRAIT PREFIX            the smaller population as the cohort, and the larger as the GWAS
sumstats.py scale PREFIX COPIES SIZE [FLAG ...]     time and memory, with the genome laid end to end so many times
sumstats.py halves TABLE PANEL                      real statistics, with a panel and with each half of it
"""

import json
import sys
from itertools import product
from pathlib import Path

import make_human
import numpy as np
import pandas as pd
from bed_reader import open_bed
from judge import blocks, judge
from make_sumstats import table, write_panel
from measure import measure

import gwsel

LARGE, OWN = 500_000, 3_000


def run(out: str, *flags: object) -> str:
    used = measure([sys.executable, "-m", "gwsel", "fit", "--threads", 1, "--out", out, *flags])
    if used.failure:
        sys.exit(used.failure)
    heritability = json.loads(Path(f"{out}.summary.json").read_text()).get("heritability", np.nan)
    return f"{used.user + used.system:.1f} CPU s, {used.peak >> 20} MiB, heritability {heritability:.3f}"


def tables(cohort: str, trait: str, prefix: str, *flags: str, kinds: str = "clean meta bare") -> None:
    for kind, size in product(kinds.split(), (2000, 500)):
        out = f"{prefix}.{kind}{size}"
        cost = run(out, "--sumstats", f"{prefix}.{kind}.tsv", "--ld", f"{prefix}.ref{size}", *flags)
        files = {"accuracy": "weights", "loci": "loci", "sets": "credible"}
        figures = [judge(task, cohort, trait, f"{out}.{name}.tsv") for task, name in files.items()]
        print(kind, size, cost, *figures, sep=" | ", flush=True)


def large(cohort: str, trait: str, prefix: str, *flags: str) -> None:
    """The study has the LD of the training samples, within each block, and none between blocks."""
    bed, rng = open_bed(f"{cohort}.bed"), np.random.default_rng(1)
    truth = pd.read_table(f"{cohort}.truth").query("TRAIT == @trait").set_index("ID").BETA
    effects, found = truth.reindex(bed.sid, fill_value=0).to_numpy(np.float32), []
    training = np.flatnonzero(pd.read_table(f"{cohort}.pheno")[trait].notna())
    starts = np.flatnonzero(np.diff(blocks(bed.chromosome, bed.bp_position))) + 1
    for block in np.split(np.arange(bed.sid_count), starts):
        x = bed.read(np.s_[training, block])
        x -= (means := x.mean(axis=0))
        y = x @ effects[block] + rng.standard_normal(len(x), np.float32) * (len(x) / LARGE) ** 0.5
        variances = x.var(axis=0).clip(1e-9)
        found.append([y @ x / len(x) / variances, (LARGE * variances) ** -0.5, means / 2])
    drawn = table(rng, bed, *np.hstack(found), np.full(bed.sid_count, LARGE), np.zeros(bed.sid_count, bool))
    drawn.to_csv(f"{prefix}.large.tsv", sep="\t", index=False, float_format="%.6g")
    tables(cohort, trait, prefix, *flags, kinds="large")


def borrowing(cohort: str, trait: str, prefix: str, is_own: np.ndarray, is_judged: np.ndarray) -> None:
    """The GWAS has the samples that are not the cohort's own, and its panel the first 2,000 of them."""
    traits = pd.read_table(f"{cohort}.pheno", dtype={"FID": str, "IID": str}).set_index(["FID", "IID"])[trait]
    given = {"covar": f"{cohort}.covar", "no_fine_mapping": True, "threads": 1}
    gwsel.scan(cohort, traits.mask(is_own), test="plain", **given).save(f"{prefix}.rest")
    write_panel(open_bed(f"{cohort}.bed"), np.flatnonzero(traits.notna() & ~is_own)[:2000], f"{prefix}.rest")
    gwas, own = {"sumstats": f"{prefix}.rest.scan.tsv", "ld": f"{prefix}.rest"}, traits.where(is_own)
    features = pd.read_table(gwas["sumstats"], usecols=["ID", "P"])
    cases = {
        "the GWAS": gwas | {"threads": 1},
        "the cohort": (given := given | {"genotypes": cohort, "pheno": own}),
        "the cohort with features": given | {"variant_features": features},
        "both": given | gwas,
    }
    genetic, held_out = pd.read_table(f"{cohort}.genetic")[trait], traits.isna().to_numpy() & is_judged
    for name, inputs in cases.items():
        scores = gwsel.fit(**inputs, method="bayes").predict(cohort, threads=1).to_numpy()
        print(f"{name}: {np.corrcoef(scores[held_out], genetic[held_out])[0, 1] ** 2:.4f}", flush=True)


def both(cohort: str, trait: str, prefix: str) -> None:
    places = np.arange(open_bed(f"{cohort}.bed").iid_count)
    borrowing(cohort, trait, prefix, places < OWN, places >= 0)


def minority(cohort: str, trait: str, prefix: str) -> None:
    is_minor = make_human.pedigree(open_bed(f"{cohort}.bed").iid_count, confounded=True)[0]
    borrowing(cohort, trait, prefix, is_minor, is_minor)


def scale(prefix: str, copies: str, size: str, *flags: str) -> None:
    """Effects shrink and N grows with the copies, so that the trait keeps its variance."""
    out, panel, count = f"{prefix}.x{copies}", f"{prefix}.ref{size}", int(copies)
    bim, gwas = pd.read_table(f"{panel}.bim", header=None), pd.read_table(f"{prefix}.clean.tsv")
    gwas[["beta", "standard_error"]] /= count**0.5
    gwas["n"] *= count
    rows, length = Path(f"{panel}.bed").read_bytes(), 1 + bim[3].max()
    Path(f"{out}.fam").write_bytes(Path(f"{panel}.fam").read_bytes())
    with Path(f"{out}.bed").open("wb") as bed, Path(f"{out}.bim").open("w") as variants:
        bed.write(rows[:3])
        width = (len(rows) - 3) // len(bim)
        for (_, own), copy in product(bim.groupby(0), range(count)):
            bed.write(rows[3 + width * own.index[0] : 3 + width * (own.index[-1] + 1)])
            moved = own.copy()
            moved[1], moved[3] = own[1] + f"_{copy}", own[3] + copy * length
            moved.to_csv(variants, sep="\t", header=False, index=False)
    with Path(f"{out}.tsv").open("w") as file:
        for copy in range(count):
            places, ids = gwas.base_pair_location + copy * length, gwas.variant_id + f"_{copy}"
            moved = gwas.assign(base_pair_location=places, variant_id=ids)
            moved.to_csv(file, sep="\t", header=not copy, index=False, float_format="%.6g")
    print(f"{count * len(bim):,} variants:", run(out, "--sumstats", f"{out}.tsv", "--ld", out, *flags))


def halves(statistics: str, panel: str) -> None:
    samples, scores = gwsel.read_genotypes(panel).samples[["FID", "IID"]], []
    for kept in (samples, samples[::2], samples[1::2]):
        fit = gwsel.fit(sumstats=statistics, ld=panel, keep=kept, method="bayes")
        scores.append(fit.predict(panel))
        print(
            f"{len(kept)} samples: heritability {fit.summary['heritability']:.4f}, {len(fit.loci)} loci,",
            f"{fit.credible.SET.nunique()} sets, {fit.summary['agreement']['n_suspects']} suspects",
        )
    print(f"the halves' scores correlate by {scores[1].corr(scores[2]):.3f}")


if __name__ == "__main__":
    tasks = {each.__name__: each for each in (tables, large, both, minority, scale, halves)}
    tasks[sys.argv[1]](*sys.argv[2:])
