"""A design's observations, drawn one by one: for noise that is not Gaussian, and for resampling.

The noise is Gaussian with the model's Sigma, and each margin is then bent to its law.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import special

from mcflow.arrays import Floats
from mcflow.contracts import Sample
from mcflow.covariance.roots import Root
from mcflow.covariance.variances import KNOWN, NORMALS, gamma_table
from mcflow.evidence import NullDraws
from mcflow.kernels.variances import transform
from mcflow.kernels.vectors import LANES
from mcflow.models.design import Design
from mcflow.models.drawing import OracleDraws, TiledSample
from mcflow.procedures.tiled import TiledEvidence
from mcflow.randomness import Block
from mcflow.samplers.plain import PlainSampler
from mcflow.statistics import draw_keys
from mcflow.statistics.least_squares import Resampling, RowDraws

_BLOCK_VALUES = 2**18


@dataclass(frozen=True, eq=False)
class ObservationSampler(PlainSampler):
    model: Design
    name: ClassVar[str] = "observations"

    @property
    def block_size(self) -> int:
        size = max(self.model.rows * self._root.m, self.model.m)
        return 1 << max(_BLOCK_VALUES // size, LANES).bit_length() - 1

    @cached_property
    def _root(self) -> Root:
        return self.model.root if self.model.has_outcomes else Root(1)

    @cached_property
    def _margin(self) -> Floats | None:
        """Its quantiles, at mean 0 and variance 1."""
        model = self.model
        if model.noise == "t":
            sizes = -special.stdtrit(model.noise_df, special.ndtr(-np.abs(NORMALS)))
            return (np.sign(NORMALS) * sizes * (1 - 2 / model.noise_df) ** 0.5).astype(np.float32)
        shape = 4 / model.skewness**2
        return (
            ((gamma_table(shape) - shape) / shape**0.5).astype(np.float32)
            if model.noise == "skewed"
            else None
        )

    def _noise(self, block: Block, tiles: int) -> Floats:
        """Shape (replicates, rows, outcomes), for whole tiles."""
        root, rows = self._root, self.model.rows
        key = block.key("observations", root.width, rows)
        noise = root.draw(key, block.index, tiles * rows, block.workspace, "observations")
        if self._margin is not None:
            transform(self._margin, noise.reshape(-1))
        by_replicate = np.moveaxis(noise.reshape(tiles, rows, root.m, LANES), 3, 1)
        return np.ascontiguousarray(by_replicate, float).reshape(-1, rows, root.m)

    def sample(self, block: Block) -> Sample:
        model, tiles = self.model, -(-block.replicates // LANES)
        contrasts, key = (
            model.contrasts,
            (model.member, model.rows, model.noise, model.noise_df, model.skewness),
        )
        noise = block.shared("observed", key, lambda: self._noise(block, tiles))
        projections = contrasts.basis.T @ noise
        z, scales = contrasts.parts(projections, np.einsum("rij,rij->rj", noise, noise))

        def tiled(values: Floats) -> Floats:
            by_tile = np.broadcast_to(values, z.shape).reshape(tiles, LANES, model.m).mT
            return np.ascontiguousarray(by_tile, np.float32)

        estimated = tiled(scales).reshape(-1) if model.variances else KNOWN
        drawn = model.means.added_to(tiled(z), estimated, block, block.index)
        nulls: dict[str, NullDraws] = {
            "oracle": OracleDraws(model.joint, block, min(64, self.block_size))
        }
        evidence = TiledEvidence(drawn, range(block.replicates), model.law, nulls)
        sample = TiledSample(evidence, model.means)
        nulls |= {
            name: _Resampled(self, sample, noise, name, block)
            for name in ("bootstrap", "permutation")
        }
        return self._furnished(sample, block)


@dataclass(eq=False)
class _Resampled:
    """Outcomes are permuted as they are, which is Westfall and Young's test. Contrasts of one
    outcome share it, so there the residuals are. The bootstrap always takes residuals."""

    sampler: ObservationSampler
    sample: TiledSample
    noise: Floats
    name: str
    block: Block
    run: int = 1

    @property
    def resamples(self) -> int:
        return self.block.resamples

    def chunks(self, pool: int) -> Iterator[Floats]:
        return self._draws.chunks(pool)

    @cached_property
    def _draws(self) -> RowDraws:
        model, noise = self.sampler.model, self.noise[: self.block.replicates]
        contrasts, keys = model.contrasts, draw_keys(self.block.rng(self.name), len(noise))
        is_bootstrap = self.name == "bootstrap"
        if is_bootstrap or not model.has_outcomes:
            rows = noise - contrasts.basis @ (contrasts.basis.T @ noise)
        else:
            means = np.atleast_2d(self.sample.signs) * abs(model.means.effect)
            rows = noise + (contrasts.basis @ contrasts.weights[0])[:, None] * means[:, None, :]
        how: Resampling = (
            "bootstrap" if is_bootstrap else "flip" if model.design == "one_sample" else "permute"
        )
        return RowDraws(contrasts, rows, how, keys, self.resamples)
