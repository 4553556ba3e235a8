"""q-values: BH's adjusted p-values, lowered by what is known of the share of true nulls."""

import warnings
from numbers import Real
from typing import Any

import numpy as np

from mcflow.errors import InputError
from mcflow.inputs.containers import checked_p_values
from mcflow.pi0.estimate import SHORT, Pi0Estimate, Pi0Warning, PValueList
from mcflow.procedures.adaptive import ScaledBH
from mcflow.procedures.adjust import adjust


def qvalues(p: Any, pi0: Any = None) -> Any:
    """The q-values of one list of p-values, in its container. NaNs stay NaN.

    By default they are those of the two-stage procedure `bky`, which keeps its level under
    positive dependence. For Storey's, give `pi0`: the share of true nulls, or an estimator of it
    as for `estimate_pi0`. A short or truncated list gets pi0 = 1: plain BH.
    """
    if isinstance(pi0, Real | Pi0Estimate):
        if not 0 < float(pi0) <= 1:
            raise InputError(f"pi0 = {float(pi0)}: should be in (0, 1]")
        return adjust(p, _scaled(float(pi0)), axis=None)
    if np.isnan(checked_p_values(p)).all():
        return adjust(p)
    estimate = PValueList(p).estimate("storey" if pi0 is None else pi0)
    procedure, how = procedure_for(estimate, pi0 is not None)
    for doubt in estimate.warnings:
        warnings.warn(f"{doubt}; the q-values take {how}", Pi0Warning, stacklevel=2)
    return adjust(p, procedure, axis=None)


def procedure_for(estimate: Pi0Estimate, is_asked_for: bool) -> tuple[object, str]:
    """With its description. An estimate from a short or truncated list can be far too low."""
    if estimate.truncated or estimate.n < SHORT:
        return "bh", "pi0 = 1"
    if is_asked_for:
        return _scaled(estimate.value), f"pi0 = {estimate.value:.4g}"
    return "bky", "two stages of BH"


def _scaled(share: float) -> ScaledBH:
    return ScaledBH(lambda evidence: np.full(evidence.shape[0], share))
