"""The ways of selecting variants, one a file."""
