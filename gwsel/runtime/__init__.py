"""What a run is given and how it spends it: cores, memory, threads and the log."""
