"""Whether stated errors are true ones."""

import numpy as np
import pytest
import xarray as xr
from scipy import special

import mcflow
from mcflow.conjecture.exact import one_factor_groups
from mcflow.conjecture.exact.chain import conditional_rates
from mcflow.contracts import Rule
from mcflow.metrics.builtin import FDR
from mcflow.metrics.sums import estimate
from mcflow.procedures import build
from mcflow.sweep.simulate import Work, simulate

pytestmark = pytest.mark.slow

HARD = {
    "pure": [(100, 0, 1), (1, 3.93, 1)],
    "nearly pure": [(20, 0, 0.999), (2, 3, -0.999)],
    "two": [(1, 0, 1), (1, 3.93, 1)],
    "independent": [(30, 0, 0), (3, 3, 0)],
    "weak": [(50, 0, 0.3), (5, 3, 0.6)],
}


def random_blocks(rng):
    def loading():
        size = rng.choice([0, 1, rng.random(), *[1 - 10 ** rng.uniform(-10, -1)] * 3])
        return size * rng.choice([-1, 1])

    means = [0, *(rng.uniform(0.5, 4.5) * rng.choice([1, 1, 0]) for _ in range(rng.integers(1, 3)))]
    return [(int(rng.integers(1, 7)), mean, loading()) for mean in means]


def by_brute_force(blocks, alpha):
    """The chain, integrated on a fixed mesh that is graded towards every crossing of a cutoff."""
    groups = one_factor_groups(blocks, alpha)
    levels = Rule(build("bh"), alpha).procedure.steps.critical_values(groups.m, alpha)
    cutoffs, edges = -special.ndtri(levels / 2), [np.linspace(-9, 9, 145)]
    for mean, (loading,), spread in zip(groups.means, groups.loadings, groups.spreads, strict=True):
        if abs(loading) > 0.9:
            crossings = np.r_[cutoffs - mean, -cutoffs - mean] / loading
            edges.append(np.add.outer(crossings, spread * np.arange(-9, 10)).ravel())
    edges = np.unique(np.concatenate(edges).clip(-9, 9))
    nodes, weights = np.polynomial.legendre.leggauss(14)
    halves = np.diff(edges)[:, None] / 2
    z, order = (edges[:-1, None] + halves * (nodes + 1)).ravel(), np.argsort(groups.spreads == 0)
    centres = groups.means[order] + z[:, None] * groups.loadings[order, 0]
    axes = max(1, int((groups.spreads > 0).sum()))
    described = groups.sizes[order], groups.spreads[order], groups.is_null[order], axes
    given = conditional_rates(centres, np.full(z.size, 1e-22), *described, cutoffs, True, False)
    return (halves * weights).ravel() * np.exp(-z * z / 2) @ given[:, :2] / np.sqrt(2 * np.pi)


def worst_exact_error(models, seed=0):
    """The largest true error of the FDR or the FWER, as a share of the stated one."""
    rng, worst = np.random.default_rng(seed), (0.0,)
    for _ in range(models):
        blocks, alpha = random_blocks(rng), float(rng.choice([0.2, 0.05, 1e-3]))
        found = mcflow.exact_fdr(blocks, alpha, tolerance=(t := 10.0 ** -rng.integers(4, 11)))
        errors = abs(by_brute_force(blocks, alpha) - [found.value, found.fwer])
        worst = max(worst, ((errors / [found.error, found.fwer_error]).max(), blocks, alpha, t))
    return worst


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize("sampler", ["leave_one_out", "tail"])
def test_intervals_cover(name, sampler):
    model = {"kind": "factor_blocks", "blocks": HARD[name], "sampler": sampler}
    rows = np.array([sums_of(model, 10_000, seed) for seed in range(400)])
    columns = dict(zip(("fdr", "fdr_se"), estimate(FDR, rows), strict=True))
    columns |= {"replicates": rows[:, 0], "observations": rows[:, 1], "sampler_used": rows[:, -1]}
    limits = xr.Dataset(
        {key: ("seed", values) for key, values in columns.items()}
    ).mcflow.interval()
    truth = mcflow.exact_fdr(HARD[name]).value
    assert ((limits.lower <= truth) & (truth <= limits.upper)).mean() >= 0.935


def sums_of(model, replicates, seed=0, alpha=0.05):
    sweep = mcflow.Sweep.load({"seed": seed, "alpha": alpha, "model": model})
    span = np.zeros((1, 1), int), np.full((1, 1), replicates)
    return simulate(sweep, "main", Work(np.arange(1), np.arange(1), *span)).sums[0, 0, 0]


def test_a_run_cut_short_is_as_good_as_a_whole_one():
    model = {"kind": "factor_blocks", "blocks": [(1000, 0, 0.3)], "sampler": "leave_one_out"}
    short, whole = (estimate(FDR, sums_of(model, n, alpha=1e-8))[1] for n in (10_000, 10_240))
    assert short == pytest.approx(whole, rel=0.2)


def test_the_exact_engine_sees_narrow_bumps():
    found = mcflow.exact_fdr([(1, 0, 0.99999999), (1, 3.93, 0.99999999)], 0.05)
    assert found.value == pytest.approx(0.025291438, abs=1e-9)
    found = mcflow.exact_fdr([(5, 0, -0.999995), (4, 2.628, 0.999999)], 0.2, tolerance=1e-6)
    assert found.value == pytest.approx(0.1159, abs=1e-6)
    assert worst_exact_error(100)[0] < 1
