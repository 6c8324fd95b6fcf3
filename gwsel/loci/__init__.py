"""Loci and credible sets, from the tests of variants and their LD."""
