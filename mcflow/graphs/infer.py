"""From a recording to its graph."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from mcflow.graphs.analysis import analyse, correlations
from mcflow.graphs.atlas import atlas_coordinates
from mcflow.graphs.checks import null_check, window_bootstrap
from mcflow.graphs.recording import as_recording
from mcflow.graphs.remarks import remark_on
from mcflow.graphs.settings import GraphSettings, options_among
from mcflow.inputs import defaults
from mcflow.inputs.types import ProcedureLike, Tabular
from mcflow.statistics import pairs
from mcflow.statistics.series.wavelets import WAVELET


def infer_graph(
    data: Tabular | Sequence[Tabular],
    alpha: float = defaults.ALPHA,
    procedure: ProcedureLike = defaults.GRAPH_PROCEDURE,
    *,
    confounds: Tabular | Sequence[Tabular] | None = None,
    censor: ArrayLike | None = None,
    atlas: Tabular | None = None,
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
    encoding: str | None = None,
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
    """Test every pair of regions in a recording, allowing for autocorrelation and for cleaning.

    Args:
        data: Time points by regions; or a list of such, one for each run.
        alpha: The level.
        procedure: Any FWER or FDR procedure. Holm's holds under any dependence, and draws nothing.
        confounds: A table to regress out, with a row for each time point. For runs, a list.
        censor: The frames to leave out, from 0. For runs, a list of those.
        atlas: A table of the regions' names, networks and positions.
        beside: Other procedures, whose numbers of edges are counted too.
        sided: "one" looks for positive correlations only.
        partial: Test each pair given all other regions.
        whiten: Weigh all frequencies alike. Without it, the test is of the correlation at lag 0.
        independent: The rows are independent, as one for each subject would be. Not for series.
        statistic: For independent rows. The default is Fisher's.
        confound_columns: Names, patterns such as "cosine*", or sets of fMRIPrep's such as "36P".
        max_motion: Censor the frames whose framewise displacement is above this, in mm.
        detrend: The degree of a polynomial trend to regress out.
        regressed: How many confounds were regressed out elsewhere; 0 says that none were.
        encoding: Of the tables of confounds.
        wavelet_scale: Correlate the wavelet coefficients of this scale.
        band: Frequencies in Hz. The wavelet scale nearest to them is taken.
        tr: The seconds between time points.
        wavelet: Any orthogonal one of PyWavelets.
        surrogates: How many copies with no links to analyse too, as a check of false edges.
        window: The time points in each window of the sliding-window bootstrap.
        windows: The most windows. They are spread evenly from the start to the end.
        resamples: For procedures that resample.
        seed: For those, and for the surrogates.

    Returns:
        `r`, `statistic`, `p`, `p_adjusted` and `significant` along the dimension `edge`.

    Example:
        >>> graph = mcflow.infer_graph(mcflow.example_recording(), alpha=0.05)
        >>> int(graph["edges"]), int(graph["tests"])
        (26, 190)
    """
    settings = GraphSettings(**options_among(locals()))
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
