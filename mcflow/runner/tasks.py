"""What runs on a worker. It never writes, and reports a failure as a value."""

import hashlib
import pickle
import threading
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cloudpickle
from cachetools import LRUCache, cached

import mcflow
from mcflow.arrays import Floats
from mcflow.errors import InputError, McflowError, explained
from mcflow.runner.plan import Work
from mcflow.simulate import simulate
from mcflow.sweep import Sweep


@dataclass(frozen=True)
class Parcel:
    """A sweep on its way to a worker, with what the worker must agree on."""

    key: str
    content: bytes
    build: str
    digests: dict[str, Any]

    @classmethod
    def of(cls, sweep: Sweep) -> "Parcel":
        try:
            content = cloudpickle.dumps(dict(sweep))
        except Exception as error:
            raise InputError(f"a plug-in cannot be sent to the workers: {error}") from error
        return cls(
            hashlib.sha256(content).hexdigest(), content, this_build(), _named_digests(sweep)
        )


@dataclass(frozen=True)
class Result:
    sums: Floats
    reached: int
    seconds: float


@cache
def this_build() -> str:
    package = Path(mcflow.__file__).parent
    sources = b"".join(path.read_text("utf-8").encode() for path in sorted(package.rglob("*.py")))
    return f"{mcflow.__version__} ({hashlib.sha256(sources).hexdigest()[:8]})"


def check_worker(parcel: Parcel) -> McflowError | None:
    try:
        _unpack(parcel)
    except Exception as error:
        return explained(error)
    return None


def run_task(parcel: Parcel, stage: str, work: Work, seconds: float) -> Result | McflowError:
    try:
        return compute(_unpack(parcel), stage, work, seconds)
    except Exception as error:
        return explained(error)


def compute(sweep: Sweep, stage: str, work: Work, seconds: float) -> Result:
    started = time.perf_counter()
    models = [sweep.grid.model(point) for point in work.points]
    methods = [sweep.methods[column] for column in work.columns]
    block = sweep.first_block(stage)
    sums, reached = simulate(
        models, methods, sweep.metrics, block, work.starts, work.stops, seconds
    )
    return Result(sums, reached, time.perf_counter() - started)


@cached(
    LRUCache(2),
    key=lambda parcel: (parcel.key, str(parcel.digests)),
    condition=threading.Condition(),
)
def _unpack(parcel: Parcel) -> Sweep:
    """Every worker passes here, those that join late too."""
    if parcel.build != this_build():
        raise InputError(f"a worker has mcflow {this_build()}, but the driver has {parcel.build}")
    try:
        sweep = Sweep(**pickle.loads(parcel.content))
        digests = _named_digests(sweep)
    except (ImportError, AttributeError, InputError) as error:
        raise InputError(f"a worker cannot load the sweep: {error}") from None
    for name, digest in parcel.digests.items():
        if digests[name] != digest:
            raise InputError(f"a worker has another version of the plug-in '{name}'")
    return sweep


def _named_digests(sweep: Sweep) -> dict[str, Any]:
    """Of the plug-ins that a worker imports by name."""
    digests = dict([sweep.grid.kind])
    for axis in (*sweep.grid.axes, *sweep.method_axes.values()):
        digests |= axis.digests
    return {label: digest for label, digest in digests.items() if ":" in label}
