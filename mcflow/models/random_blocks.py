"""Random block models and means, for probes and for the starts of a search."""

from typing import Any

import numpy as np

from mcflow.arrays import Floats
from mcflow.covariance.structured import unit_rows
from mcflow.evidence import Normal, Student
from mcflow.models.groups import Groups


def random_groups(
    law: Normal | Student,
    alpha: float,
    m: int,
    nulls: int,
    signals: int,
    factors: int,
    rng: np.random.Generator,
) -> Groups:
    """Loadings in uniform directions; the signals' share of m is log-uniform up to a half."""
    signals = min(signals, m - 1)
    nulls = min(nulls, m - signals)
    most = max(min(m // 2, m - nulls), signals)
    m1 = round(signals * (most / signals) ** rng.random()) if signals else 0
    sizes = np.r_[_split(m - m1, nulls, rng), _split(m1, signals, rng)].astype(np.int64)
    lengths = np.r_[rng.random(nulls), np.sin(rng.random(signals) * np.pi / 2)]
    loadings = lengths[:, None] * unit_rows(rng.standard_normal((len(sizes), factors)))
    means = np.r_[np.zeros(nulls), random_means(law, alpha, m, signals, rng)]
    return Groups(sizes, means, loadings, means == 0, law)


def random_means(
    law: Normal | Student, alpha: float, m: int, count: int, rng: np.random.Generator
) -> Floats:
    scale = max(float(law.score(np.array(alpha / m))), 1.0)  # Bonferroni's cutoff
    return scale * rng.uniform(-2 if law.two_sided else 0, 2, count)


def best_sampler(groups: Groups) -> Any:
    """Leaving one out costs a chain for each group of nulls."""
    return "tail" if groups.m <= 10 * groups.is_null.sum() ** 2 else "leave_one_out"


def _split(total: int, parts: int, rng: np.random.Generator) -> Floats:
    if parts == 0:
        return np.empty(0)
    return 1.0 + rng.multinomial(total - parts, rng.dirichlet(np.ones(parts)))
