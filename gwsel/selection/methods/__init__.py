"""The ways of selecting variants. Each file holds the `Method` of its name, which is then a value of --method."""
