"""The scan of pairs of variants: a screen in integers, then an exact test of what passes it."""
