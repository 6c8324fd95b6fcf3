"""The ways in: Python, the command and batch jobs."""
