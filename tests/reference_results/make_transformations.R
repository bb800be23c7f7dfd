# Writes transformations.json: psychotools' conditional log-likelihoods of the synthetic transformations.csv.
data <- read.csv("transformations.csv")
items <- data[paste0("Q", 1:6)]
compute_log_likelihood <- function(scores) {
  as.numeric(logLik(psychotools::pcmodel(as.matrix(scores), reltol = 1e-14, maxit = 5000, hessian = FALSE)))
}
rescored <- transform(items, Q2 = c(0, 1, 1, 2)[Q2 + 1])
summed <- with(items, cbind(Q1 + Q2, Q3, Q4 + Q5, Q6))
# pcmodel does not converge on split items, so that case is dichotomized for raschmodel.
binary <- (items >= 2) * 1
split <- cbind(binary[, -3], ifelse(data$Group == "A", binary[, 3], NA), ifelse(data$Group == "B", binary[, 3], NA))
colnames(split) <- seq_len(ncol(split))
split_fit <- psychotools::raschmodel(split, reltol = 1e-14, maxit = 5000, hessian = FALSE)
cat(
  sprintf(
    '{"rescore": %.8f, "testlets": %.8f, "split": %.8f}\n',
    compute_log_likelihood(rescored), compute_log_likelihood(summed), as.numeric(logLik(split_fit))
  ),
  file = "transformations.json"
)
