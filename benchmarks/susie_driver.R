# susieR on one region that finemapping.py wrote: Rscript susie_driver.R FOLDER samples|statistics N P
# Writes FOLDER/pip (each variant's probability), FOLDER/sets (SET VARIANT, from 0) and FOLDER/seconds (CPU).
suppressMessages(library(susieR))
arguments <- commandArgs(TRUE)
n <- as.integer(arguments[3])
p <- as.integer(arguments[4])
path <- function(name) file.path(arguments[1], name)
numbers <- function(name, count) readBin(path(name), "double", count)

if (arguments[2] == "samples") {
  x <- matrix(numbers("x", n * p), n, p)
  y <- numbers("y", n)
  used <- system.time(fit <- susie(x, y, L = 10, coverage = 0.95, min_abs_corr = 0.5))
} else {
  gram <- matrix(numbers("gram", p * p), p, p)
  products <- numbers("products", p + 1)
  used <- system.time(
    fit <- susie_suff_stat(gram, products[1:p], products[p + 1], n, L = 10, coverage = 0.95, min_abs_corr = 0.5)
  )
}
sets <- fit$sets$cs
members <- data.frame(SET = rep(seq_along(sets), lengths(sets)), VARIANT = as.integer(unlist(sets)) - 1)
write.table(members, path("sets"), sep = "\t", row.names = FALSE, quote = FALSE)
writeLines(format(fit$pip, digits = 9), path("pip"))
writeLines(format(used[[1]] + used[[2]]), path("seconds"))
