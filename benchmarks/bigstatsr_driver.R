# bigstatsr on a job's folder: Rscript bigstatsr_driver.R convert|fit|predict FOLDER FAMILY THREADS [ALPHA]
# `fit` is the timed job. `predict` fits with the package's defaults and predicts the held-out samples.

suppressMessages(library(bigsnpr))
options(bigstatsr.check.parallel.blas = FALSE)

arguments <- commandArgs(trailingOnly = TRUE)
step <- arguments[1]
setwd(arguments[2])
gaussian <- arguments[3] == "gaussian"
threads <- as.integer(arguments[4])
alpha <- if (length(arguments) > 4) as.numeric(arguments[5]) else 1
samples <- read.delim("samples.tsv")
covariates <- as.matrix(samples[grep("^Z", names(samples))])
covariates_of <- function(rows) if (ncol(covariates)) covariates[rows, , drop = FALSE]

if (step == "convert") {
  variants <- scan("variants.txt", integer(), quiet = TRUE) + 1L
  saved <- snp_readBed2("cohort.bed", "bigstatsr", samples$IID, variants, ncores = threads)
  saveRDS(snp_fastImputeSimple(snp_attach(saved)$genotypes, "mean2", ncores = threads), "imputed.rds")
  quit()
}

genotypes <- readRDS("imputed.rds")
regress <- function(rows, ...) {
  solver <- if (gaussian) big_spLinReg else big_spLogReg
  solver(genotypes, samples$Y[rows], ind.train = rows, covar.train = covariates_of(rows),
         pf.covar = rep(0, ncol(covariates)), ncores = threads, warn = FALSE, ...)
}

set.seed(1)
cat("FITTING\n")
start <- Sys.time()
elapsed <- function() as.numeric(Sys.time() - start, units = "secs")

if (step == "fit") {
  lambdas <- scan("lambdas.txt", quiet = TRUE)
  model <- regress(seq_len(nrow(samples)), ind.sets = samples$FOLD, alphas = alpha,
                   nlambda = length(lambdas), lambda.min.ratio = min(lambdas) / max(lambdas))
  seconds <- elapsed()
  losses <- lapply(model[[1]], function(fold) fold$loss.val)
  shared <- seq_len(min(lengths(losses)))
  curve <- sapply(losses, function(loss) loss[shared]) %*% prop.table(table(samples$FOLD))
  # Its logistic loss is half of the deviance.
  cat("RESULT", seconds, format(min(curve) * (if (gaussian) 1 else 2), digits = 9), "\n")
} else {
  model <- regress(which(samples$HELD_OUT == 0))
  seconds <- elapsed()
  rows <- which(samples$HELD_OUT == 1)
  write(predict(model, genotypes, rows, covar.row = covariates_of(rows)), "predictions.txt", ncolumns = 1)
  cat("RESULT", seconds, "nan\n")
}
