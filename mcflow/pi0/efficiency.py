"""The semiparametric bound for theta when the alternative's density ends at `support`.

The formulas are those of Nguyen and Matias. All take numbers, arrays or DataArrays.
"""

from typing import Any

import numpy as np


def efficient_score(p: Any, theta: Any, support: Any) -> Any:
    """What is left of the score for theta once the unknown alternative has had its share."""
    return (1 - (p < support) / (1 - theta * (1 - support))) / theta


def efficient_information(theta: Any, support: Any) -> Any:
    """The variance of the efficient score. At support 1 it is 0: no parametric rate."""
    return (1 - support) / (theta * (1 - theta * (1 - support)))


def variance_bound(theta: Any, support: Any) -> Any:
    """The least limit of n Var for a regular estimator, and the oracle's n Var at every n."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return theta * (np.divide(1, 1 - support) - theta)
