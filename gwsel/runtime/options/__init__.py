"""Every setting, declared once for both the command and the Python API. Imports nothing heavy."""
