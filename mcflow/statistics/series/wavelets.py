"""Wavelet coefficients at one scale, for series of any length, clear of both ends."""

import math

import numpy as np
import pywt
from scipy import fft

from mcflow.arrays import Floats
from mcflow.errors import InputError, unknown
from mcflow.inputs.defaults import WAVELET as WAVELET

"""Daubechies's least asymmetric wavelet of length 8, also called LA(8)."""


def _named(wavelet: str) -> pywt.Wavelet:
    known = pywt.wavelist(kind="discrete")
    if wavelet not in known:
        raise unknown("wavelet", wavelet, known)
    if not (found := pywt.Wavelet(wavelet)).orthogonal:
        raise InputError(f"the wavelet '{wavelet}' is not orthogonal")
    return found


def inner_length(n: int, scale: int, wavelet: str) -> int:
    """How many undecimated coefficients depend on nothing beyond the ends of n points."""
    return n - (2**scale - 1) * (_named(wavelet).dec_len - 1)


def response(n: int, scale: int, wavelet: str) -> np.ndarray:
    """The Fourier transform, on n points, of the filter of one scale."""
    return fft.rfft(pywt.upcoef("d", [1.0], _named(wavelet), level=scale)[::-1], n)


def coefficients(series: Floats, scale: int, wavelet: str) -> Floats:
    """The maximal overlap transform of (..., n, d) series, without its boundary coefficients.

    Every 2^scale-th row is the decimated transform, whose rows on white noise are independent.
    """
    n = series.shape[-2]
    size = fft.next_fast_len(n, real=True)
    spectrum = fft.rfft(series, size, axis=-2) * response(size, scale, wavelet)[:, None]
    return fft.irfft(spectrum, size, axis=-2)[..., n - inner_length(n, scale, wavelet) : n, :]


def octave(scale: int, tr: float) -> tuple[float, float]:
    """The frequencies of a scale, in Hz, with `tr` seconds between time points."""
    return 1 / (2 ** (scale + 1) * tr), 1 / (2**scale * tr)


def scale_of_band(low: float, high: float, tr: float) -> int:
    """The scale whose octave is nearest to a band in Hz."""
    asked = f"band = ({low:g}, {high:g})"
    if not 0 < low < high:
        raise InputError(f"{asked}: give the lower frequency first, and above 0")
    scale = round(-math.log2(math.sqrt(low * high) * tr) - 0.5)
    if scale < 1:
        raise InputError(f"{asked}: with tr = {tr:g} the highest frequency is {0.5 / tr:.3g} Hz")
    if high / low > 3:
        near = range(max(1, scale - 1), scale + 2)
        listed = ", ".join("{} ({:.3g} to {:.3g} Hz)".format(j, *octave(j, tr)) for j in near)
        raise InputError(f"{asked} is wider than the one octave of a scale; choose from {listed}")
    return scale
