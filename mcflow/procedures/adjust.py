"""Adjusted p-values: the least level at which a procedure rejects each hypothesis."""

from typing import Any

import numpy as np

from mcflow.arrays import Floats
from mcflow.contracts import Procedure
from mcflow.errors import InputError
from mcflow.evidence import Evidence
from mcflow.inputs import defaults
from mcflow.inputs.containers import checked_p_values, like
from mcflow.procedures import build

BATCH = 2**15
"""Values adjusted at a time, so that the work stays in the processor's cache."""


def adjusted_p(procedure: Procedure, evidence: Evidence) -> Floats:
    if procedure.adjusted is None:
        raise InputError(f"'{procedure.name}' has no adjusted(evidence) method")
    return np.minimum(procedure.adjusted(evidence), 1.0)


def adjust(p: Any, procedure: object = defaults.PROCEDURE, axis: int | str | None = -1) -> Any:
    """Adjusted p-values, in the shape and container of `p`.

    Each line along `axis` (a dimension's name for a DataArray; None for all values) is one
    family. A hypothesis is rejected at level alpha when its adjusted p-value is at most alpha.
    NaN and masked values are left out of their family.
    """
    procedure = build(procedure)
    if procedure.needs:
        raise InputError(
            f"'{procedure.name}' needs the joint law of the statistics, not p-values alone"
        )
    values = checked_p_values(p)
    if isinstance(axis, str):
        if axis not in getattr(p, "dims", ()):
            raise InputError(f"axis = {axis!r}: p has no dimension of that name")
        axis = p.dims.index(axis)
    if values.size == 0:
        return like(p, values.copy())
    if axis is None or values.ndim == 0:
        return like(p, _adjust_rows(procedure, values.reshape(1, -1)).reshape(values.shape))
    if not isinstance(axis, int | np.integer) or not -values.ndim <= axis < values.ndim:
        raise InputError(f"axis = {axis}: p has shape {values.shape}")
    lines = np.moveaxis(values, axis, -1)
    adjusted = _adjust_rows(procedure, lines.reshape(-1, lines.shape[-1]))
    return like(p, np.moveaxis(adjusted.reshape(lines.shape), -1, axis))


def _adjust_rows(procedure: Procedure, p: Floats) -> Floats:
    out = np.empty(p.shape)
    step = max(1, BATCH // p.shape[1])
    for first in range(0, len(p), step):
        batch, adjusted = p[first : first + step], out[first : first + step]
        present = ~np.isnan(batch)
        if present.all():
            adjusted[:] = adjusted_p(procedure, Evidence.from_p_values(batch))
            continue
        adjusted[:] = np.nan
        sizes = present.sum(axis=1)
        for m in np.unique(sizes[sizes > 0]):
            chosen = present & (sizes == m)[:, None]
            evidence = Evidence.from_p_values(batch[chosen].reshape(-1, m))
            adjusted[chosen] = adjusted_p(procedure, evidence).ravel()
    return out
