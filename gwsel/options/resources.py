"""What a run may use."""

from dataclasses import dataclass

from gwsel.options.base import option, require


@dataclass(frozen=True)
class ResourceOptions:
    """Resources"""

    threads: int | None = option(None, "threads in all (default: the cores allotted)", type=int, metavar="N")
    memory: str | int | None = option(
        None, "memory budget in MiB, or with a unit such as 8G (default: the memory allotted)", metavar="SIZE"
    )

    def __post_init__(self) -> None:
        require(self.threads is None or self.threads >= 1, "threads", self.threads, "at least 1")
