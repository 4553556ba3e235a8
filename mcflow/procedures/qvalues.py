"""q-values: BH's adjusted p-values, lowered by what is known of the share of true nulls."""

import warnings
from numbers import Real

import numpy as np

from mcflow.errors import InputError
from mcflow.inputs.containers import checked_p_values
from mcflow.inputs.types import EstimatorLike, ProcedureLike, Values
from mcflow.pi0.estimate import SHORT, Pi0Estimate, Pi0Warning, PValueList
from mcflow.procedures.adaptive import ScaledBH
from mcflow.procedures.adjust import adjust


def qvalues(p: Values, pi0: float | Pi0Estimate | EstimatorLike | None = None) -> Values:
    """The q-values of one list of p-values.

    By default they are the adjusted p-values of the two-stage procedure `bky`, which keeps its
    level under positive dependence. A short or truncated list gets plain BH's.

    Args:
        p: The p-values. NaN stays NaN.
        pi0: For Storey's q-values: the share of true nulls, or an estimator of it.

    Example:
        >>> mcflow.qvalues([0.01, 0.02, 0.9], pi0=0.5)
        [0.015, 0.015, 0.45]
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


def procedure_for(estimate: Pi0Estimate, is_asked_for: bool) -> tuple[ProcedureLike, str]:
    """With its description. An estimate from a short or truncated list can be far too low."""
    if estimate.truncated or estimate.n < SHORT:
        return "bh", "pi0 = 1"
    if is_asked_for:
        return _scaled(estimate.value), f"pi0 = {estimate.value:.4g}"
    return "bky", "two stages of BH"


def _scaled(share: float) -> ScaledBH:
    return ScaledBH(lambda evidence: np.full(evidence.shape[0], share))
