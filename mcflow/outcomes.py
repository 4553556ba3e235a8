"""What procedures did to a block of replicates, now that the truth is known."""

from dataclasses import dataclass

from mcflow.arrays import Floats, Ints


@dataclass(frozen=True)
class Outcomes:
    """Arrays of shape (rules, replicates). NaN marks what a sampler does not observe."""

    rejections: Floats
    false_rejections: Floats
    m1: Ints | int
    """The number of non-nulls: one for all, or one for each replicate."""
    fdp: Floats | None = None
    """A sampler's own unbiased stand-in for the false discovery proportion."""
    any_false: Floats | None = None
    """Likewise for the indicator of a false rejection."""
