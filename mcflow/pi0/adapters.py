"""From each way to write an estimator, ours or a user's, to the one contract."""

from typing import Any

from mcflow.arrays import Floats
from mcflow.contracts import Needs
from mcflow.errors import InputError
from mcflow.evidence import Evidence
from mcflow.pi0.base import Estimator, PValues
from mcflow.pi0.names import ESTIMATORS
from mcflow.plugins.asking import OF_EVIDENCE, Asking, each_replicate


def build(entry: Any) -> Estimator:
    """The estimator that an `entry` of a spec stands for.

    Example:
        >>> mcflow.pi0.build({"name": "histogram", "bins": 20}).bins
        20
    """
    thing, options = ESTIMATORS.build(entry)
    if isinstance(thing, Estimator) and not options:
        return thing
    clip = options.pop("clip", False)
    if hasattr(thing, "estimate"):
        return Theirs(asking=Asking(thing.estimate, options, OF_EVIDENCE, ["evidence"]), clip=clip)
    if callable(thing):
        return Theirs(asking=Asking(each_replicate(thing), options, OF_EVIDENCE, ["p"]), clip=clip)
    raise InputError(
        f"the estimator {thing!r:.60} is not a name, a function of the p-values, "
        "or an object that has estimate(evidence)"
    )


class Theirs(Estimator):
    no_error_because = "a plug-in gives none"

    asking: Asking

    @property
    def needs(self) -> Needs:
        return self.asking.needs

    def formula(self, p: PValues) -> Floats:
        return self._unclipped(Evidence.from_p_values(p.values))

    def estimate(self, evidence: Evidence) -> Floats:
        return self.clipped(self._unclipped(evidence))

    def _unclipped(self, evidence: Evidence) -> Floats:
        found = self.asking(evidence, "estimator")
        if found.shape != evidence.shape[:1] or found.dtype.kind not in "iuf":
            name = self.asking.name
            raise InputError(f"the estimator '{name}' must give one number for each list")
        return found.astype(float)
