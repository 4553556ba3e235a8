"""Slow, obvious procedures on one list of p-values, written from their definitions."""

import numpy as np


def step_up(p, critical):
    passing = np.flatnonzero(np.sort(p) <= critical)
    return p <= critical[passing[-1]] if passing.size else np.zeros(p.size, bool)


def step_down(p, critical):
    rejected = np.zeros(p.size, bool)
    for index, level in zip(np.argsort(p), critical, strict=True):
        if p[index] > level:
            break
        rejected[index] = True
    return rejected


def ranks(p):
    return np.arange(1, p.size + 1)


def bh(p, alpha):
    return step_up(p, alpha * ranks(p) / p.size)


def hommel(p, alpha):
    ordered = np.sort(p)
    kept = [i for i in ranks(p) if (ordered[-i:] > np.arange(1, i + 1) * alpha / i).all()]
    return p <= alpha / max(kept, default=1)


def bky(p, alpha):
    level = alpha / (1 + alpha)
    first = bh(p, level)
    return first if first.all() else bh(p, level * p.size / (~first).sum())


def storey(p, alpha):
    pi0 = (1 + (p > 0.5).sum()) / (p.size / 2)
    return step_up(p, np.minimum(alpha / pi0 * ranks(p) / p.size, 0.5))


PROCEDURES = {
    "uncorrected": lambda p, alpha: p <= alpha,
    "bonferroni": lambda p, alpha: p <= alpha / p.size,
    "sidak": lambda p, alpha: p <= 1 - (1 - alpha) ** (1 / p.size),
    "holm": lambda p, alpha: step_down(p, alpha / ranks(p)[::-1]),
    "holm_sidak": lambda p, alpha: step_down(p, 1 - (1 - alpha) ** (1 / ranks(p)[::-1])),
    "hochberg": lambda p, alpha: step_up(p, alpha / ranks(p)[::-1]),
    "hommel": hommel,
    "bh": bh,
    "by": lambda p, alpha: bh(p, alpha / (1 / ranks(p)).sum()),
    "bky": bky,
    "storey": storey,
}
