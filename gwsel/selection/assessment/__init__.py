"""How well methods predict samples that had no part in any of their choices."""
