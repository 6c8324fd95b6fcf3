"""Draws from the posterior of all variants' effects, under a mixture prior that is learnt meanwhile."""
