"""Clopper and Pearson's limits."""

from typing import Any

import numpy as np
from scipy import special


def clopper_pearson(events: Any, trials: Any, tail: float) -> tuple[Any, Any]:
    """Each limit is wrong with chance `tail`. The counts broadcast, and need not be whole."""
    others = trials - events
    lower = special.betaincinv(np.maximum(events, 1e-300), others + 1, tail) * (events > 0)
    upper = special.betainccinv(events + 1, np.maximum(others, 1e-300), tail)
    return lower, np.maximum(upper, others <= 0)
