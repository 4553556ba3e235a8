"""Storey's q-values: BH's adjusted p-values, times the share of true nulls."""

import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from mcflow.arrays import Floats
from mcflow.containers import checked_p_values
from mcflow.errors import InputError
from mcflow.evidence import Evidence
from mcflow.pi0 import DEFAULT
from mcflow.pi0.estimate import SHORT, Pi0Estimate, Pi0Warning, PValueList
from mcflow.procedures.adjust import adjust
from mcflow.procedures.stepwise import bh


@dataclass(frozen=True)
class _KnownShare:
    pi0: float

    def reject(self, evidence: Evidence, alpha: float) -> Any:
        return self.adjusted(evidence) <= alpha

    def adjusted(self, evidence: Evidence) -> Floats:
        return self.pi0 * bh.adjusted(evidence)


def qvalues(p: Any, pi0: Any = DEFAULT) -> Any:
    """The q-values of one list of p-values, in its container. NaNs stay NaN.

    `pi0` is the share of true nulls, or an estimator of it as for `estimate_pi0`. An estimator
    is not trusted with a short or truncated list, which gets pi0 = 1: plain BH.
    """
    if isinstance(pi0, Real | Pi0Estimate):
        share = float(pi0)
        if not 0 < share <= 1:
            raise InputError(f"pi0 = {share}: should be in (0, 1]")
    elif np.isnan(checked_p_values(p)).all():
        share = 1.0
    else:
        estimate = PValueList(p).estimate(pi0)
        share = trusted_share(estimate)
        for doubt in estimate.warnings:
            warnings.warn(f"{doubt}; the q-values take pi0 = {share:.3g}", Pi0Warning, stacklevel=2)
    return adjust(p, _KnownShare(share), axis=None)


def trusted_share(estimate: Pi0Estimate) -> float:
    """An estimate from a short or truncated list can be far too low, so it gives way to 1."""
    return 1.0 if estimate.truncated or estimate.n < SHORT else estimate.value
