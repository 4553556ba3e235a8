"""`cube.mcflow`. Its methods import what they need, so that importing xarray stays quick."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mcflow.models.base import Model
    from mcflow.plots.canvas import Drawn, Given
    from mcflow.sweep.spec import Spec

Selection: TypeAlias = str | float | slice | Sequence[str | float]
"""A value of a coordinate, or several."""


@xr.register_dataset_accessor("mcflow")
class CubeAccessor:
    """Questions about a cube.

    Each method first selects by the coordinates that are given as keywords: `alpha=0.05`, or
    `procedure=["holm", "bh"]`. The examples are on this cube.

    Example:
        >>> model = {"m": 20, "pi0": 0.8, "effect": 3, "covariance": "ar1", "rho": [0, 0.8]}
        >>> cube = mcflow.run({"procedures": ["uncorrected", "bh"], "model": model})
    """

    def __init__(self, cube: xr.Dataset) -> None:
        self._cube = cube

    def table(self, *names: str, **where: Selection) -> pd.DataFrame:
        """A row for each cell, with each variable of `names` and its standard error.

        Example:
            >>> list(cube.mcflow.table("fdr", procedure="bh", alpha=0.05))
            ['rho', 'replicates', 'fdr', 'fdr_se']
        """
        from mcflow.cube.queries.tables import tidy

        return tidy(self._at(where), names)

    def latex(
        self,
        *names: str,
        columns: str | Sequence[str] | None = None,
        digits: int | None = None,
        caption: str | None = None,
        **where: Selection,
    ) -> str:
        r"""A wide table for a paper, with standard errors. It needs no LaTeX package.

        Args:
            *names: The variables. The default is the rates that the procedures control, and power.
            columns: The axes that go across, of which "variable" may be one. The others go down.
                The default is the procedures, if they fit.
            digits: The decimals. The default is as many as the standard errors support.
            caption: Plain text. With it, the `tabular` comes within a `table`.
            **where: Coordinates to select by.

        Example:
            >>> cube.mcflow.latex("fdr").splitlines()[3]
            '$\\rho$ & Uncorrected & BH \\\\'
        """
        from mcflow.cube.queries import typeset, wide

        part = self._in_order(_as_lists(where))
        return typeset.latex(wide.wide(part, names, columns, digits), caption)

    def markdown(
        self,
        *names: str,
        columns: str | Sequence[str] | None = None,
        digits: int | None = None,
        **where: Selection,
    ) -> str:
        """The table of `latex`, with its `names`, `columns` and `digits`, in Markdown.

        Example:
            >>> cube.mcflow.markdown("fdr", digits=2, rho=0).splitlines()[3]
            '| BH          | 0.04 (0.00) |'
        """
        from mcflow.cube.queries import typeset, wide

        return typeset.markdown(wide.wide(self._in_order(_as_lists(where)), names, columns, digits))

    def plot(
        self,
        name: str | Sequence[str] | None = None,
        x: str | None = None,
        *,
        hue: str | None = None,
        row: str | None = None,
        col: str | None = None,
        bounds: str | Sequence[str] | None = None,
        level: float = 0.95,
        ax: "Given" = None,
        figure: "Figure | None" = None,
        legend: bool = True,
        **where: Selection,
    ) -> "Drawn":
        """Variables against an axis, with their confidence bands.

        `name`, `x`, `hue`, `row`, `col`, `bounds`, `level`, `ax`, `figure` and `legend` are as for
        `mcflow.plots.rate`.

        Example:
            >>> left, right = cube.mcflow.plot(["fdr", "power"], x="rho")
            >>> right.get_ylabel()
            'power'
        """
        from mcflow.plots import rate

        part = self._in_order(where)
        return rate(
            part, name, x, hue, bounds, level, figure, row=row, col=col, ax=ax, legend=legend
        )

    def interval(self, name: str = "fdr", level: float = 0.95, **where: Selection) -> xr.Dataset:
        """`lower` and `upper` limits of the variable `name`, with the confidence `level`.

        They are sound even where no event was seen.

        Example:
            >>> limits = cube.mcflow.interval("fdr", level=0.999, procedure="bh", rho=0)
            >>> limits.lower.item() < 0.04 < limits.upper.item()
            True
        """
        from mcflow.cube.queries.intervals import interval

        return interval(self._at(where), name, level)

    def bound(self, name: str = "alpha", **where: Selection) -> xr.DataArray:
        """The bound on BH's FDR that has this `name`, such as "reiner", for each cell.

        Example:
            >>> cube.mcflow.bound("independent").item()
            0.04
        """
        from mcflow.cube.queries.exceeding import bound

        return bound(self._at(where), name)

    def exceeding(
        self,
        bound: str | float | xr.DataArray = "alpha",
        name: str | None = None,
        level: float = 0.95,
        **where: Selection,
    ) -> pd.DataFrame:
        """The cells whose error rate is surely too high.

        Args:
            bound: "alpha", the name of a bound, or a number.
            name: The rate. Against alpha, the default is the one that each procedure controls;
                otherwise it is the FDR.
            level: The confidence, for all cells at once.
            **where: Coordinates to select by.

        Example:
            >>> set(cube.mcflow.exceeding("alpha")["procedure"])
            {'uncorrected'}
        """
        from mcflow.cube.queries.exceeding import exceeding

        return exceeding(self._at(where), bound, name, level)

    def over_draws(self, **where: Selection) -> xr.Dataset:
        """The mean over the members of a random family of Sigma, with its standard error.

        Example:
            >>> random = mcflow.run({"model": {"m": 5, "covariance": "lkj", "draws": 10}})
            >>> random.mcflow.over_draws().fdr.dims
            ('procedure', 'alpha')
        """
        from mcflow.cube.queries.averages import over_draws

        return over_draws(self._at(where))

    def model(self, spec: "Spec | None" = None, **where: Selection) -> "Model":
        """The model of one cell. Its `spec` is needed only if that held Python objects.

        Example:
            >>> cube.mcflow.model(rho=0.8).m
            20
        """
        from mcflow.cube.queries.behind import model

        return model(self._at(where), spec)

    def covariance(self, spec: "Spec | None" = None, **where: Selection) -> xr.DataArray:
        """The correlation matrix of one cell, a random one too. `spec` is as for `model`.

        Example:
            >>> cube.mcflow.covariance(rho=0.8)[0, :3].values.round(2).tolist()
            [1.0, 0.8, 0.64]
        """
        from mcflow.cube.queries.behind import covariance

        return covariance(self._at(where), spec)

    def mean(self, spec: "Spec | None" = None, **where: Selection) -> xr.DataArray:
        """The means of one cell's statistics. `spec` is as for `model`.

        Example:
            >>> cube.mcflow.mean(rho=0)[-5:].values.tolist()
            [0.0, 3.0, 3.0, 3.0, 3.0]
        """
        from mcflow.cube.queries.behind import mean

        return mean(self._at(where), spec)

    def replay(
        self, replicate: int = 0, spec: "Spec | None" = None, **where: Selection
    ) -> xr.Dataset:
        """One `replicate` of one model: its statistics, the truth, and what was rejected.

        `spec` is as for `model`.

        Example:
            >>> int(cube.mcflow.replay(1234, rho=0.8).is_null.sum())
            16
        """
        from mcflow.cube.queries.behind import replay

        return replay(self._at(where), replicate, spec)

    def verdict(self) -> str:
        """What a probe found, and what it could have missed.

        Example:
            >>> probed = mcflow.probe(procedure="by", candidates=4, leaders=1, m=3, families="lkj")
            >>> probed.cube.mcflow.verdict().partition(".")[0]
            'No violation confirmed'
        """
        from mcflow.cube.queries.probes import verdict

        return verdict(self._cube)

    def _at(self, where: dict[str, Any]) -> xr.Dataset:
        from mcflow.cube.queries.tables import narrow

        return narrow(self._cube, where)

    def _in_order(self, where: dict[str, Any]) -> xr.Dataset:
        """The spec's order, unless a list in `where` gives another."""
        from mcflow.cube.naming import in_spec_order
        from mcflow.cube.queries.tables import narrow

        slices = {axis: wanted for axis, wanted in where.items() if isinstance(wanted, slice)}
        rest = {axis: wanted for axis, wanted in where.items() if axis not in slices}
        return narrow(in_spec_order(self._at(slices)), rest)


def _as_lists(where: dict[str, Any]) -> dict[str, Any]:
    """An axis of one value stays an axis, so that a table's note gives it."""
    return {axis: [one] if np.isscalar(one) else one for axis, one in where.items()}
