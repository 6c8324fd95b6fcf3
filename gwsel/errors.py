"""The errors that gwsel raises on purpose."""


class InputError(ValueError):
    """Bad input or usage. The message names the file, the line and the cause; the command exits 2."""


class ConvergenceError(RuntimeError):
    """A fit could not be brought within the optimality tolerance; the command exits 1."""
