import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import mcflow
from mcflow.conjecture import bounds
from mcflow.conjecture.exact import exact_fdr
from mcflow.conjecture.exact.limit import limit_fdr
from mcflow.models.cohen import CohenWorstCase

PUBLISHED = [(8150, 0, 0.3), (50, 37 / 20, 2 / 11), (150, 59 / 12, 20 / 21)]
LEVELS = {
    "bh": lambda k, m: k / m,
    "hochberg": lambda k, m: 1 / (m + 1 - k),
    "bonferroni": lambda k, m: k**0 / m,
}


def enumerated(blocks, alpha, procedure, sided):
    """FDR, FWER and power, summed over the interval that each p-value falls in."""
    sizes, means, loadings = map(np.array, zip(*blocks, strict=True))
    means, loadings, m = means.repeat(sizes), loadings.repeat(sizes), sizes.sum()
    ranks, is_null = np.arange(1, m + 1), means == 0
    cutoffs = stats.norm.isf(alpha * LEVELS[procedure](ranks, m) / (2 if sided == "two" else 1))
    bins = np.array(list(itertools.product(range(1, m + 2), repeat=m)))
    total = np.where(np.sort(bins) <= ranks, ranks, 0).max(axis=1)
    false = ((bins <= total[:, None]) & is_null).sum(axis=1)
    scores = np.stack([false / np.maximum(total, 1), false > 0, (total - false) / (~is_null).sum()])
    spreads = np.maximum(np.sqrt(1 - loadings**2), 1e-100)[:, None]
    normal = stats.Normal()

    def at(z):
        centres = (means + loadings * z)[:, None]
        reach = normal.cdf((centres - cutoffs) / spreads)
        if sided == "two":
            reach += normal.cdf((-centres - cutoffs) / spreads)
        chances = np.diff(reach, prepend=0, append=1)
        return scores @ chances[np.arange(m), bins - 1].prod(axis=1) * normal.pdf(z)

    pure = np.abs(loadings) == 1
    jumps = (np.r_[cutoffs, -cutoffs][:, None] - means[pure]) / loadings[pure]
    return integrate.quad_vec(at, -9, 9, epsabs=1e-12, epsrel=0, points=jumps.ravel())[0]


@pytest.mark.parametrize(
    ("blocks", "alpha", "procedure", "sided"),
    [
        ([(2, 0, 0.6), (3, 2, -0.8)], 0.2, "bh", "two"),
        ([(1, 0, 0.9), (1, 0, -0.3), (1, 1.5, 0.99), (1, -3, 0.2)], 0.1, "bh", "two"),
        ([(2, 0, 0.5), (1, 3, -1), (1, 4, 1)], 0.05, "bh", "two"),
        ([(2, 0, 1), (1, 2, 0.7)], 0.3, "hochberg", "two"),
        ([(1, 0, 1), (1, 0, -1), (1, 2.5, -1)], 0.1, "bh", "one"),
        ([(3, 0, 0.7), (1, 2, -0.7)], 0.9, "bh", "one"),
        ([(2, 0, 0), (1, 2, 0.7)], 0.05, "bonferroni", "two"),
    ],
)
def test_agrees_with_enumeration(blocks, alpha, procedure, sided):
    rates = exact_fdr(blocks, alpha, procedure=procedure, sided=sided)
    missed = np.abs(
        np.array([rates.value, rates.fwer, rates.power])
        - enumerated(blocks, alpha, procedure, sided)
    )
    assert missed.max() < 1e-10
    assert (missed <= np.array([rates.error, rates.fwer_error, rates.power_error]) + 1e-12).all()


