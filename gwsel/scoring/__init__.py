"""Applying a model to another cohort: matching its variants, summing its weights, and judging the scores."""
