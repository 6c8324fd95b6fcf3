"""From confident loci to inclusion probabilities and credible sets."""
