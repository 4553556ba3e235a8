"""The procedures other than BH that a certificate can be about, in exact arithmetic.

Each returns how many of the smallest p-values it rejects, and sees them only through
`count(level)`, the number that are at most a level. Like the checker, this shares no code with the
rest of mcflow.
"""

from collections.abc import Callable, Sequence

from flint import fmpq

Count = Callable[[fmpq], int]
Rule = Callable[[Count, int, fmpq], int]


def _step_up(count: Count, levels: Sequence[fmpq]) -> int:
    return max((k for k, level in enumerate(levels, 1) if count(level) >= k), default=0)


def listed(direction: str, levels: Sequence[fmpq]) -> Rule:
    def step_down(count: Count, m: int, alpha: fmpq) -> int:
        return next((k for k, level in enumerate(levels) if count(level) <= k), m)

    return step_down if direction == "down" else lambda count, m, alpha: _step_up(count, levels)


def bh(count: Count, m: int, alpha: fmpq) -> int:
    return _step_up(count, [alpha * k / m for k in range(1, m + 1)])


def tsbh(count: Count, m: int, alpha: fmpq) -> int:
    first = bh(count, m, alpha)
    return m if first == m else bh(count, m, alpha * m / (m - first))


def bky(count: Count, m: int, alpha: fmpq) -> int:
    return tsbh(count, m, alpha / (1 + alpha))


def storey(count: Count, m: int, alpha: fmpq) -> int:
    half = fmpq(1, 2)
    nulls = (1 + m - count(half)) / half
    return _step_up(count, [min(alpha * k / nulls, half) for k in range(1, m + 1)])


def closed_bh(count: Count, m: int, alpha: fmpq) -> int:
    allowed = set(range(m + 1))
    for s in range(1, m + 1):
        d, r, reached = m - s, 0, {0}
        for k in range(1, m + 1):
            if k <= d + 1:
                r, level = k if d else m, alpha * k / s
            else:
                limits = (k * s, m - k), (d * (k - d - 1) * r, (k - d) * d - r)
                r = min([m, *(over // under for over, under in limits if under > 0)])
                level = alpha * (k - d) * r / ((r - d) * s)
            if count(level) >= k:
                reached.update(range(k, r + 1))
        allowed &= reached
    return max(allowed)


RULES: dict[str, Rule] = {"tsbh": tsbh, "bky": bky, "storey": storey, "closed_bh": closed_bh}
