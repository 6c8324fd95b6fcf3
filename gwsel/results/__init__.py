"""What a task returns: in memory, in files and on a page."""
