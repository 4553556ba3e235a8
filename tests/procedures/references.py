"""Each procedure once more, as its definition reads, for one vector at a time."""

import math
from itertools import pairwise, permutations

import numpy as np
from scipy import optimize, special, stats


def harmonic(m):
    return sum(1 / k for k in range(1, m + 1))


def smallest(p, count):
    return p <= (np.sort(p)[count - 1] if count else -1)


def step_up(p, level):
    met = [k for k, value in enumerate(np.sort(p), 1) if value <= level(k)]
    return smallest(p, max(met, default=0))


def step_down(p, level):
    missed = [k for k, value in enumerate(np.sort(p), 1) if value > level(k)]
    return smallest(p, min(missed, default=len(p) + 1) - 1)


def bh(p, alpha):
    return step_up(p, lambda k: alpha * k / len(p))


def su(p, alpha):
    return bh(p, optimize.brentq(lambda q: q * math.log(math.e / q) - alpha, 1e-12, 1))


def e_bh(p, alpha):
    return bh(np.minimum(1, 1 / np.exp(3 * stats.norm.isf(p) - 4.5)), alpha)


def gbs(p, alpha):
    return step_down(p, lambda k: k * alpha / (len(p) + 1 - k * (1 - alpha)))


def benjamini_liu(p, alpha):
    m = len(p)
    return step_down(p, lambda k: 1 - (1 - min(1, m * alpha / (m - k + 1))) ** (1 / (m - k + 1)))


def blanchard_roquain(p, alpha):
    return step_up(p, lambda k: min(alpha, (1 - alpha) * alpha * k / (len(p) - k + 1)))


def rom(p, alpha):
    b = {1: alpha}
    for n in range(2, len(p) + 1):
        taken = sum(math.comb(n, j) * b[j + 1] ** (n - j) for j in range(1, n - 1))
        b[n] = (sum(alpha**j for j in range(1, n)) - taken) / n
    return step_up(p, lambda k: b[len(p) - k + 1])


def _shares(m, k, gamma):
    many = {i: k if gamma is None else math.floor(gamma * i) + 1 for i in range(1, m + 1)}
    return many, {0: 0} | {i: f / min(m, m + f - i) for i, f in many.items()}


def lehmann_romano(p, alpha, k=1, gamma=None):
    shares = _shares(len(p), k, gamma)[1]
    return step_down(p, lambda i: alpha * shares[i])


def romano_shaikh(p, alpha, k=1, gamma=None):
    many, a = _shares(m := len(p), k, gamma)

    def worst(n):
        if gamma is None:
            rises = ((a[m - n + j] - a[m - n + j - 1]) / j for j in range(k + 1, n + 1))
            return n * (a[m - n + k] / k + sum(rises))
        ranks = [i for i in range(2, m + 1) if many[i] <= n]
        return n * (a[1] + sum((a[i] - a[i - 1]) / max(i - m + n, many[i]) for i in ranks))

    divisor = max(map(worst, range(k, m + 1)))
    return step_up(p, lambda i: alpha * a[i] / divisor)


def tsbh(p, alpha):
    first = bh(p, alpha)
    return first if first.all() else bh(p, alpha * len(p) / (~first).sum())


def closed_by(p, alpha):
    m, ascending = len(p), np.sort(p)

    def holds(r, u, v):
        chosen, h = np.r_[ascending[r - u : r], ascending[m - v :]], harmonic(u + v)
        e = (h * chosen <= alpha) / np.maximum(1, np.ceil((u + v) * h * chosen / alpha))
        return e.sum() >= u / r - 1e-12

    def is_allowed(r):
        return all(holds(r, u, v) for u in range(1, r + 1) for v in range(m - r + 1))

    return smallest(p, next(r for r in range(m, -1, -1) if is_allowed(r)))


def closed_bh(p, alpha):
    m, ascending, reaches = len(p), np.sort(p), []
    for s in range(1, m + 1):
        d, r, met = m - s, 0, []
        for k in range(1, m + 1):
            if k <= d + 1:
                r, level = k if d else m, k * alpha / s
            else:
                terms = (k * s, m - k), (d * (k - d - 1) * r, (k - d) * d - r)
                r = min([m, *(over // under for over, under in terms if under > 0)])
                level = alpha * (k - d) * r / ((r - d) * s)
            met += [range(k, r + 1)] * bool(ascending[k - 1] <= level)
        reaches.append({k for span in met for k in span})
    return smallest(p, max(set.intersection(*reaches), default=0))


def graphical(p, alpha, weights, transitions):
    w, g, left = np.array(weights, float), np.array(transitions, float), set(range(len(p)))
    while ready := [j for j in left if w[j] > 0 and p[j] <= w[j] * alpha]:
        left.remove(j := ready[-1])
        w, new = w + w[j] * g[j], np.zeros_like(g)
        for a, b in permutations(left, 2):
            if (loop := g[a, j] * g[j, a]) < 1:
                new[a, b] = (g[a, b] + g[a, j] * g[j, b]) / (1 - loop)
        g = new
    return ~np.isin(range(len(p)), list(left))


def fixed_sequence(p, alpha):
    return np.array([(p[: i + 1] <= alpha).all() for i in range(len(p))])


def weighted_holm(p, alpha, weights):
    w, left = np.array(weights, float), np.ones(len(p), bool)
    while left.any() and (ready := left & (p <= alpha * w / w[left].sum())).any():
        left &= ~ready
    return ~left


def shifted_bh(z, alpha, sigma):
    roots = np.diag(np.linalg.inv(sigma)) ** -0.5

    def total(log_a):
        return 2 * stats.norm.sf(roots * stats.norm.isf(math.exp(log_a) / 2)).sum() - alpha

    a = math.exp(optimize.brentq(total, -600, 0))
    return step_up(2 * stats.norm.sf(abs(z) / roots), lambda k: k * a)


def dbh_load(z, i, alpha, gamma, sigma, df, sided):
    """m g for z tests or t tests, between all the points where a path meets a cutoff."""
    m, tails, c = len(z), 1 + (sided == "two"), sigma[i]
    law = stats.t(df) if df else stats.norm()

    def p_of(x):
        x = abs(x) if sided == "two" else x
        return tails * (special.stdtr(df, -x) if df else special.ndtr(-x))

    ranks = np.arange(1, m + 1)
    q = min(value * m / k for k, value in enumerate(np.sort(p_of(z)), 1) if value >= p_of(z)[i])
    rest = (z - c * z[i]) / (math.sqrt(df + z[i] ** 2) if df else 1)
    cutoffs = law.isf(np.r_[q * ranks, gamma * alpha * ranks] / m / tails)
    y = np.r_[cutoffs, -cutoffs][:, None]
    with np.errstate(all="ignore"):
        if df:
            root = abs(rest) * np.sqrt(y * y + df * (c * c - rest**2))
            knots = np.r_[c * y + root, c * y - root] / (c * c - rest**2)
        else:
            knots = (y - rest) / c
    knots = np.unique(np.r_[-1e6, 1e6, knots[abs(knots) < 1e6]])
    total = 0
    for (a, b), mass in zip(pairwise(knots), np.diff(law.cdf(knots)), strict=True):
        t = (a + b) / 2
        p = p_of(rest * (math.sqrt(df + t * t) if df else 1) + c * t)
        if p[i] <= q and bh(p, q * (1 + 1e-12))[i]:
            total += mass / (bh(p, gamma * alpha) | (ranks == i + 1)).sum()
    return m * total
