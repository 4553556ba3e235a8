"""A rigorous enclosure of the FDR in a block one-factor model, in ball arithmetic.

This file is all that a certificate about BH asks you to trust, with python-flint; others add a rule
of `rules.py`. It shares no code with the rest of mcflow, on purpose.
docs/certificates.md proves it; the comments cite its steps.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise, product
from math import comb, factorial, prod
from typing import NamedTuple

from flint import arb, arb_poly, ctx, fmpq

ACCURACY = fmpq(1, 10**8)
"""The width to aim for, relative to alpha. The enclosure is valid whatever this is."""


class Block(NamedTuple):
    size: int
    mean: fmpq
    loading: fmpq


Rule = Callable[[Callable[[fmpq], int], int, fmpq], int]


def enclose_fdr(blocks: Sequence[Block], alpha: fmpq, rule: Rule | None = None) -> arb:
    """A ball that holds the two-sided FDR of BH, or of a rule. Blocks of mean 0 are the nulls."""
    blocks = sorted(blocks, key=lambda block: -block.size)
    m = sum(block.size for block in blocks)
    noisy = [block for block in blocks if abs(block.loading) < 1]
    pure = [block for block in blocks if abs(block.loading) == 1]
    with ctx.workprec(80 + int((1 / alpha).ceil()).bit_length()):
        goal = arb(alpha * ACCURACY)
        tests = [block for block in blocks for _ in range(block.size)] if rule else []
        levels, fdps = (
            _cells(rule, tests, alpha) if rule else ([alpha * (k + 1) / m for k in range(m)], {})
        )
        cutoffs = {k: arb(level).erfcinv() * arb(2).sqrt() for k, level in enumerate(levels, 1)}
        reach = arb(1)
        while not 2 * _upper_tail(reach) < goal / 2:
            reach += 0.25
        jumps = [
            (sign * cutoff - block.mean) * block.loading
            for block in pure
            for cutoff in cutoffs.values()
            for sign in (1, -1)
        ]
        precision = arb(1 + sum(n * load**2 / (1 - load**2) for n, _, load in noisy))  # step 3
        mass = arb(1) if rule or any(block.mean == 0 for block in pure) else arb(m * alpha)

        fdr, uncovered = arb(0), 2 * reach
        for start, stop in _pieces(reach, jumps, 24 / precision.sqrt()):
            width, order = stop - start, 1
            while not (error := mass * _gauss_error(order, width, precision)) < goal * width / 99:
                order += 1
            for i in range(order):
                node, weight = arb.legendre_p_root(order, i, weight=True)
                z = start + width * (1 + node) / 2
                density = (-z * z / 2).exp() / (2 * arb.pi()).sqrt()
                negligible = goal / density / 10**4
                fdp = (
                    _by_cells(z, tests, cutoffs, fdps)
                    if rule
                    else _given(z, blocks, cutoffs, negligible)
                )
                fdr += width * weight / 2 * density * fdp
            fdr += error.union(-error)
            uncovered -= width
        return fdr + arb(0).union(uncovered + 2 * _upper_tail(reach))  # step 5


def _upper_tail(x: arb) -> arb:
    return (x / arb(2).sqrt()).erfc() / 2


def _power(x: arb, n: int) -> arb:
    return x**n if x > 0 else prod([x] * n, start=arb(1))  # ** gives NaN for a ball about 0


def _pieces(reach: arb, jumps: list[arb], longest: arb) -> Iterator[tuple[arb, arb]]:
    """Disjoint intervals of [-reach, reach], with exact ends and no jump inside (step 2)."""
    start = -reach
    for jump in sorted([*jumps, reach], key=arb.lower):
        while start < (end := min(jump.lower(), reach)):
            stop = min((start + longest).mid(), end)
            yield start, stop
            start = stop
        start = max(start, jump.upper())


def _gauss_error(n: int, width: arb, precision: arb) -> arb:
    """Bounds the error of n-point Gauss-Legendre on any normal density of this precision."""
    steepest = prod(range(1, 2 * n, 2)) * precision**n * (precision / (2 * arb.pi())).sqrt()
    constant = fmpq(factorial(n) ** 4, (2 * n + 1) * factorial(2 * n) ** 3)
    return constant * width ** (2 * n + 1) * steepest  # step 4


def _chance(block: Block, z: arb, cutoff: arb) -> arb:
    """P(|X| >= cutoff | Z = z) for a statistic of the block."""
    centre = block.mean + block.loading * z
    if abs(block.loading) == 1:
        above, below = abs(centre) >= cutoff, abs(centre) < cutoff
        return arb(1) if above else arb(0) if below else arb(0).union(1)
    spread = arb(1 - block.loading**2).sqrt()
    return _upper_tail((cutoff - centre) / spread) + _upper_tail((cutoff + centre) / spread)


def _given(z: arb, blocks: list[Block], cutoffs: dict[int, arb], negligible: arb) -> arb:
    """A ball that holds E[FDP | Z = z] (step 1).

    With F[b] the chances at the current level, the coefficient of x^c in states[counts], times
    F[0]^c F[1]^counts[0] F[2]^counts[1] ..., is the probability of having come to those counts.
    """
    first, *others = blocks
    states = {tuple(block.size for block in others): arb_poly([0] * first.size + [1])}
    level, old = len(cutoffs), [arb(1)] * len(blocks)
    fdp, settled = arb(0), arb(0)
    while level > 0:
        new = [_chance(block, z, cutoffs[level]) for block in blocks]
        for b in range(len(others)):
            before, after = old[b + 1], new[b + 1]
            thinned: dict[tuple[int, ...], arb_poly] = defaultdict(arb_poly)
            for counts, polynomial in states.items():
                n = counts[b]
                for c in range(n + 1):
                    factor = comb(n, c) * _power(before - after, n - c)
                    if not factor * _power(after, c) <= negligible * _power(before, n):
                        thinned[*counts[:b], c, *counts[b + 1 :]] += polynomial * factor
            states = thinned
        going, shift = {}, arb_poly([old[0] - new[0], 1])
        for counts, polynomial in states.items():
            terms = polynomial(shift).coeffs()
            weight = prod(map(_power, new[1:], counts))
            while terms:
                all_counts = (len(terms) - 1, *counts)
                chance = terms[-1] * _power(new[0], all_counts[0]) * weight
                if sum(all_counts) == level:
                    pairs = zip(blocks, all_counts, strict=True)
                    fdp += chance * sum(c for block, c in pairs if block.mean == 0) / level
                    settled += chance
                elif not chance < negligible:
                    going[counts] = arb_poly(terms)
                    break
                terms.pop()
        states, old = going, new
        level = max((p.degree() + sum(counts) for counts, p in states.items()), default=0)
    settled += sum(polynomial[0] for polynomial in states.values())  # no rejection
    return fdp + arb(0).union(1 - settled)


def _cells(
    rule: Rule, tests: list[Block], alpha: fmpq
) -> tuple[list[fmpq], dict[tuple[int, ...], arb]]:
    """The levels that the rule looks at, and its FDP for each way in which the p-values can fall
    between them (step 1, for other procedures). A p-value in bin b is above exactly b levels."""
    levels: list[fmpq] = []
    asked: set[fmpq] = set()

    def count(bins: tuple[int, ...], level: fmpq) -> int:
        asked.add(level)
        return sum(level >= [*levels, fmpq(1)][b] for b in bins)

    while True:
        fdps = {}
        for bins in product(range(len(levels) + 1), repeat=len(tests)):
            found = rule(partial(count, bins), len(tests), alpha)
            ends = []
            for sign in (1, -1):  # within a bin, the nulls may be the smaller or the larger
                ranked = sorted((b, sign * (t.mean == 0)) for b, t in zip(bins, tests, strict=True))
                ends.append(arb(sum(abs(null) for _, null in ranked[:found])) / max(found, 1))
            fdps[bins] = ends[0].union(ends[1])
        if levels == (wanted := sorted(level for level in asked if 0 < level < 1)):
            return levels, fdps  # so every count was right
        levels = wanted


def _by_cells(
    z: arb, tests: list[Block], cutoffs: dict[int, arb], fdps: dict[tuple[int, ...], arb]
) -> arb:
    """A ball that holds E[FDP | Z = z]. A bin whose chance is exactly 0 adds nothing."""
    chances = []
    for test in tests:
        reaching = [arb(0), *(_chance(test, z, cutoff) for cutoff in cutoffs.values()), arb(1)]
        each = enumerate(high - low for low, high in pairwise(reaching))
        chances.append({b: chance for b, chance in each if not chance.is_zero()})
    cells = zip(product(*chances), product(*(one.values() for one in chances)), strict=True)
    return sum((prod(factors, start=fdps[bins]) for bins, factors in cells), arb(0))
