# susie_rss on each 1 Mb block of make_human.py that has a hit at 5e-8: Rscript susie_rss_driver.R PANEL N SUMSTATS...
# Writes SUMSTATS.susie, for judge.py sets, and prints CPU seconds.
a <- commandArgs(TRUE); suppressMessages({library(bigsnpr); library(susieR)})
bed <- bed(paste0(a[1], ".bed")); block <- bed$map$chromosome * 1e4 + (bed$map$physical.pos - 1) %/% 1e6
for (path in a[-(1:2)]) {
  start <- sum(proc.time()[1:2]); s <- bigreadr::fread2(path); s$j <- match(s$variant_id, bed$map$marker.ID); sets <- list()
  s$z <- s$beta / s$standard_error * ifelse(s$effect_allele == bed$map$allele1[s$j], 1, -1)
  for (b in unique(block[s$j[s$p_value < 5e-8]])) {
    rows <- s[block[s$j] == b, ]; X <- bed[, rows$j] + 0; varies <- apply(X, 2, sd) > 0; rows <- rows[varies, ]
    R <- crossprod(scale(X[, varies])) / (nrow(X) - 1)
    fit <- try(suppressMessages(suppressWarnings(susie_rss(rows$z, R, n = as.numeric(a[2]), L = 10))), silent = TRUE)
    if (!inherits(fit, "try-error")) for (set in fit$sets$cs) sets[[length(sets) + 1]] <- data.frame(SET = length(sets) + 1, ID = rows$variant_id[set], PIP = fit$pip[set])
  }
  write.table(do.call(rbind, sets), paste0(path, ".susie"), quote = FALSE, row.names = FALSE)
  cat(basename(path), "seconds", round(sum(proc.time()[1:2]) - start), "\n")
}
