"""Each estimator against a slow statement of its definition, or an independent solver."""

import math
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, interpolate, optimize

from mcflow.evidence import Evidence
from mcflow.pi0 import ESTIMATORS, build, histograms
from mcflow.pi0.base import PValues
from mcflow.pi0.boundary_kernel import polynomial

NAMES = [name for name in ESTIMATORS.homes if name != "oracle"]
ENTRIES = [*NAMES, {"name": "oracle", "support": 0.7}]
values = st.floats(0, 1) | st.integers(0, 20).map(lambda k: k / 20)
lists = st.lists(values, min_size=1, max_size=40).map(np.array)


def mixture(seed, n, theta=0.7, s=3, support=0.7):
    rng = np.random.default_rng(seed)
    alternative = support * (1 - rng.random(n) ** (1 / s))
    return np.where(rng.random(n) < theta, rng.random(n), alternative)


def formula(name, p, **options):
    return build({"name": name, **options}).formula(PValues(p[None]))[0]


@given(lists, st.lists(values, min_size=1, max_size=25, unique=True))
def test_bins_are_closed_on_the_right(p, cuts):
    cuts = np.sort(cuts)
    expected = np.bincount(np.searchsorted(cuts, p), minlength=cuts.size + 1)
    assert PValues(p[None]).counts(cuts)[0].tolist() == expected.tolist()


@pytest.mark.parametrize("entry", ENTRIES, ids=str)
@given(p=lists)
def test_any_list_gives_a_finite_estimate_whatever_its_order(entry, p):
    estimator = build(entry)
    forward, backward = estimator.estimate(Evidence.from_p_values(np.stack([p, p[::-1]])))
    assert 0 <= forward <= (1 if estimator.clip else 1 / 0.3 + 1e-9)
    assert forward == pytest.approx(backward, abs=1e-12)


@pytest.mark.parametrize("entry", ENTRIES, ids=str)
def test_a_replicate_does_not_depend_on_its_batch(entry):
    p = np.stack([mixture(seed, 300, theta=0.2 * seed) for seed in range(6)])
    alone = [build(entry).formula(PValues(row[None]))[0] for row in p]
    assert build(entry).formula(PValues(p)).tolist() == alone


def test_fixed_tails_and_lowest_bar():
    p = np.array([0.01, 0.02, 0.2, 0.5, 0.5, 0.6, 0.75, 0.9])
    assert formula("storey", p) == 3 / 4
    assert formula("storey", p, **{"lambda": 0.75}) == 1 / 2
    assert formula("oracle", p, support=0.6) == pytest.approx(2 / 3.2)
    assert formula("histogram", p, bins=4) == 1 / 2


@pytest.mark.parametrize("seed", range(3))
def test_smoother_is_a_spline_with_three_degrees_of_freedom(seed):
    p, grid = mixture(seed, 2000), np.arange(1, 20) / 20

    def smoothed(y, penalty):
        return interpolate.make_smoothing_spline(grid, y, lam=penalty)(grid)

    penalty = optimize.brentq(lambda lam: np.trace(smoothed(np.eye(19), lam)) - 3, 1e-4, 1)
    heights = (p[:, None] >= grid).mean(axis=0) / (1 - grid)
    assert formula("storey_smoother", p) == pytest.approx(smoothed(heights, penalty)[-1], abs=1e-8)


@pytest.mark.parametrize("seed", range(4))
def test_storey_bootstrap_is_the_limit_of_resampling(seed):
    p, grid, resamples = mixture(seed, 400), np.arange(20) / 20, 4000
    heights = (p[:, None] > grid).mean(axis=0) / (1 - grid)
    weights = np.random.default_rng(0).multinomial(400, np.full(400, 1 / 400), resamples)
    losses = (weights @ (p[:, None] > grid) / (400 * (1 - grid)) - heights.min()) ** 2
    chosen = np.abs(heights - formula("storey_bootstrap", p)) < 1e-12
    regret = losses[:, chosen][:, losses[:, chosen].mean(axis=0).argmin()]
    regret = regret - losses[:, losses.mean(axis=0).argmin()]
    assert regret.mean() <= 4 * regret.std() / math.sqrt(resamples)


@pytest.mark.parametrize("seed", range(5))
def test_lowest_slope(seed):
    p = mixture(seed, 200, theta=0.4, support=0.02)
    nulls = np.arange(200, 0, -1) / (1 - np.sort(p))
    first_rise = np.flatnonzero(np.diff(nulls) > 0)[0] + 1
    assert formula("lowest_slope", p) == math.ceil(nulls[first_rise]) / 200 < 1


@pytest.mark.parametrize("decimals", [2, 16])
@pytest.mark.parametrize("seed", range(4))
def test_grenander_pieces_are_those_of_isotonic_regression(seed, decimals):
    p = np.maximum(mixture(seed, 500).round(decimals), 1e-3)
    knots, counts = np.unique(p, return_counts=True)
    widths = np.diff(knots, prepend=0)
    fit = optimize.isotonic_regression(counts / (500 * widths), weights=widths, increasing=False)
    heights = fit.x[fit.blocks[:-1]]
    assert formula("grenander", p) == pytest.approx(heights[-1])
    longest = np.where(heights <= 1, fit.weights, 0).argmax()
    assert formula("longest_interval", p) == pytest.approx(heights[longest])


