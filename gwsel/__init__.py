"""Genome-wide variable selection."""

__version__ = "0.1.0"
