"""The earlier home of `locked`."""

from gwsel.results.files import locked  # noqa: F401
