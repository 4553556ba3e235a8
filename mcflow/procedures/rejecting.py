"""Which hypotheses a stepwise or adaptive rule rejects."""

import numpy as np

from mcflow.arrays import Bools, Floats
from mcflow.contracts import Adaptive, Steps
from mcflow.evidence import Evidence


def rejected(
    way: Steps | Adaptive, evidence: Evidence, alpha: float, shares: Floats | None = None
) -> Bools:
    """`shares` are the estimates of pi0 that scale BH, if any do."""
    # These load numba, which adjusted p-values of a short list can do without.
    from mcflow.kernels.vectors import LANES
    from mcflow.procedures.counted import count_rules
    from mcflow.procedures.rules import legible
    from mcflow.randomness import Workspace

    evidence, everything = legible(way, evidence), np.ones(evidence.m, bool)
    padded = np.concatenate([[] if shares is None else shares, np.ones(LANES)])
    found = count_rules(((way, alpha),), evidence, everything, Workspace(), padded, parts=3)
    return evidence.scores >= found[2].T
