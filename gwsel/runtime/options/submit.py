"""What `submit` takes beside the flags of `fit`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gwsel.runtime.options.base import Group, option, require

SYSTEMS = ("slurm", "pbs", "sge", "lsf")


def parse_walltime(text: str, name: str) -> int:
    """In seconds. A bare number and 1:30 are refused, since the batch systems differ on what they mean."""
    seconds = 0
    if found := re.fullmatch(r"(\d+(?:\.\d+)?)([smhd])", text):
        seconds = int(float(found[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86400}[found[2]])
    elif found := re.fullmatch(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)", text):
        days, hours, minutes, seconds = map(int, found.groups("0"))
        seconds += ((24 * days + hours) * 60 + minutes) * 60
    require(seconds > 0, name, text, "a time such as 90m, 12h, 2d or 1:30:00")
    return seconds


@dataclass(frozen=True)
class QueueOptions(Group):
    """Batch job (--threads and --memory size it)"""

    system: str | None = option(None, "the batch system (default: the one installed)", choices=SYSTEMS)
    queue: str | None = option(None, "queue or partition", "NAME")
    account: str | None = option(None, "account or project to charge", "NAME")
    walltime: str | None = option(
        None, "time limit, as 90m, 12h, 2d or H:MM:SS (default: from a fit's plan; else a day)", "TIME"
    )
    requeues: int = option(10, "on Slurm, how often a job goes on after its walltime", "N", within="[0, inf)")
    array: int = option(
        1, "divide the traits or genes, or a scan's chromosomes, among N jobs", "N", within="[1, inf)"
    )
    directive: Sequence[str] = option(
        (), "one more directive, as in --directive=--qos=long", "TEXT", action="append"
    )
    setup: Sequence[str] = option(
        (), "a shell line to run first, such as 'module load python'", "LINE", action="append"
    )
    dry_run: bool = option(False, "print the script, and submit nothing")

    def check(self) -> None:
        # Each system parses quotes in a directive in its own way, so names hold nothing that needs them.
        for name in ("queue", "account"):
            value = getattr(self, name)
            is_plain = value is None or bool(re.fullmatch(r"[\w@][\w.,@:+/-]*", value))
            require(is_plain, name, value, "a name of letters, digits and any of _.,@:+/-")
        for text in self.directive:
            require(
                text.startswith("-") and text.isprintable(), "directive", text, "one line that starts with -"
            )


@dataclass(frozen=True)
class WorkerOptions(Group):
    """Workers on several nodes"""

    workers: int = option(0, "run the passes in N further jobs", "N", within="[0, inf)")
    worker_threads: int | None = option(
        None, "threads of each (default: as --threads)", "N", within="[1, inf)"
    )
    worker_memory: str | None = option(
        None,
        "memory of each (default: enough for all the genotypes, or above 64G for its share of them)",
        "SIZE",
    )
    worker_walltime: str | None = option(
        None, "time after which each is replaced (default: as --walltime)", "TIME"
    )
    interface: str | None = option(
        None, "network interface, such as ib0 (default: that of the node's name)", "NAME"
    )

    def check(self) -> None:
        if self.worker_threads or self.worker_memory or self.worker_walltime or self.interface:
            require(self.workers > 0, "workers", self.workers, "at least 1 for the other flags of workers")


@dataclass(frozen=True)
class GeneJobOptions(Group):
    """Genes and proteins"""

    cis: bool = option(False, "run gwsel cis, with its flags")
    window: int | None = option(None, "as in gwsel cis", "BP")


@dataclass(frozen=True)
class SubmitOptions:
    queue: QueueOptions
    workers: WorkerOptions
    genes: GeneJobOptions
