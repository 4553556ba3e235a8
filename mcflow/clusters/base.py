"""The contract of a deployment, and the two that start nothing."""

import logging
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from types import ModuleType
from typing import Annotated
from weakref import WeakKeyDictionary

from distributed import Client
from pydantic import Field

from mcflow.errors import InputError, McflowError
from mcflow.inputs.record import Real, Record

LOOPBACK = "127.0.0.1"
Seconds = Annotated[Real, Field(gt=0)]

NEWS: "WeakKeyDictionary[Client, Callable[[], str]]" = WeakKeyDictionary()
"""For a cluster that mcflow has started: what is known of its missing workers. It raises if they
will never come."""

_LEVELS: list[int] = []
_LEVELS_LOCK = threading.Lock()


@contextmanager
def _quiet_dask() -> Iterator[None]:
    """Dask quietens only its own handlers, so its chatter would reach the user's. Of runs in
    several threads, the last to end restores the level that the first one found."""
    logger = logging.getLogger("distributed")
    with _LEVELS_LOCK:
        _LEVELS.append(logger.level)
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        with _LEVELS_LOCK:
            logger.setLevel(_LEVELS.pop())


class Deployment(Record):
    """Its fields are the keys of a cluster file."""

    wait: Seconds = 120
    """How long a sweep may be without workers before it gives up."""

    def start(self, stack: ExitStack) -> Client:
        """Start the cluster, leaving on the stack whatever stops it."""
        raise NotImplementedError

    def job_script(self) -> str | None:
        return None

    @contextmanager
    def connect(self) -> Iterator[Client]:
        with ExitStack() as stack:
            if not isinstance(self, Given):
                stack.enter_context(_quiet_dask())
            try:
                client = self.start(stack)
            except McflowError:
                raise
            except Exception as error:
                cause = re.sub(r"//[^/\s]*@", "//", str(error))  # a URL may hold a password
                raise McflowError(f"cannot start or reach the cluster: {cause}") from None
            yield client


class Given(Deployment):
    client: Client

    def start(self, stack: ExitStack) -> Client:
        return self.client


class Joined(Deployment):
    address: str

    def start(self, stack: ExitStack) -> Client:
        return stack.enter_context(Client(self.address, set_as_default=False))


def optional(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(f"this cluster needs mcflow's '{extra}' extra: {error}") from None
