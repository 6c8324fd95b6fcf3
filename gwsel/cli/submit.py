"""Run a fit as a batch job on Slurm, PBS, SGE or LSF."""

import argparse
import sys
from typing import Any

from gwsel.cli import fit
from gwsel.cli.flags import add_options
from gwsel.options.submit import SubmitOptions


def configure(parser: argparse.ArgumentParser) -> None:
    add_options(parser, SubmitOptions)
    fit.configure(parser)


def run(**flags: Any) -> None:
    from gwsel.hpc.submit import prepare_submission

    submission = prepare_submission(**flags)
    job = submission.request
    print(
        f"A job of {job.threads} thread(s), {job.mebibytes:,} MiB and {job.clock}; log: {job.out}.job-ID.log",
        file=sys.stderr,
    )
    if flags.get("dry_run"):
        print(submission.script, end="")
    else:
        print(submission.send())
