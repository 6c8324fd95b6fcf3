"""Linkage disequilibrium: the order of the variants, and every routine that correlates them."""