def convex_basis(p, knots=100):
    ends = np.arange(1, knots + 1) / knots
    return np.column_stack([2 * np.maximum(ends - p[:, None], 0) / ends**2, np.ones(p.size)])


def assert_greatest_likelihood(p):
    """No mixture has a mean log-likelihood higher by more than the largest gradient less 1."""
    weights, basis = build("convex").weights(PValues(p[None]))[0], convex_basis(p)
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1, abs=1e-6)
    assert (basis / (basis @ weights)[:, None]).mean(axis=0).max() < 1 + 1e-6


@given(lists)
def test_convex_reaches_the_maximum_on_awkward_lists(p):
    assert_greatest_likelihood(p)


@pytest.mark.parametrize("theta", [0, 0.01, 0.7, 1])
@pytest.mark.parametrize(("s", "support"), [(1, 0.7), (3, 1), (50, 0.001)])
def test_convex_reaches_the_maximum(theta, s, support):
    assert_greatest_likelihood(mixture(1, 5000, theta, s, support))


def test_convex_agrees_with_em():
    p = mixture(2, 300)
    basis, weights = convex_basis(p, 5), np.full(6, 1 / 6)
    for _ in range(20_000):
        weights *= (1 / (basis @ weights)) @ basis / p.size
    assert formula("convex", p, knots=5) == pytest.approx(weights[-1], abs=1e-5)


@pytest.mark.parametrize("order", range(1, 7))
def test_kernel_has_its_order(order):
    shape = np.polynomial.Polynomial(polynomial(order)[::-1])
    moments = [integrate.quad(lambda u, j=j: u**j * shape(u), 0, 1)[0] for j in range(order)]
    assert moments == pytest.approx([1] + [0] * (order - 1), abs=1e-9)


def test_kernel_of_order_two():
    p, h = mixture(0, 1000), 1000**-0.2
    u = (1 - p) / h
    assert formula("kernel", p) == pytest.approx(((4 - 6 * u) * (u <= 1)).mean() / h)


def sums(shares, widths):
    total = histograms.NO_CELLS
    for share, width in zip(shares, widths, strict=True):
        total = histograms.with_cell(total, float(share), float(width))
    return total


@pytest.mark.parametrize("left_out", range(1, 9))
def test_leave_p_out_risk_agrees_with_enumeration(left_out):
    widths, cells = np.array([0.125, 0.125, 0.125, 0.625]), np.array([0, 0, 0, 0, 1, 1, 3, 3, 3])
    risks = []
    for held in map(list, combinations(range(9), left_out)):
        heights = np.bincount(np.delete(cells, held), minlength=4) / ((9 - left_out) * widths)
        risks.append(heights**2 @ widths - 2 * heights[cells[held]].mean())
    risk = histograms.leave_p_out_risk(sums(np.bincount(cells) / 9, widths), 9.0, float(left_out))
    assert risk == pytest.approx(np.mean(risks), abs=1e-12)


@pytest.mark.parametrize("shares", [(0.5, 0.2, 0.3), (0.26, 0.25, 0.49), (0.9, 0.05, 0.05)])
def test_chosen_p_has_the_least_mse_by_enumeration(shares):
    n, widths, shares = 24, np.array([0.25, 0.25, 0.5]), np.array(shares)
    truth = (shares * (1 - shares) / (n * widths) - shares**2 / widths).sum()
    mse = np.zeros(n - 1)
    for a in range(n + 1):
        for b in range(n + 1 - a):
            counts = np.array([a, b, n - a - b])
            chance = math.comb(n, a) * math.comb(n - a, b) * (shares**counts).prod()
            found = sums(counts / n, widths)
            risks = [histograms.leave_p_out_risk(found, float(n), float(p)) for p in range(1, n)]
            mse += chance * (np.array(risks) - truth) ** 2
    assert histograms.best_leave_out(sums(shares, widths), float(n)) == mse.argmin() + 1


@pytest.mark.parametrize("leave_out", [None, 1, 150])
@pytest.mark.parametrize("seed", range(4))
def test_celisse_robin_takes_the_partition_of_least_risk(seed, leave_out):
    p, n, found = mixture(seed, 300, support=0.3 + 0.2 * seed), 300.0, []
    for bins in (2, 4, 8, 16, 32):
        for k in range(bins):
            edges = np.append(np.arange(k + 1) / bins, 1)
            shares, widths = np.histogram(p, edges)[0] / n, np.diff(edges)
            total = sums(shares, widths)
            left_out = float(leave_out or histograms.best_leave_out(total, n))
            risk = round(histograms.leave_p_out_risk(total, n, left_out), 12)
            found.append((risk, -widths[-1], shares[-1] / widths[-1]))
    assert formula("celisse_robin", p, leave_out=leave_out) == pytest.approx(min(found)[2])


@pytest.mark.parametrize("entry", ["storey", "storey_smoother", "kernel", "one_step"])
def test_standard_errors_match_the_spread(entry):
    replicates = 1000
    p = PValues(mixture(5, (replicates, 4000), theta=0.6, s=1, support=0.25))
    spread = build(entry).formula(p).std(ddof=1)
    mean_error = build(entry).standard_error(p).mean()
    assert mean_error == pytest.approx(spread, rel=4 / math.sqrt(2 * replicates))
