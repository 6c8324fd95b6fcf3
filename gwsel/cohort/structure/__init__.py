"""Population structure and relatedness, from the genotypes alone."""
