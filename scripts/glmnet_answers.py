"""Write a small simulated cohort, and glmnet's answers for it, for the tests. Needs Rscript with glmnet.

The tests compare gwsel with these files, so they need neither R nor any outside data.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from bed_reader import open_bed

import gwsel

FOLDER = Path(__file__).parents[1] / "tests" / "interfaces" / "api" / "glmnet"
# glmnet rescales the penalty factors to sum to the number of columns, which `scale` undoes.
PROGRAM = """
x <- as.matrix(read.table("x.txt")); samples <- read.delim("samples.tsv"); p <- ncol(x)
x <- cbind(x, samples$age, samples$sex); scale <- p / ncol(x)
answer <- function(name, y, family, alpha, largest) {
    lambda <- largest * 0.1^seq(0, 1, length.out = 10)
    fit <- glmnet::cv.glmnet(x, y, family = family, alpha = alpha, lambda = lambda * scale, foldid = samples$FOLD,
                             penalty.factor = c(rep(1, p), 0, 0), control = list(thresh = 1e-13))
    write.table(data.frame(MODEL = name, LAMBDA = lambda, CV_LOSS = fit$cvm, CV_SE = fit$cvsd), "cv.tsv",
                sep = "\\t", quote = FALSE, row.names = FALSE, append = TRUE, col.names = FALSE)
    as.vector(x[, 1:p] %*% fit$glmnet.fit$beta[1:p, which.min(fit$cvm)])
}
scores <- data.frame(lasso = answer("lasso", samples$quant, "gaussian", 1, 0.4),
                     net = answer("net", samples$quant, "gaussian", 0.5, 0.8),
                     logistic = answer("logistic", samples$case - 1, "binomial", 1, 0.15))
write.table(signif(scores, 7), "scores.tsv", sep = "\\t", quote = FALSE, row.names = FALSE)
cat("glmnet", format(packageVersion("glmnet")), "\\n")
"""


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        cohort = gwsel.simulate(work / "g", samples=240, variants=400, causal=8, prevalence=0.4, seed=11)
        samples = cohort.samples[["FID", "IID", "age", "sex", "quant", "case"]].round(6)
        samples.assign(FOLD=1 + samples.index % 5).to_csv(work / "samples.tsv", sep="\t", index=False)
        copies = open_bed(work / "g.bed").read(dtype=float)
        copies = np.where(np.isnan(copies), np.nanmean(copies, axis=0), copies)
        np.savetxt(work / "x.txt", copies[:, copies.std(axis=0) > 0])
        (work / "cv.tsv").write_text("MODEL\tLAMBDA\tCV_LOSS\tCV_SE\n")
        subprocess.run(
            [sys.argv[1] if sys.argv[1:] else "Rscript", "-"], input=PROGRAM, text=True, cwd=work, check=True
        )
        for file in ("g.bed", "g.bim", "g.fam", "samples.tsv", "cv.tsv", "scores.tsv"):
            (FOLDER / file).write_bytes((work / file).read_bytes())


if __name__ == "__main__":
    main()
