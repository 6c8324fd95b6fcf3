"""Defaults from cgroups, limits and schedulers, on a made-up /proc."""

import os
import resource

import pytest

from gwsel.runtime import allocation
from gwsel.runtime.options.resources import ResourceOptions
from gwsel.runtime.resources import Resources

MIB = 1 << 20
MACHINE = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


@pytest.fixture(autouse=True)
def write(tmp_path, monkeypatch):
    """A machine of 64 cores with no limit, and a way to write its files."""
    monkeypatch.setattr(allocation, "_PROC", tmp_path)
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(resource, "getrlimit", lambda _: (resource.RLIM_INFINITY,) * 2)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n".replace("ROOT", str(tmp_path)))

    return write


def granted():
    return allocation.cores(), allocation.memory()


def test_without_a_limit_the_machine_is_the_allocation():
    assert granted() == (64, MACHINE)


def test_version_2_takes_the_least_of_all_ancestors(write):
    write(
        {
            "cgroup": "0::/slurm/job:7/step",
            "mountinfo": "1 0 8:1 / / rw - ext4 /dev/sda rw\n2 1 0:2 / ROOT/c\\040g rw shared:4 - cgroup2 none rw",
            "c g/slurm/job:7/step/memory.max": "max",
            "c g/slurm/job:7/step/cpu.max": "max 100000",
            "c g/slurm/job:7/memory.max": 900 * MIB,
            "c g/slurm/memory.high": 800 * MIB,
            "c g/slurm/cpu.max": "250000 100000",
            "c g/other/memory.max": MIB,
        }
    )
    assert granted() == (3, 800 * MIB)


@pytest.mark.parametrize(("root", "job"), [("/", "box/job"), ("/box", "job")])
def test_version_1_on_a_host_and_in_a_container(write, root, job):
    mounts = [
        f"2 1 0:2 {root} ROOT/{name} rw - cgroup cgroup rw,{name}" for name in ("memory", "cpu,cpuacct")
    ]
    write(
        {
            "cgroup": "4:memory:/box/job/task\n2:cpu,cpuacct:/box/job\n0::/",
            "mountinfo": "\n".join(mounts),
            f"memory/{job}/task/memory.limit_in_bytes": 9223372036854771712,
            f"memory/{job}/memory.limit_in_bytes": 700 * MIB,
            f"cpu,cpuacct/{job}/cpu.cfs_quota_us": 400000,
            f"cpu,cpuacct/{job}/cpu.cfs_period_us": 100000,
            "cpu,cpuacct/cpu.cfs_quota_us": -1,
            "cpu,cpuacct/cpu.cfs_period_us": 100000,
        }
    )
    assert granted() == (4, 700 * MIB)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        (
            {"SLURM_CPUS_PER_TASK": "4", "SLURM_CPUS_ON_NODE": "8", "SLURM_MEM_PER_NODE": "900"},
            (4, 900 * MIB),
        ),
        ({"SLURM_CPUS_ON_NODE": "8", "SLURM_MEM_PER_CPU": "100"}, (8, 800 * MIB)),
        ({"SLURM_CPUS_ON_NODE": "128", "SLURM_MEM_PER_NODE": "0"}, (64, MACHINE)),
        ({"PBS_JOBID": "1.server", "NCPUS": "6"}, (6, MACHINE)),
        ({"NCPUS": "6"}, (64, MACHINE)),
        ({"PBS_NUM_PPN": "5"}, (5, MACHINE)),
        ({"NSLOTS": "3"}, (3, MACHINE)),
        ({"NSLOTS": "undefined"}, (64, MACHINE)),
        ({"LSB_DJOB_NUMPROC": "9", "LSB_CG_MEMLIMIT": "0x20000000"}, (9, 512 * MIB)),
        ({"LSB_DJOB_NUMPROC": "9", "LSB_MCPU_HOSTS": f"other 7 {os.uname().nodename} 2"}, (2, MACHINE)),
    ],
)
def test_scheduler_variables(variables, expected):
    os.environ.update(variables)
    assert granted() == expected


def test_a_limit_on_addresses_leaves_room_for_those_that_are_only_reserved(monkeypatch):
    limits = {resource.RLIMIT_AS: 1500 * MIB, resource.RLIMIT_RSS: 1200 * MIB}
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (limits[kind], -1))
    os.environ["NSLOTS"] = "2"
    assert 300 * MIB < allocation.memory() < 1050 * MIB
    limits[resource.RLIMIT_AS] = -1
    assert allocation.memory() == 1200 * MIB


def test_flags_take_the_place_of_the_defaults():
    os.environ.update(SLURM_CPUS_PER_TASK="4", SLURM_MEM_PER_NODE="1000")
    default, given = Resources.allotted(), Resources.allotted(ResourceOptions(threads=2, memory="2G"))
    assert (default.threads, default.memory) == (4, 900 * MIB)
    assert (given.threads, given.memory) == (2, 2048 * MIB)
