# LDpred2-auto as its authors advise, on one core: Rscript ldpred2_driver.R PANEL N CHAINS window|blocks SHRINK SUMSTATS...
# `window` is 3 Mb. `blocks` gives it the true 1 Mb blocks of make_human.py, which is its best case. SHRINK may list several, as 0.95,0.6.
# N stands in where a table has none. Writes SUMSTATS.PANEL-SUFFIX.SHRINK.ldpred2, and prints CPU seconds. The advice is 30 chains.
# With 0 chains it runs lassosum2 on its default grid in place of LDpred2, and writes nothing.
a <- commandArgs(TRUE); panel <- a[1]; chains <- as.integer(a[3])
suppressMessages(library(bigsnpr)); options(bigstatsr.check.parallel.blas = FALSE)
cpu <- function() sum(proc.time()[1:2]); start <- cpu(); cat("FITTING\n")
bed <- bed(paste0(panel, ".bed"))
map <- setNames(bed$map[c(1, 2, 4, 5, 6)], c("chr", "rsid", "pos", "a1", "a0"))
frequency <- bed_MAF(bed)$af
usable <- which(pmin(frequency, 1 - frequency) > 1 / sqrt(nrow(bed)) / 5)
place <- if (a[4] == "blocks") (map$pos - 1) %/% 1e6 * 1e7 else map$pos
blocks <- lapply(split(usable, map$chr[usable]), function(j) bed_cor(bed, ind.col = j, size = 3000, infos.pos = place[j]))
corr <- as_SFBM(blocks[[1]], tempfile(), compact = TRUE)
for (block in blocks[-1]) corr$add_columns(block, nrow(corr))
scores <- unlist(lapply(blocks, function(block) Matrix::colSums(block^2))); rm(blocks)
cat("ld_seconds", round(cpu() - start, 1), "ld_GB", round(file.size(corr$sbk) / 1e9, 2), "\n")
for (path in a[-(1:5)]) for (shrink in as.numeric(strsplit(a[5], ",")[[1]])) {
  start <- cpu(); s <- bigreadr::fread2(path)
  s <- data.frame(chr = s$chromosome, pos = s$base_pair_location, a1 = s$effect_allele, a0 = s$other_allele, beta = s$beta,
                  beta_se = s$standard_error, n_eff = if (is.null(s[["n"]])) as.numeric(a[2]) else s[["n"]])
  s <- suppressMessages(snp_match(s, map[usable, ], strand_flip = FALSE))
  f <- frequency[usable][s$`_NUM_ID_`]; in_panel <- sqrt(2 * f * (1 - f))
  implied <- 1 / sqrt(s$n_eff * s$beta_se^2 + s$beta^2); implied <- implied / quantile(implied, 0.99) * sqrt(0.5)
  s <- s[!(implied < 0.7 * in_panel | implied > in_panel + 0.1 | implied < 0.1 | in_panel < 0.05) & s$n_eff > 0.7 * max(s$n_eff), ]
  if (!chains) { snp_lassosum2(corr, s, ind.corr = s$`_NUM_ID_`); next }
  h2 <- snp_ldsc(scores[s$`_NUM_ID_`], length(usable), (s$beta / s$beta_se)^2, s$n_eff, blocks = NULL)[["h2"]]
  runs <- snp_ldpred2_auto(corr, s, h2_init = max(h2, 0.01), vec_p_init = seq_log(1e-4, 0.2, chains), ind.corr = s$`_NUM_ID_`,
                           allow_jump_sign = FALSE, shrink_corr = shrink)
  spread <- sapply(runs, function(run) diff(range(run$corr_est)))
  kept <- which(spread > 0.95 * quantile(spread, 0.95, na.rm = TRUE))
  weights <- if (length(kept)) rowMeans(sapply(runs[kept], function(run) run$beta_est)) else 0
  write.table(data.frame(ID = s$rsid, A1 = s$a1, BETA = weights), paste0(path, ".", sub(".*[.]", "", panel), ".", shrink, ".ldpred2"), quote = FALSE, row.names = FALSE)
  cat(basename(path), shrink, "variants", nrow(s), "kept_chains", length(kept), "h2", round(mean(sapply(runs[kept], function(run) run$h2_est)), 3), "seconds", round(cpu() - start, 1), "\n")
}
