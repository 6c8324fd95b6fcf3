"""Batch jobs: their scripts, their submission, and workers on several nodes."""
