"""Statistics of plain arrays: tails, corrections for many tests, and concordance."""
