"""The distribution of ability: group means, latent regression and plausible values."""
