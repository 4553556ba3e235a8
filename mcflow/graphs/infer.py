"""From a recording to its graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from mcflow.graphs.analysis import analyse
from mcflow.graphs.checks import null_check, window_bootstrap
from mcflow.graphs.recording import as_recording
from mcflow.graphs.settings import GraphSettings
from mcflow.inputs import defaults
from mcflow.statistics import pairs


def infer_graph(
    data: Any,
    alpha: float = defaults.ALPHA,
    procedure: object = defaults.GRAPH_PROCEDURE,
    **options: Any,
) -> xr.Dataset:
    """Test every pair of regions, allowing for autocorrelation unless `independent=True`.

    `data` is time points by regions: an array, a DataFrame, a DataArray or a file's path.
    The options are the fields of `mcflow.graphs.GraphSettings`. The result has `r`, `statistic`,
    `p`, `p_adjusted`, `n_effective` and `significant` on the dimension "edge".
    """
    settings = GraphSettings(alpha=alpha, procedure=procedure, **options)
    recording = as_recording(data)
    whole = analyse(recording.series, settings, "recording")
    per_pair = whole.variables()
    variables = {
        **{name: ("edge", values) for name, values in per_pair.items()},
        "testable": ("region", whole.is_testable),
        "time_points": len(recording.series),
        "tests": whole.edges.evidence.m,
        "edges": per_pair["significant"].sum(),
    }
    if settings.window:
        variables |= window_bootstrap(recording.series, settings)
    if settings.surrogates:
        variables |= null_check(recording.series, settings)
    return xr.Dataset(variables, coordinates(recording.names), settings.attributes)


def coordinates(regions: Sequence[str]) -> dict[str, Any]:
    names = np.array(regions, object)
    sources, targets = pairs(len(names))
    return {"region": names, "source": ("edge", names[sources]), "target": ("edge", names[targets])}
