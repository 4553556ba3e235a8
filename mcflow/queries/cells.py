"""What lies behind a cell: its model, its Sigma, and any one of its replicates."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from mcflow.covariance.dense import check_dense_size
from mcflow.cube import sweep_of
from mcflow.errors import InputError
from mcflow.models.base import Model
from mcflow.procedures.rules import Rule, rejected
from mcflow.simulate import Method
from mcflow.sweep import Sweep


def model(cube: xr.Dataset, spec: Any = None) -> Model:
    """The model of a cube that has been narrowed to one."""
    return _model(cube, _sweep(cube, spec))


def covariance(cube: xr.Dataset, spec: Any = None) -> xr.DataArray:
    """Sigma of the statistics; for tests of correlations, the correlations of the data."""
    behind = model(cube, spec)
    check_dense_size(getattr(behind, "m", 0))
    return xr.DataArray(behind.sigma, dims=("i", "j"), name="correlation")


def replay(cube: xr.Dataset, replicate: int = 0, spec: Any = None) -> xr.Dataset:
    """One replicate, exactly as the sweep drew it, under each of the cube's methods.

    A sampler that draws only counts has no `statistic`, `p`, `is_null` or `rejected`.
    """
    if not isinstance(replicate, int | np.integer) or replicate < 0:
        raise InputError(f"replicate = {replicate!r}: should be a whole number, 0 or more")
    sweep = _sweep(cube, spec)
    behind, parts = _model(cube, sweep), []
    for table in sweep.tables:
        axes = {name: sweep.method_axes[name] for name in table.dimensions}
        methods = np.empty(len(sweep.methods), object)
        methods[:] = sweep.methods
        grid = methods[table.columns].reshape([len(axis.labels) for axis in axes.values()])
        places = {
            name: [axis.position(label) for label in np.ravel(cube[name]).tolist()]
            for name, axis in axes.items()
        }
        chosen = grid[np.ix_(*places.values())]
        seen = [_replayed(behind, method, sweep, replicate) for method in chosen.flat]
        part = xr.Dataset(coords={name: np.ravel(cube[name]) for name in axes})
        for name in (name for name in seen[0] if all(name in one for one in seen)):
            values = np.array([one[name] for one in seen])
            if name in ("statistic", "p", "is_null") and (values == values[0]).all():
                part[name] = "hypothesis", values[0]
            else:
                dimensions = [*axes, *["hypothesis"] * (values.ndim - 1)]
                part[name] = dimensions, values.reshape(*chosen.shape, *values.shape[1:])
        parts.append(part.squeeze([name for name in axes if name not in cube.dims]))
    return xr.merge(parts, compat="override")


def _replayed(behind: Model, method: Method, sweep: Sweep, replicate: int) -> dict[str, Any]:
    sampler, applied = method.sampler(behind), method.applied
    index, row = divmod(int(replicate), sampler.block_size)
    block = replace(sweep.first_block(), index=index, replicates=row + 1)
    is_rule = isinstance(applied, Rule)
    if is_rule:
        outcomes = sampler.outcomes(block, [applied])
        seen = {
            "rejections": outcomes.rejections[0, row],
            "false_rejections": outcomes.false_rejections[0, row],
        }
    else:
        seen = {"error": sampler.estimation_errors(block, [applied])[0, row]}
    if sampler is behind:
        sample = behind.sample_against(applied.alpha, block) if is_rule else behind.sample(block)
        evidence = sample.evidence
        seen |= {
            "statistic": evidence.statistics[row],
            "p": evidence.p[row],
            "is_null": np.broadcast_to(sample.is_null, evidence.shape)[row],
        }
        if is_rule:
            seen["rejected"] = rejected(applied, evidence)[row]
    return seen


def _sweep(cube: xr.Dataset, spec: Any) -> Sweep:
    return sweep_of(cube) if spec is None else Sweep.load(spec)


def _model(cube: xr.Dataset, sweep: Sweep) -> Model:
    return sweep.model_at(
        **{str(k): values.item() for k, values in cube.coords.items() if values.size == 1}
    )
