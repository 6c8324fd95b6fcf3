"""Resources for use inside a task."""

from collections.abc import Callable, Iterable

from gwsel.runtime.resources import Item, Resources, Value


class Serial(Resources):
    """Runs a pass on the calling thread, so that many small ones can go side by side."""

    @classmethod
    def within(cls, resources: Resources) -> "Serial":
        return cls(1, resources.memory // resources.threads)

    def map(self, function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
        return [function(item) for item in items]
