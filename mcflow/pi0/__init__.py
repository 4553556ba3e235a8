"""Estimators of the share of true nulls, and the theory that they are measured against."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from mcflow.catalogue import Catalogue

if TYPE_CHECKING:
    from mcflow.pi0.base import Estimator

ESTIMATORS = Catalogue(
    "estimator",
    {
        "storey": "mcflow.pi0.tails:Storey",
        "storey_bootstrap": "mcflow.pi0.tails:StoreyBootstrap",
        "storey_smoother": "mcflow.pi0.tails:StoreySmoother",
        "qvalue_bootstrap": "mcflow.pi0.tails:QvalueBootstrap",
        "lowest_slope": "mcflow.pi0.slopes:LowestSlope",
        "histogram": "mcflow.pi0.histograms:Histogram",
        "celisse_robin": "mcflow.pi0.histograms:CelisseRobin",
        "grenander": "mcflow.pi0.slopes:Grenander",
        "longest_interval": "mcflow.pi0.slopes:LongestInterval",
        "convex": "mcflow.pi0.convex:Convex",
        "kernel": "mcflow.pi0.boundary_kernel:BoundaryKernel",
        "one_step": "mcflow.pi0.one_step:OneStep",
        "oracle": "mcflow.pi0.tails:Oracle",
    },
    aliases={
        "smoother": "storey_smoother",
        "convest": "convex",
        "lsl": "lowest_slope",
        "schweder_spjotvoll": "storey",
    },
)
DEFAULT = "storey_smoother"

# Imported on first use: naming an estimator should not wait for numba.
_HOMES = {
    "Pi0Estimate": "estimate",
    "Pi0Warning": "estimate",
    "efficiency_ratio": "rates",
    "efficient_information": "efficiency",
    "efficient_score": "efficiency",
    "estimate_pi0": "estimate",
    "mse_slope": "rates",
    "variance_bound": "efficiency",
}


def build(entry: Any) -> "Estimator":
    """An estimator, from a name, a table of a `name` and options, an object that has
    `estimate(evidence)`, or a function of one vector of p-values."""
    from mcflow.pi0.base import Estimator
    from mcflow.pi0.plugin import Plugin

    if isinstance(entry, Mapping) and "name" in entry:
        named = ESTIMATORS.find(entry["name"])
        if not isinstance(named, type):
            options = {key: entry[key] for key in entry if key not in ("name", "label")}
            return Plugin.of(named, options)
    built = ESTIMATORS.build(entry)
    return built if isinstance(built, Estimator) else Plugin.of(built, {})


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mcflow.pi0' has no attribute {name!r}")
    return getattr(import_module(f"mcflow.pi0.{_HOMES[name]}"), name)
