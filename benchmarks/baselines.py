"""The simulations that a careful NumPy user would write: NumPy's fastest generator, batches that
fit the cache, no p-values, one sort for all procedures, and noise shared between cells."""

import numpy as np
from scipy import signal, special, stats

BATCH = 2**16


def batches(m, replicates):
    rng, rows = np.random.Generator(np.random.SFC64(1)), max(BATCH // m, 1)
    noise = np.empty((rows, m))
    for left in range(replicates, 0, -rows):
        yield rng, rng.standard_normal(out=noise[:left])


def coloured(noise, rng, covariance, rho):
    if covariance == "equicorrelated":
        return np.sqrt(1 - rho) * noise + np.sqrt(rho) * rng.standard_normal((len(noise), 1))
    if covariance == "ar1":
        start = noise[:, :1] * (1 - (scale := np.sqrt(1 - rho**2)))
        return signal.lfilter([scale], [1, -rho], noise, zi=start)[0]
    return noise


def critical_values(procedure, m, alpha):
    k = np.arange(1, m + 1)
    return {
        "bonferroni": lambda: np.full(m, alpha / m),
        "sidak": lambda: np.full(m, 1 - (1 - alpha) ** (1 / m)),
        "holm": lambda: alpha / k[::-1],
        "hochberg": lambda: alpha / k[::-1],
        "bh": lambda: alpha * k / m,
        "by": lambda: alpha * k / m / (1 / k).sum(),
    }[procedure]()


def numpy_sweep(m, replicates, covariance, rhos, effects, procedures, alphas):
    """Means of FDP, any false, power and rejections, and of their squares."""
    m0 = round(0.8 * m)
    rules = [
        (name, -special.ndtri(critical_values(name, m, alpha) / 2)[::-1])
        for name in procedures
        for alpha in alphas
    ]
    sums = np.zeros((len(rhos), len(effects), len(rules), 2, 4))
    for rng, noise in batches(m, replicates):
        for i, rho in enumerate(rhos):
            z = coloured(noise, rng, covariance, rho)
            scores = np.abs(z)
            for j, effect in enumerate(effects):
                np.abs(z[:, m0:] + effect, out=scores[:, m0:])
                ascending = np.sort(scores, axis=1)
                for k, (name, cutoffs) in enumerate(rules):
                    total, cutoff = _rejections(name, ascending, cutoffs)
                    false = np.count_nonzero(scores[:, :m0] >= cutoff, axis=1)
                    sums[i, j, k] += _moments(total, false, m - m0)
    return sums / replicates


def _rejections(name, ascending, cutoffs):
    m = len(cutoffs)
    if name in ("bonferroni", "sidak"):
        return np.count_nonzero(ascending >= cutoffs[0], axis=1), cutoffs[0]
    passes, rows = ascending >= cutoffs, np.arange(len(ascending))
    if name == "holm":
        total = passes[:, ::-1].argmin(axis=1)
        total[passes[rows, m - 1 - total]] = m
    else:
        first = passes.argmax(axis=1)
        total = (m - first) * passes[rows, first]
    return total, cutoffs[m - np.maximum(total, 1), None]


def _moments(total, false, m1):
    terms = np.array([false / np.maximum(total, 1), false > 0, (total - false) / m1, total])
    return terms.sum(axis=1), np.einsum("ij,ij->i", terms, terms)


def scipy_cell(m, replicates, covariance, rho, effect, alpha):
    m0, sums = round(0.8 * m), np.zeros((2, 4))
    mean = np.where(np.arange(m) < m0, 0, effect)
    for rng, noise in batches(m, replicates):
        p = 2 * stats.norm.sf(np.abs(coloured(noise, rng, covariance, rho) + mean))
        rejected = stats.false_discovery_control(p, axis=1) <= alpha
        sums += _moments(rejected.sum(axis=1), rejected[:, :m0].sum(axis=1), m - m0)
    return sums / replicates
