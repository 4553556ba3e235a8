"""The estimators, by name."""

from mcflow.plugins.catalogue import Catalogue

ESTIMATORS = Catalogue(
    "estimator",
    {
        "far_tail": "mcflow.pi0.tails:FarTail",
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
