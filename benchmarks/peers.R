# Times one peer on one matrix: Rscript peers.R PEER SCORES.csv REPEATS
# Prints the package's version, the minimum duration in seconds, and the estimates, one per line.
# Each peer keeps its default precision. Loading the package and the data is not timed.
center_values <- function(values) values - mean(values)

peers <- list(
  "TAM tam.jml" = function(scores) {
    center_values(TAM::tam.jml(scores, bias = FALSE, verbose = FALSE)$xsi)
  },
  "TAM tam.jml, RSM" = function(scores) {
    design_matrix <- TAM::designMatrices(modeltype = "RSM", resp = scores)$A
    center_values(TAM::tam.jml(scores, A = design_matrix, bias = FALSE, verbose = FALSE)$xsi[seq_len(ncol(scores))])
  },
  "TAM tam.mml" = function(scores) {
    center_values(TAM::tam.mml(scores, verbose = FALSE)$xsi$xsi)
  },
  "TAM tam.mml, RSM" = function(scores) {
    center_values(TAM::tam.mml(scores, irtmodel = "RSM", verbose = FALSE)$xsi$xsi[seq_len(ncol(scores))])
  },
  "TAM tam.mml.mfr" = function(scores) {
    fit <- TAM::tam.mml.mfr(
      scores[, -(1:2)], facets = data.frame(rater = sprintf("%03d", scores[, 2])), pid = scores[, 1],
      formulaA = ~ item + rater + step, verbose = FALSE
    )
    center_values(fit$xsi.facets$xsi[fit$xsi.facets$facet == "item"])
  },
  "sirt rasch.jml" = function(scores) {
    center_values(sirt::rasch.jml(scores, progress = FALSE)$item$itemdiff)
  },
  "psychotools raschmodel" = function(scores) {
    center_values(c(0, coef(psychotools::raschmodel(scores))))
  },
  "psychotools pcmodel" = function(scores) {
    center_values(as.numeric(psychotools::itempar(psychotools::pcmodel(scores), vcov = FALSE)))
  }
)

arguments <- commandArgs(trailingOnly = TRUE)
run_peer <- peers[[arguments[1]]]
package <- sub(" .*", "", arguments[1])
invisible(suppressMessages(loadNamespace(package)))
scores <- as.matrix(read.csv(arguments[2], header = FALSE, na.strings = "nan"))

min_seconds <- Inf
sink(nullfile())
for (repetition in seq_len(as.integer(arguments[3]))) {
  gc()
  start <- Sys.time()
  estimates <- run_peer(scores)
  min_seconds <- min(min_seconds, as.numeric(Sys.time() - start, units = "secs"))
  if (min_seconds > 5) break
}
sink()
cat(format(packageVersion(package)), min_seconds, estimates, sep = "\n")
