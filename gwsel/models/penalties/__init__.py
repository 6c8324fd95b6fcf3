"""Penalties. Each file holds the `Penalty` of its name, which is then a value of --penalty."""
