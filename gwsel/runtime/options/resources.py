"""What a run may use."""

from dataclasses import dataclass

from gwsel.errors import InputError
from gwsel.runtime.options.base import option, require
from gwsel.runtime.options.types import FilePath, Scheduler


@dataclass(frozen=True)
class MachineOptions:
    """Resources"""

    threads: int | None = option(None, "threads in all (default: the cores allotted)", type=int, metavar="N")
    memory: str | int | None = option(
        None,
        "memory budget in MiB, or with a unit such as 8G (default: nine tenths of the memory allotted)",
        metavar="SIZE",
    )

    def __post_init__(self) -> None:
        require(self.threads is None or self.threads >= 1, "threads", self.threads, "at least 1")


@dataclass(frozen=True)
class ResourceOptions(MachineOptions):
    """Resources"""

    scheduler: Scheduler | None = option(
        None, "run the passes on this Dask cluster: its address, or its scheduler file", metavar="ADDRESS"
    )
    tls_ca_file: FilePath | None = option(None, "certificate authority of a tls:// cluster", metavar="FILE")
    tls_cert: FilePath | None = option(None, "your certificate for that cluster", metavar="FILE")
    tls_key: FilePath | None = option(
        None, "its private key, unless --tls-cert holds that too", metavar="FILE"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.tls_ca_file or self.tls_cert or self.tls_key) and not (
            self.scheduler and self.tls_ca_file and self.tls_cert
        ):
            raise InputError("a secured cluster needs all of --scheduler, --tls-ca-file and --tls-cert")
