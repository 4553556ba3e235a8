"""The semiparametric bound for theta when the alternative's density ends at `support`.

The formulas are those of Nguyen and Matias. All take numbers, arrays or DataArrays.
"""

import numpy as np

from mcflow.inputs.types import Numbers


def efficient_score(p: Numbers, theta: Numbers, support: Numbers) -> Numbers:
    """What is left of the score for theta once the unknown alternative has had its share.

    Args:
        p: The p-values.
        theta: The share of true nulls.
        support: Where the density of the non-nulls ends.

    Example:
        >>> print(mcflow.pi0.efficient_score(0.9, 0.5, 0.5))
        2.0
    """
    return (1 - (p < support) / (1 - theta * (1 - support))) / theta


def efficient_information(theta: Numbers, support: Numbers) -> Numbers:
    """The variance of the efficient score. At support 1 it is 0: there is no parametric rate.

    Args:
        theta: The share of true nulls.
        support: Where the density of the non-nulls ends.

    Example:
        >>> print(mcflow.pi0.efficient_information(0.5, 1.0))
        0.0
    """
    return (1 - support) / (theta * (1 - theta * (1 - support)))


def variance_bound(theta: Numbers, support: Numbers) -> Numbers:
    """The least limit of n Var for a regular estimator, and the oracle's n Var at every n.

    Args:
        theta: The share of true nulls.
        support: Where the density of the non-nulls ends.

    Example:
        >>> print(mcflow.pi0.variance_bound(0.5, 0.5))
        0.75
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        return theta * (np.divide(1, 1 - support) - theta)
