"""A job on its way to the workers, and what runs there. It reports a failure as a value."""

import hashlib
import pickle
import sys
import threading
import uuid
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Generic, Protocol, Self, TypeVar

import cloudpickle
from cachetools import LRUCache, cached

import mcflow
from mcflow.errors import InputError, McflowError, explained
from mcflow.randomness import noise_version

Task_contra = TypeVar("Task_contra", contravariant=True)
Result_co = TypeVar("Result_co", covariant=True)
Task = TypeVar("Task")
Result = TypeVar("Result")

TASK_THREAD = "mcflow-task"
_ABANDONED: set[str] = set()


class Job(Protocol[Task_contra, Result_co]):
    """What every task of a run has in common. It is sent once."""

    def __call__(self, task: Task_contra, /) -> Result_co: ...

    def check_alike(self) -> None:
        """Refuse a worker on which the job would give other numbers."""


@dataclass(frozen=True)
class Parcel(Generic[Task, Result]):
    key: str
    """New for each run, so that a worker keeps nothing from an earlier one."""
    content: bytes
    build: str
    is_detachable: bool
    """Whether the workers end with the run, and so must not wait for a long task."""

    @classmethod
    def of(cls, job: Job[Task, Result], is_detachable: bool = False) -> Self:
        return cls(uuid.uuid4().hex, cloudpickle.dumps(job), this_build(), is_detachable)


@cache
def this_build() -> str:
    package = Path(mcflow.__file__).parent
    sources = b"".join(path.read_text("utf-8").encode() for path in sorted(package.rglob("*.py")))
    python = "{}.{}".format(*sys.version_info)
    digest = hashlib.sha256(sources).hexdigest()[:8]
    return f"{mcflow.__version__} ({digest}, Python {python}, random numbers {noise_version()})"


def run_task(parcel: Parcel[Task, Result], task: Task) -> Result | McflowError:
    if not parcel.is_detachable:
        return _attempt(parcel, task)
    # A thread cannot be stopped, and Dask waits for its own. So the task has one that may be left.
    outcome: list[Result | McflowError] = []
    thread = threading.Thread(
        target=lambda: outcome.append(_attempt(parcel, task)), name=TASK_THREAD, daemon=True
    )
    if parcel.key not in _ABANDONED:
        thread.start()
    while thread.is_alive() and parcel.key not in _ABANDONED:
        thread.join(0.05)
    return outcome[0] if outcome else McflowError("the run was abandoned")


def abandon(key: str) -> None:
    _ABANDONED.add(key)


def _attempt(parcel: Parcel[Task, Result], task: Task) -> Result | McflowError:
    try:
        return _unpack(parcel)(task)
    except Exception as error:
        return explained(error)
    except BaseException as stop:  # such as a plug-in's sys.exit()
        return McflowError(f"a task ended with no result: {stop!r}")


@cached(LRUCache(4), key=lambda parcel: (parcel.key, parcel.build), condition=threading.Condition())
def _unpack(parcel: Parcel[Task, Result]) -> Job[Task, Result]:
    """Every worker passes here, those that join late too."""
    if parcel.build != this_build():
        raise InputError(f"a worker has mcflow {this_build()}, but the driver has {parcel.build}")
    try:
        job = pickle.loads(parcel.content)
        job.check_alike()
    except ImportError as error:
        raise InputError(f"a worker lacks a library that a plug-in uses: {error}") from None
    return job
