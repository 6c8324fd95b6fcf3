"""The genotype matrix, and the products that solvers ask of it."""
