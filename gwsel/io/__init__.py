"""Readers: one module a genotype format, and the tables of samples, traits and variants."""
