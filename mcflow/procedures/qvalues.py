"""Storey's q-values: BH's adjusted p-values, times the share of true nulls."""

import warnings
from numbers import Real
from typing import Any

import numpy as np

from mcflow.errors import InputError
from mcflow.inputs import defaults
from mcflow.inputs.containers import checked_p_values
from mcflow.pi0.estimate import SHORT, Pi0Estimate, Pi0Warning, PValueList
from mcflow.procedures.adaptive import ScaledBH
from mcflow.procedures.adjust import adjust


def qvalues(p: Any, pi0: Any = defaults.ESTIMATOR) -> Any:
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
    return adjust(p, ScaledBH(lambda evidence: np.full(evidence.shape[0], share)), axis=None)


def trusted_share(estimate: Pi0Estimate) -> float:
    """An estimate from a short or truncated list can be far too low, so it gives way to 1."""
    return 1.0 if estimate.truncated or estimate.n < SHORT else estimate.value
