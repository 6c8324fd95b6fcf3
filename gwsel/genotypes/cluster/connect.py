"""Joining the Dask cluster that `--scheduler` names."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import dask.config

from gwsel.errors import InputError
from gwsel.genotypes.cluster.remote import RemoteSweep
from gwsel.runtime.options.base import flag
from gwsel.runtime.options.resources import MachineOptions, ResourceOptions
from gwsel.runtime.resources import granted, using

log = logging.getLogger(__name__)

INSTALL = 'run pip install ".[cluster]" in the gwsel checkout'


@contextmanager
def connected(options: MachineOptions) -> Iterator[None]:
    """Run the passes on the cluster, if there is one. A caller's own client stays open."""
    if not isinstance(options, ResourceOptions) or options.scheduler is None:
        yield
        return
    # Dask takes a large argument for a mistake, but here it is the residuals.
    quiet = dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"})
    with quiet, _client(options) as client:
        remote, work = RemoteSweep(client), granted().work
        try:
            with using(replace(granted(), sweep=remote)):
                yield
        except Exception as error:
            # What Dask raises then depends on the moment.
            if _is_connected(client):
                raise
            raise ConnectionError("the Dask scheduler is gone; the same command resumes the run") from error
        finally:
            remote.close()
    if work["bytes sent"]:
        sent, received = (
            work[name] / work["cluster sweeps"] / 1e6 for name in ("bytes sent", "bytes received")
        )
        template = "Cluster: %d sweeps, each with %.2f MB sent and %.2f MB received on average"
        log.info(template, work["cluster sweeps"], sent, received)
    elif not work["dealt"]:
        log.warning("no pass ran on the cluster")


def _is_connected(client: Any) -> bool:
    """A request can fail before the client has noticed its loss, so the scheduler is asked."""
    with suppress(Exception):
        return client.status == "running" and client.nthreads() is not None
    return False


def _client(options: ResourceOptions) -> AbstractContextManager[Any]:
    try:
        from distributed import Client, Security
    except ImportError as error:
        raise InputError(f"--scheduler needs dask.distributed ({error}); {INSTALL}") from None
    scheduler = options.scheduler
    if isinstance(scheduler, Client):
        return nullcontext(scheduler)
    if not isinstance(scheduler, str | os.PathLike):
        raise InputError(f"scheduler must be an address, a file or a distributed.Client, not {scheduler!r}")
    address, security = _address(os.fspath(scheduler)), None
    if options.tls_cert:
        if not address.startswith("tls://"):
            raise InputError(f"--tls-cert needs a scheduler at tls://, but {address} is not secured")
        ca, cert, key = (_tls_file(options, name) for name in ("tls_ca_file", "tls_cert", "tls_key"))
        security = Security(require_encryption=True, tls_ca_file=ca, tls_client_cert=cert, tls_client_key=key)
    elif address.startswith("tls://") and not Security().get_tls_config_for_role("client")["cert"]:
        raise InputError(f"the scheduler at {address} needs --tls-ca-file, --tls-cert and --tls-key")
    try:
        return Client(address, security=security, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot join the Dask scheduler at {address}: {error}") from None


def _tls_file(options: ResourceOptions, name: str) -> str | None:
    path = getattr(options, name)
    if path and not os.access(path, os.R_OK):
        raise InputError(f"cannot read {path} ({flag(name)})")
    return path and os.fspath(path)


def _address(scheduler: str) -> str:
    """An address has a colon, and a scheduler file exists."""
    if ":" in scheduler and not Path(scheduler).exists():
        return scheduler
    try:
        return str(json.loads(Path(scheduler).read_bytes())["address"])
    except OSError as error:
        raise InputError(
            f"--scheduler {scheduler}: {error.strerror}; give tcp://HOST:PORT or a file"
        ) from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{scheduler}: not a file written by dask scheduler --scheduler-file") from None
