# glmnet on the gene in gene.bin, whose columns are the fold, the trait, the covariates and the variants:
#   Rscript cis_driver.R SAMPLES COVARIATES LAMBDA...
# glmnet.bin gets the CV loss of gwsel's model at each LAMBDA, and then the weights of cv.glmnet as PrediXcan runs it.
suppressMessages(library(glmnet))
given <- as.numeric(commandArgs(TRUE))
data <- matrix(readBin("gene.bin", "double", file.size("gene.bin") / 8), given[1])
folds <- data[, 1]
y <- data[, 2]
z <- cbind(1, data[, 2 + seq_len(given[2])])
x <- data[, -seq_len(2 + given[2])]
lambdas <- given[-(1:2)]

# Unpenalised covariates are projected out, on which glmnet converges far better. The scales stay those before that.
spread <- function(values) sqrt(colMeans(scale(as.matrix(values), scale = FALSE)^2))
errors <- matrix(0, length(y), length(lambdas))
for (fold in unique(folds)) {
  seen <- folds != fold
  both <- cbind(y, sweep(x, 2, spread(x[seen, ]), "/"))
  left <- both - z %*% qr.coef(qr(z[seen, ]), both[seen, ])
  ridge <- spread(left[seen, 1]) / spread(y[seen])
  fit <- glmnet(left[seen, -1], left[seen, 1], alpha = 1 / (1 + ridge), lambda = lambdas * (1 + ridge) / 2,
                standardize = FALSE, control = list(thresh = 1e-11, maxit = 1e7))
  errors[!seen, ] <- left[!seen, 1] - predict(fit, left[!seen, -1])
}
usual <- cv.glmnet(x, lm.fit(z, y)$residuals, alpha = 0.5, foldid = folds)
writeBin(c(colMeans(errors^2), as.numeric(coef(usual, s = "lambda.min"))[-1]), "glmnet.bin")
