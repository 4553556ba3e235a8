"""From the subjects' groups and covariates to the one coefficient that is tested on every pair."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mcflow.arrays import Floats, Ints
from mcflow.errors import InputError, listed
from mcflow.statistics.linear import Design

_LEAST_FREE = 2
_MOST_CODES = 6
"""A column of no more distinct whole numbers is codes of groups, not a measure."""


@dataclass(frozen=True)
class Contrast:
    design: Design
    description: str
    places: Ints
    """Of the recordings that are the design's rows."""
    baselines: Ints | None = None
    """For pairs: the recordings that are subtracted from those."""
    levels: tuple[str, ...] = ()
    """The reference first."""

    def outcomes(self, z: Floats) -> Floats:
        return z[self.places] - (0 if self.baselines is None else z[self.baselines])

    def by_level(self, z: Floats) -> Floats:
        """Each level's mean correlation, at the mean of the covariates."""
        if self.baselines is not None:
            return np.tanh([z[self.baselines].mean(axis=0), z[self.places].mean(axis=0)])
        fit = np.linalg.lstsq(self.design.columns, z[self.places])[0]
        return np.tanh([fit[0], fit[0] + fit[-1]] if self.levels else fit[-1:])


def contrast_of(
    count: int, groups: Any, covariates: Any, paired: bool, levels: Sequence[Any] | None
) -> Contrast:
    table = _covariates(covariates, count)
    if groups is None:
        if paired or levels:
            raise InputError("'paired' and 'levels' need 'groups', with each recording's condition")
        everyone = np.arange(count)
        return Contrast(_design(_centred(table), np.ones(count)), f"{count} subjects", everyone)
    labels = _labels(groups, count)
    distinct = pd.Series(labels.unique()).sort_values().tolist()
    is_numeric = labels.dtype.kind in "fiu"
    is_codes = is_numeric and len(distinct) <= _MOST_CODES and (labels % 1 == 0).all()
    if is_numeric and len(distinct) > 2 and not is_codes and not levels and not paired:
        design = _design(_centred(table), labels.to_numpy(float), has_intercept=True)
        return Contrast(
            design, f"slope on {labels.name or 'groups'}, {count} subjects", np.arange(count)
        )
    texts, names = labels.map(_text), tuple(map(_text, levels or distinct))
    if len(set(names)) != 2 or len(names) != 2 or not set(names) <= set(texts):
        raise InputError(
            f"a comparison needs two groups, and these are {listed(list(map(_text, distinct)))};"
            " name two with 'levels', the reference first"
        )
    first, second = (np.flatnonzero(texts == name) for name in names)
    if not paired:
        places, is_second = np.r_[first, second], np.repeat([0, 1], [len(first), len(second)])
        design = _design(_centred(table.take(places)), 1.0 * is_second, True, is_second)
        description = f"{names[1]} ({len(second)}) minus {names[0]} ({len(first)})"
        return Contrast(design, description, places, None, names)
    if len(first) != len(second):
        raise InputError(
            f"pairs need as many '{names[0]}' ({len(first)}) as '{names[1]}' ({len(second)})"
        )
    before, after = np.split(_centred(table.take(np.r_[first, second])), 2)
    # What is the same in both recordings of a subject can only explain how the change varies.
    columns = np.where((before == after).all(axis=0), before, after - before)
    description = f"{names[1]} minus {names[0]}, {len(first)} pairs"
    return Contrast(_design(columns, np.ones(len(first))), description, second, first, names)


def _text(label: Any) -> str:
    return f"{label:g}" if isinstance(label, float) else str(label)


def _labels(groups: Any, count: int) -> pd.Series:
    if np.ndim(groups) != 1 or len(groups) != count:
        raise InputError(f"'groups' needs one label for each of the {count} recordings")
    labels = pd.Series(
        np.asarray(groups, object), name=getattr(groups, "name", None)
    ).infer_objects()
    for place in np.flatnonzero(labels.isna())[:1]:
        raise InputError(f"recording {place + 1} has no group")
    return labels.astype(str) if labels.dtype == object else labels


def _covariates(covariates: Any, count: int) -> pd.DataFrame:
    try:
        table = pd.DataFrame(index=range(count)) if covariates is None else pd.DataFrame(covariates)
    except ValueError as error:
        raise InputError(f"'covariates' is not a table: {error}") from None
    if len(table) != count:
        raise InputError(f"'covariates' has {len(table)} rows for {count} recordings")
    for row, place in np.argwhere(table.isna() | table.isin([np.inf, -np.inf]))[:1]:
        raise InputError(
            f"the covariate '{table.columns[place]}' is missing for recording {row + 1}"
        )
    return table.infer_objects()


def _centred(table: pd.DataFrame) -> Floats:
    """A column of words becomes one column for each word but the first."""
    values = (
        pd.get_dummies(table, drop_first=True).to_numpy(float)
        if table.shape[1]
        else np.zeros((len(table), 0))
    )
    values = values[:, np.ptp(values, axis=0) > 0]
    return (values - values.mean(axis=0)) / values.std(axis=0)


def _design(
    covariates: Floats, tested: Floats, has_intercept: bool = False, groups: Ints | None = None
) -> Design:
    n = len(tested)
    directions, strengths, _ = np.linalg.svd(covariates, full_matrices=False)
    others = np.c_[np.ones((n, int(has_intercept))), directions[:, strengths > 1e-8]]
    design = Design(np.c_[others, tested], np.zeros(n, int) if groups is None else groups)
    if n < design.columns.shape[1] + _LEAST_FREE or design.free_rows.min() < _LEAST_FREE / 2 + 0.01:
        raise InputError(f"{n} subjects are too few for these groups and covariates")
    if abs(design.basis[:, -1] @ tested) < 1e-7 * np.linalg.norm(tested):
        raise InputError(
            "the covariates tell the groups apart completely, so no difference can be tested"
        )
    return design
