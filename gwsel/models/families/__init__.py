"""Loss functions. Each `Family` that the options' registry lists is a value of --family."""
