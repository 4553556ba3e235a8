"""Shifted BH (Sarkar and Zhang), for two-sided z tests of any known Sigma.

Given the other statistics, a null z_i has the variance tau_i, and the p-value of z_i / sqrt(tau_i)
has a concave law. So stepping up on those p-values with critical values k a gives an FDR of at most
the sum of their chances of being below a, and a is set to make that alpha.
"""

import math
import threading
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy  # it loads a part on first use
from cachetools import LRUCache, cached
from scipy import special

from mcflow.arrays import Bools, Floats
from mcflow.contracts import Steps
from mcflow.covariance.conditional import residual_variances
from mcflow.covariance.joint import JointNull, joint_of
from mcflow.errors import InputError
from mcflow.evidence import Evidence, Normal, NullLaw
from mcflow.procedures.rejecting import rejected

_BY_RANK = Steps("up", lambda m, alpha: np.arange(1.0, m + 1))


@dataclass(frozen=True)
class InUnits:
    """Two-sided p-values in units of a, which may be too small for a float."""

    log_a: float
    two_sided: ClassVar[bool] = True

    def p_value(self, score: Floats) -> Floats:
        return 2 * np.exp(special.log_ndtr(-score) - self.log_a)

    def score(self, p_value: Floats) -> Floats:
        return -special.ndtri_exp(np.minimum(np.log(p_value) + self.log_a, 0) - math.log(2))


@cached(
    LRUCache(2**24, lambda held: len(held[0]) + 2**10),
    key=lambda joint, alpha: (joint.key, alpha),
    condition=threading.Condition(),
)
def shift(joint: JointNull, alpha: float) -> tuple[Floats, InUnits, Steps | None]:
    """The residual deviations and a; if those are all equal, the critical values of plain p."""
    deviations = np.sqrt(residual_variances(joint.root))
    kinds, counts = np.unique(deviations.round(12), return_counts=True)

    def excess(log_cutoff: float) -> float:
        return float(counts @ Normal().p_value(kinds * math.exp(log_cutoff))) / alpha - 1

    first = math.exp(scipy.optimize.brentq(excess, -20, 20, xtol=1e-14))
    units = InUnits(float(special.log_ndtr(-first)) + math.log(2))
    if len(kinds) > 1:
        return deviations, units, None
    levels = Normal().p_value(kinds * units.score(np.arange(1.0, len(deviations) + 1)))
    return deviations, units, Steps("up", lambda m, alpha: levels)


@dataclass(frozen=True)
class ShiftedBH:
    needs = "joint"

    def check_setting(self, m: int, law: NullLaw) -> None:
        if law != Normal():
            raise InputError("'shifted_bh' is for two-sided z tests; 'dbh' serves the others")

    def steps_for(self, evidence: Evidence, alpha: float) -> Steps | None:
        return shift(joint_of(evidence), alpha)[2]

    def reject(self, evidence: Evidence, alpha: float) -> Bools:
        deviations, units, _ = shift(joint_of(evidence), alpha)
        return rejected(_BY_RANK, Evidence(evidence.statistics / deviations, units), alpha)


shifted_bh = ShiftedBH()
