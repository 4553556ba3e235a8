"""Audits and exact values on one core: `python -m benchmarks.conjecture [section ...]`."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import mcflow
from benchmarks.baselines import numpy_sweep
from benchmarks.timing import best_time, run_sections
from mcflow.contracts import Method, Rule
from mcflow.models.factor_blocks import FactorBlocks
from mcflow.models.gaussian import Gaussian
from mcflow.procedures import build
from mcflow.procedures.counted import cutoffs_at
from mcflow.randomness import Block, stream
from mcflow.samplers import choose
from mcflow.samplers.leave_one_out import leave_one_out

CERTIFICATES = Path(__file__).parents[1] / "workflows" / "conjecture" / "certificates"
EXACT = {
    "m = 227": [(225, 0, 0.27), (2, 4.58, -1)],
    "m = 10,000, 3 signals of pure factor": [(9997, 0, 0.3), (3, 4.78, -1)],
    "m = 10,000, 5 noisy signals": [(9995, 0, 0.6), (5, 3, 0.6)],
    "m = 200, two noisy blocks": [(100, 0, 0.7), (100, 2, 0.7)],
}


def exact():
    """Beside the time that the best estimator would take for a standard error of 1e-6 alpha."""
    rule = Rule(build("bh"), 0.05)
    for name, blocks in EXACT.items():
        ours = best_time(partial(mcflow.exact_fdr, blocks), 2)
        groups, start = FactorBlocks(blocks=blocks).groups, time.perf_counter()
        cutoffs = cutoffs_at(rule.procedure.steps, rule.alpha, groups.m, groups.law, groups.m)
        terms = leave_one_out(groups, cutoffs, 64, stream(0, "benchmark"))[0]
        se = terms.reshape(64, -1).mean(axis=1).std(ddof=1) / 8 / rule.alpha
        theirs = (time.perf_counter() - start) * (se / 1e-6) ** 2
        print(f"exact, {name}: {ours:.3f} s; leave-one-out {theirs:,.0f} s; {theirs / ours:,.0f}x")


def _blocks_of(model, rule, count):
    """Seconds a replicate, and the FDR's terms."""
    sampler = choose(model, Method(rule))
    needs = frozenset({"counts"})
    block, terms = Block(1, 0, sampler.block_size), []
    sampler.outcomes(block, [rule], needs)
    start = time.perf_counter()
    for index in range(1, count + 1):
        found = sampler.outcomes(replace(block, index=index), [rule], needs)
        plain = found.false_rejections / np.maximum(found.rejections, 1)
        terms.append((plain if found.fdp is None else found.fdp)[0])
    return (time.perf_counter() - start) / (count * sampler.block_size), np.concatenate(terms)


def counts():
    """Equicorrelated, rho = 0.5, a fifth of the means at 3."""
    for m, replicates in ((10**4, 2000), (10**7, 6), (10**9, 0)):
        blocks = [(m // 5 * 4, 0, 0.5**0.5), (m // 5, 3, 0.5**0.5)]
        ours = _blocks_of(FactorBlocks(blocks=blocks), Rule(build("bh"), 0.05), 20)[0]
        line = f"counts, m = {m:,}: {ours * 1e6:.2f} us a replicate"
        if replicates:
            cell = "equicorrelated", [0.5], [3], ["bh"], [0.05]
            one, more = (best_time(partial(numpy_sweep, m, n, *cell), 1) for n in (1, replicates))
            theirs = (more - one) / (replicates - 1)  # without its critical values
            line += f"; careful NumPy {theirs * 1e6:,.0f} us; {theirs / ours:,.0f}x"
        print(line)


def tail():
    """Variance times time, at alpha = 1e-4 and mu = 0, where plain terms are 0 or 1."""
    rule = Rule(build("bh"), 1e-4)
    families = {"lkj": {}, "wishart": {"rank": 3}, "ar1": {"rho": 0.9}}
    for m, (name, options) in ((m, family) for m in (10, 50, 500) for family in families.items()):
        model = partial(Gaussian, m=m, covariance=name, **options)
        seconds, terms = _blocks_of(model(sampler="tail"), rule, 8 if m < 500 else 40)
        plain_seconds, fdr = _blocks_of(model(sampler="statistics"), rule, 8)[0], terms.mean()
        gain = fdr * (1 - fdr) * plain_seconds / (terms.var() * seconds)
        print(
            f"tail, {name}, m = {m}: {seconds * 1e6:.2f} us, relative sd {terms.std() / fdr:.3f};"
            f" plain {plain_seconds * 1e6:.3f} us, {fdr**-0.5:.0f}; {gain:,.0f}x"
        )


def certificates():
    for path in sorted(CERTIFICATES.glob("alpha_*.json")):
        print(f"verify {path.name}: {best_time(partial(mcflow.verify, path), 1):.1f} s", flush=True)


if __name__ == "__main__":
    run_sections(exact, counts, tail, certificates)
