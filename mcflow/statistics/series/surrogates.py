"""Copies of a recording (n, d) that keep each series's autocorrelation and break the links."""

import numpy as np
from scipy import fft

from mcflow.arrays import Floats


def with_random_phases(series: Floats, rng: np.random.Generator) -> Floats:
    """Each series keeps its periodogram exactly, and is independent of the others."""
    n = len(series)
    turns = fft.rfft(rng.standard_normal(series.shape), axis=0)  # real where it has to be
    return fft.irfft(fft.rfft(series, axis=0) * turns / np.abs(turns), n, axis=0)


def shifted_apart(series: Floats, rng: np.random.Generator) -> Floats:
    """Each series keeps its spikes too. Links that outlast n / d time points survive."""
    n, d = series.shape
    shifts = rng.permutation(d) * n // d + rng.integers(n)
    return np.take_along_axis(series, (np.arange(n)[:, None] + shifts) % n, axis=0)
