"""Models, by `kind`. `base` states what a model is."""

from mcflow.plugins.catalogue import Catalogue

MODELS = Catalogue(
    "model kind",
    {
        "gaussian": f"{__name__}.gaussian:Gaussian",
        "design": f"{__name__}.design:Design",
        "factor_blocks": f"{__name__}.factor_blocks:FactorBlocks",
        "guo_rao": f"{__name__}.guo_rao:GuoRao",
        "cohen": f"{__name__}.cohen:CohenWorstCase",
        "correlation": f"{__name__}.correlation:CorrelationModel",
        "time_series": f"{__name__}.time_series:TimeSeries",
        "mixture": f"{__name__}.mixture:Mixture",
        "candidate": f"{__name__}.candidates:Candidate",
    },
)
