"""One function a task. The command is a thin layer on these."""
