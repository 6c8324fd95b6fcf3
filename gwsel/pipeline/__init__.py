"""Each task from its inputs to its result."""
