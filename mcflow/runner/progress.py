"""The progress bar."""

import sys

from tqdm import tqdm


def progress_bar(title: str, unit: str, done: float, total: float, is_shown: bool | None) -> tqdm:
    """By default it shows in terminals and notebooks."""
    is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(
        desc=title,
        initial=done,
        total=total,
        unit=f" {unit}",
        unit_scale=True,
        bar_format="{l_bar}{bar}| {elapsed}<{remaining}, {rate_noinv_fmt}",
        mininterval=0.2 if is_watched else 60,  # a week's log stays short
        maxinterval=600,
        disable=not (is_watched if is_shown is None else is_shown),
    )
