"""Numbers as users mean them."""

from typing import Any


def tidy_number(value: Any) -> Any:
    """0.3 for 0.30000000000000004: a float that arithmetic has left just beside a short decimal."""
    if not isinstance(value, float):
        return value
    short = float(f"{value:.10g}")
    return short if abs(value - short) < 1e-14 * abs(value) else value
