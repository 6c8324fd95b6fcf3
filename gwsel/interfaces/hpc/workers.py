"""Inside a job: keep workers in the queue, through dask-jobqueue, for as long as a fit runs.

Whoever reaches a Dask port can run code there. So every port asks for a key that is made for this job, and
the HTTP servers that Dask always starts stay on loopback and serve nothing.
"""

import asyncio
import json
import logging
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import dask.config
from dask_jobqueue.core import Job, JobQueueCluster
from distributed import Security

from gwsel.errors import InputError
from gwsel.interfaces.hpc.scripts import SYSTEMS, Request, join, python, script, working_seconds

log = logging.getLogger(__name__)

_LOOPBACK = "127.0.0.1:0"
_CHECK_SECONDS = 2
_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    # A worker's job is not restarted in place, so its replacement need not wait.
    "distributed.deploy.lost-worker-timeout": "1s",
}


class WorkerJob(Job):
    """dask-jobqueue's own scripts quote nothing, so this job brings its script."""

    # Of that section of Dask's configuration, nothing reaches the script.
    config_name: Any = "slurm"
    cancel_command: Any

    def __init__(self, scheduler: str, name: str, request: Request, flags: Sequence[str], **job: Any) -> None:
        super().__init__(scheduler, name, **job)
        self.request, self.flags = request, flags
        self.cancel_command = SYSTEMS[request.system].cancel_command

    def job_script(self) -> str:
        request = self.request
        # Workers that started together leave at different times.
        stagger = min(60, working_seconds(request) / 20)
        command = [
            *python("distributed.cli.dask_worker"),
            self.scheduler,
            f"--name={self.name}",
            f"--nthreads={request.threads}",
            f"--memory-limit={request.mebibytes}MiB",
            f"--lifetime={working_seconds(request) - stagger:.1f}s",
            f"--lifetime-stagger={stagger:.1f}s",
            "--death-timeout=60",
            "--no-nanny",
            "--no-dashboard",
            f"--dashboard-address={_LOOPBACK}",
            *self.flags,
        ]
        environment = "export OPENBLAS_NUM_THREADS=1 DASK_DISTRIBUTED__WORKER__HTTP__ROUTES=[]"
        return script(request, [environment, f"exec {join(command)}"])

    async def start(self) -> None:
        try:
            await super().start()
        except InputError as error:
            log.warning("Warning: the run has one worker fewer: %s", error)

    async def _submit_job(self, script_filename: str) -> str:
        return await asyncio.to_thread(SYSTEMS[self.request.system].submit, self.job_script())


@contextmanager
def private_keys(out: str) -> Iterator[tuple[Path, Path]]:
    """A new certificate and its key, beside the results, where the workers' nodes can read them."""
    security, prefix = Security.temporary(), Path(out).absolute()
    with tempfile.TemporaryDirectory(prefix=f"{prefix.name}.keys-", dir=prefix.parent) as folder:
        if Path(folder).stat().st_mode & 0o077:
            raise InputError(
                f"{prefix.parent} cannot hold a private folder for the workers' key; change --out"
            )
        cert, key = Path(folder, "cert.pem"), Path(folder, "key.pem")
        for path, text in ((cert, security.tls_ca_file), (key, security.tls_worker_key)):
            path.touch(0o600)
            path.write_text(text)
        yield cert, key


def supervise(command: Sequence[str], request: Request, count: int, interface: str | None) -> int:
    """Run the fit `command` on `count` workers, and return its exit status."""
    with private_keys(request.out) as (cert, key), dask.config.set(_SETTINGS):
        files = {f"tls_{role}_cert": str(cert) for role in ("scheduler", "worker", "client")}
        files |= {f"tls_{role}_key": str(key) for role in ("scheduler", "worker", "client")}
        tls = [f"--tls-ca-file={cert}", f"--tls-cert={cert}", f"--tls-key={key}"]
        place = {"interface": interface} if interface else {"host": socket.gethostname()}
        cluster = JobQueueCluster(
            job_cls=WorkerJob,  # type: ignore[arg-type]
            security=Security(require_encryption=True, tls_ca_file=str(cert), **files),
            scheduler_options={"dashboard": False, "dashboard_address": _LOOPBACK, "port": 0, **place},
            cores=request.threads,
            memory=f"{request.mebibytes}MiB",
            processes=1,
            request=request,
            flags=[*tls, *([f"--interface={interface}"] if interface else [])],
        )
        with cluster:
            if not interface and cluster.scheduler.ip.startswith("127."):
                log.warning(
                    "Warning: this node's name is a loopback address, so other nodes need --interface"
                )
            return _run([*command, f"--scheduler={cluster.scheduler_address}", *tls], cluster, count)


def _run(command: Sequence[str], cluster: JobQueueCluster, count: int) -> int:
    with subprocess.Popen(command) as fit:
        signal.signal(signal.SIGTERM, lambda *_: fit.terminate())
        while fit.poll() is None:
            # This submits a job for each worker that has left.
            cluster.scale(jobs=count)
            with suppress(subprocess.TimeoutExpired):
                fit.wait(_CHECK_SECONDS)
    return fit.returncode if fit.returncode >= 0 else 128 - fit.returncode


def main(team: str, *command: str) -> int:
    """`team` holds the other arguments of `supervise`, as JSON."""
    # Leaving by an exception removes the keys.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    arguments = json.loads(team)
    try:
        return supervise(command, Request(**arguments.pop("request")), **arguments)
    except (InputError, RuntimeError) as error:
        log.error("gwsel: error: %s", error)
        return 2 if isinstance(error, InputError) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
