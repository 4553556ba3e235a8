"""One step of a stepwise procedure on counts, for many replicates: see `samplers.counts`."""

from typing import NamedTuple

from numpy import int32, uint64

from mcflow.arrays import Floats, Ints
from mcflow.kernels.elementary import exp, log, maximum, minimum, normal_tail
from mcflow.kernels.jit import kernel
from mcflow.kernels.normals import seeded, uniform
from mcflow.kernels.vectors import (
    LANES,
    Vector,
    bits_of,
    cast,
    lane_numbers,
    load,
    pack,
    pointer,
    splat,
    store,
    where,
)

MOST_INVERTED = 100.0
"""A binomial whose rarer outcome has a larger mean is left to NumPy."""


class Chains(NamedTuple):
    """The replicates that have yet to stop come first along the last axes."""

    centres: Floats
    chances: Floats
    """Of reaching the last cutoff."""
    counts: Floats
    """These three have a row for each group."""
    levels: Ints
    replicates: Ints


class Left(NamedTuple):
    """Binomials to add to the flat counts."""

    places: Ints
    trials: Floats
    shares: Floats


@kernel(inline=True)
def _chance(centre: Vector, cutoff: Vector, spread: float, two_sided: bool) -> Vector:
    if spread == 0:
        return where((abs(centre) if two_sided else centre) >= cutoff, splat(1, centre), 0)
    chance = normal_tail((cutoff - centre) * (1 / spread))
    if two_sided:
        chance += normal_tail((cutoff + centre) * (1 / spread))
    return minimum(chance, splat(1, chance))


@kernel(bare=True)
def fill_chances(
    centres: Floats, cutoffs: Floats, spread: float, two_sided: bool, out: Floats
) -> None:
    for at in range(0, out.size, LANES):
        centre, cutoff = load(pointer(centres, 0), at), load(pointer(cutoffs, 0), at)
        store(pointer(out, 0), at, _chance(centre, cutoff, spread, two_sided))


@kernel(inline=True)
def _inverted(trials: Vector, p: Vector, u: Vector) -> Vector:
    """The binomial's quantile at u, for p <= 1/2."""
    q = 1 - p
    mass = exp(trials * (log(q) + (1 - q - p) / q))  # with what rounding took from q
    odds, found, mean = p / q, splat(0, p), trials * p
    going, k = u > mass, 0.0
    while bits_of(going):
        found, u = where(going, found + 1, found), u - mass
        mass *= (trials - k) * (odds * (1 / (k + 1)))
        k += 1
        going &= (u > mass) & ((mass > 1e-18) | (mean > k))
    return minimum(found, trials)


@kernel(bare=True)
def thin(
    key: uint64,
    number: int,
    chains: Chains,
    going: int,
    cutoffs: Floats,
    sizes: Floats,
    spreads: Floats,
    two_sided: bool,
    is_up: bool,
    left: Left,
) -> int:
    """Move the counts to these cutoffs, and return how many binomials are `left`."""
    state, row, kept = seeded(key, number), chains.counts.shape[1], 0
    for group in range(len(sizes)):
        counts, chances = pointer(chains.counts, group * row), pointer(chains.chances, group * row)
        for at in range(0, going, LANES):
            held, before = load(counts, at), load(chances, at)
            trials = where(lane_numbers() < going - at, held if is_up else sizes[group] - held, 0)
            if not bits_of(trials > 0):
                continue
            centre = load(pointer(chains.centres, group * row), at)
            after = _chance(centre, load(pointer(cutoffs, 0), at), spreads[group], two_sided)
            store(chances, at, after)
            part, whole = (after, before) if is_up else (after - before, 1 - before)
            share = part / maximum(whole, splat(1e-300, whole))
            share = minimum(maximum(share, splat(0, share)), splat(1, share))
            rarer = minimum(share, 1 - share)
            is_large = trials * rarer > MOST_INVERTED
            if bits_of(is_large):
                pack(pointer(left.trials, 0), kept, trials, is_large)
                pack(pointer(left.shares, 0), kept, share, is_large)
                places = cast(lane_numbers() + (group * row + at), int32)
                kept += pack(pointer(left.places, 0), kept, places, is_large)
                trials = where(is_large, 0, trials)
            u, state = uniform(state)
            drawn = _inverted(trials, rarer, u)
            drawn = where(share > 0.5, trials - drawn, drawn)
            store(counts, at, drawn if is_up else held + drawn)
    return kept


@kernel(bare=True)
def advance(chains: Chains, going: int, sure: int, m: int, is_up: bool, final: Ints) -> int:
    """Go to the next levels, and return how many replicates have yet to stop."""
    kept = 0
    for i in range(going):
        found, replicate = 0, chains.replicates[i]
        for group in range(len(final)):
            final[group, replicate] = count = int(chains.counts[group, i])
            found += count
            chains.counts[group, kept] = chains.counts[group, i]
            chains.chances[group, kept] = chains.chances[group, i]
            chains.centres[group, kept] = chains.centres[group, i]
        level, chains.replicates[kept] = chains.levels[i], replicate
        chains.levels[kept] = max(found + sure, 1) if is_up else min(found + 1, m)
        kept += (found > 0) & (found + sure < level) if is_up else (found >= level) & (found < m)
    return kept
