"""Adjusted p-values: the least level at which a procedure rejects each hypothesis."""

import warnings
from dataclasses import replace
from numbers import Integral
from types import EllipsisType
from typing import Any

import numpy as np

from mcflow.arrays import Floats
from mcflow.contracts import Procedure
from mcflow.errors import InputError
from mcflow.evidence import Evidence, NegatedP
from mcflow.inputs import defaults
from mcflow.inputs.containers import checked_p_values, like
from mcflow.inputs.types import ProcedureLike, Values
from mcflow.kernels import light_kernel
from mcflow.pi0.estimate import MOST_PADDED, Pi0Warning, is_surely_truncated
from mcflow.procedures import build_for_data
from mcflow.procedures.adaptive import AdaptiveBH
from mcflow.procedures.stepwise import Stepwise, bh

BATCH = 2**15
"""Values adjusted at a time, so that the work stays in the processor's cache."""


def adjusted_p(procedure: Procedure, evidence: Evidence) -> Floats:
    if procedure.adjusted is None:
        raise InputError(f"'{procedure.name}' has no adjusted(evidence) method; use `reject`")
    return np.minimum(procedure.adjusted(evidence), 1.0)


def adjust(
    p: Values,
    procedure: ProcedureLike = defaults.PROCEDURE,
    axis: int | str | EllipsisType | None = ...,
    *,
    total: int | None = None,
) -> Values:
    """Adjusted p-values: for each hypothesis, the least alpha at which the procedure rejects it.

    Args:
        p: The p-values. NaN and masked values are left out of their family.
        procedure: A name, a table of a `name` and its options, or your own.
        axis: Each line along it is one family. It may be the name of a DataArray's dimension, or
            None for all values together. The default is the last axis that is longer than 1.
        total: The number of tests in a family, if `p` has only its smallest p-values.

    Returns:
        The same shape and container as `p`.

    Example:
        >>> mcflow.adjust([0.01, 0.02, 0.04], "holm")
        [0.03, 0.04, 0.04]
    """
    adjusting = _Adjusting(procedure, total)
    if axis in (..., None) and _is_plain_list(p):
        return like(p, adjusting(np.asarray(p)[None])[0])
    values = checked_p_values(p)
    if axis is ...:
        axis = max((place for place, size in enumerate(values.shape) if size > 1), default=-1)
    if isinstance(axis, str):
        if axis not in (dimensions := getattr(p, "dims", ())):
            raise InputError(f"axis = {axis!r}: p has no dimension of that name")
        axis = dimensions.index(axis)
    if values.size == 0:
        return like(p, values.copy())
    if axis is None or values.ndim == 0:
        return like(p, _adjust_rows(adjusting, values.reshape(1, -1)).reshape(values.shape))
    if not isinstance(axis, int | np.integer) or not -values.ndim <= axis < values.ndim:
        raise InputError(f"axis = {axis}: p has shape {values.shape}")
    lines = np.moveaxis(values, axis, -1)
    adjusted = _adjust_rows(adjusting, lines.reshape(-1, lines.shape[-1]))
    return like(p, np.moveaxis(adjusted.reshape(lines.shape), -1, axis))


class _Adjusting:
    """Adjusts rows with no missing value."""

    def __init__(self, entry: object, total: int | None) -> None:
        if total is not None and not (isinstance(total, Integral) and 0 < total <= 10**15):
            raise InputError(f"total = {total!r}: should be a whole number, from 1 to 10^15")
        self._total, self._procedure = total, build_for_data(entry)
        if self._procedure.needs:
            name = self._procedure.name
            if "m0" in self._procedure.needs:
                raise InputError(f"'{name}' needs the number of true nulls, as its option m0")
            raise InputError(
                f"'{name}' needs the joint law of the statistics, not p-values alone; `reject`"
                " takes statistics and their Sigma"
            )
        self._source = getattr(self._procedure.adjusted, "__self__", None)

    def __call__(self, p: Floats) -> Floats:
        m = p.shape[1]
        if (total := self._total or m) < m:
            raise InputError(f"total = {total:,} is less than the {m:,} p-values")
        if self._procedure.check:
            self._procedure.check(total, NegatedP())
        if isinstance(self._source, Stepwise):
            whole = self._source if total == m else replace(self._source, total=int(total))
            return np.minimum(whole.of_p_values(p), 1.0)
        if total == m:
            return self._of_whole(p)
        if total > MOST_PADDED:
            raise InputError(f"total: '{self._procedure.name}' takes up to {MOST_PADDED:,} tests")
        padded = (np.pad(row, (0, total - m), constant_values=1)[None] for row in p)
        return np.array([self._of_whole(row)[0, :m].copy() for row in padded])

    def _of_whole(self, p: Floats) -> Floats:
        evidence = Evidence.from_p_values(p)
        adjusted = adjusted_p(self._procedure, evidence)
        if isinstance(self._source, AdaptiveBH) and (is_cut := is_surely_truncated(p)).any():
            warnings.warn(
                "the list looks truncated, so its share of true nulls is taken as 1; give the"
                " `total` number of tests",
                Pi0Warning,
                stacklevel=5,
            )
            adjusted[is_cut] = np.maximum(adjusted, bh.adjusted(evidence))[is_cut]
        return adjusted


def _is_plain_list(p: Any) -> bool:
    """The usual case, in which the checks and the batching would cost as much as the work."""
    is_vector = type(p) is np.ndarray and p.ndim == 1 and p.dtype == float
    return is_vector and p.size > 0 and _are_within_range(np.ascontiguousarray(p))


@light_kernel
def _are_within_range(p: Floats) -> bool:
    count = 0
    for i in range(p.size):
        count += 0 <= p[i] <= 1
    return count == p.size


def _adjust_rows(adjusting: _Adjusting, p: Floats) -> Floats:
    out = np.empty(p.shape)
    step = max(1, BATCH // p.shape[1])
    for first in range(0, len(p), step):
        batch, adjusted = p[first : first + step], out[first : first + step]
        present = ~np.isnan(batch)
        if present.all():
            adjusted[:] = adjusting(batch)
            continue
        adjusted[:] = np.nan
        sizes = present.sum(axis=1)
        for m in np.unique(sizes[sizes > 0]):
            chosen = present & (sizes == m)[:, None]
            adjusted[chosen] = adjusting(batch[chosen].reshape(-1, m)).ravel()
    return out
