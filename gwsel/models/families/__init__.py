"""Loss functions. Each file holds the `Family` of its name, which is then a value of --family."""
