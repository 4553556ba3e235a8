"""Adjusting p-values that are too small for a float."""

from collections.abc import Callable

import numpy as np

from mcflow.arrays import Floats, Ints

_WINDOW = 200
_LOW, _TOP, _HIGH = -290, -60, -30


def adjusted_logs(
    adjusting: Callable[[Floats], Floats], p: Floats, places: Ints, logs: Floats
) -> Floats:
    """log10 of the adjusted values at `places`, where p is 10^logs.

    Near 0 an adjusted value is a multiple of a p-value of about its own size. So each window of
    decades is moved to where floats reach, with the others pressed together on either side.
    """
    if not places.size:
        return logs
    with np.errstate(divide="ignore"):
        every = np.log10(p)
    every[places], found, tops = logs, logs.copy(), np.ceil(logs / _WINDOW) * _WINDOW
    small, moved = np.flatnonzero(every < _HIGH), p.copy()
    for top in np.unique(tops):
        moved[small] = 10 ** np.clip(every[small] - top + _TOP, _LOW, _HIGH)
        inside = tops == top
        found[inside] = np.log10(adjusting(moved)[places[inside]]) + top - _TOP
    return found


def as_text(log: float) -> str:
    exponent = int(np.floor(round(log, 10)))
    return f"{10 ** (log - exponent):.9g}e{exponent}"
