"""One writer at a time, on any file system and on S3.

A writer puts down a lease of its own, and backs off if it then sees another live one. Of two
that race, at least one sees the other. A lease dies when it goes unrenewed, or at once when its
holder's machine can tell that the process has gone.
"""

import json
import os
import random
import socket
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mcflow.errors import InputError
from mcflow.store.location import Location, StoreError
from mcflow.store.manifest import PRIVATE

FOLDER = f"{PRIVATE}/leases"
RENEWAL_SECONDS = 15
EXPIRY_SECONDS = 90


class Lease:
    def __init__(self, location: Location) -> None:
        self._location, self._token = location, uuid.uuid4().hex
        self._key = f"{FOLDER}/{self._token}.json"

    @contextmanager
    def held(self) -> Iterator[None]:
        done = threading.Event()
        renewer = threading.Thread(target=self._keep_renewed, args=(done,), daemon=True)
        sign = FileLock(_sign_of_life(self._token))
        sign.acquire()
        try:
            self._acquire()
            renewer.start()
            yield
        finally:
            done.set()
            if renewer.is_alive():
                renewer.join()
            sign.release()
            _sign_of_life(self._token).touch()  # unlocked, it frees a lease that cannot be removed
            with suppress(StoreError), self._location.reporting("release"):
                self._revoke([self._token])
                _sign_of_life(self._token).unlink(missing_ok=True)

    def confirm(self) -> None:
        """Call before writing: a writer that was suspended may have been replaced."""
        if not self._location.read(self._key):
            raise InputError(f"another run has taken over {self._location.name}")
        self._write()

    def _write(self) -> None:
        holder = {"host": socket.gethostname(), "pid": os.getpid(), "renewed": time.time()}
        self._location.write(self._key, json.dumps(holder).encode())

    def _acquire(self) -> None:
        for _ in range(3):  # two that start together may both back off
            self._write()
            others = _leases(self._location)
            others.pop(self._token, None)
            live = [holder for token, holder in others.items() if _is_live(token, holder)]
            if not live:
                self._revoke(list(others))
                for token in others:
                    with suppress(OSError):  # it may be another user's
                        _sign_of_life(token).unlink()
                return
            self._revoke([self._token])
            time.sleep(random.uniform(0, 0.2))
        raise InputError(
            f"{self._location.name} is being written by process {live[0]['pid']} on"
            f" {live[0]['host']}; if that has died, the store is free within {EXPIRY_SECONDS} s"
        )

    def _revoke(self, tokens: list[str]) -> None:
        keys = [f"{FOLDER}/{token}.json" for token in tokens]
        if not self._location.is_local:  # s3fs does not report a deletion that was denied
            for key in keys:
                self._location.write(key, b"")
        self._location.remove(keys)

    def _keep_renewed(self, done: threading.Event) -> None:
        while not done.wait(RENEWAL_SECONDS):
            with suppress(Exception):  # the next write reports it
                self.confirm()


def writer(location: Location) -> dict[str, Any] | None:
    """The host and process that are writing the store, if any."""
    return next((held for token, held in _leases(location).items() if _is_live(token, held)), None)


def _leases(location: Location) -> dict[str, dict[str, Any]]:
    leases = {}
    for name in location.names(FOLDER):
        with suppress(ValueError, LookupError, TypeError):  # ours are written whole
            held = json.loads(location.read(f"{FOLDER}/{name}") or b"")
            if name.endswith(".json"):
                holder = {"host": held["host"], "pid": held["pid"]}
                leases[name.removesuffix(".json")] = holder | {"renewed": float(held["renewed"])}
    return leases


def _sign_of_life(token: str) -> Path:
    """A local file that the holder keeps locked; the system unlocks it however the process ends."""
    return Path(tempfile.gettempdir(), f"mcflow-{token}.lock")


def _is_live(token: str, holder: dict[str, Any]) -> bool:
    if holder["host"] == socket.gethostname() and (sign := _sign_of_life(token)).exists():
        try:
            with FileLock(sign, timeout=0):
                return False
        except Timeout:
            return True
        except OSError:  # another user's
            pass
    return time.time() - holder["renewed"] < EXPIRY_SECONDS
