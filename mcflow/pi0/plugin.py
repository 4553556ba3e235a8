"""A user's own estimator, given the interface of the built-in ones."""

from typing import Any

import numpy as np

from mcflow.arrays import Floats
from mcflow.errors import InputError
from mcflow.evidence import Evidence
from mcflow.pi0.base import Estimator, PValues


class Plugin(Estimator):
    """A function of one vector of p-values, or an object that has `estimate(evidence)`."""

    no_error_because = "a plug-in gives none"

    source: Any
    options: tuple[tuple[str, Any], ...] = ()
    """Keyword arguments of the function."""
    clip: bool = False

    @classmethod
    def of(cls, source: Any, options: dict[str, Any]) -> "Plugin":
        if not callable(source) and not hasattr(source, "estimate"):
            raise InputError(
                f"the estimator {source!r:.60} is not a name, a function of the p-values, "
                "or an object that has estimate(evidence)"
            )
        keywords = tuple(item for item in options.items() if item[0] != "clip")
        return cls(source=source, options=keywords, clip=options.get("clip", False))

    def formula(self, p: PValues) -> Floats:
        options = dict(self.options)
        if hasattr(self.source, "estimate"):
            estimates = self.source.estimate(Evidence.from_p_values(p.values), **options)
        else:
            # Copies, because a function may sort in place what other estimators still read.
            estimates = [self.source(row.copy(), **options) for row in p.values]
        return self._checked(estimates, len(p.values))

    def estimate(self, evidence: Evidence) -> Floats:
        if not hasattr(self.source, "estimate"):
            return super().estimate(evidence)
        estimates = self.source.estimate(evidence, **dict(self.options))
        return self.clipped(self._checked(estimates, len(evidence.statistics)))

    def _checked(self, estimates: Any, replicates: int) -> Floats:
        found = np.asarray(estimates)
        if found.shape != (replicates,) or found.dtype.kind not in "iuf":
            name = getattr(self.source, "__name__", type(self.source).__name__)
            raise InputError(f"the estimator '{name}' must give one number for each list")
        return found.astype(float)
