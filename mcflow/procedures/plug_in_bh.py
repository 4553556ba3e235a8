"""Adaptive BH with any estimator of the share of true nulls."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from mcflow import pi0 as estimators
from mcflow.arrays import Floats
from mcflow.evidence import Evidence
from mcflow.pi0.base import Estimator
from mcflow.pi0.tails import FixedTail
from mcflow.procedures.adaptive import ScaledBH


def _standalone(entry: Any) -> Estimator:
    estimator = estimators.build(entry)
    estimator.check_standalone()
    return estimator


class AdaptiveBH(ScaledBH):
    """BH at level alpha / pi0. Only with a fixed tail (`storey`, `oracle`) is FDR control proved,
    and then for independent p-values."""

    estimator: Annotated[Any, AfterValidator(_standalone)] = Field("storey", validate_default=True)
    """A name, a table of a `name` and options, or a function of the p-values."""

    @property
    def ceiling(self) -> float:
        return self.estimator.start if isinstance(self.estimator, FixedTail) else 1.0

    def pi0(self, evidence: Evidence) -> Floats:
        return self.estimator.for_testing(evidence)
