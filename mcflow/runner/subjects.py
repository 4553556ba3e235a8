"""Many recordings in one call, each a Dask task."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import xarray as xr
from distributed import Client
from numpy.typing import ArrayLike

from mcflow.clusters import ClusterFile, Deployment, deployment
from mcflow.errors import InputError
from mcflow.evidence import Normal
from mcflow.graphs import GraphSettings, with_atlas
from mcflow.graphs.settings import options_among
from mcflow.graphs.study import Stored, Study, Subject
from mcflow.graphs.subjects import graph_of, stack
from mcflow.inputs import defaults
from mcflow.inputs.types import ProcedureLike, Tabular
from mcflow.readers.table import File
from mcflow.runner.kept import Refused, run_all
from mcflow.statistics.series.wavelets import WAVELET
from mcflow.sweep.lone import LoneProcedure


def infer_graphs(
    files: Iterable[File],
    *,
    client: Client | Deployment | None = None,
    workers: int | None = None,
    cluster: ClusterFile | None = None,
    scheduler: str | None = None,
    wait: float | None = None,
    progress: bool | None = None,
    alpha: float = defaults.ALPHA,
    procedure: ProcedureLike = defaults.GRAPH_PROCEDURE,
    confounds: File | Sequence[File] | None = None,
    censor: ArrayLike | None = None,
    runs: bool = False,
    atlas: Tabular | None = None,
    drop: Sequence[str] = (),
    regions_in: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    variable: str | None = None,
    beside: Sequence[ProcedureLike] = (),
    sided: Literal["one", "two"] = "two",
    partial: bool = False,
    whiten: bool = True,
    independent: bool = False,
    statistic: str | None = None,
    confound_columns: str | Sequence[str] = (),
    max_motion: float | None = None,
    detrend: int = 0,
    regressed: int | None = None,
    wavelet_scale: int | None = None,
    band: tuple[float, float] | None = None,
    tr: float | None = None,
    wavelet: str = WAVELET,
    surrogates: int = 0,
    window: int | None = None,
    windows: int = defaults.WINDOWS,
    resamples: int = defaults.RESAMPLES,
    seed: int = defaults.SEED,
) -> xr.Dataset:
    """`infer_graph` on each file, as one cube with the dimension `subject`.

    Each subject is its own family of tests, and has the numbers that it would have alone. If the
    call is interrupted, or some files are refused, the same call takes up the finished ones.

    `client`, `workers`, `cluster`, `scheduler`, `wait` and `progress` are as for `run`. `drop`,
    `regions_in`, `header`, `encoding` and `variable` are as for `read_series`. `alpha`,
    `procedure`, `censor`, `atlas`, `beside`, `sided`, `partial`, `whiten`, `independent`,
    `statistic`, `confound_columns`, `max_motion`, `detrend`, `regressed`, `wavelet_scale`,
    `band`, `tr`, `wavelet`, `surrogates`, `window`, `windows`, `resamples`, `seed` are as for
    `infer_graph`.

    Args:
        files: The workers read them, so they must see them at the same paths.
        confounds: A file for each recording, or a pattern whose files are matched by name.
        runs: Take files whose names differ only in `run-N` as one subject's.

    Example:
        >>> for seed, name in enumerate(["ann.csv", "bob.csv"]):
        ...     mcflow.example_recording(seed).to_csv(name, index=False)
        >>> mcflow.infer_graphs(["ann.csv", "bob.csv"])["edges"].values.tolist()
        [26, 26]
    """
    options = options_among(locals()) | {"censor": censor}
    reading = {"drop": drop, "regions_in": regions_in, "header": header, "encoding": encoding}
    study = Study.of(files, confounds, runs, variable=variable, **reading)
    where = deployment(workers, cluster, scheduler, client, wait)
    cube = graphs_of(study, options, where, progress)
    return cube if atlas is None else with_atlas(cube, atlas)


def graphs_of(
    study: Study, options: Mapping[str, Any], where: Deployment, progress: bool | None
) -> xr.Dataset:
    rest = {key: value for key, value in options.items() if key not in ("procedure", "beside")}
    settings = GraphSettings(**{key: options[key] for key in options if key != "censor"})
    setting = 45, Normal(), settings.alpha
    lone = [LoneProcedure.of(entry, setting) for entry in (settings.procedure, *settings.beside)]
    if not all(isinstance(run, Stored) for subject in study.subjects for run in subject.runs):
        raise InputError("infer_graphs takes files; for a recording in memory, use infer_graph")
    study = replace(study, subjects=list(map(_absolute, study.subjects)))
    analysis = study.reading, rest, list(settings.methods), [one.identity for one in lone]
    keys = [(_state(subject), analysis) for subject in study.subjects]
    graphs: list[xr.Dataset] = run_all(
        _Subjects(study, rest, lone), keys, where, progress, "recordings"
    )
    return stack(
        {subject.name: graph for subject, graph in zip(study.subjects, graphs, strict=True)}
    )


def _absolute(subject: Subject) -> Subject:
    runs = tuple(run._replace(path=run.path.absolute()) for run in subject.runs)
    tables = (item.absolute() if isinstance(item, Path) else item for item in subject.confounds)
    return Subject(subject.name, runs, tuple(tables))


def _state(subject: Subject) -> list[Any]:
    def of(item: Any) -> Any:
        if not isinstance(item, Path):
            return item
        return str(item), item.exists() and (item.stat().st_size, item.stat().st_ctime_ns)

    return [*((of(run.path), run.place) for run in subject.runs), *map(of, subject.confounds)]


@dataclass(frozen=True)
class _Subjects:
    study: Study
    options: dict[str, Any]
    procedures: list[LoneProcedure]

    def check_alike(self) -> None:
        for procedure in self.procedures:
            procedure.check_alike()

    def __call__(self, place: int) -> xr.Dataset | Refused:
        first, *others = (procedure.entry for procedure in self.procedures)
        options = self.options | {"procedure": first, "beside": others}
        try:
            return graph_of(self.study.subjects[place], self.study, options)
        except InputError as error:
            return Refused(str(error))
