"""`cube.mcflow`. Each method forwards, after selecting by any coordinates given as keywords."""

from typing import TYPE_CHECKING, Any

import xarray as xr

if TYPE_CHECKING:
    import pandas as pd

    from mcflow.models.base import Model


@xr.register_dataset_accessor("mcflow")
class CubeAccessor:
    def __init__(self, cube: xr.Dataset) -> None:
        self._cube = cube

    def table(self, *names: str, **where: Any) -> "pd.DataFrame":
        """A row for each cell, with each variable and its standard error."""
        from mcflow.cube.queries.tables import tidy

        return tidy(self._at(where), names)

    def interval(self, name: str = "fdr", level: float = 0.95, **where: Any) -> xr.Dataset:
        """`lower` and `upper` confidence limits, sound when there are no events."""
        from mcflow.cube.queries.intervals import interval

        return interval(self._at(where), name, level)

    def bound(self, name: str = "alpha", **where: Any) -> xr.DataArray:
        """A bound on BH's FDR for each cell, such as "independent" or "reiner"."""
        from mcflow.cube.queries.exceeding import bound

        return bound(self._at(where), name)

    def exceeding(
        self, bound: Any = "alpha", name: str | None = None, level: float = 0.95, **where: Any
    ) -> "pd.DataFrame":
        """The cells above alpha, a named bound or a number, allowing for the number of cells.

        Against alpha, each procedure is held by default to the rate that it controls.
        """
        from mcflow.cube.queries.exceeding import exceeding

        return exceeding(self._at(where), bound, name, level)

    def over_draws(self, **where: Any) -> xr.Dataset:
        """The mean over a random family's members, with its standard error."""
        from mcflow.cube.queries.averages import over_draws

        return over_draws(self._at(where))

    def model(self, spec: Any = None, **where: Any) -> "Model":
        """The model of one cell. `spec` is needed only if it held Python objects."""
        from mcflow.cube.queries.behind import model

        return model(self._at(where), spec)

    def covariance(self, spec: Any = None, **where: Any) -> xr.DataArray:
        """The correlation matrix of one cell, a random family's member too."""
        from mcflow.cube.queries.behind import covariance

        return covariance(self._at(where), spec)

    def mean(self, spec: Any = None, **where: Any) -> xr.DataArray:
        """The mean vector of one cell's statistics."""
        from mcflow.cube.queries.behind import mean

        return mean(self._at(where), spec)

    def verdict(self) -> str:
        """What a probe found, and what it could have missed."""
        from mcflow.cube.queries.probes import verdict

        return verdict(self._cube)

    def replay(self, replicate: int = 0, spec: Any = None, **where: Any) -> xr.Dataset:
        """One replicate of one model: its statistics, the truth, and what each rule rejected."""
        from mcflow.cube.queries.behind import replay

        return replay(self._at(where), replicate, spec)

    def plot(self, name: str | None = None, x: str | None = None, **options: Any) -> Any:
        """A variable against an axis, with its error band; see `mcflow.plots.rate`."""
        from mcflow import plots

        where = {key: options.pop(key) for key in list(options) if key in self._cube.coords}
        return plots.rate(self._at(where), name, x, **options)

    def _at(self, where: dict[str, Any]) -> xr.Dataset:
        from mcflow.cube.queries.tables import narrow

        return narrow(self._cube, where)
