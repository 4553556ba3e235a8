"""What the user should know of an analysis: what was allowed for, and why power may be low."""

import logging

import numpy as np

from mcflow.graphs.analysis import Analysis
from mcflow.graphs.recording import Recording
from mcflow.statistics import standardise
from mcflow.statistics.series.cleaning import USUAL_CONFOUNDS

log = logging.getLogger(__name__)

_FEW_ROWS = 15
_JUMP = 10.0
"""A step this many times the median one, in squares over all regions, is out of the ordinary."""


def remark_on(recording: Recording, analysis: Analysis) -> None:
    source, worth = recording.source, float(np.median(analysis.edges.n_effective))
    if signs := signs_of(recording):
        log.warning(
            "%s: the series are %s, as after cleaning, so up to %d confounds are allowed for. To"
            " get the power back, say how many were regressed out with --regressed Q (0 for"
            " none), or give the series before cleaning with --confounds",
            *(source, signs, USUAL_CONFOUNDS),
        )
    frames = sum(len(run.series) for run in recording.runs)
    if analysis.settings.independent or (worth >= _FEW_ROWS and worth >= frames / 20):
        return
    cause = "Slow drifts, a narrow filter, many confounds and shared spikes each lower that"
    for run in recording.runs:
        steps = np.mean(
            np.diff(standardise(run.series[:, analysis.is_testable]), axis=0) ** 2, axis=1
        )
        if steps.max() > _JUMP * np.median(steps):
            cause = (
                f"The regions jump together at frame {run.frames[steps.argmax() + 1]}, counting"
                " from 0. Censor a spike; if runs were joined there, give them apart with --runs"
            )
    log.warning(
        "%s: %d time points are worth only about %.0f independent ones, so few edges can be"
        " found. %s",
        *(source, frames, worth, cause),
    )


def signs_of(recording: Recording) -> str:
    return ", ".join(dict.fromkeys(sign for run in recording.runs for sign in run.signs))
