"""Stepwise procedures whose critical values are not a plain share of alpha."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field
from scipy import special

from mcflow.arrays import Floats
from mcflow.errors import InputError
from mcflow.evidence import Evidence
from mcflow.inputs.record import Real, Record
from mcflow.kernels import kernel
from mcflow.procedures.ranking import make_monotone, on_sorted, rounded_off


class Listed:
    """`critical_value(k, m, alpha)`, and its inverse in alpha, `level(p, k, m)`."""

    direction: ClassVar[str] = "up"

    def critical_value(self, k: Any, m: int, alpha: float) -> Floats:
        raise NotImplementedError

    def level(self, p: Floats, k: Floats, m: int) -> Floats:
        raise NotImplementedError

    def critical_values(self, m: int, alpha: float) -> Floats:
        # The last bits go up, so that a p-value typed as its critical value is rejected.
        values = self.critical_value(np.arange(1.0, m + 1), m, alpha) * (1 + 2**-51)
        return np.maximum.accumulate(values)

    def adjusted(self, evidence: Evidence) -> Floats:
        def in_order(p: Floats) -> Floats:
            with np.errstate(divide="ignore", over="ignore"):
                levels = self.level(p, np.arange(1.0, evidence.m + 1), evidence.m)
            return make_monotone(rounded_off(levels, 0 * p), self.direction == "up")

        return on_sorted(evidence.p, in_order)


class Su(Listed):
    """Su (2018): BH at the q with q log(e / q) = alpha."""

    def critical_value(self, k: Any, m: int, alpha: float) -> Floats:
        return alpha / -special.lambertw(-alpha / math.e, -1).real * k / m

    def level(self, p: Floats, k: Floats, m: int) -> Floats:
        return (q := np.minimum(p * m / k, 1)) + special.entr(q)


class EBH(Record, Listed):
    """BH on 1 / e, for the e-value exp(effect z - effect^2 / 2) of each p-value's normal score."""

    effect: Annotated[Real, Field(gt=0, le=30)] = 3.0

    def critical_value(self, k: Any, m: int, alpha: float) -> Floats:
        return special.ndtr(np.log(alpha * k / m) / self.effect - self.effect / 2)

    def level(self, p: Floats, k: Floats, m: int) -> Floats:
        return m / k * np.exp(self.effect * (special.ndtri(p) + self.effect / 2))


class GavrilovBenjaminiSarkar(Listed):
    direction = "down"

    def critical_value(self, k: Any, m: int, alpha: float) -> Floats:
        return k * alpha / (m + 1 - k + k * alpha)

    def level(self, p: Floats, k: Floats, m: int) -> Floats:
        return p * (m + 1 - k) / (k * (1 - p))


class BenjaminiLiu(Listed):
    direction = "down"

    def critical_value(self, k: Any, m: int, alpha: float) -> Floats:
        with np.errstate(divide="ignore"):
            return -np.expm1(np.log1p(-np.minimum(m * alpha / (m + 1 - k), 1)) / (m + 1 - k))

    def level(self, p: Floats, k: Floats, m: int) -> Floats:
        return -np.expm1(np.log1p(-p) * (m + 1 - k)) * (m + 1 - k) / m


class BlanchardRoquain(Listed):
    """Their one-stage rule. Its option `lambda` is by default alpha, and at most a half."""

    def __init__(self, **options: Any) -> None:
        self.ceiling = options.pop("lambda", None)
        for key in options:
            raise TypeError(f"it has no option '{key}', only 'lambda'")
        is_share = isinstance(self.ceiling, float) and 0 < self.ceiling < 1
        if self.ceiling is not None and not is_share:
            raise InputError(f"lambda = {self.ceiling!r}: should be between 0 and 1")

    def critical_value(self, k: Any, m: int, alpha: float) -> Floats:
        ceiling = self.ceiling or min(alpha, 0.5)
        return np.minimum(ceiling, (1 - ceiling) * alpha * k / (m + 1 - k))

    def level(self, p: Floats, k: Floats, m: int) -> Floats:
        needed = p * (m + 1 - k) / k
        if self.ceiling:
            return np.where(p <= self.ceiling, needed / (1 - self.ceiling), np.inf)
        root = 2 * needed / (1 + np.sqrt(np.maximum(1 - 4 * needed, 0)))
        return np.where(p <= 0.5, np.maximum(root, p), np.inf)


@dataclass(frozen=True)
class Rom:
    """Hochberg's procedure, sharpened to have the level alpha exactly under independence."""

    direction = "up"

    def critical_values(self, m: int, alpha: float) -> Floats:
        return _rom(m, alpha)[:0:-1]


@kernel
def _rom(m: int, alpha: float) -> Floats:
    """b_1, ..., b_m. In a long list, the terms of each sum fall like 1 / i!."""
    b, logs, powers = np.full(m + 1, alpha), np.full(m + 1, math.log(alpha)), 0.0
    for n in range(2, m + 1):
        powers = alpha * (1 + powers)
        total, log_choices = powers, math.log(n)
        for i in range(2, n):
            log_choices += math.log((n - i + 1) / i)
            term = math.exp(log_choices + i * logs[n - i + 1])
            total -= term
            if term < 1e-18 * alpha and (n > 200 or alpha < 0.5):
                break
        b[n] = min(max(total / n, alpha / n), b[n - 1])
        logs[n] = math.log(b[n])
    return b


su, e_bh, gbs, benjamini_liu = Su(), EBH, GavrilovBenjaminiSarkar(), BenjaminiLiu()
blanchard_roquain, rom = BlanchardRoquain, Rom()
