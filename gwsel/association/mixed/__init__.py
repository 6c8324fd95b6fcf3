"""Fitting the background of the mixed test: scores of the other chromosomes, ancestry and relatedness."""
