"""What the sources of null draws share. Draws are float32, and come a chunk at a time."""

from collections.abc import Iterator

SURELY_LINKED = 0.9999
"""Null draws take a larger correlation as this one, since float32 cannot resolve 1 - r^2 there.
Such a pair is never null, so the error rates do not depend on its draws."""

TIE = 1 + 2e-5
"""The observed arrangement is among the draws, and must not round to just below its own value."""

_LANES = 64
_FLOATS = 2**23


def chunk_width(floats_per_draw: int, resamples: int, widest: int = 256) -> int:
    """Draws in a chunk: whole vectors, and few enough to bound the memory."""
    width = min(widest, _FLOATS // floats_per_draw, resamples + _LANES - 1)
    return width // _LANES * _LANES or max(width // 16 * 16, 4)


def spans(resamples: int, width: int) -> Iterator[tuple[int, int]]:
    """Each chunk's index, and how many of its draws are wanted."""
    return enumerate(min(width, left) for left in range(resamples, 0, -width))
