"""The law of the largest of several null scores, by quadrature, where Sigma allows that.

It is held as the *effective number of tests*: the chance that any score passes a cutoff, over the
chance that one does. That is smooth, and lies between 1 and m.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import interpolate, special

from mcflow.arrays import Floats
from mcflow.covariance.roots import BlockRoot, DenseRoot, FactorRoot, Root
from mcflow.evidence import Normal, Student

LEAST_SPREAD = 0.03
"""Nearer to pure factor, the integrand is too steep for the grid."""
MOST_LOADINGS = 100
_REACH, _STEP = 13, 0.05


def cutoffs(two_sided: bool) -> Floats:
    """Of z statistics."""
    return np.arange(0 if two_sided else -8, _REACH, _STEP)


def one_factor(root: Root) -> Floats | None:
    """The loadings, if Sigma has one factor."""
    loadings: Floats
    if type(root) is Root or root.m == 1:
        loadings = np.zeros(root.m)
    elif isinstance(root, BlockRoot) and root.size >= root.m and root.rho >= 0:
        loadings = np.full(root.m, math.sqrt(root.rho))
    elif isinstance(root, FactorRoot) and root.loadings.shape[1] == 1:
        loadings = root.loadings[:, 0]
    elif root.m <= 8 or (isinstance(root, DenseRoot) and root.m <= 1000):
        loadings = _fitted_loadings(root.matrix() - np.eye(root.m))
    else:
        return None
    is_mild = np.abs(loadings).max() <= math.sqrt(1 - LEAST_SPREAD**2)
    return loadings if is_mild and len(np.unique(loadings)) <= MOST_LOADINGS else None


def _fitted_loadings(between: Floats) -> Floats:
    """From the largest correlation, and the third statistic that is closest to that pair."""
    i, j = np.unravel_index(np.abs(between).argmax(), between.shape)
    k = np.abs(between[i] * between[j]).argmax()
    ratio = between[i, k] / between[j, k] if abs(between[j, k]) > 1e-12 else 1.0
    first = math.sqrt(abs(between[i, j] * ratio))
    loadings = between[i] / (first or 1)
    loadings[i] = first
    misfit = np.outer(loadings, loadings) - np.diag(loadings**2) - between
    return loadings.round(11) if np.abs(misfit).max() < 1e-9 else loadings + np.inf


def factor_tails(counts: Floats, loadings: Floats, two_sided: bool) -> Floats:
    """For each row of `counts`, with so many statistics of each loading: the chance that any
    passes each cutoff. Given the factor they are independent."""
    spreads = np.sqrt(1 - loadings**2)
    step = spreads.min() / (1.5 + math.sqrt(math.log(counts.sum(axis=1).max() + 1)))
    z = np.arange(step / 2, _REACH + 4, step)
    z = z if two_sided else np.r_[-z, z]
    weights = np.exp(-z * z / 2) / np.exp(-z * z / 2).sum()
    tails = []
    for cutoff in cutoffs(two_sided):
        centres, scale = np.outer(loadings, z), 1 / spreads[:, None]
        chances = special.ndtr((centres - cutoff) * scale)
        chances += special.ndtr((-centres - cutoff) * scale) if two_sided else 0
        tails.append(-np.expm1(counts @ np.log1p(-np.minimum(chances, 1 - 1e-16))) @ weights)
    return np.transpose(tails)


def range_tails(groups: int) -> Floats:
    """The same for all two-sided differences of independent groups, given the highest."""
    z = np.arange(-9, _REACH + 4, 0.05)
    below = special.log_ndtr(z)
    far = np.exp(special.log_ndtr(z - math.sqrt(2) * cutoffs(True)[:, None]) - below)
    density = np.exp((groups - 1) * below - z * z / 2)
    chances = -np.expm1((groups - 1) * np.log1p(-np.minimum(far, 1 - 1e-16)))
    return (chances @ density / density.sum())[None]


def critical_levels(tails: Floats, law: Normal | Student, alpha: float) -> Floats:
    """For each row of tails, the p-value whose cutoff the largest score passes with chance alpha.
    t statistics share their variance."""
    single = Normal(law.two_sided).p_value(grid := cutoffs(law.two_sided))
    effective = tails / single
    if isinstance(law, Student):
        effective = effective @ _averaging(law).T
    spline = interpolate.CubicSpline(grid, np.log(effective.clip(1e-300)), axis=1)
    low, high = np.full(len(tails), -math.log(alpha)), np.full(len(tails), 30 - math.log(alpha))
    for _ in range(50):
        score = Normal(law.two_sided).score(np.exp(-(middle := (low + high) / 2)))
        piece = np.clip(np.searchsorted(grid, score) - 1, 0, len(grid) - 2)
        along = np.minimum(score - grid[piece], _STEP)
        is_over = np.polyval(spline.c[:, piece, np.arange(len(tails))], along) - middle > math.log(
            alpha
        )
        low, high = np.where(is_over, middle, low), np.where(is_over, high, middle)
    return np.exp(-high)


@lru_cache(maxsize=64)
def _averaging(law: Student) -> Floats:
    """The matrix from effective numbers for z to those for t at the same p-values. It averages
    over the estimated deviation, given that one statistic passes."""
    df, normal = law.df, Normal(law.two_sided)
    t = law.score(normal.p_value(grid := cutoffs(law.two_sided)).clip(max=1 - 1e-15))[:, None]
    width = 9 / math.sqrt(2 * df)
    lowest = -0.5 * np.log1p(np.maximum(t, 0) ** 2 / df) - 25 / df - width
    logs = lowest + (math.log1p(width) - lowest) * np.linspace(0, 1, 600 if df < 8 else 200)
    z = t * np.exp(logs)
    weights = special.softmax(df * (logs - np.expm1(2 * logs) / 2) + special.log_ndtr(-z), axis=1)
    basis = interpolate.make_interp_spline(grid, np.eye(len(grid)), k=5)
    values = interpolate.BSpline.design_matrix(
        z.clip(grid[0], grid[-1]).ravel(), basis.t, 5
    ).tocoo()
    sums = np.zeros((len(grid), len(grid)))
    np.add.at(
        sums, (values.row // z.shape[1], values.col), values.data * weights.ravel()[values.row]
    )
    return sums @ basis.c
