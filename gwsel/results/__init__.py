"""What a task returns, in memory and on disk."""
