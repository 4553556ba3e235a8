"""Slow, obvious versions of the correlation tests."""

import itertools

import numpy as np


def statistic(data, name, partial=False):
    """One sample's statistics, pair by pair. Partial correlations come from regressions."""
    n, d = data.shape
    values = []
    for i, j in itertools.combinations(range(d), 2):
        others = [k for k in range(d) if partial and k not in (i, j)]
        design = np.column_stack([np.ones(n), data[:, others]])
        x, y = (data[:, [i, j]] - design @ np.linalg.lstsq(design, data[:, [i, j]])[0]).T
        r, rows = np.corrcoef(x, y)[0, 1], n - len(others)
        forms = {
            "empirical": np.sqrt(rows) * r,
            "fisher": np.sqrt(rows - 3) * np.arctanh(r),
            "fisher_thesis": np.sqrt(n - len(others) - 1) * np.arctanh(r),
            "student": np.sqrt(rows - 2) * r / np.sqrt(1 - r**2),
            "second_order": np.sqrt(rows) * np.mean(x * y) / np.std(x * y),
        }
        values.append(forms[name])
    return np.array(values)


def omega(g):
    """The four-index formula of Proposition 2.3, as printed."""
    edges = list(itertools.combinations(range(len(g)), 2))

    def entry(i, j, k, h):
        squares = g[i, k] ** 2 + g[i, h] ** 2 + g[j, k] ** 2 + g[j, h] ** 2
        return (
            g[i, j] * g[k, h] * squares / 2
            + g[i, k] * g[j, h]
            + g[i, h] * g[j, k]
            - g[i, k] * g[j, k] * g[k, h]
            - g[i, j] * g[i, k] * g[i, h]
            - g[i, j] * g[j, k] * g[j, h]
            - g[i, h] * g[j, h] * g[k, h]
        )

    return np.array([[entry(*left, *right) for right in edges] for left in edges])


def max_t(scores, draws, alpha, stepdown):
    """The thesis's step-down algorithm: test the set that is left until it stops shrinking."""
    left = np.ones(len(scores), bool)
    while left.any():
        largest = draws[:, left].max(axis=1)
        p = (1 + (largest[:, None] >= scores).sum(axis=0)) / (1 + len(draws))
        falls = left & (p <= alpha)
        left &= ~falls
        if not (stepdown and falls.any()):
            break
    return ~left


def cai_liu(scores, tail, d, alpha):
    """Cai and Liu's threshold, searched for where the ratio can fall: at the scores and the cap."""
    cap = np.sqrt(4 * np.log(d) - 2 * np.log(np.log(d)))
    for t in sorted([*scores[scores <= cap], cap]):
        if tail(t) * len(scores) / max(np.sum(scores >= t), 1) <= alpha:
            return scores >= t
    return scores >= np.sqrt(4 * np.log(d))


def all_draws(null, pool=0):
    return np.concatenate([chunk.astype(float) for chunk in null.chunks(pool)])


def assert_covariance(samples, expected, slack=0.0):
    """Every entry within 4.5 of its standard errors."""
    centred = samples - samples.mean(axis=0)
    products = centred[:, :, None] * centred[:, None, :]
    error = products.std(axis=0) / np.sqrt(len(samples))
    assert np.all(np.abs(products.mean(axis=0) - expected) <= 4.5 * error + slack)
