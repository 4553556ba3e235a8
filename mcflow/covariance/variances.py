"""How t statistics estimate their variance: once for all, or for each outcome on its own."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from mcflow.arrays import Floats
from mcflow.covariance.dense import dense_root
from mcflow.covariance.roots import Ar1Root, BlockRoot, DenseRoot, Root
from mcflow.kernels import variances
from mcflow.kernels.colouring import in_panels
from mcflow.kernels.variances import POINTS, REACH, SPARE
from mcflow.kernels.vectors import LANES
from mcflow.randomness import Workspace

KNOWN = np.zeros(0, np.float32)
"""The scales of z statistics."""
NORMALS = np.linspace(-REACH, REACH, POINTS)
"""Where a table is taken."""


def gamma_table(shape: float) -> Floats:
    """The quantiles that match `NORMALS`, each from its nearer tail."""
    tail = special.ndtr(-np.abs(NORMALS))
    lower, upper = np.split(tail, 2)
    return np.r_[special.gammaincinv(shape, lower), special.gammainccinv(shape, upper)]


@lru_cache(maxsize=4096)
def _chi(df: float) -> Floats:
    return np.sqrt(2 * gamma_table(df / 2) if df else np.zeros(POINTS)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Pooled:
    df: float

    @property
    def key(self) -> object:
        return self.df

    def draw(
        self, key: np.uint64, number: int, tiles: int, workspace: Workspace, name: str
    ) -> Floats:
        """What multiplies the z statistics of some tiles."""
        out = workspace.buffer(name, (tiles * LANES + SPARE,), np.float32)
        variances.draw_shared(key, number, np.float32(self.df**0.5) / _chi(self.df), out)
        return out[:-SPARE]


@dataclass(frozen=True, eq=False)
class Separate(Pooled):
    """The variances of outcomes that are correlated as `root` says: a Wishart matrix's diagonal."""

    root: Root

    @property
    def key(self) -> object:
        return self.df, "separate"

    def draw(
        self, key: np.uint64, number: int, tiles: int, workspace: Workspace, name: str
    ) -> Floats:
        root, df, m = self.root, float(self.df), self.root.m
        out = workspace.buffer(name, (tiles * m * LANES + SPARE,), np.float32)
        scratch = workspace.buffer(
            "variances", ((4 * max(m, root.width) + 2) * LANES + 2 * SPARE,), np.float32
        )
        if link := link_of(root):
            tables = np.stack([_chi(df), _chi(df - 1)])
            variances.draw_linked(key, number, tables, df, *link, m, scratch, out)
        else:
            factor = workspace.latest(
                "wishart", id(root), lambda: (root, in_panels(factor_of(root)))
            )[1]
            tables = np.stack([_chi(df - k) for k in range(min(int(df), factor[0].shape[1]))])
            variances.draw_wishart(key, number, tables, df, *factor, m, scratch, out)
        return out[:-SPARE]


def link_of(root: Root) -> tuple[float, int, bool] | None:
    """For a Sigma in which each variable has one parent: its weight, the size of a block, and
    whether it is a chain."""
    if type(root) is Root:
        return 0.0, root.m, False
    if isinstance(root, Ar1Root):
        return abs(root.rho), root.m, True
    if isinstance(root, BlockRoot) and root.rho >= 0:
        return root.rho**0.5, root.size, False
    return None


def factor_of(root: Root) -> Floats:
    return (root if isinstance(root, DenseRoot) else dense_root(root.matrix(), root.m)).factor
