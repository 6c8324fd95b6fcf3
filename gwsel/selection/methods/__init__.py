"""The ways of selecting variants. Each `Method` that the options' registry lists is a value of --method."""
