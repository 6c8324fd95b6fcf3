# Peers in R on a job's folder that bigstatsr_driver.R has converted:
#   Rscript models_driver.R STEP FOLDER FAMILY THREADS [NUMBER]
# Each STEP prepares its input, and then times one call. Unless it says otherwise, that is on one fold's samples,
# with the covariates fitted once, before the variants.

suppressMessages(library(bigsnpr))
options(bigstatsr.check.parallel.blas = FALSE)

arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[2])
family <- arguments[3]
number <- as.numeric(arguments[5])
samples <- read.delim("samples.tsv")
genotypes <- readRDS("imputed.rds")
covariates <- as.matrix(samples[grep("^Z", names(samples))])
residual <- lm.fit(cbind(1, covariates), samples$Y)$residuals
fold <- which(samples$FOLD != 1)
set.seed(1)

timed <- function(call) {
  cat("FITTING\n")
  force(call)
  cat("RESULT\n")
}

strongest <- function(count) {
  tests <- big_univLinReg(genotypes, residual[fold], ind.train = fold)
  genotypes[fold, head(order(-abs(tests$score)), count)]
}

path <- function(rows, ...) {
  loadNamespace("glmnet")
  x <- genotypes[rows, ]
  y <- switch(family, gaussian = residual, binomial = samples$Y, cox = survival::Surv(samples$Y, samples$EVENT))[rows]
  timed(do.call(glmnet::glmnet, list(quote(x), quote(y), family = family, ...)))
}
lambdas <- function() scan("lambdas.txt", quiet = TRUE)

invisible(switch(arguments[1],
  # NUMBER is α.
  glmnet = path(fold, alpha = number, lambda = lambdas()),
  relaxed = path(fold, lambda = lambdas(), relax = TRUE),
  # Half of the samples, until NUMBER variants are selected.
  half = path(seq(1, nrow(samples), 2), dfmax = number),
  marginal = timed(big_univLinReg(genotypes, samples$Y[fold], ind.train = fold, covar.train = covariates[fold, ])),
  forest = {
    loadNamespace("ranger")
    x <- strongest(number)
    colnames(x) <- seq_len(ncol(x))
    timed(ranger::ranger(x = x, y = residual[fold], num.trees = 100, min.bucket = 10, importance = "impurity",
                         num.threads = 1, write.forest = FALSE, oob.error = FALSE))
  },
  backward = ,
  exhaustive = {
    loadNamespace("leaps")
    x <- strongest(number)
    timed(leaps::regsubsets(x, residual[fold], nvmax = number, method = arguments[1], really.big = TRUE))
  },
  components = timed(bed_randomSVD(bed("cohort.bed"), ind.row = samples$IID[fold], k = number,
                                   ind.col = scan("variants.txt", integer(), quiet = TRUE) + 1L)),
  # All samples, and 100 sweeps over the first NUMBER variants.
  bayes = {
    loadNamespace("BGLR")
    terms <- list(list(X = genotypes[, seq_len(min(number, ncol(genotypes)))], model = "BayesC"))
    timed(BGLR::BGLR(residual, ETA = terms, nIter = 100, burnIn = 50, verbose = FALSE))
  },
  # All samples, and each region of regions.txt, whose lines hold its first and last column.
  susie = {
    loadNamespace("susieR")
    regions <- read.table("regions.txt")
    timed(Map(function(first, last) susieR::susie(genotypes[, first:last, drop = FALSE], residual), regions$V1, regions$V2))
  }
))
