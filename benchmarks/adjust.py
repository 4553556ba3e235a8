"""`mcflow.adjust` beside SciPy and statsmodels.

python -m benchmarks.adjust
"""

from functools import partial

import numpy as np
from scipy.stats import false_discovery_control
from statsmodels.stats.multitest import fdrcorrection, multipletests

from benchmarks.timing import best_time
from mcflow import adjust

rng = np.random.default_rng(1)
for shape in [(10_000, 1000), (10**7,), (200_000, 20), (1000,)]:
    p = rng.random(shape) ** 2
    lines, repeats = np.atleast_2d(p), 2 if p.size > 1000 else 200
    np.testing.assert_allclose(adjust(lines[0]), fdrcorrection(lines[0])[1])
    ours = best_time(partial(adjust, p), repeats)
    scipy = best_time(partial(false_discovery_control, p, axis=-1), repeats)
    statsmodels = best_time(lambda lines=lines: list(map(fdrcorrection, lines)), repeats)
    times = " ".join(f"{1e3 * time:9.3f}" for time in (ours, scipy, statsmodels))
    print(f"BH {shape!s:14} {times} ms {min(scipy, statsmodels) / ours:5.1f}x the faster")

for m in (10**4, 10**5, 10**6):
    p = rng.random(m) ** 2
    ours = best_time(partial(adjust, p, "hommel"))
    print(f"Hommel {m:<10} {1e3 * ours:9.3f} ms", end="")
    if m == 10**4:
        print(f" {best_time(partial(multipletests, p, method='hommel'), 1) / ours:.0f}x", end="")
    print()
