"""The steps that surround any method: filtering, non-additive terms, the refit and stability selection."""
