"""Folds, cross-validation and marginal tests."""
