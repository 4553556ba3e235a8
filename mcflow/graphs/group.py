"""One graph for a group of subjects, or for a difference between groups or conditions."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from mcflow.arrays import Bools, Floats
from mcflow.contracts import NULL_DRAWS
from mcflow.errors import InputError
from mcflow.evidence import Evidence, Student
from mcflow.graphs.analysis import Analysis, correlations, over_all_pairs, testable, tested_pairs
from mcflow.graphs.contrast import contrast_of
from mcflow.graphs.infer import coordinates
from mcflow.graphs.recording import as_recording
from mcflow.graphs.settings import GraphSettings, options_among
from mcflow.graphs.study import Study, common_regions
from mcflow.inputs import defaults
from mcflow.inputs.types import ProcedureLike, Tabular
from mcflow.randomness import stream
from mcflow.readers.table import naming
from mcflow.statistics import from_upper, upper
from mcflow.statistics.linear import FlipDraws
from mcflow.statistics.series.series_test import Edges
from mcflow.statistics.series.wavelets import WAVELET

log = logging.getLogger(__name__)

MOST_VALUES = 10**8
"""Subjects times pairs."""


def infer_group(
    recordings: Iterable[Tabular | Sequence[Tabular]] | Study,
    groups: ArrayLike | None = None,
    covariates: ArrayLike | Mapping[str, ArrayLike] | None = None,
    paired: bool = False,
    *,
    levels: Sequence[Any] | None = None,
    confounds: Sequence[Tabular | Sequence[Tabular]] | str | None = None,
    atlas: Tabular | None = None,
    alpha: float = defaults.ALPHA,
    procedure: ProcedureLike = defaults.GROUP_PROCEDURE,
    resamples: int = defaults.GROUP_RESAMPLES,
    beside: Sequence[ProcedureLike] = (),
    sided: Literal["one", "two"] = "two",
    partial: bool = False,
    whiten: bool = True,
    independent: bool = False,
    confound_columns: str | Sequence[str] = (),
    max_motion: float | None = None,
    detrend: int = 0,
    regressed: int | None = None,
    encoding: str | None = None,
    wavelet_scale: int | None = None,
    band: tuple[float, float] | None = None,
    tr: float | None = None,
    wavelet: str = WAVELET,
    seed: int = defaults.SEED,
) -> xr.Dataset:
    """One graph for a group of subjects, or for a difference between groups or conditions.

    It tests Fisher's z of each subject's correlations. The result is as for `infer_graph`, and so
    are `atlas`, `alpha`, `beside`, `sided`, `partial`, `whiten`, `independent`,
    `confound_columns`, `max_motion`, `detrend`, `regressed`, `encoding`, `wavelet_scale`, `band`,
    `tr`, `wavelet`, `seed`.

    Args:
        recordings: For each subject, what `infer_graph` takes.
        groups: With none, an edge is a pair whose mean is not 0. With one of two labels for each
            subject, it is a pair that differs. With a measure such as age, it is one with a slope.
        covariates: A table with a row for each recording.
        paired: Match the k-th recording of one condition with the k-th of the other.
        levels: The two labels; the difference is the second minus the first. By default, sorted.
        confounds: For each subject, what `infer_graph` takes.
        procedure: Westfall and Young's step-down, or any procedure on p-values.
        resamples: How many times the signs of the subjects' residuals are flipped.

    Example:
        >>> recordings = [mcflow.example_recording(seed) for seed in range(12)]
        >>> int(mcflow.infer_group(recordings, groups=["control", "patient"] * 6)["edges"])
        0
    """
    settings = GraphSettings(**options_among(locals()))
    study = recordings if isinstance(recordings, Study) else Study.of(recordings, confounds)
    contrast = contrast_of(len(study.subjects), groups, covariates, paired, levels)
    used = {*contrast.places, *(() if contrast.baselines is None else contrast.baselines)}
    regions, is_testable, z = _fisher_z(study, sorted(used), settings)
    located, outcomes = coordinates(regions, atlas), contrast.outcomes(z)

    t, df = contrast.design.test(outcomes)
    draws = FlipDraws(
        contrast.design, outcomes, int(stream(settings.seed, "flips").integers(2**63)), resamples
    )
    nulls = dict.fromkeys(NULL_DRAWS - {"oracle"}, draws)
    evidence = Evidence(t[None], Student(df, settings.sided == "two"), nulls)
    is_slope = groups is not None and not contrast.levels
    means = contrast.by_level(z)
    r = t / np.sqrt(t**2 + df) if is_slope else means[-1] - (means[0] if contrast.levels else 0)
    analysis = Analysis(
        settings, is_testable, Edges(r[None], np.full((1, len(t)), df + 2), evidence)
    )
    variables = analysis.variables(r) | {"subjects": len(outcomes), "df": df}
    if contrast.levels:
        located["level"] = np.array(contrast.levels, object)
        variables["r_by_level"] = ("level", "edge"), [analysis.spread(mean) for mean in means]
    return xr.Dataset(variables, located, settings.attributes | {"contrast": contrast.description})


def _fisher_z(
    study: Study, places: list[int], settings: GraphSettings
) -> tuple[list[str], Bools, Floats]:
    """Subjects by tested pairs. A region is tested if every subject has it."""
    found = {}
    # No test is made within a subject, so what its cleaning cost does not matter.
    settings = settings.model_copy(update={"regressed": 0})
    for place in places:
        data, confounds = study.read(subject := study.subjects[place])
        with naming(subject.name):
            recording = as_recording(data, settings, confounds)
            if len(places) * len(recording.names) ** 2 > 2 * MOST_VALUES:
                raise InputError(f"subjects times pairs may be at most {MOST_VALUES:,}")
            runs, has = testable(recording.runs, settings.test)
            found[place] = (
                recording.names,
                has,
                over_all_pairs(correlations(runs, settings.test), has),
            )
    regions = common_regions({study.subjects[place].name: found[place][0] for place in places})
    is_testable, lacking = np.ones(len(regions), bool), []
    for place, (names, has, _) in found.items():
        if not (
            theirs := pd.Series(has, names).reindex(regions, fill_value=False).to_numpy()
        ).all():
            is_testable &= theirs
            lacking.append(study.subjects[place].name)
    if lacking:
        left_out = ", ".join(np.array(regions)[~is_testable][:20])
        log.warning(
            "left out of m, since flat or absent in %s: %s", ", ".join(lacking[:20]), left_out
        )
    if is_testable.sum() < 2:
        raise InputError("fewer than two regions vary in every subject")
    z = np.zeros((len(study.subjects), tested_pairs(is_testable).sum()))
    for place in places:
        names, _, r = found.pop(place)
        if names != regions or not is_testable.all():
            order = pd.Index(names).get_indexer(pd.Index(regions)[is_testable])
            r = upper(from_upper(r, len(names))[np.ix_(order, order)])
        z[place] = np.arctanh(r)
    return regions, is_testable, z