@pytest.mark.parametrize(
    ("blocks", "alpha", "fdr", "within"),
    [
        ([(1, 0, 0.5**0.5), (2, 2, 0.5**0.5)], 0.2, 0.069646324559, 5e-12),
        ([(3, 0, 0.9**0.5), (1, 3, 0.9**0.5)], 0.2, 0.125855739082, 5e-12),
        (CohenWorstCase(m=3, m0=1), 0.05, 17 / 36 * 0.05, 3e-9),
        ([(83, 0, 0.5535), (1, 7.346, -0.999), (1, 7.446, -0.999)], 1e-4, 1.0001085e-4, 1e-11),
        ([(125, 0, 0.33), (1, 5.15, -1)], 0.01, 0.010001484, 1e-9),
        ([(225, 0, 0.27), (2, 4.58, -1)], 0.05, 0.050012580, 1e-9),
        ([(398, 0, 0.216), (2, 4.45, -1)], 0.1, 0.100082222, 1e-9),
        # These were estimated, and are held to three of their standard errors.
        ([(225, 0, 0.27), (2, 4.58, -0.999)], 0.05, 1.000223 * 0.05, 3 * 8e-6 * 0.05),
        ([(59, 0, 0.7), (1, 10.75, -1)], 1e-8, 1.00124e-8, 3e-13),
        ([(8205, 0, 0.33), (145, 4.78, 1)], 0.05, 1.03954 * 0.05, 6e-5 * 0.05),
    ],
)
def test_reference_values(blocks, alpha, fdr, within):
    assert mcflow.exact_fdr(blocks, alpha=alpha).value == pytest.approx(fdr, abs=within)


@given(
    m0=st.integers(1, 300),
    signals=st.tuples(st.integers(1, 40), st.floats(0.1, 6), st.floats(-1, 1)),
    exponent=st.floats(-30, -0.3),
)
def test_independent_nulls_give_alpha_m0_over_m(m0, signals, exponent):
    alpha = 10**exponent
    rates = exact_fdr([(m0, 0, 0), signals], alpha)
    assert abs(rates.value - alpha * m0 / (m0 + signals[0])) <= rates.error < 1e-9 * alpha


@given(m=st.integers(2, 60), loading=st.floats(0, 1))
def test_simes_holds_for_one_factor(m, loading):
    rates = exact_fdr([(m, 0, loading)], 0.1)
    assert rates.value <= 0.1 + rates.error
    assert rates.fwer == pytest.approx(rates.value, rel=1e-9)
    assert math.isnan(rates.power)


@pytest.mark.parametrize(("m", "m0"), [(3, 1), (10, 4), (40, 39), (60, 20)])
def test_cohens_bound_is_all_but_attained(m, m0):
    gap = bounds.cohen(0.05, m, m0) - exact_fdr(CohenWorstCase(m=m, m0=m0), 0.05).value
    assert -1e-12 < gap < stats.norm.cdf(-3 * stats.norm.isf(0.025))


def test_a_loading_next_to_1_is_continuous():
    near, pure = (exact_fdr([(50, 0, 0.4), (1, 4, -x)]).value for x in (1 - 1e-13, 1))
    assert near == pytest.approx(pure, abs=1e-10)


@pytest.mark.parametrize("signals", [(20, 2, 0), (20, 4, 1)])
def test_the_limit_for_independent_nulls(signals):
    assert limit_fdr([(80, 0, 0), signals], 0.1).value == pytest.approx(0.08, abs=1e-7)


@pytest.mark.parametrize(
    ("blocks", "options", "message"),
    [
        ([(10**9, 0, 0.3)], {}, "mcflow run"),
        ([(20 * n, *rest) for n, *rest in PUBLISHED], {}, "mcflow run"),
        ([(1, 1 + i / 10, 0.5) for i in range(60)], {}, "too large"),
        ([(3, 0, (0.3, 0.2))], {}, "one factor"),
        ([(3, 0, 0.3)], {"procedure": "hommel"}, "not stepwise"),
        ([(3, 0, 1.2)], {}, "loading"),
        ([(0, 0, 0.2)], {}, "size"),
        ([(3, 0)], {}, "size, mean, loading"),
        ([], {}, "blocks"),
        ([(3, math.nan, 0.3)], {}, "mean"),
        ([(3, 0, 0.3)], {"alpha": 1.5}, "alpha"),
    ],
)
def test_refusals(blocks, options, message):
    with pytest.raises(mcflow.InputError, match=message):
        exact_fdr(blocks, **options)
