"""Choosing a model: folds, methods, filters, stability, assessment and diagnostics."""
