"""Likelihoods and penalties, the working-set solver and the sampler."""
