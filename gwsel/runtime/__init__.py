"""What a run is given and how it spends it: options, cores, memory, the log and the saved state."""
