"""What a run may use, and one job's share of many traits."""

import re
from dataclasses import dataclass

from gwsel.errors import InputError
from gwsel.runtime.options.base import Group, option, require
from gwsel.runtime.options.types import FilePath, Scheduler


@dataclass(frozen=True)
class MachineOptions(Group):
    """Resources"""

    threads: int | None = option(None, "threads in all (default: the cores allotted)", "N", within="[1, inf)")
    memory: str | int | None = option(
        None,
        "memory budget in MiB, or with a unit such as 8G (default: nine tenths of the memory allotted)",
        "SIZE",
    )


@dataclass(frozen=True)
class ResourceOptions(MachineOptions):
    """Resources"""

    scheduler: Scheduler | None = option(
        None, "share the work with this Dask cluster: its address, or its scheduler file", "ADDRESS"
    )
    tls_ca_file: FilePath | None = option(None, "certificate authority of a tls:// cluster", "FILE")
    tls_cert: FilePath | None = option(None, "your certificate for that cluster", "FILE")
    tls_key: FilePath | None = option(None, "its private key, unless --tls-cert holds that too", "FILE")

    def check(self) -> None:
        if (self.tls_ca_file or self.tls_cert or self.tls_key) and not (
            self.scheduler and self.tls_ca_file and self.tls_cert
        ):
            raise InputError("a secured cluster needs all of --scheduler, --tls-ca-file and --tls-cert")


@dataclass(frozen=True)
class BatchOptions(Group):
    """Many traits"""

    batch: str = option("1/1", "fit only the K-th of N equal parts of the traits, as in a job array", "K/N")

    @property
    def numbers(self) -> tuple[int, int]:
        """K and N, or zeros."""
        match = re.fullmatch(r"(\d+)/(\d+)", self.batch)
        return (int(match[1]), int(match[2])) if match else (0, 0)

    def share(self, n_traits: int) -> list[int]:
        """The positions of this batch's traits."""
        part, parts = self.numbers
        require(
            1 <= part <= parts <= n_traits,
            "batch",
            self.batch,
            f"K/N with 1 ≤ K ≤ N ≤ {n_traits}, the traits",
        )
        return list(range((part - 1) * n_traits // parts, part * n_traits // parts))


@dataclass(frozen=True)
class CompileOptions:
    resources: MachineOptions
