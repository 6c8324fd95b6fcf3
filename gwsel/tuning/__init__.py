"""Cross-validation: folds, curves, checkpoints and the choice of a model."""
