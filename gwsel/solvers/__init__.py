"""Families, the working-set solver and the path loop."""
