"""What the commands that use a cluster share: its options, and stopping in good order."""

import functools
import logging
import signal
import sys
from collections.abc import Callable
from typing import Any

import click

log = logging.getLogger(__name__)

MOST_THREADS = 8

recompute_option = click.option(
    "--recompute",
    multiple=True,
    metavar="LABEL",
    help="Compute this procedure's or plug-in's results again; repeatable.",
)


def on_cluster(command: Callable[..., None]) -> Callable[..., None]:
    """Give the command `where`, a function that returns the deployment that its options name."""

    @click.option("--workers", type=int, help="Cores to use, or the cluster's number of jobs.")
    @click.option("--cluster", metavar="FILE", help="Start the cluster that a file describes.")
    @click.option("--scheduler", metavar="ADDRESS", help="Join a running Dask cluster.")
    @click.option(
        "--wait", type=float, metavar="SECONDS", help="Give up after so long with no workers."
    )
    @functools.wraps(command)
    def with_options(
        workers: int | None,
        cluster: str | None,
        scheduler: str | None,
        wait: float | None,
        **rest: Any,
    ) -> None:
        def where() -> Any:
            from mcflow.clusters import Local, deployment

            found = deployment(workers, cluster, scheduler, wait=wait)
            is_large = isinstance(found, Local) and not cluster and found.workers > MOST_THREADS
            return Local(**dict(found) | {"processes": True}) if is_large else found

        previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            command(where=where, **rest)
        except (KeyboardInterrupt, SystemExit) as stop:
            log.info("Stopped. The finished work is saved; the same command resumes.")
            sys.exit(getattr(stop, "code", 128 + signal.SIGINT))
        finally:
            signal.signal(signal.SIGTERM, previous)

    return with_options
