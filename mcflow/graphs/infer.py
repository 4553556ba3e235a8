"""From a recording to its graph."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from mcflow.graphs.analysis import analyse, correlations
from mcflow.graphs.atlas import atlas_coordinates
from mcflow.graphs.checks import null_check, window_bootstrap
from mcflow.graphs.recording import as_recording
from mcflow.graphs.remarks import remark_on
from mcflow.graphs.settings import GraphSettings
from mcflow.inputs import defaults
from mcflow.statistics import pairs


def infer_graph(
    data: Any,
    alpha: float = defaults.ALPHA,
    procedure: object = defaults.GRAPH_PROCEDURE,
    *,
    confounds: Any = None,
    censor: Any = None,
    atlas: Any = None,
    **options: Any,
) -> xr.Dataset:
    """Test every pair of regions, allowing for autocorrelation unless `independent=True`.

    `data` is time points by regions: an array, a DataFrame, a DataArray or a file's path; or a
    list of these, one for each run. `confounds` is a table with a row for each time point, and
    `censor` the frames to leave out; for runs, each is a list. `atlas` is a table of the regions'
    networks and positions. The options are the fields of `mcflow.graphs.GraphSettings`.

    The result has `r`, `statistic`, `p`, `p_adjusted`, `n_effective` and `significant` on the
    dimension "edge".
    """
    settings = GraphSettings(alpha=alpha, procedure=procedure, **options)
    recording = as_recording(data, settings, confounds, censor)
    located, runs = coordinates(recording.names, atlas), recording.runs
    whole = analyse(runs, settings, "recording")
    remark_on(recording, whole)
    varying = [replace(run, series=run.series[:, whole.is_testable]) for run in runs]
    variables = whole.variables(correlations(varying, settings.test)) | {
        "r_tested": ("edge", whole.spread(whole.edges.r[0])),
        "time_points": sum(len(run.series) for run in runs),
        "censored": recording.censored,
        "confounds": sum(run.confounds.shape[1] for run in runs),
        "allowed_for": sum(round(run.unknown.most) for run in runs),
    }
    if settings.window:
        variables |= window_bootstrap(runs, settings)
    if settings.surrogates:
        variables |= null_check(runs, settings)
    return xr.Dataset(variables, located, settings.attributes)


def coordinates(regions: Sequence[str], atlas: Any = None) -> dict[str, Any]:
    names = np.array(regions, object)
    sources, targets = pairs(len(names))
    ends = {"source": ("edge", names[sources]), "target": ("edge", names[targets])}
    return {"region": names} | ends | ({} if atlas is None else atlas_coordinates(atlas, regions))
