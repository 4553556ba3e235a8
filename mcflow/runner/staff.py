"""How many threads a cluster has at work, and what is said and done when it has none."""

import logging
import math
import time
from collections.abc import Collection
from contextlib import suppress

from distributed import Client

from mcflow.clusters.base import NEWS
from mcflow.errors import McflowError

log = logging.getLogger(__name__)

PAUSED_SECONDS = 10.0
"""Between two looks for workers that Dask has paused. A worker of ours holds nothing that it could
spill, so one that is paused at two looks in a row will stay so."""
MOST_RESTARTS = 3
"""Of paused workers, with no task finished in between."""
_NEWS_SECONDS = 10.0


class Staff:
    def __init__(self, client: Client, patience: float) -> None:
        self._client, self._patience = client, patience
        self._counted = self._asked = self._warned = -math.inf
        self._staffed = self._looked = time.monotonic()
        self._paused: dict[str, int] = {}
        self._said, self._restarts = "", 0
        self.threads = 0
        self.stuck: Collection[str] = ()
        """The keys of tasks that wait on paused workers."""

    def note_progress(self) -> None:
        self._restarts = 0

    def count(self) -> None:
        now, self.stuck = time.monotonic(), ()
        if self.threads and now - self._counted < 1:
            return
        try:
            if now - self._looked > PAUSED_SECONDS:
                self._looked = now
                self._look_for_paused()
            threads = self._client.scheduler_info(0)["total_threads"]
            is_connected = self._client.status == "running"
        except (OSError, KeyError):
            is_connected = False
        if not is_connected:
            raise McflowError("lost the connection to the Dask scheduler")
        self.threads, self._counted = max(threads - sum(self._paused.values()), 0), now
        if self.threads:
            self._staffed = now
        else:
            self._explain(now)

    def _look_for_paused(self) -> None:
        workers = self._client.scheduler_info(-1)["workers"]
        paused = {name: one for name, one in workers.items() if one["status"] == "paused"}
        lasting = sorted(paused.keys() & self._paused.keys())
        self._paused = {name: one["nthreads"] for name, one in paused.items()}
        if not lasting:
            return
        self.stuck = {key for keys in self._client.processing(lasting).values() for key in keys}
        limit = paused[lasting[0]]["memory_limit"] / 2**30
        cause = f"{len(lasting)} worker(s) have paused, near their memory limit of {limit:.2g} GiB"
        if self._client not in NEWS:  # it may hold the user's own data
            self._warn(f"{cause}. Restart them, or give them more memory.")
            return
        if self._restarts >= MOST_RESTARTS:
            raise McflowError(f"{cause}, again and again; give them more memory, or fewer threads")
        self._restarts += 1
        log.warning("%s; restarting them.", cause)
        with suppress(OSError, ValueError):  # one has no nanny, or has just gone
            self._client.restart_workers(lasting, timeout=30, raise_for_error=False)

    def _explain(self, now: float) -> None:
        is_over = now - self._staffed > self._patience
        if not is_over and (now - self._staffed < 2 or now - self._asked < _NEWS_SECONDS):
            return
        self._asked, news = now, NEWS.get(self._client, str)()
        state = "no workers" + " but paused ones" * bool(self._paused)
        if is_over:
            raise McflowError(
                f"the cluster has had {state} for {self._patience:g} s. {news}".strip(". ")
            )
        self._warn(f"The cluster has {state}; waiting up to {self._patience:g} s. {news}".strip())

    def _warn(self, text: str) -> None:
        """Once a minute, and sooner if there is something new."""
        gist = text.partition("\n")[0]
        if time.monotonic() - self._warned > (60 if gist == self._said else 5):
            self._warned, self._said = time.monotonic(), gist
            log.warning("%s", text)
