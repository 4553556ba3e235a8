"""Checks that take minutes: `make test-long`. The tests run the first two at a small size."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import stats

import mcflow
from mcflow.kernels import kernel
from mcflow.kernels.normals import fill_normals
from mcflow.randomness import Block
from tests.conjecture.test_errors import worst_exact_error

LIMITS = np.arange(1, 7, 0.5, dtype=np.float32)
CHUNK = 2**18


@kernel
def _beyond(values, limits, counts):
    for side, sign in enumerate((np.float32(1), np.float32(-1))):
        for place, limit in enumerate(limits):
            count = np.int32(0)
            for i in range(values.size):
                count = np.int32(count + (values[i] * sign > limit))
            counts[side, place] += count
            if not count:
                break


def check_tails(total):
    """The counts beyond 1, 1.5, ..., 6.5 on each side."""
    key, chunks = Block(0, 0, 1).key("tails"), -(-total // CHUNK)

    def count(numbers):
        values, counts = np.empty(CHUNK, np.float32), np.zeros((2, LIMITS.size), np.int64)
        for number in numbers:
            fill_normals(key, number, values)
            _beyond(values, LIMITS, counts)
        return counts

    with ThreadPoolExecutor(2) as pool:
        counts = sum(pool.map(count, [range(0, chunks, 2), range(1, chunks, 2)]))
    law = stats.binom(chunks * CHUNK, stats.norm.sf(LIMITS.astype(float)))
    least = 2 * np.minimum(law.cdf(counts), law.sf(counts - 1)).min()
    assert least > 1e-3 / counts.size, (counts, law.mean())
    seen, due = counts.sum(axis=0)[-4:], 2 * law.mean()[-4:].round(1)
    return f"{seen} beyond 5 to 6.5, for {due}; p >= {least:.2g}"


def check_independence(length):
    """Normals and their squares, across the places of two steps, blocks, purposes and seeds."""
    streams = [(seed, purpose, index) for seed in (0, 1) for purpose in "ab" for index in range(4)]
    rows, products = min(length, 2**15), 0
    values = np.empty((len(streams) + 128, rows), np.float32)
    for chunk in range(chunks := length // rows // (1 if length > 10**6 else 8)):
        for row, (seed, purpose, index) in zip(values, streams, strict=False):
            fill_normals(Block(seed, 0, 1).key(purpose), 4 * chunk + index, row)
        fill_normals(Block(0, 0, 1).key("lanes"), chunk, flat := np.empty(128 * rows, np.float32))
        values[len(streams) :] = flat.reshape(rows, 128).T
        both = np.vstack([values, (values**2 - 1) / np.float32(2**0.5)])
        products += (both @ both.T).astype(float)
    own = np.arange(len(values))
    products[own, own + len(values)] /= np.sqrt(5)  # the variance of z (z^2 - 1) / sqrt(2)
    scores = products[np.triu_indices(len(both), 1)] / np.sqrt(chunks * rows)
    assert abs(scores).max() < stats.norm.isf(5e-4 / scores.size)
    assert abs(scores.std() - 1) < 0.02
    return f"{scores.size:,} correlations: the largest z is {abs(scores).max():.2f}"


def check_rates(replicates):
    """Against the exact engine, which under independence has closed forms."""
    cases = [
        (10, 0, 3, 0.05),
        (10, 0.5, 3, 0.05),
        (10, 0.5, 5.5, 1e-7),
        (10, 0.999999, 3, 0.05),
        (420, 0.5, 3, 0.05),
    ]
    for m, rho, effect, alpha in cases:
        model = {"m": m, "pi0": 0.8, "effect": effect, "covariance": "equicorrelated", "rho": rho}
        spec = {
            "seed": 1,
            "alpha": alpha,
            "procedures": ["bh", "hochberg", "sidak"],
            "model": model,
        }
        size = replicates if m == 10 else replicates // 10
        cube, exact = (
            mcflow.run(spec, replicates=size).squeeze(),
            mcflow.exact_table(spec, tolerance=1e-8),
        )
        if rho == 0:
            assert np.allclose([exact.fdr[0], exact.fwer[2]], [0.8 * alpha, 1 - (1 - alpha) ** 0.8])
        scores = [
            (cube[n].values - exact[n].values) / cube[f"{n}_se"].values
            for n in ("fdr", "fwer", "power")
        ]
        assert np.abs(scores).max() < 4, scores
        yield f"m = {m}, rho = {rho}, alpha = {alpha}: the largest z is {np.abs(scores).max():.2f}"
    # With two statistics, an autoregression is equicorrelated too.
    spec = {"seed": 1, "model": {"m": 2, "covariance": "ar1", "rho": 0.999999}}
    cube, exact = (
        mcflow.run(spec, replicates=replicates),
        mcflow.exact_fdr([(1, 0, 1), (1, 0, 0.999999)]),
    )
    score = ((cube.fdr - exact.value) / cube.fdr_se).item()
    assert abs(score) < 4
    yield f"AR(1), rho = 0.999999: z is {score:.2f}"


if __name__ == "__main__":
    print(check_tails(10**11), check_independence(10**8), sep="\n", flush=True)
    worst = worst_exact_error(1000)
    assert worst[0] < 1, worst
    print(f"1,000 exact values: the true error is at most {worst[0]:.2f} of the stated one")
    for line in check_rates(10**9):
        print(line, flush=True)
