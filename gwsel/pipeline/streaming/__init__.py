"""`scan --model`: any number of variants are tested against the backgrounds of fits, as they are read."""
