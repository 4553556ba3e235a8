"""Running sweeps on Dask."""

from mcflow.runner.driver import run

__all__ = ["run"]
