"""Covariance families, by name."""

import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from mcflow.covariance.custom import Matrix, PluginFamily
from mcflow.covariance.roots import Root
from mcflow.covariance.structured import Family
from mcflow.plugins.catalogue import Catalogue
from mcflow.randomness import stream

FAMILIES = Catalogue(
    "covariance",
    {
        "independent": f"{__name__}.structured:Independent",
        "equicorrelated": f"{__name__}.structured:Equicorrelated",
        "block": f"{__name__}.structured:Blocks",
        "ar1": f"{__name__}.structured:Ar1",
        "toeplitz": f"{__name__}.structured:Toeplitz",
        "factor": f"{__name__}.structured:Factor",
        "pairwise": f"{__name__}.structured:Pairwise",
        "lkj": f"{__name__}.random:Lkj",
        "wishart": f"{__name__}.random:Wishart",
        "random_factor": f"{__name__}.random:RandomFactor",
        "random_spectrum": f"{__name__}.random:RandomSpectrum",
    },
    aliases={"identity": "independent", "ar(1)": "ar1", "exchangeable": "equicorrelated"},
)
CACHE_BYTES = 2**27


def keys_of(covariance: Any) -> set[str]:
    """The parameters that a covariance takes from the model's keys."""
    source = FAMILIES.find(covariance)
    if isinstance(source, np.ndarray | Family):
        return set() if isinstance(source, Family) else {"repair"}
    return set(source.model_fields if _is_built_in(source) else PluginFamily.defaults_of(source))


def build_family(covariance: Any, options: Mapping[str, Any]) -> Family:
    """The family, given those of the options that it takes."""
    source = FAMILIES.find(covariance)
    if isinstance(source, Family):
        return source
    taken = {key: options[key] for key in sorted(keys_of(covariance)) if key in options}
    if isinstance(source, np.ndarray):
        return Matrix(covariance=source, **taken)
    if _is_built_in(source):
        return source(**taken)
    return PluginFamily(plugin=covariance, options=taken)


def _is_built_in(source: Any) -> bool:
    return isinstance(source, type) and issubclass(source, Family)


def member_root(family: Family, m: int, seed: int, draw: int) -> Root:
    """The root of one member. Remembered, since factoring may cost more than a whole task."""
    member = (seed, draw) if family.is_random else (0, 0)
    return _held_root(family, m, *member)[1]


@cached(
    LRUCache(CACHE_BYTES, lambda held: min(12 * held[0].entries(held[1].m) + 2**12, CACHE_BYTES)),
    key=lambda family, *member: (family.key, *member),
    condition=threading.Condition(),
)
def _held_root(family: Family, m: int, seed: int, draw: int) -> tuple[Family, Root]:
    return family, family.root(m, stream(seed, "covariance", m, draw))
