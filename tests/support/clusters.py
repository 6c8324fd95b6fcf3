"""Dask's own commands as real processes on loopback, and what processes listen on."""

import subprocess
import sys
import time
from contextlib import contextmanager

import psutil

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return value


class Cluster:
    def __init__(self, folder, flags):
        self.folder, self.flags, self.file, self.processes = folder, flags, folder / "scheduler.json", []

    def start(self, command, *flags):
        words = [sys.executable, "-m", "dask", command, "--scheduler-file", self.file, *LOOPBACK, *self.flags]
        with (self.folder / "dask.log").open("a") as log:
            self.processes.append(subprocess.Popen([*words, *flags], stdout=log, stderr=log, cwd=self.folder))
        return self.processes[-1]

    def add_worker(self, *flags):
        return self.start("worker", "--no-nanny", "--local-directory", self.folder, *flags)


@contextmanager
def dask_cluster(folder, *flags):
    """A scheduler without workers. `flags` go to all its processes."""
    cluster = Cluster(folder, flags)
    try:
        cluster.start("scheduler", "--port", "0")
        wait_until(lambda: cluster.file.exists() and cluster.file.read_text().endswith("}"))
        yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()


def listening(process):
    """The addresses on which a `psutil.Process` accepts connections."""
    return [each.laddr for each in process.net_connections() if each.status == psutil.CONN_LISTEN]
