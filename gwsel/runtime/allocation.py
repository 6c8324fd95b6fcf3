"""The cores and memory that this process may use: the least of what the machine, its cgroups, its limits
and a batch scheduler grant.
"""

import ctypes
import math
import os
import re
import resource
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

MIB = 1 << 20
# The libraries, and each thread's stack and heap, reserve addresses that they never fill: 450 MiB for a fit on
# two threads.
IDLE_ADDRESSES, IDLE_ADDRESSES_A_THREAD = 512 * MIB, 80 * MIB
_PROC = Path("/proc/self")
_JOB_IDS = ("SLURM_JOB_ID", "PBS_JOBID", "JOB_ID", "LSB_JOBID")


def cores() -> int:
    limits = [len(_affinity()), _variable("SLURM_CPUS_PER_TASK"), _variable("SLURM_CPUS_ON_NODE")]
    limits += [_variable("PBS_NUM_PPN"), _variable("NSLOTS"), _lsf_slots()]
    if "PBS_JOBID" in os.environ:
        limits.append(_variable("NCPUS"))
    for folder in _cgroups("cpu"):
        words = _words(folder / "cpu.max") or [
            *_words(folder / "cpu.cfs_quota_us"),
            *_words(folder / "cpu.cfs_period_us"),
        ]
        if len(words) == 2:
            limits.append(math.ceil(_number(words[0]) / int(words[1])))
    return min(filter(None, limits))


def memory() -> int:
    """In bytes."""
    limits = [
        os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        MIB * _variable("SLURM_MEM_PER_NODE")
        or MIB * _variable("SLURM_MEM_PER_CPU") * _variable("SLURM_CPUS_ON_NODE"),
        _variable("LSB_CG_MEMLIMIT"),
        # PBS and SGE have no variable for memory: they set a cgroup or one of these limits.
        _limit(resource.RLIMIT_RSS),
    ]
    if addresses := _limit(resource.RLIMIT_AS):
        limits.append(max(MIB, addresses - IDLE_ADDRESSES - IDLE_ADDRESSES_A_THREAD * cores()))
    for folder in _cgroups("memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limits += map(_number, _words(folder / name))
    return min(filter(None, limits))


def resident() -> int:
    """The bytes that this process holds now."""
    return psutil.Process().memory_info().rss


def in_use() -> int:
    """`resident`, once freed memory has gone back to the system. Only glibc keeps much of it until it is asked."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
    return resident()


def identity() -> tuple[object, ...]:
    """A value that is the same for all processes that share one allocation."""
    return (os.uname().nodename, *map(os.environ.get, _JOB_IDS), *_affinity(), *_words(_PROC / "cgroup"))


def _affinity() -> list[int]:
    return sorted(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1))


def _lsf_slots() -> int:
    """LSF lists each host of the job, followed by its slots."""
    words = os.environ.get("LSB_MCPU_HOSTS", "").split()
    slots = {host.split(".")[0]: count for host, count in zip(words[::2], words[1::2], strict=False)}
    return _number(slots.get(os.uname().nodename.split(".")[0], "")) or _variable("LSB_DJOB_NUMPROC")


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of all its ancestors, in version 1 and in version 2."""
    memberships = [line.split(":", 2) for line in _text(_PROC / "cgroup").splitlines()]
    groups = {name: PurePosixPath(path) for _, names, path in memberships for name in names.split(",")}
    for line in _text(_PROC / "mountinfo").splitlines():
        fields = line.split(" ")
        kind, options = fields[-3], fields[-1].split(",")
        name = "" if kind == "cgroup2" else controller if kind == "cgroup" and controller in options else None
        if name not in groups:
            continue
        root, mount = (re.sub(r"\\(\d{3})", lambda code: chr(int(code[1], 8)), each) for each in fields[3:5])
        # A container has only its own part of the tree mounted.
        inside = groups[name].relative_to(root) if groups[name].is_relative_to(root) else PurePosixPath()
        yield from (Path(mount, part) for part in (inside, *inside.parents))


def _limit(kind: int) -> int:
    return max(0, resource.getrlimit(kind)[0])


def _variable(name: str) -> int:
    return _number(os.environ.get(name, ""))


def _number(text: str) -> int:
    """The limit in `text`, or 0 if there is none: the text is empty, `max` or -1."""
    try:
        return max(0, int(text, 0))
    except ValueError:
        return 0


def _words(path: Path) -> list[str]:
    return _text(path).split()


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
