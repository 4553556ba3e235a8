"""From a table of confounds, such as fMRIPrep's, to regressors and censored frames."""

import fnmatch
import logging
from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from mcflow.arrays import Bools, Floats
from mcflow.errors import InputError, unknown
from mcflow.readers.table import naming, read_numbers

log = logging.getLogger(__name__)

MOST_CONFOUNDS = 1000
_MOTION = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
_TISSUE = ["white_matter", "csf"]
_DISPLACEMENT = "framewise_displacement"
_UNSTEADY = "non_steady_state_outlier*"


def _expanded(names: list[str]) -> list[str]:
    ends = "", "_derivative1", "_power2", "_derivative1_power2"
    return [name + end for name in names for end in ends]


SETS = {
    "6p": _MOTION,
    "9p": [*_MOTION, *_TISSUE, "global_signal"],
    "24p": _expanded(_MOTION),
    "36p": _expanded([*_MOTION, *_TISSUE, "global_signal"]),
    "wm_csf": _TISSUE,
    "high_pass": ["cosine*"],
    "acompcor": [f"a_comp_cor_{k:02}" for k in range(5)] + ["cosine*"],
    "scrub": ["motion_outlier*"],
}
DEFAULT_SETS = ("24p", "wm_csf", "high_pass")
_MAY_BE_ABSENT = {"cosine*", "motion_outlier*", _UNSTEADY}
"""A short or a still run has none."""


def read_confounds(
    given: Any, frames: int, columns: Sequence[str], max_motion: float | None, encoding: str | None
) -> tuple[Floats, Bools]:
    """The regressors, with NaN for missing cells, and the frames that the table censors."""
    with naming(given if isinstance(given, str | PathLike) else "confounds"):
        table = _as_table(given, encoding)
        if len(table) != frames:
            raise InputError(f"it has {len(table):,} rows, and the recording {frames:,} frames")
        is_fmriprep = {*_MOTION, _DISPLACEMENT} <= set(table.columns)
        wanted = [*(columns or (DEFAULT_SETS if is_fmriprep else ["*"])), _UNSTEADY]
        values = _numbers(table.loc[:, table.columns.isin(_names(table.columns, wanted))])
        if is_fmriprep and not columns:
            log.info(
                "%s: took fMRIPrep's sets %s",
                given if isinstance(given, str | PathLike) else "confounds",
                ", ".join(DEFAULT_SETS),
            )
        # A derivative has no first value.
        values[0] = np.where(np.isnan(values[0]), values[1], values[0])
        is_spike = np.count_nonzero(values, axis=0) == 1
        is_censored = np.count_nonzero(values[:, is_spike], axis=1) > 0
        if max_motion is not None:
            if _DISPLACEMENT not in table:
                raise InputError(f"'max_motion' needs its column '{_DISPLACEMENT}'")
            is_censored |= _numbers(table[[_DISPLACEMENT]])[:, 0] > max_motion
        if (~is_spike).sum() > MOST_CONFOUNDS:
            raise InputError(f"{(~is_spike).sum():,} confounds; the limit is {MOST_CONFOUNDS:,}")
    return values[:, ~is_spike], is_censored


def _as_table(given: Any, encoding: str | None) -> pd.DataFrame:
    if isinstance(given, str | PathLike):
        return read_numbers(given, encoding, skip_text=True)
    try:
        frame = given if isinstance(given, pd.DataFrame) else pd.DataFrame(np.asarray(given))
    except ValueError:
        raise InputError("expected frames by confounds") from None
    return frame.set_axis(list(map(str, frame.columns)), axis=1)


def _names(known: pd.Index, wanted: Sequence[str]) -> list[str]:
    names = []
    for asked in wanted:
        for name in [asked] if asked in known else SETS.get(asked.lower(), [asked]):
            found = [name] if name in known else fnmatch.filter(known, name)
            if not found and name not in _MAY_BE_ABSENT:
                raise unknown("column" if name != asked else "column or set", name, [*known, *SETS])
            names += found
    return names


def _numbers(table: pd.DataFrame) -> Floats:
    try:
        values = np.array(table.to_numpy(float, na_value=np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"confounds must be numbers: {error}") from None
    for row, place in np.argwhere(np.isinf(values))[:1]:
        raise InputError(f"'{table.columns[place]}' is infinite in row {row + 1}")
    return values


def trends(frames: int, degree: int) -> Floats:
    return np.polynomial.legendre.legvander(np.linspace(-1, 1, frames), degree)[:, 1:]
