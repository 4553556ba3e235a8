"""Workers as jobs of Slurm, PBS, SGE or LSF, through dask-jobqueue."""

import asyncio
import re
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any, ClassVar, Self

import dask
import platformdirs
from distributed import Client
from pydantic import ConfigDict, Field, model_validator

from mcflow.clusters.base import LOOPBACK, NEWS, Deployment, Seconds, optional
from mcflow.clusters.keeper import Keeper, Listing
from mcflow.clusters.keys import NO_PAGES, fresh_security
from mcflow.errors import InputError
from mcflow.inputs.record import Count

_PATHS = "python", "local_directory", "log_directory", "shared_temp_directory"
_OURS = {"security", "protocol", "n_workers"}
_WORDS = "queue", "account", "project", "job_name", "name", "walltime", "interface"


class JobQueue(Deployment):
    """Other keys go to dask-jobqueue: `cores`, `memory`, `walltime`, `queue`, `interface`, ..."""

    model_config = ConfigDict(extra="allow")
    class_name: ClassVar[str]
    listing: ClassVar[Listing]

    wait: Seconds = 24 * 3600
    workers: Count = Field(default=1, le=10**5)
    """Jobs to keep running."""
    cores: Count | None = Field(default=None, le=4096)
    processes: Count | None = Field(default=None, le=4096)
    scheduler_options: dict[str, Any] = Field(default_factory=dict)
    worker_extra_args: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _leaves_ours_alone(self) -> Self:
        for key in _OURS & {*(self.model_extra or ()), *self.scheduler_options}:
            raise ValueError(f"'{key}' cannot be set: mcflow runs `workers` jobs, always with TLS")
        return self

    def start(self, stack: ExitStack) -> Client:
        cluster, logs = self._cluster()
        stack.enter_context(cluster)
        keeper = Keeper(cluster, self.workers, self.listing, logs)
        cluster.sync(keeper.submit)
        stack.callback(
            asyncio.run_coroutine_threadsafe(keeper.keep(), cluster.loop.asyncio_loop).cancel
        )
        client = stack.enter_context(Client(cluster, set_as_default=False))
        NEWS[client] = keeper.news
        stack.callback(NEWS.pop, client)
        return client

    def job_script(self) -> str:
        with self._cluster()[0] as cluster:
            return cluster.job_script()

    def _cluster(self) -> tuple[Any, Path]:
        """With the folder of its jobs' logs."""
        make = getattr(optional("dask_jobqueue", "jobqueue"), self.class_name)
        options = self._options(make.job_cls.config_name)
        has_dashboard = "dashboard_address" in options["scheduler_options"]
        if not has_dashboard:
            options["scheduler_options"] |= {
                "dashboard_address": f"{LOOPBACK}:0",
                "dashboard": False,
            }
        try:
            with dask.config.set({} if has_dashboard else NO_PAGES):
                job = _quoting(make.job_cls, [options[key] for key in _PATHS if options[key]])
                return make(job_cls=job, security=fresh_security(), **options), Path(
                    options["log_directory"]
                )
        except Exception as error:  # it checks few of its options
            cause = str(error).partition(". Very likely")[0]  # the rest lists every value
            raise InputError(f"the cluster file: {cause}") from None

    def _options(self, config_name: str) -> dict[str, Any]:
        """dask-jobqueue reads a site's setting only where it is given none, so we add to those."""
        sizes = {"cores": self.cores, "processes": self.processes}
        options: dict[str, Any] = {key: size for key, size in sizes.items() if size}
        options |= self.model_extra or {}

        def of_site(key: str) -> Any:
            return dask.config.get(
                f"jobqueue.{options.get('config_name', config_name)}.{key}", None
            )

        options |= {key: options.get(key) or of_site(key) for key in _PATHS}
        options["python"] = options["python"] or sys.executable
        for key, name in ("shared_temp_directory", "keys"), ("log_directory", "logs"):
            if not options[key]:
                options[key] = str(folder := Path(platformdirs.user_state_dir("mcflow"), name))
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        sites = {
            key.replace("-", "_"): value
            for key, value in (of_site("scheduler-options") or {}).items()
        }
        sites = {key: value for key, value in sites.items() if key not in _OURS}
        options["scheduler_options"] = sites | self.scheduler_options
        given = *(of_site("worker-extra-args") or ()), *self.worker_extra_args
        options["worker_extra_args"] = [
            "--no-dashboard",
            "--dashboard-address",
            f"{LOOPBACK}:0",
            *map(_as_argument, given),
        ]
        for key, value in options.items():
            is_text = key != "job_script_prologue" and isinstance(value, str | list)
            for text in map(str, value if isinstance(value, list) else [value]) if is_text else ():
                if re.search(r"\s" if key in _WORDS else r"[\r\n]", text):
                    raise InputError(f"{key} = {text!r} would break its line of the job script")
        return options


def _as_argument(text: object) -> str:
    """An option with its value, or what is quoted already, is left to the shell."""
    is_split = " " in str(text) and not re.search(r"^-|['\"]", str(text))
    return f'"{text}"' if is_split else str(text)


def _quoting(job_class: Any, paths: list[Any]) -> Any:
    """dask-jobqueue pastes paths into the script as they are. Double quotes leave $TMPDIR alive."""
    awkward = sorted(
        (p for p in map(str, paths) if re.search(r"[ ;&()<>|']", p) and p[0] not in "\"'"), key=len
    )
    if not awkward:
        return job_class
    pattern = re.compile("|".join(map(re.escape, reversed(awkward))))

    class Quoting(job_class):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options)
            for part in "job_header", "_command_template":
                setattr(self, part, pattern.sub(r'"\g<0>"', getattr(self, part)))

    return Quoting


class Slurm(JobQueue):
    class_name = "SLURMCluster"
    listing = Listing(
        "squeue -h -u {user} -O JobID:30,State:30,Reason:200",
        slice(1, None),
        "PENDING|CONFIGURING",
        "",
    )


class Pbs(JobQueue):
    class_name = "PBSCluster"
    listing = Listing("qstat -u {user}", slice(-2, -1), "[QHWT]", "[CFX]")


class Sge(JobQueue):
    class_name = "SGECluster"
    listing = Listing("qstat -u {user}", slice(4, 5), ".*qw", "E.*")


class Lsf(JobQueue):
    class_name = "LSFCluster"
    listing = Listing("bjobs -w -u {user}", slice(2, 3), "PEND|PSUSP", "EXIT|DONE")
