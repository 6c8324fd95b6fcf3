"""From selected variants to loci."""
