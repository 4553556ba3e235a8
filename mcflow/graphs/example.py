"""A synthetic recording whose true graph is known."""

import numpy as np
import pandas as pd

from mcflow.models.time_series import TimeSeries
from mcflow.randomness import Block

_NETWORKS = {"visual": 5, "motor": 4, "default": 5, "lone": 6}
_WITHIN = 0.5


def example_recording(seed: int = 0) -> pd.DataFrame:
    """A synthetic recording: 600 time points of 20 regions, each AR(1) with coefficient 0.7.

    Regions of one network have correlation 0.5, which makes 26 true edges. The networks are
    independent, and so is each of the six "lone" regions.

    Args:
        seed: Another gives another subject.

    Example:
        >>> mcflow.example_recording().shape
        (600, 20)
    """
    networks = np.repeat(list(_NETWORKS), list(_NETWORKS.values()))
    correlation = _WITHIN * ((networks[:, None] == networks) & (networks != "lone"))
    np.fill_diagonal(correlation, 1)
    model = TimeSeries(d=len(networks), n=600, process="ar1", phi=0.7)
    series = model.series(Block(seed, 0, 1))[0] @ np.linalg.cholesky(correlation).T
    names = [f"{name}_{k + 1}" for name, size in _NETWORKS.items() for k in range(size)]
    return pd.DataFrame(series.round(4), columns=names)
